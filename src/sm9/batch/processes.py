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
from collections.abc import Sequence
from typing import IO, cast

from sm9.batch.cores import cores
from sm9.batch.jobs import Job
from sm9.errors import Error
from sm9.protocols.operation import I, K, O, R

_START = "import sys; sys.path[:] = sys.argv[1:]; from sm9.batch.processes import serve; serve()"
_READY = b"sm9 worker ready\n"
_FLAGS = {"isolated": "-I", "ignore_environment": "-E", "no_user_site": "-s", "no_site": "-S"}

_idle: list[subprocess.Popen[bytes]] = []


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    # After any failure the parent repeats the job, and so meets and reports the fault itself.
    with contextlib.suppress(Exception):
        sys.stdout.flush()  # Whatever a start-up hook printed goes first, and is skipped.
        sys.stdout.buffer.write(b"\n" + _READY)
        while True:
            sys.stdout.buffer.flush()
            pickle.dump(pickle.load(sys.stdin.buffer).run(), sys.stdout.buffer)


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), worker:
        worker.kill()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def can_start() -> bool:
    """Say whether this program runs on Python's own executable, not frozen or embedded."""
    return os.path.basename(sys.executable or "").lower().startswith("python")


def are_running() -> bool:
    return bool(_idle)


def _start() -> subprocess.Popen[bytes]:
    flags = [flag for name, flag in _FLAGS.items() if getattr(sys.flags, name)]
    command = [sys.executable, *flags, "-c", _START, *map(str, sys.path)]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if _READY not in (worker.stdout or ()):  # This reads up to that line, or to the end.
        _stop(worker)
        raise OSError("the worker did not start")
    return worker


def _ask(job: Job[K, I, O, R]) -> Sequence[R | Error]:
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _start()
    try:
        requests, answers = cast("tuple[IO[bytes], IO[bytes]]", (worker.stdin, worker.stdout))
        pickle.dump(job, requests)
        requests.flush()
        results = pickle.load(answers)
    except BaseException:
        _stop(worker)
        raise
    if len(_idle) < cores():
        _idle.append(worker)
    else:
        _stop(worker)
    return results


def run_in_process(job: Job[K, I, O, R]) -> Sequence[R | Error]:
    """Run a job in a worker, or here if the worker cannot start or dies."""
    try:
        return _ask(job)
    except (OSError, EOFError, pickle.UnpicklingError):
        return job.run()
