"""Running the command line as a real process."""

import os
import shlex
import subprocess
import sys

import pytest

MESSAGE = b"Meet at noon.\n"
SM9 = [sys.executable, "-m", "sm9"]

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files, signals or terminals")


def start(line, **settings):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*SM9, *shlex.split(line)], **{**pipes, **settings})


def finish(process, data=None):
    """Return the exit status, the output and the errors of a process."""
    output, errors = process.communicate(data, timeout=120)
    assert b"Traceback" not in (errors or b"")
    return process.returncode, output, (errors or b"").decode()
