"""A paper's gain beside ours, with a verdict only where the timings can bear one."""

from benchmarks.harness.tables import Ratio, Row

_LEAST_GAIN = 1.02


def _outcome(paper: float, ours: float) -> str:
    if paper < 1:
        return "no loss here" if ours > _LEAST_GAIN else "appears"
    if ours < _LEAST_GAIN:
        return "does not appear"
    return "under half appears" if ours - 1 < (paper - 1) / 2 else "appears"


def verdict(paper: float, ours: Ratio) -> str:
    if ours.is_noisy:
        return "too noisy to say"
    low, high = _outcome(paper, ours.low), _outcome(paper, ours.high)
    return low if low == high else "too close to say"


def gain_columns(paper: float | None = None, ours: Ratio | None = None) -> Row:
    return {"Paper's gain": paper, "Gain": ours, "Verdict": paper and verdict(paper, ours)}
