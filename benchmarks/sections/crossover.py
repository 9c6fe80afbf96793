"""Latency against batch size on each engine, as in GAPS's Figure 5."""

import contextlib
import itertools
import statistics
from collections.abc import Iterator

from benchmarks import batches
from benchmarks.harness.cores import CAN_PIN, kept_to
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Cell, Lines, Table
from sm9.batch import choice

Latencies = dict[str, dict[int, float]]
"""Milliseconds by engine and batch size."""

_NOTE = (
    "Whole `sm9.batch` calls on one core, with warm keys and no compile time left to pay. The cost "
    "of an item and the fixed cost are the slope and intercept of a line through the latencies. "
    '“Assumed” is what `engine="auto"` takes an item to cost on gmp. “From” is the batch size '
    "from which that engine was the faster at every size measured; for GAPS's GPU it was 20."
)


def _assumed_ms(operation: str) -> float:
    names = {"extract-sign": "extract G1", "extract-encrypt": "extract G2", "finish": "conclude"}
    return choice.COSTS[names.get(operation, operation)].milliseconds


def _latencies(run: Run, sizes: list[int], rounds: int) -> dict[str, Latencies]:
    found: dict[str, Latencies] = {}
    for engine in set(run.engines) - {"gmp"}:
        batches.warm_up(run, engine, sizes)
    for size in sizes:
        samples = [{e: batches.time_all(run, e, size) for e in run.engines} for _ in range(rounds)]
        for engine, seconds in samples[0].items():
            for operation in seconds:
                median = statistics.median(sample[engine][operation] for sample in samples)
                found.setdefault(operation, {}).setdefault(engine, {})[size] = 1000 * median
    del found["extract-exchange"]  # It is the same work as extract-encrypt.
    return found


def fit(points: dict[int, float]) -> tuple[float, float]:
    """Return the slope and intercept of a line through points, by medians (Theil and Sen)."""
    pairs = itertools.combinations(points.items(), 2)
    slope = statistics.median((y2 - y1) / (x2 - x1) for (x1, y1), (x2, y2) in pairs)
    return slope, statistics.median(y - slope * x for x, y in points.items())


def crossover(slower: dict[int, float], faster: dict[int, float]) -> int | None:
    """Return the size from which the second engine wins at every size, if there is one."""
    wins = itertools.takewhile(lambda size: faster[size] < slower[size], reversed(faster))
    return min(wins, default=None)


def _row(operation: str, latencies: Latencies) -> dict[str, Cell]:
    row: dict[str, Cell] = {"Operation": operation, "Assumed ms an item": _assumed_ms(operation)}
    for engine, points in latencies.items():
        row[f"{engine} ms an item"], row[f"{engine} fixed ms"] = fit(points)
    for before, after in itertools.pairwise(latencies):
        row[f"{before} ÷ {after}"] = fit(latencies[before])[0] / fit(latencies[after])[0]
        row[f"{after} over {before} from"] = crossover(latencies[before], latencies[after])
    return row


def measure(run: Run) -> Iterator[Table]:
    if not run.engines:
        return
    sizes = run.size([1, 2, 4, 8, 16, 32, 64, 128], [1, 4, 16])
    with kept_to(1) if CAN_PIN else contextlib.nullcontext():
        latencies = _latencies(run, sizes, run.size(3, 1))
    rows = [_row(*item) for item in latencies.items()]
    chart = Lines("gaps-figure-5", "Latency, ms", latencies)
    yield Table("GAPS, Figure 5: where the engines cross", rows, [_NOTE], chart)
