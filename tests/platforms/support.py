import subprocess
import sys
from subprocess import DEVNULL, PIPE

SM9 = [sys.executable, "-m", "sm9"]
PATIENCE = 600
"""Seconds. Under emulation a command may first compile for minutes."""


def run(*arguments, status=0, stdin=DEVNULL, stdout=PIPE, stderr=PIPE):
    """Run a command in the current folder, and require its exit status."""
    command = [*SM9, *arguments]
    result = subprocess.run(command, stdin=stdin, stdout=stdout, stderr=stderr, timeout=PATIENCE)
    assert result.returncode == status, result.stderr
    return result
