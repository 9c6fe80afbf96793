"""The library's settings, changed as a user changes them."""

import contextlib
import os
from unittest import mock

import sm9
from benchmarks.harness.timing import Contender, Timer, as_timer

ENGINES = ("gmp", "native", "cuda")


def default_engine() -> str:
    sm9.use_engine("auto")
    return sm9.current_engine()


def choose(engine: str) -> None:
    """Run on an engine from now on: with nothing chosen, if it is the default."""
    if default_engine() != engine:
        sm9.use_engine(engine)


def on_engine(engine: str, contender: Contender) -> Timer:
    def seconds(count: int) -> float:
        choose(engine)
        return as_timer(contender).seconds(count)

    return Timer(seconds)


def batches_on(cores: int) -> contextlib.AbstractContextManager[object]:
    return mock.patch.dict(os.environ, PYTHON_CPU_COUNT=str(cores))


def on_cores(cores: int, timer: Timer) -> Timer:
    def seconds(count: int) -> float:
        with batches_on(cores):
            return timer.seconds(count)

    return Timer(seconds)
