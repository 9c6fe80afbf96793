"""Worker processes for the gmp engine, whose arithmetic holds the interpreter's lock.

`multiprocessing` would either fork a threaded process or run the caller's main script again.
These workers start from a fresh interpreter, and leave when their input closes.
"""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
from typing import Any

from sm9.batch.jobs import Job, run_job

_START = "import sys; sys.path[:] = sys.argv[1:]; from sm9.batch.processes import serve; serve()"

_idle: list["subprocess.Popen[bytes]"] = []


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    # After any failure the parent repeats the job, and so meets and reports the fault itself.
    with contextlib.suppress(Exception):
        while True:
            pickle.dump(run_job(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _stop(worker: Any) -> None:
    with contextlib.suppress(OSError), worker:
        worker.kill()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def can_start() -> bool:
    """Say whether this program runs on an interpreter that can be started again."""
    return bool(sys.executable) and not getattr(sys, "frozen", False)


def are_running() -> bool:
    return bool(_idle)


def _take() -> Any:
    try:
        return _idle.pop()
    except IndexError:
        command = [sys.executable, "-c", _START, *map(os.fspath, sys.path)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def run_in_process(job: Job) -> list[Any]:
    """Run a job in a worker, or here if the worker cannot start or dies."""
    worker = None
    try:
        worker = _take()
        pickle.dump(job, worker.stdin)
        worker.stdin.flush()
        results = pickle.load(worker.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        if worker is not None:
            _stop(worker)
        return run_job(job)
    _idle.append(worker)
    return results
