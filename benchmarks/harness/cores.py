"""Keeping a contender to a number of cores."""

import os

from benchmarks.harness.timing import Contender, Timer, as_timer

CAN_PIN = hasattr(os, "sched_setaffinity")
NO_PINNING = "this system cannot keep a process to chosen cores"


def on_cores(count: int, contender: Contender) -> Timer:
    """Time a contender with this thread, and any that it starts, kept to `count` cores."""

    def seconds(calls: int) -> float:
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(allowed)[:count])
        try:
            return as_timer(contender).seconds(calls)
        finally:
            os.sched_setaffinity(0, allowed)

    return Timer(seconds)
