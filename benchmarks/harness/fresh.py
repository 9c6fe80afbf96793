"""Measurements that need a process in which nothing has run yet."""

import contextlib
import ctypes
import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parents[2]
_STATUS = Path("/proc/self/status")

CAN_READ_MEMORY = _STATUS.exists()
NO_MEMORY = "this system has no /proc from which to read a process's memory"


def in_fresh_process(function: Callable[..., Any], *arguments: Any, **environment: str) -> Any:
    """Call a module-level function in a new interpreter, and return its result."""
    reply = subprocess.run(
        [sys.executable, "-m", __name__],
        input=pickle.dumps((function, arguments)),
        stdout=subprocess.PIPE,
        cwd=_ROOT,
        env={**os.environ, "SM9_ENGINE": "", **environment},
        check=True,
    )
    return pickle.loads(reply.stdout)


def status_bytes(field: str, status: Path = _STATUS) -> int:
    """Return a figure of the kernel's: VmRSS is resident memory, and VmHWM its peak."""
    fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
    return int(fields[field].split()[0]) * 1024


def held_bytes() -> int:
    """Return resident memory, after handing back to the system what is no longer in use.

    Unlike `tracemalloc`, this sees the limbs of GMP integers.
    """
    gc.collect()
    with contextlib.suppress(AttributeError):  # Only glibc has the call.
        ctypes.CDLL(None).malloc_trim(0)
    return status_bytes("VmRSS")


def _serve() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    with contextlib.redirect_stdout(sys.stderr):
        result = function(*arguments)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
