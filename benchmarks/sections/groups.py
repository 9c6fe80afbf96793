"""`multi_multiply` and `pairing_product` against the same work done one call at a time."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from benchmarks.harness.run import Run
from benchmarks.harness.settings import choose
from benchmarks.harness.tables import Row, Table, at_most
from benchmarks.harness.timing import alternate, fed
from sm9 import groups

G1, G2, GT = groups.G1, groups.G2, groups.GT
_POINTS, _PAIRS = 1000, 64
_NOTE = (
    "Every element is new to each call, so none has a table or stored lines. Apart is "
    "`multiply_public`, `power_public` or `pairing` on each term, without combining the results."
)


def _row(
    run: Run,
    engine: str,
    label: str,
    terms: Sequence[tuple[Any, Any]],
    together: Callable[[Any], Any],
    single: Callable[[Any, Any], Any],
    target: float | None,
) -> Row:
    def apart(terms: Sequence[tuple[Any, Any]]) -> list[Any]:
        return [single(*term) for term in terms]

    def fresh() -> list[Any]:
        return [copy.deepcopy(terms)]

    choose(engine)
    whole = together(*fresh())
    combine = math.prod if isinstance(whole, GT) else sum
    run.agree(f"{label} on {engine}", {"apart": combine(apart(*fresh())), "together": whole})
    contenders = {"together": fed(fresh, together), "apart": fed(fresh, apart)}
    timings = alternate(contenders, *run.size((5, 0.05), (1, 0.001)))
    ratio = timings.ratio("together", "apart")
    return {
        "Operation": label,
        "Engine": engine,
        "Together ms": timings.ms("together"),
        "Apart ms": timings.ms("apart"),
        "Together ÷ apart": ratio,
        "Target": at_most(ratio, target),
    }


def _multi_multiply(terms: Sequence[tuple[Any, int]]) -> Any:
    return groups.multi_multiply(*zip(*terms))


def measure(run: Run) -> Iterator[Table]:
    sums = [(G1, G1.multiply_public, 0.5), (G2, G2.multiply_public, None)]
    sums = run.size([*sums, (GT, GT.power_public, None)], sums[:1])
    work = [
        (
            f"`multi_multiply`, {_POINTS:,} of {group.__name__}",
            [(group.random(), groups.random_scalar()) for _ in range(_POINTS)],
            _multi_multiply,
            single,
            target,
        )
        for group, single, target in sums
    ]
    pairs = [(G1.random(), G2.random()) for _ in range(_PAIRS)]
    label = f"`pairing_product`, {_PAIRS} pairs"
    work.append((label, pairs, groups.pairing_product, groups.pairing, 0.6))
    rows = [_row(run, engine, *case) for case in work for engine in run.cpu_engines]
    yield Table("Many group operations at once", rows, [_NOTE])
