"""Qiao et al. (2025), on SM2: Tables 3 to 7."""

from collections.abc import Iterator

from benchmarks.harness.run import Run
from benchmarks.harness.tables import Table
from benchmarks.papers import qiao_python


def measure(run: Run) -> Iterator[Table]:
    yield from qiao_python.tables(run)
    if "native" in run.engines:
        from benchmarks.papers import qiao_native

        yield from qiao_native.tables(run)
    else:
        run.skip("Qiao et al.'s Tables 4 and 5", "the native engine is not in this run")
