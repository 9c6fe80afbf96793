"""An engine that runs compiled kernels, on whatever its runner loads them into."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from sm9.curves.parameters import G1, G2
from sm9.curves.recoding import window_widths
from sm9.engines import llvm, self_test
from sm9.engines.compiler import programs
from sm9.engines.compiler.backend import Backend
from sm9.engines.compiler.kernels import SHARED, Layout, Program
from sm9.engines.interface import GT, Base, Column, Engine, Formula, Space
from sm9.errors import EngineError
from sm9.fields.prime import Element

Launch = Callable[..., bytes]
"""Takes the item count, the output's size and a buffer for each input; returns the output."""

_MAX_WIDTH = 8  # A look-up reads the whole row, so wider tables would only be slower.
_TERMS_AT_ONCE = 2


class Runner(Protocol):
    backend: Backend

    def load(self, program: Program) -> Launch:
        """Compile a kernel, or fetch it from the cache."""

    def is_cached(self, program: Program) -> bool: ...

    def share(self, data: bytes) -> Any:
        """Put a table where kernels can read it."""


class Table(NamedTuple):
    width: int
    data: Any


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

    def startup_seconds(self, kernels: Sequence[str]) -> float:
        fixed, widths = programs.multiply_fixed, self._widths
        # With each, the seconds to compile it and the smaller kernels that go with it.
        known: dict[str, tuple[float, tuple[Any, ...]]] = {
            "G1": (0.6, (fixed, G1, widths[G1])),
            "G1 sum": (0.7, (fixed, G1, widths[G1], widths[G1])),
            "G2": (0.9, (fixed, G2, widths[G2])),
            "GT": (1.4, (fixed, GT, widths[GT])),
            "pairing": (1.2, (programs.pair, 1, True)),
            "two pairings": (1.6, (programs.pair, 2, True)),
        }
        return sum(
            seconds
            for seconds, name in map(known.__getitem__, kernels)
            if name not in self._kernels and not self.runner.is_cached(Program(name[0], name[1:]))
        )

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

    def _fixed(self, base: Base, table: Table | None, scalars: Column) -> Column:
        if table is None:
            return self.multiply(base.space, [base.value] * len(scalars), scalars)
        return self.kernel(programs.multiply_fixed, base.space, table.width)(table.data, scalars)

    def multiply_fixed(self, base: Base, scalars: Column) -> Column:
        return self._fixed(base, self.earned_table(base, len(scalars)), scalars)

    def multiply_sum(self, p: Base, a: Column, q: Base, b: Column, public: bool = False) -> Column:
        left, right = self.earned_table(p, len(a)), self.earned_table(q, len(b))
        if left is None or right is None:
            return self.add(p.space, self._fixed(p, left, a), self._fixed(q, right, b))
        kernel = self.kernel(programs.multiply_fixed, p.space, left.width, right.width)
        return kernel(left.data, a, right.data, b)

    def lines(self, base: Base) -> Any:
        def compute() -> Any:
            return self.runner.share(self._builder.kernel(programs.lines)([base.value])[0])

        return base.remember((self, "lines"), compute)

    def _miller(self, terms: Sequence[tuple[Column, Base]], final: bool) -> Column:
        inputs = [x for points, base in terms for x in (points, self.lines(base))]
        return self.kernel(programs.pair, len(terms), final)(*inputs)

    def pair(self, *terms: tuple[Column, Base]) -> Column:
        if len(terms) <= _TERMS_AT_ONCE:
            return self._miller(terms, True)
        starts = range(0, len(terms), _TERMS_AT_ONCE)
        values = [self._miller(terms[i : i + _TERMS_AT_ONCE], False) for i in starts]
        product = functools.reduce(functools.partial(self.add, GT), values)
        return self.kernel(programs.final_exponentiation)(product)

    def in_gt(self, value: bytes) -> bool:
        return not any(self.kernel(programs.membership)([value])[0])

    def tiers(self, base: Base) -> Sequence[tuple[int, int]]:
        return [(40, self._widths[base.space])]

    def build_table(self, base: Base, width: int) -> Table:
        width = min(width, _MAX_WIDTH)
        kernel = self._builder.kernel(programs.table_row, base.space, width)
        size = base.space.size
        rows, element = [], base.value
        for _ in window_widths(width):
            (out,) = kernel([element])
            rows.append(out[:-size])
            element = out[-size:]
        return Table(width, self.runner.share(b"".join(rows)))
