"""An engine that runs compiled kernels, on whatever its loader loads them into."""

import functools
from collections.abc import Callable, Sequence
from typing import cast

from sm9.curves.recoding import window_widths
from sm9.engines import notices, self_test
from sm9.engines.columns import Column
from sm9.engines.compile_thread import exclusive
from sm9.engines.compiler import chain_program, programs
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.kernels import KernelSpec, Program
from sm9.engines.compiler.programs import LINES, NO_TABLE
from sm9.engines.elements import Base, Space
from sm9.engines.interface import Engine, Formula, Term
from sm9.engines.loader import Input, Kernel, Loader, Stored
from sm9.engines.tables import Resumable, Table, Tier, auto_tables_enabled
from sm9.fields.prime import Element

KernelKey = tuple[object, ...]
"""A program and its settings, or `program,` for none. It costs less to make than a `Program`."""

_SECRET = False  # The setting `public` of `programs.multiples`, which must then take constant time.

_MAX_WIDTH = 8  # A look-up reads the whole row, so wider tables would only be slower.
_TERMS_AT_ONCE = 2  # The most pairings that one kernel multiplies together.
_TABLE_THRESHOLD, _LINES_THRESHOLD = 40, 5  # The uses after which an element gets one.
_ALLOCATOR_BYTES = 5000  # What a table costs beyond its entries: a page, and Python's objects.


@functools.cache
def _table_tiers(backend: Backend, space: Space) -> Sequence[Tier]:
    width = programs.table_width(backend, space)
    size = len(window_widths(width)) * programs.row_size(backend, space, width)
    return [Tier(_TABLE_THRESHOLD, width, size + _ALLOCATOR_BYTES)]


class _Kernels(dict[KernelKey, Kernel]):
    """An engine's kernels. Each is loaded, and tested, when it is first asked for."""

    def __init__(self, load: Callable[[Program], Kernel]) -> None:
        self._load = load

    def __missing__(self, key: KernelKey) -> Kernel:
        return self._load(Program(cast("Callable[..., KernelSpec]", key[0]), key[1:]))


