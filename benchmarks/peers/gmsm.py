"""gmsm, in Go and assembly, as a child process that times itself. See ../gmsm/main.go."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.timing import Timer
from benchmarks.peers.absence import output_of

_SOURCE = Path(__file__).parents[1] / "gmsm"
_MODULE = "github.com/emmansun/gmsm"


@dataclass(frozen=True)
class Peer:
    process: subprocess.Popen[str]
    version: str

    def timer(self, operation: str) -> Timer:
        def seconds(count: int) -> float:
            print(operation, count, file=self.process.stdin, flush=True)
            return int(self.process.stdout.readline()) / 1e9

        return Timer(seconds)


def _version(program: str) -> str:
    """Read the versions of gmsm and of Go from the built program."""
    words = output_of("go", "version", "-m", program).removeprefix(f"{program}:").split()
    return f"gmsm {words[words.index(_MODULE) + 1]}, built with {words[0]}"


@contextlib.contextmanager
def start() -> Iterator[Peer]:
    """Build and start the peer, or raise Absent."""
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder, "gmsm.exe"))  # Windows needs the suffix; others ignore it.
        output_of("go", "build", "-buildvcs=false", "-o", program, ".", folder=_SOURCE)
        pipe = subprocess.PIPE
        with subprocess.Popen([program], stdin=pipe, stdout=pipe, text=True) as process:
            yield Peer(process, _version(program))
