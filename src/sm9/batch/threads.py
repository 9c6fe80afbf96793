"""The threads of a batch, of which the caller's is one: how many may run, and running them.

A `ThreadPoolExecutor` takes no work once the main thread has ended, and its `submit` holds a global
lock, on which a batch in a signal handler would wait for ever.
"""

import collections
import contextlib
import functools
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def _quotas() -> Iterator[float]:
    """Yield the CPU quota of each control group around this process, in version 1 or 2."""
    for line in _MEMBERSHIP.read_bytes().splitlines():
        _, controllers, path = os.fsdecode(line).split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = PurePosixPath(path.lstrip("/"))
        for folder in group, *group.parents:
            with contextlib.suppress(OSError, ValueError):  # "max" is no limit, and so is -1.
                texts = [(_GROUPS / controllers / folder / name).read_bytes() for name in names]
                quota, period = map(int, b" ".join(texts).split())
                if quota > 0:
                    yield quota / period


@functools.cache
def _quota() -> float:
    with contextlib.suppress(OSError, ValueError):
        return min(map(math.ceil, _quotas()))
    return math.inf


def usable_cores() -> int:
    """Return PYTHON_CPU_COUNT if it is set, or else what affinity and a container's quota allow."""
    asked = os.environ.get("PYTHON_CPU_COUNT", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(allowed or 1, _quota()))


def spread(function: Callable[[A], Sequence[B]], chunks: Sequence[A], workers: int) -> list[B]:
    """Run each chunk and join the results in order. A failure or Ctrl-C drops the rest."""
    if len(chunks) == 1:
        return list(function(chunks[0]))
    waiting = collections.deque(enumerate(chunks))
    results: list[Sequence[B]] = [()] * len(chunks)
    failures: list[BaseException] = []

    def work() -> None:
        while True:
            try:
                index, chunk = waiting.popleft()
            except IndexError:
                return
            results[index] = function(chunk)

    def assist() -> None:
        try:
            work()
        except BaseException as failure:
            waiting.clear()
            failures.append(failure)

    helpers = []
    try:
        with contextlib.suppress(RuntimeError):  # If no thread can start, this one does it all.
            for _ in range(min(workers, len(chunks)) - 1):
                helper = threading.Thread(target=assist, name="sm9-batch")
                helper.start()
                helpers.append(helper)
        work()
    finally:
        waiting.clear()
    # A failure of this thread skips the wait, since a helper might need a lock that it holds.
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
    return list(itertools.chain.from_iterable(results))
