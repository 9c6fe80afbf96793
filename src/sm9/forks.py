"""Keeping a fork out of an import that sm9 makes on first use.

A child inherits a half-run module and its lock, but not the thread that would finish the one and
release the other. So each late import runs under `held_off()`, and a fork waits for those.

Every thread has a lock of its own, so that imports never wait for one another here.
"""

import os
import threading
import time
import weakref
from contextlib import AbstractContextManager

_own = threading.local()
_register = threading.RLock()
_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()


def held_off() -> AbstractContextManager[bool]:
    """Return a context in which no other thread can fork. It may be nested."""
    if not hasattr(_own, "lock"):
        with _register:
            _locks.add(lock := threading.RLock())
            _own.lock = lock
    return _own.lock


def _take_all() -> bool:
    taken = _own.taken = []
    if not _register.acquire(blocking=False):
        return False
    taken.append(_register)
    for lock in list(_locks):
        if not lock.acquire(blocking=False):
            return False
        taken.append(lock)
    return True


def _release_all() -> None:
    while _own.taken:
        _own.taken.pop().release()


def _wait() -> None:
    # All or none: a thread that is importing may be waiting for one that is about to.
    while not _take_all():
        _release_all()
        time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    # Later hooks run first, and that of `logging` takes a lock which imports need. So it must be
    # registered before this one, and take its lock after the wait.
    import logging  # noqa: F401

    os.register_at_fork(before=_wait, after_in_parent=_release_all, after_in_child=_release_all)
