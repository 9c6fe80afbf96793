"""The interface between an engine and its machine code: a loader, and the kernels it loads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol

from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.kernels import SHARED, KernelSpec, Program
from sm9.engines.elements import Space
from sm9.engines.interface import Column
from sm9.engines.tables import Resumable, Table, complete
from sm9.errors import EngineError

P = ParamSpec("P")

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


class Form(Protocol):
    """A compiled engine on one backend, which decides how its tables are stored."""

    name: str
    loader: Loader

    def kernel(
        self,
        make: Callable[Concatenate[Backend, P], KernelSpec],
        /,
        *settings: P.args,
        **_: P.kwargs,
    ) -> Kernel: ...

    def build_table(self, space: Space, element: bytes, width: int) -> Resumable[Stored]: ...

    def build_lines(self, point: bytes, width: int) -> Resumable[Stored]: ...


class Stored(Table):
    """A table, or lines, where a form's kernels can read it."""

    def __init__(
        self, width: int, form: Form, data: Buffer, build: Callable[[Form], Resumable[Stored]]
    ) -> None:
        self.width, self._contents, self._build = width, (form, data), build

    def data_for(self, form: Form) -> Buffer:
        """Return the data. After a fallback to another form, it is first built again."""
        contents = self._contents
        if contents[0] is not form:
            contents = self._contents = complete(self._build(form))._contents
        return contents[1]


class Kernel:
    """Packs columns for a kernel, and checks their size. Shared buffers come from the engine."""

    def __init__(self, form: Form, program: Program) -> None:
        spec = program.spec(form.loader.backend)
        self.form, self._size, self._launch = form, spec.output, form.loader.load(program)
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
