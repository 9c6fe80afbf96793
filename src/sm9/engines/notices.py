"""Events that a front end may show to its user."""

from collections.abc import Callable

on_compile: list[Callable[[], object]] = []
"""Each is called on the thread that needs a kernel, when that kernel is not in the cache."""


class CacheWarning(RuntimeWarning):
    """The code cache cannot be read or written."""