class CompiledEngine(Engine):
    """Each operation picks a kernel, and runs it on whole columns."""

    _kernel_type = Kernel

    def __init__(self, name: str, loader: Loader, builder: "CompiledEngine | None" = None) -> None:
        """`builder`, if given, builds its tables for it."""
        self.name, self.loader = name, loader
        self.shortest_run = loader.backend.lanes
        size = programs.lines(loader.backend).output
        self.line_tiers = [Tier(_LINES_THRESHOLD, LINES, size + _ALLOCATOR_BYTES)]
        self.kernels = _Kernels(self._load)
        self._builder: CompiledEngine = builder or self
        self._compiled_ahead: set[tuple[KernelKey, int]] = set()
        self._knows_a_centre = False

    @exclusive
    def _load(self, program: Program) -> Kernel:
        if (key := (program.make, *program.settings)) not in self.kernels:
            self_test.check(kernel := self._kernel_type(self, self.loader, program))
            self.kernels[key] = kernel
        return self.kernels[key]

    def evaluate(self, formula: Formula, order: Element, *columns: Column) -> Column:
        return self.kernels[programs.evaluate, formula, order, False].run(*columns)

    def evaluate_quotient(self, formula: Formula, order: Element, *columns: Column) -> Column:
        return self.kernels[programs.evaluate, formula, order, True].run(*columns)

    def add(self, space: Space, left: Column, right: Column) -> Column:
        return self.kernels[programs.add, space].run(left, right)

    def negate(self, space: Space, elements: Column) -> Column:
        return self.kernels[programs.negate, space].run(elements)

    def multiply(self, space: Space, elements: Column, scalars: Column) -> Column:
        return self.kernels[programs.multiples, space, _SECRET, NO_TABLE].run(elements, scalars)

    def multi_multiply(self, space: Space, elements: Column, scalars: Column) -> bytes:
        form, host, most = self.for_batch(len(elements)), self._builder, chain_program.MOST_ELEMENTS
        assert isinstance(form, CompiledEngine)
        if len(elements) < form.loader.backend.chain_threshold or host.loader.backend.lanes > 1:
            return Engine.multi_multiply(form, space, elements, scalars)
        kernel, sums = host.kernels[chain_program.follow_chain, space], []
        for i in range(0, len(elements), most):
            terms = elements[i : i + most], scalars[i : i + most]
            sums.append(kernel.run(*chain_program.chain_buffers(space, *terms)))
        return functools.reduce(functools.partial(host.add, space), sums)[0]

    def in_gt(self, value: bytes) -> bool:
        return not any(self.kernels[programs.membership,].run([value])[0])

    def in_g2(self, point: bytes) -> bool:
        return not any(self.kernels[programs.g2_membership,].run([point])[0])

    def clear_cofactor(self, points: Column) -> Column:
        return self.kernels[programs.clear_cofactor,].run(points)

    # Building tables and lines.

    def table_tiers(self, space: Space) -> Sequence[Tier]:
        return _table_tiers(self.loader.backend, space)

    def build_table(self, space: Space, element: bytes, width: int) -> Resumable[Table]:
        width = min(width, _MAX_WIDTH)
        kernel = self._builder.kernels[programs.table_row, space, width]
        rows, start = [], element
        for _ in window_widths(width):
            (out,) = kernel.run([start])
            rows.append(out[: -space.size])
            start = out[-space.size :]
            yield
        contents = self._share(kernel, b"".join(rows))
        return Stored(width, contents, lambda engine: engine.build_table(space, element, width))

    def build_lines(self, point: bytes, width: int) -> Resumable[Table]:
        yield
        kernel = self._builder.kernels[programs.lines,]
        contents = self._share(kernel, kernel.run([point])[0])
        return Stored(width, contents, lambda engine: engine.build_lines(point, width))

    def _share(self, writer: Kernel, data: bytes) -> tuple[Engine, Input]:
        # A CPU's table is for the level that wrote it. A GPU reads what its builder wrote.
        return writer.engine if self._builder is self else self, (self.loader.share(data),)

    # Fixed elements.

    def _compile_ahead(self, key: KernelKey, width: int, count: int) -> None:
        """Load a program for any mix of tables among its terms now, lest a later call stall."""
        done = self._compiled_ahead  # A fallback while loading gives the next level a new set.
        if (key, count) not in done and not notices.is_short_process and auto_tables_enabled():
            for tabled in range(count + 1):
                self.kernels[(*key, *[width] * tabled, *[NO_TABLE] * (count - tabled))]
            done.add((key, count))

    def _run_terms(self, key: KernelKey, width: int, *terms: Term) -> Column:
        """Run a program on one or two terms. Its last settings are the widths of their tables."""
        self._compile_ahead(key, width, len(terms))
        terms = terms if terms[0].table else terms[::-1]  # One with a table comes first.
        kernel = self.kernels[(*key, *[t.table.width if t.table else NO_TABLE for t in terms])]
        inputs: list[Input] = []
        for term in terms:
            inputs += kernel.input_of(term.table) if term.table else term.elements, term.column
        return kernel.run(*inputs)

    def multiply_term(self, space: Space, term: Term) -> Column:
        if term.table:
            kernel = self.kernels[programs.multiples, space, _SECRET, term.table.width]
            return (term.table.run or kernel.bind(term.table))(term.column)
        width = programs.table_width(self.loader.backend, space)
        self._compile_ahead((programs.multiples, space, _SECRET), width, 1)
        return self.multiply(space, term.elements, term.column)

    def sum_terms(self, space: Space, left: Term, right: Term, public: bool) -> Column:
        width = programs.table_width(self.loader.backend, space)
        return self._run_terms((programs.multiples, space, public), width, left, right)

    def sum_by_tables(
        self, space: Space, left: Table, a: Column, right: Table, b: Column, public: bool
    ) -> Column:
        kernel = self.kernels[programs.multiples, space, public, left.width, right.width]
        return kernel.run(kernel.input_of(left), a, kernel.input_of(right), b)

    def pair_terms(self, *terms: Term) -> Column:
        if len(terms) == 1 and (lines := terms[0].table):
            kernel = self.kernels[programs.pair, True, LINES]
            return (lines.run or kernel.bind(lines))(terms[0].column)
        if len(terms) <= _TERMS_AT_ONCE:
            return self._run_terms((programs.pair, True), LINES, *terms)
        parts = [terms[i : i + _TERMS_AT_ONCE] for i in range(0, len(terms), _TERMS_AT_ONCE)]
        values = [self._run_terms((programs.pair, False), LINES, *part) for part in parts]
        product = functools.reduce(self.product, values)
        return self.kernels[programs.final_exponentiation,].run(product)

    def _pair_masters(self, publics: Sequence[Base]) -> Column:
        # A short process may need no other pairing. This one's inputs are public, and gmp
        # computes it in milliseconds, where the kernel takes a second to compile.
        is_first, self._knows_a_centre = not self._knows_a_centre, True
        if is_first and len(publics) == 1 and notices.is_short_process:
            return self_test.REFERENCE._pair_masters(publics)
        return super()._pair_masters(publics)
