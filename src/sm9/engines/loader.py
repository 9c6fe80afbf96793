"""The interface between an engine and its machine code: a loader, and the kernels it loads."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sm9.engines.columns import Column, split, wrong_size
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.kernels import SHARED, Program
from sm9.engines.interface import Engine
from sm9.engines.tables import Resumable, Table, complete


class Buffer(Protocol):
    """Bytes where a loader's kernels can read them: as they are on a CPU, or in a GPU's memory."""

    def __len__(self) -> int: ...

    def __bytes__(self) -> bytes: ...


Launch = Callable[[int, int, Sequence[Buffer]], Buffer]
"""Runs a kernel. It takes the item count, the output's size and the inputs' buffers."""
Input = Sequence[Buffer]
"""A column, or a tuple of the one buffer that all items share."""

_ABSENT = (b"",)


@dataclass
class HostLaunch:
    """The Launch of a kernel in this process, which needs some scratch memory after its output."""

    function: Callable[..., None]
    scratch: int

    def __call__(self, count: int, size: int, buffers: Sequence[Buffer]) -> bytes:
        # The kernel fills a new `bytes`, which nothing else has seen yet.
        self.function(count, out := bytes(size + self.scratch), *buffers)
        return out[:size]


class Loader(Protocol):
    """Puts kernels and tables on the CPU or on a GPU."""

    backend: Backend

    def load(self, program: Program) -> Launch:
        """Compile a kernel, or fetch it from the cache."""

    def share(self, data: bytes) -> Buffer:
        """Put a table where kernels can read it."""


@dataclass(eq=False, repr=False)
class Stored(Table):
    """A table, or lines, in the form that one engine's kernels read."""

    width: int
    contents: tuple[Engine, Input]
    """That engine and the data, which are replaced together."""
    build: Callable[[Engine], Resumable[Table]]


class Kernel:
    """A loaded program. Its machine code trusts the sizes of its inputs, so `run` checks them."""

    def __init__(self, engine: Engine, loader: Loader, program: Program) -> None:
        self.engine, self.loader, self.program = engine, loader, program
        self.launch = loader.load(program)
        self._size, self._strides, *_ = program.spec(loader.backend)
        self.run: Callable[..., Column] = self._run_columns
        if isinstance(self.launch, HostLaunch) and len(self._strides) <= 4:
            self.run = self._with_short_cut(self.launch)

    def _join(self, column: Column) -> Buffer:
        return b"".join(column)

    def _split(self, buffer: Buffer) -> Column:
        return split(bytes(buffer), self._size)

    def _run_columns(self, *inputs: Input) -> Column:
        """Run on any number of items. A kernel that takes no column runs on one."""
        count, buffers = None, []
        for column, stride in zip(inputs, self._strides, strict=True):
            if stride == SHARED:
                buffers.append(column[0])
                continue
            count = len(column) if count is None else count
            buffers.append(joined := self._join(column))  # type: ignore[arg-type]
            if len(joined) != stride * count:
                raise wrong_size()
        count = 1 if count is None else count
        return self._split(self.launch(count, count * self._size, buffers)) if count else []

    def input_of(self, table: Table) -> Input:
        """Return a table as this kernel's input. After a fallback, it is first built again."""
        assert isinstance(table, Stored)
        engine, data = table.contents
        if engine is not self.engine:
            data = self.input_of(complete(table.build(self.engine)))
            table.contents, table.run = (self.engine, data), None
        return data

    def bind(self, table: Table) -> Callable[[Column], Column]:
        """Make this kernel, which takes a table and one column, that table's `run`. Return it."""
        (data,), (_, stride), size = self.input_of(table), self._strides, self._size
        on_columns = functools.partial(self._run_columns, (data,))
        if not isinstance(self.launch, HostLaunch):
            table.run = on_columns
            return on_columns
        function, room = self.launch.function, size + self.launch.scratch

        def run(column: Column) -> Column:
            if len(column) == 1 and len(column[0]) == stride:
                function(1, out := b"\0" * room, data, column[0])
                return [out[:size]]
            return on_columns(column)

        table.run = run
        return run

    def _with_short_cut(self, launch: HostLaunch) -> Callable[..., Column]:
        """Return `_run_columns` with no loops for a single item, which saves about a microsecond.

        It always passes four buffers, as a C function ignores arguments that it does not take.
        Repeating a zero makes a new `bytes` in half of the constructor's time.
        """
        function, size, room = launch.function, self._size, self._size + launch.scratch
        size_a, size_b, size_c, size_d = [*self._strides, SHARED, SHARED, SHARED][:4]

        def run(a: Input, b: Input = _ABSENT, c: Input = _ABSENT, d: Input = _ABSENT) -> Column:
            if (
                len(a) == len(b) == len(c) == len(d) == 1
                and (not size_a or len(a[0]) == size_a)
                and (not size_b or len(b[0]) == size_b)
                and (not size_c or len(c[0]) == size_c)
                and (not size_d or len(d[0]) == size_d)
            ):
                function(1, out := b"\0" * room, a[0], b[0], c[0], d[0])
                return [out[:size]]
            return self._run_columns(*(a, b, c, d)[: len(self._strides)])

        return run
