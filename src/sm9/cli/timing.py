"""Timing one call, for `demo` and `speed`."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(function: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """Return what a call returns, and the milliseconds that it took."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, (time.perf_counter() - start) * 1000
