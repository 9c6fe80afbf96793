"""A peer that cannot run here costs a notice, not the run."""

import shutil
import subprocess
from pathlib import Path


class Absent(Exception):
    """Says why a peer cannot run."""


def output_of(program: str, *arguments: str, folder: Path | None = None) -> str:
    """Run a program, or raise Absent if it is missing or fails."""
    if shutil.which(program) is None:
        raise Absent(f"`{program}` is not on the PATH")
    reply = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True)
    if reply.returncode:
        last_line = reply.stderr.strip().rpartition("\n")[2]
        raise Absent(f"`{program} {arguments[0]}` failed: {last_line}")
    return reply.stdout
