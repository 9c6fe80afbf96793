"""An engine that runs compiled kernels, on whatever its runner loads them into."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, cast

from sm9.curves.recoding import window_widths
from sm9.engines import llvm, self_test
from sm9.engines.compiler import programs
from sm9.engines.compiler.backend import Backend
from sm9.engines.compiler.kernels import SHARED, Layout, Program
from sm9.engines.interface import GT, Column, Engine, Formula, Space, Term
from sm9.engines.tables import Steps, Table, Tier
from sm9.errors import EngineError
from sm9.fields.prime import Element
from sm9.pairing.lines import LINE_COUNT

Launch = Callable[..., bytes]
"""Takes the item count, the output's size and a buffer for each input; returns the output."""

_MAX_WIDTH = 8  # A look-up reads the whole row, so wider tables would only be slower.
_TERMS_AT_ONCE = 2
_USES_TO_EARN = 40
_ALLOCATOR_BYTES = 5000  # A page, and the objects around a table.


class Runner(Protocol):
    backend: Backend

    def load(self, program: Program) -> Launch:
        """Compile a kernel, or fetch it from the cache."""

    def share(self, data: bytes) -> Any:
        """Put a table where kernels can read it."""


class Stored(Table):
    """A table, or lines, where kernels can read it."""

    def __init__(self, width: int, data: Any) -> None:
        self.width = width
        self.data = data


class Kernel:
    """Packs columns for a kernel, and checks their size. Shared buffers come from the engine."""

    def __init__(self, layout: Layout, launch: Launch) -> None:
        self._size, self._launch = layout.output, launch
        self._columns = [(i, stride) for i, stride in enumerate(layout.inputs) if stride != SHARED]

    def __call__(self, *inputs: Any, count: int = 0) -> Column:
        """Run on columns and shared buffers. A given `count` lets a column be joined already."""
        buffers, size = list(inputs), self._size
        count = count or len(inputs[self._columns[0][0]])
        for i, stride in self._columns:
            buffers[i] = joined = b"".join(inputs[i])
            if len(joined) != stride * count:
                raise EngineError("a kernel was given a value of the wrong size")
        if count == 1:
            return [self._launch(1, size, *buffers)]
        out = self._launch(count, count * size, *buffers) if count else b""
        return [out[start : start + size] for start in range(0, len(out), size)]


class CompiledEngine(Engine):
    def __init__(
        self, name: str, runner: Runner, widths: Mapping[Space, int], builder: Any = None
    ) -> None:
        """`builder` is another engine, with the same stored form, to make tables and lines."""
        self.name = name
        self.runner = runner
        self.shortest_run = runner.backend.lanes
        self._widths = widths
        self._builder: CompiledEngine = builder or self
        self._kernels: dict[tuple[Any, ...], Kernel] = {}

    def kernel(self, *name: Any) -> Kernel:
        """Return the kernel for a program and its settings, tested before its first use."""
        kernel = self._kernels.get(name)
        if kernel is None:
            with llvm.compiling():
                kernel = self._kernels.get(name)
                if kernel is None:
                    program = Program(name[0], name[1:])
                    kernel = Kernel(program.layout(self.runner.backend), self.runner.load(program))
                    self_test.check(self, program, kernel)
                    self._kernels[name] = kernel
        return kernel

    def evaluate(self, formula: Formula, order: Element, *columns: Column) -> Column:
        return self.kernel(programs.evaluate, formula, order, False)(*columns)

    def evaluate_quotient(self, formula: Formula, order: Element, *columns: Column) -> Column:
        return self.kernel(programs.evaluate, formula, order, True)(*columns)

    def add(self, space: Space, left: Column, right: Column) -> Column:
        return self.kernel(programs.add, space)(left, right)

    def negate(self, space: Space, elements: Column) -> Column:
        return self.kernel(programs.negate, space)(elements)

    def multiply(self, space: Space, elements: Column, scalars: Column) -> Column:
        return self.kernel(programs.multiply, space)(elements, scalars)

    def in_gt(self, value: bytes) -> bool:
        return not any(self.kernel(programs.membership)([value])[0])

    def table_tiers(self, space: Space) -> Sequence[Tier]:
        width = self._widths[space]
        entry = (space.size // 32) * self.runner.backend.stored_size
        size = len(window_widths(width)) * (entry << (width - 1))
        return [Tier(_USES_TO_EARN, width, size + _ALLOCATOR_BYTES)]

    def line_tiers(self) -> Sequence[Tier]:
        return [Tier(2, 1, LINE_COUNT * 4 * self.runner.backend.stored_size + _ALLOCATOR_BYTES)]

    def build_table(self, space: Space, element: bytes, width: int) -> Steps[Stored]:
        width = min(width, _MAX_WIDTH)
        kernel = self._builder.kernel(programs.table_row, space, width)
        rows = []
        for _ in window_widths(width):
            (out,) = kernel([element])
            rows.append(out[: -space.size])
            element = out[-space.size :]
            yield
        return Stored(width, self.runner.share(b"".join(rows)))

    def _lines(self, point: bytes) -> Stored:
        return Stored(1, self.runner.share(self._builder.kernel(programs.lines)([point])[0]))

    def build_lines(self, point: bytes, width: int) -> Steps[Stored]:
        yield
        return self._lines(point)

    def expect_tables(self, space: Space, terms: int, public: bool = False) -> None:
        for count in range(1, terms + 1):
            self.kernel(programs.multiply_fixed, space, *[self._widths[space]] * count)

    def multiply_by_table(self, space: Space, table: Table, scalars: Column) -> Column:
        kernel = self.kernel(programs.multiply_fixed, space, table.width)
        return kernel(cast(Stored, table).data, scalars)

    def sum_terms(self, space: Space, left: Term, right: Term, public: bool) -> Column:
        if not (isinstance(left.table, Stored) and isinstance(right.table, Stored)):
            return super().sum_terms(space, left, right, public)
        kernel = self.kernel(programs.multiply_fixed, space, left.table.width, right.table.width)
        return kernel(left.table.data, left.column, right.table.data, right.column)

    def _miller(self, terms: Sequence[Term], final: bool) -> Column:
        lines = [cast(Stored, term.table or self._lines(term.elements[0])) for term in terms]
        inputs = [x for term, stored in zip(terms, lines) for x in (term.column, stored.data)]
        return self.kernel(programs.pair, len(terms), final)(*inputs)

    def pair_terms(self, terms: Sequence[Term]) -> Column:
        if any(term.table is None and len(set(term.elements)) > 1 for term in terms):
            return [
                self.pair_terms([Term([t.column[i]], [t.elements[i]], t.table) for t in terms])[0]
                for i in range(len(terms[0].column))
            ]
        if len(terms) <= _TERMS_AT_ONCE:
            return self._miller(terms, True)
        starts = range(0, len(terms), _TERMS_AT_ONCE)
        values = [self._miller(terms[i : i + _TERMS_AT_ONCE], False) for i in starts]
        product = functools.reduce(functools.partial(self.add, GT), values)
        return self.kernel(programs.final_exponentiation)(product)
