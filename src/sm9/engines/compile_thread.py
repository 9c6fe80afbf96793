"""Tracing, compiling and linking: one at a time, and each on a thread of its own.

Python raises Ctrl-C, and whatever else a signal handler raises, in the main thread between any two
steps. Inside llvmlite that can leave its lock held, or the linker with half a kernel, and every
other thread would then hang. Here the exception ends only the wait, and the work is finished.
"""

import _thread
import atexit
import functools
import queue
import sys
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from sm9 import forks
from sm9.errors import EngineError

P = ParamSpec("P")
T = TypeVar("T")

_GRACE_SECONDS = 1
_STACK_BYTES = 7 << 20  # LLVM recurses deeply, and a program may have asked for small stacks.

_LOCK = threading.RLock()
_STACK_SIZE_LOCK = threading.RLock()  # The size of new threads' stacks is the whole process's.
_inside = threading.local()
_exiting = False


@atexit.register
def _begin_exit() -> None:
    """Wait for the work in progress, since exiting tears LLVM down under a thread inside it."""
    global _exiting
    with _LOCK:
        _exiting = True


def _in_turn(work: Callable[[], T], holds_up_exit: Callable[[], bool]) -> T:
    with forks.held_off(), _LOCK:
        if _exiting and not holds_up_exit():
            # If the process outlives this, then a later exit handler may be waiting for the work.
            threading.Condition(_LOCK).wait(_GRACE_SECONDS)
        _inside.active = True
        try:
            return work()
        except RuntimeError as error:
            raise EngineError(f"LLVM failed: {error}") from error
        finally:
            _inside.active = False


def _start(work: Callable[[], None]) -> bool:
    # Unlike `Thread.start`, this runs no lock's Python code, which a Ctrl-C could cut short.
    with forks.held_off(), _STACK_SIZE_LOCK:
        usual = threading.stack_size(_STACK_BYTES)
        try:
            return not sys.is_finalizing() and bool(_thread.start_new_thread(work, ()))
        except RuntimeError:
            return False
        finally:
            threading.stack_size(usual)


def _hand_over(work: Callable[[], T]) -> T:
    outcome: queue.SimpleQueue[list[T] | BaseException] = queue.SimpleQueue()
    holds_up_exit = not threading.current_thread().daemon

    def report() -> None:
        try:
            outcome.put([_in_turn(work, lambda: holds_up_exit)])
        except BaseException as error:
            outcome.put(error)

    try:
        result = outcome.get() if _start(report) else [_in_turn(work, lambda: holds_up_exit)]
    finally:
        holds_up_exit = False
    if isinstance(result, BaseException):
        raise result
    return result[0]


def exclusive(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function that uses a backend or LLVM wait its turn. Such calls may be nested."""

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        work = functools.partial(function, *arguments, **keywords)
        return work() if getattr(_inside, "active", False) else _hand_over(work)

    return call
