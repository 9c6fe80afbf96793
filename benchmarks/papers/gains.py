"""Saying so when a paper's gain does not appear, with figures measured for the occasion."""

from collections.abc import Callable

from benchmarks.harness.run import Run
from benchmarks.harness.tables import show
from benchmarks.papers.counting import Counted

_NOISE = 1.02


def _outcome(paper: float, ours: float) -> str | None:
    if paper < 1:
        return "the paper's loss does not appear" if ours > _NOISE else None
    if ours < _NOISE:
        return "the paper's gain does not appear"
    return "under half of the paper's gain appears" if ours - 1 < (paper - 1) / 2 else None


def shortfall(label: str, paper: float, ours: float, reason: Callable[[], str]) -> list[str]:
    """Return a note if our gain falls well short of the paper's, and otherwise none."""
    outcome = _outcome(paper, ours)
    if outcome is None:
        return []
    return [f"**{label}**: {outcome} ({show(ours)}× against {show(paper)}×). {reason()}"]


def by_operations(run: Run, baseline: Counted, improved: Counted) -> str:
    """Price each side's counted operations, to show what gain they allow."""
    prices = run.compare(
        {kind: calls[-1] for kind, calls in (baseline.calls | improved.calls).items()}
    )

    def listing(counted: Counted) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in counted.counts.items())

    def total(counted: Counted) -> float:
        return sum(count * prices.ms(kind) for kind, count in counted.counts.items())

    each = ", ".join(f"{kind} {show(prices.us(kind))}" for kind in prices.rounds)
    return (
        f"The baseline makes {listing(baseline)}; this makes {listing(improved)}. At their cost "
        f"here (µs each: {each}), these alone give {show(total(baseline) / total(improved))}×."
    )
