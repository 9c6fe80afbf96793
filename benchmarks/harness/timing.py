"""Timing in alternating slices, so that a slow spell of the machine hits every contender."""

import math
import statistics
import sys
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.harness.tables import Ratio

# CPU time leaves out the turns of other processes, but Windows counts it too coarsely.
cpu_time = time.perf_counter if sys.platform == "win32" else time.process_time


@dataclass(frozen=True)
class Timer:
    """A contender that keeps its own clock."""

    seconds: Callable[[int], float]
    """Run the operation this many times and return the time taken.

    Slices are sized by this time, so divide by the items of a call only later, with `Timings.per`.
    """


Contender = Timer | Callable[[], Any]


def clock(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Return the seconds that one call takes by the wall clock, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def cpu_seconds(function: Callable[..., Any], *arguments: Any) -> float:
    start = cpu_time()
    function(*arguments)
    return cpu_time() - start


def _repeat(function: Callable[[], Any], count: int) -> None:
    for _ in range(count):
        function()


def as_timer(contender: Contender) -> Timer:
    """Time a plain function by CPU time."""
    if isinstance(contender, Timer):
        return contender
    return Timer(lambda count: cpu_seconds(_repeat, contender, count))


def on_the_wall(function: Callable[[], Any]) -> Timer:
    """Time a function by the wall clock, as work on several cores needs."""
    return Timer(lambda count: clock(_repeat, function, count)[0])


def fed(make_arguments: Callable[[], Sequence[Any]], function: Callable[..., Any]) -> Timer:
    """Time a function on new arguments for every call, which are made off the clock."""

    def consume(calls: list[Sequence[Any]]) -> None:
        for arguments in calls:
            function(*arguments)

    return Timer(lambda count: cpu_seconds(consume, [make_arguments() for _ in range(count)]))


@dataclass(frozen=True)
class Timings:
    """Each contender's seconds a call in each round. One that did not run yields None."""

    rounds: Mapping[Hashable, list[float]]

    def _scaled(self, name: Hashable, factor: float) -> float | None:
        return statistics.median(self.rounds[name]) * factor if name in self.rounds else None

    def ms(self, name: Hashable) -> float | None:
        return self._scaled(name, 1e3)

    def us(self, name: Hashable) -> float | None:
        return self._scaled(name, 1e6)

    def per(self, items: int) -> "Timings":
        """Return the times of one item, where a call handles this many."""
        return Timings({name: [t / items for t in times] for name, times in self.rounds.items()})

    def ratio(self, name: Hashable, other: Hashable) -> Ratio | None:
        """Return one contender's time over another's, from the slices of each round."""
        ratios = [a / b for a, b in zip(self.rounds.get(name, ()), self.rounds.get(other, ()))]
        return Ratio.of(ratios) if ratios else None


def pooled(passes: Sequence[Timings]) -> Timings:
    """Return the rounds of several passes over the same contenders as one set."""
    return Timings({name: [t for p in passes for t in p.rounds[name]] for name in passes[0].rounds})


def _estimate(timer: Timer, slice_seconds: float) -> float:
    """Return the seconds a call, from a quarter of a slice or more."""
    count = 1
    while (seconds := timer.seconds(count)) < slice_seconds / 4:
        count *= 4
    return seconds / count


def alternate(
    contenders: Mapping[Hashable, Contender],
    rounds: int,
    slice_seconds: float,
    limit_seconds: float = math.inf,
    fewest_rounds: int = 0,
) -> Timings:
    """Give each contender one slice a round, reversing the order each round.

    A trial round sizes the slices; each has one call at least. Past the fewest rounds, none
    starts after the time limit. The trial's figures count only if no other round ran.
    """
    deadline = time.perf_counter() + limit_seconds
    timers = {name: as_timer(contender) for name, contender in contenders.items()}
    trial = {name: _estimate(timer, slice_seconds) for name, timer in timers.items()}
    samples: dict[Hashable, list[float]] = {name: [] for name in timers}
    order = list(timers)
    for done in range(rounds):
        if done >= fewest_rounds and time.perf_counter() > deadline:
            break
        for name in order:
            count = max(1, math.ceil(slice_seconds / trial[name]))
            samples[name].append(timers[name].seconds(count) / count)
        order.reverse()
    return Timings({name: samples[name] or [trial[name]] for name in timers})
