"""Working through a list of identities: the progress bar, worker processes, and the output."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing.process import BaseProcess
from typing import cast

import sm9
from sm9.batch import usable_cores
from sm9.centre import AuditLog, KeyRequest
from sm9.cli.files import overwrite_guard
from sm9.cli.files.outputs import Output
from sm9.cli.terminal import progress

_POOL_THRESHOLD = 5000  # Keys. Fewer take less time than processes need to start.


def open_audit_log(path: str | None, output: str) -> AuditLog | None:
    if path is None:
        return None
    overwrite_guard.check_log("--audit-log", path, output)
    return AuditLog(path)


def _start_worker() -> None:
    """Run on gmp, leave Ctrl-C to the parent, and never outlive it with the master key."""

    def watch() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    sm9.use_engine("gmp")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _workers(keys: int) -> contextlib.AbstractContextManager[Executor | None]:
    """Return processes for a long list on gmp, which cannot use several threads."""
    # In a frozen application, starting a worker would run the whole application again.
    is_frozen = getattr(sys, "frozen", False)
    if keys < _POOL_THRESHOLD or usable_cores() == 1 or sm9.current_engine() != "gmp" or is_frozen:
        return contextlib.nullcontext()
    count = min(usable_cores(), 61)  # Windows allows no more.
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)


def write_chunks(
    verb: str,
    count: int,
    chunks: Iterable[list[KeyRequest]],
    lines_for: Callable[[list[KeyRequest], Executor | None], bytes],
    target: Output,
) -> None:
    """Write the lines for `count` requests, holding one chunk of them at a time."""
    with target.open() as file, progress(verb, count) as advance, _workers(count) as pool:
        advance(0)
        for requests in chunks:
            file.write(lines_for(requests, pool))
            advance(len(requests))
