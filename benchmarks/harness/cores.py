"""Keeping a contender to a number of cores."""

import contextlib
import os
from collections.abc import Iterator

from benchmarks.harness.timing import Timer

CAN_PIN = hasattr(os, "sched_setaffinity")
NO_PINNING = "this system cannot keep a process to chosen cores"


@contextlib.contextmanager
def kept_to(count: int) -> Iterator[None]:
    """Keep this thread, and any that it starts, to `count` cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def on_cores(count: int, timer: Timer) -> Timer:
    return Timer(kept_to(count)(timer.seconds))
