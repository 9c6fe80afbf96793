"""The interface between an engine and its machine code: a loader, and the kernels it loads."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, SupportsBytes, cast

from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.kernels import SHARED, KernelSpec, Program
from sm9.engines.elements import Space
from sm9.engines.interface import Column
from sm9.engines.lazy_columns import Results
from sm9.engines.tables import Resumable, Table, complete
from sm9.errors import EngineError

P = ParamSpec("P")

Buffer = object
"""Bytes where a loader's kernels can read them: as they are on a CPU, or in a GPU's memory."""
Launch = Callable[..., SupportsBytes]
"""Takes the item count, the output's size and a buffer for each input; returns the output's."""


def wrong_size() -> EngineError:
    return EngineError("a kernel was given a value of the wrong size")


class HostLaunch:
    """The Launch of a kernel in this process. Its output is followed by its scratch memory."""

    def __init__(self, address: int, output: int, scratch: int) -> None:
        # Declared types would double the time of a call. Without them, the count is a C int.
        self.function = ctypes.CFUNCTYPE(None)(address)
        self.for_one, self._scratch = _buffer_type(output + scratch), scratch

    def __call__(self, count: int, size: int, *buffers: bytes) -> bytes:
        out = _buffer_type(size + self._scratch)()
        self.function(count, out, *buffers)
        return cast(bytes, out[:size])


@functools.lru_cache(maxsize=64)
def _buffer_type(size: int) -> type[ctypes.Array[ctypes.c_char]]:
    return ctypes.c_char * size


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
        self.width, self.contents, self._build = width, (form, data), build

    def data_for(self, form: Form) -> Buffer:
        """Return the data. After a fallback to another form, it is first built again."""
        contents = self.contents
        if contents[0] is not form:
            contents = self.contents = complete(self._build(form)).contents
        return contents[1]


class Kernel:
    """Packs columns for a kernel, and checks their size. Shared buffers come from the engine."""

    def __init__(self, form: Form, program: Program) -> None:
        self.form, self.launch = form, form.loader.load(program)
        self.spec = spec = program.spec(form.loader.backend)
        self._size = spec.output
        self._columns = [(i, stride) for i, stride in enumerate(spec.inputs) if stride != SHARED]
        self.run: Callable[..., Column] = self.results
        """The same as `results`, and on a CPU a microsecond sooner for a single item."""
        if isinstance(self.launch, HostLaunch) and self._columns:
            self.run = self._unrolled(self.launch, len(spec.inputs))

    def __call__(self, *inputs: Column | Buffer, count: int = 0) -> Column:
        """Run on columns and shared buffers. A given `count` lets a column be joined already."""
        return list(self.results(*inputs, count=count))

    def results(self, *inputs: Column | Buffer, count: int = 0) -> Column:
        """The same, with the results of several items left in their buffer."""
        buffers, loader = [*inputs], self.form.loader
        count = count or len(inputs[self._columns[0][0]])  # type: ignore[arg-type]
        for i, stride in self._columns:
            if isinstance(column := inputs[i], Results) and column.loader is loader:
                buffers[i], size = column.buffer, column.size * len(column)
            else:
                buffers[i] = joined = b"".join(column)  # type: ignore[arg-type]
                size = len(joined)
            if size != stride * count:
                raise wrong_size()
        if not count:
            return []
        out = self.launch(count, count * self._size, *buffers)
        return Results(loader, out, self._size, count) if count > 1 else [bytes(out)]

    def _unrolled(self, launch: HostLaunch, inputs: int) -> Callable[..., Column]:
        """Write out the loop of `results` for one item, as `dataclasses` writes its methods."""
        names, strides = [f"x{i}" for i in range(inputs)], dict(self._columns)
        fits = [f"len(x{i}) == 1 and len(x{i}[0]) == {stride}" for i, stride in self._columns]
        values = [f"x{i}[0]" if i in strides else f"x{i}" for i in range(inputs)]
        source = f"""
def run({", ".join(names)}):
    if {" and ".join(fits)}:
        function(1, out := new_output(), {", ".join(values)})
        return [out[:{self._size}]]
    return general({", ".join(names)})
"""
        scope = {"function": launch.function, "new_output": launch.for_one, "general": self.results}
        exec(source, scope)
        return cast("Callable[..., Column]", scope["run"])
