"""Rows of a paper's table: algorithms for one result, beside what the library ships."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks.harness.run import Run
from benchmarks.harness.tables import Bars, Cell, Quoted
from benchmarks.harness.timing import Timings
from benchmarks.papers.counting import Algorithm, count
from benchmarks.papers.gains import by_operations, shortfall
from benchmarks.papers.shipped import Shipped, building_blocks
from sm9.curves.group import Group


@dataclass(frozen=True)
class Method:
    label: str
    paper_ms: float
    group: Group
    algorithm: Algorithm
    outcome: Callable[[Any], bytes]
    """Turn the result into bytes, which must be the same throughout a contest."""
    shipped: str | None = None
    """The library's building block for the same job."""
    baseline: int | None = None
    """The place in the contest of the method over which the paper claims a gain."""

    def __call__(self) -> Any:
        return self.algorithm(self.group)


Contest = list[Method]


@dataclass
class Results:
    rows: list[dict[str, Cell]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _shipped(run: Run, contest: Contest) -> dict[tuple[str, str], Shipped]:
    return {
        (engine, method.shipped): building_blocks(engine)[method.shipped]
        for engine in run.cpu_engines
        for method in contest
        if method.shipped in building_blocks(engine)
    }


def _check_and_time(run: Run, contest: Contest) -> Timings:
    shipped = _shipped(run, contest)
    outcomes = {method.label: method.outcome(method()) for method in contest}
    outcomes |= {" ".join(key): block.outcome(block.call()) for key, block in shipped.items()}
    run.agree(contest[0].label, outcomes)
    written = {method.label: method for method in contest}
    return run.compare(written | {key: block.call for key, block in shipped.items()})


def _reason(run: Run, baseline: Method, method: Method) -> str:
    return by_operations(run, *(count(m.group, m.algorithm) for m in (baseline, method)))


def hold(run: Run, contests: Iterable[Contest]) -> Results:
    results = Results()
    for contest in contests:
        timings = _check_and_time(run, contest)
        for method in contest:
            paper_gain = gain = None
            if method.baseline is not None:
                baseline = contest[method.baseline]
                paper_gain = baseline.paper_ms / method.paper_ms
                gain = timings.ratio(baseline.label, method.label)
                reason = partial(_reason, run, baseline, method)
                results.notes += shortfall(method.label, paper_gain, gain, reason)
            results.rows.append(
                {
                    "Algorithm": method.label,
                    "Paper ms": Quoted(method.paper_ms),
                    "Paper's gain": paper_gain,
                    "As written ms": timings.ms(method.label),
                    "Gain": gain,
                    **{f"{e} ms": timings.ms((e, method.shipped)) for e in run.cpu_engines},
                }
            )
    return results


def gain_chart(name: str, rows: Iterable[dict[str, Cell]]) -> Bars:
    """Chart the paper's gain and ours, for each row that has one."""
    compared = [row for row in rows if row["Gain"]]
    series = {"paper": "Paper's gain", "as written, here": "Gain"}
    return Bars(
        name,
        "Rate as a multiple of the baseline's",
        [row["Algorithm"] for row in compared],
        {label: [row[column] for row in compared] for label, column in series.items()},
        "baseline",
    )
