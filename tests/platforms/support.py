import subprocess
import sys

SM9 = [sys.executable, "-m", "sm9"]
PATIENCE = 600
"""Seconds. Under emulation a command may first compile for minutes."""


def run(*arguments, status=0):
    """Run a command in the current folder, and return its output."""
    result = subprocess.run(
        [*SM9, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE
    )
    assert result.returncode == status, result.stderr
    return result.stdout
