"""GAPS (Xu et al., 2024): the one-core columns of Table 2, and Table 5."""

from collections.abc import Iterator

from benchmarks import batches, workload
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Quoted, Table
from benchmarks.papers import gaps_blocks
from benchmarks.papers.gaps_figures import ALGORITHMS

_NOTE = (
    "Single calls with precomputed keys, and a known signer. The paper timed C on the RELIC "
    "toolkit, on one core of a 2.5 GHz Xeon 8269CY, so “÷ paper” compares machines as well as code."
)


def _table_2(run: Run) -> Table:
    ours, rows = {engine: workload.operations(engine) for engine in run.cpu_engines}, []
    for engine in ours:
        batches.time_all(run, engine, 1)  # Checks each algorithm against its counterpart.
    for name, paper in ALGORITHMS.items():
        timings = run.compare({engine: operations[name] for engine, operations in ours.items()})
        row = {
            "Algorithm": paper.label,
            "Paper a second": paper.cpu_per_second,
            "Paper ms": Quoted(paper.cpu_ms),
        }
        for engine in ours:
            row[f"{engine} a second"] = 1000 / timings.ms(engine)
            row[f"{engine} ms"] = timings.ms(engine)
            row[f"{engine} ms ÷ paper"] = timings.ms(engine) / paper.cpu_ms
        rows.append(row)
    return Table("GAPS, Table 2: one CPU core", rows, [_NOTE])


def measure(run: Run) -> Iterator[Table]:
    yield _table_2(run)
    yield gaps_blocks.table_5(run)
