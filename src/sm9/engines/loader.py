"""The interface between an engine and its machine code: a loader, and the kernels it loads."""

from collections.abc import Callable
from typing import Protocol

from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.kernels import SHARED, KernelSpec, Program
from sm9.engines.interface import Column
from sm9.engines.tables import Table
from sm9.errors import EngineError

Buffer = object
"""Bytes where a loader's kernels can read them: as they are on a CPU, or in a GPU's memory."""
Launch = Callable[..., bytes]
"""Takes the item count, the output's size and a buffer for each input; returns the output."""


class Loader(Protocol):
    backend: Backend

    def load(self, program: Program) -> Launch:
        """Compile a kernel, or fetch it from the cache."""

    def share(self, data: bytes) -> Buffer:
        """Put a table where kernels can read it."""


class Stored(Table):
    """A table, or lines, where kernels can read it."""

    def __init__(self, width: int, data: Buffer) -> None:
        self.width = width
        self.data = data


class Kernel:
    """Packs columns for a kernel, and checks their size. Shared buffers come from the engine."""

    def __init__(self, spec: KernelSpec, launch: Launch) -> None:
        self._size, self._launch = spec.output, launch
        self._columns = [(i, stride) for i, stride in enumerate(spec.inputs) if stride != SHARED]

    def __call__(self, *inputs: Column | Buffer, count: int = 0) -> Column:
        """Run on columns and shared buffers. A given `count` lets a column be joined already."""
        buffers, size = [*inputs], self._size
        count = count or len(inputs[self._columns[0][0]])  # type: ignore[arg-type]
        for i, stride in self._columns:
            buffers[i] = joined = b"".join(inputs[i])  # type: ignore[arg-type]
            if len(joined) != stride * count:
                raise EngineError("a kernel was given a value of the wrong size")
        if count == 1:
            return [self._launch(1, size, *buffers)]
        out = self._launch(count, count * size, *buffers) if count else b""
        return [out[start : start + size] for start in range(0, len(out), size)]
