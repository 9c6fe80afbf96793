"""Spreading chunks over threads, of which the caller's is one.

Unlike a `ThreadPoolExecutor`, this still works once the interpreter has begun to shut down.
"""

import collections
import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spread(function: Callable[[Any], list[Any]], chunks: Sequence[Any], workers: int) -> list[Any]:
    """Join the results in order. A failure or Ctrl-C drops the chunks that have not started."""
    waiting = collections.deque(enumerate(chunks))
    results: list[list[Any]] = [[]] * len(chunks)
    failures: list[BaseException] = []

    def work() -> None:
        try:
            while True:
                try:
                    index, chunk = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(chunk)
        except BaseException as failure:
            waiting.clear()
            failures.append(failure)

    helpers = []
    with contextlib.suppress(RuntimeError):  # If no thread can start, this one does it all.
        for _ in range(min(workers, len(chunks)) - 1):
            helper = threading.Thread(target=work, name="sm9-batch")
            helper.start()
            helpers.append(helper)
    work()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
    return [result for chunk in results for result in chunk]
