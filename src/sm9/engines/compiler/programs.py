"""What each kernel computes. The algorithms are those of `curves` and `pairing`."""

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from sm9.curves import twist
from sm9.curves.group import Sum
from sm9.curves.multiplication import build_row, multiply_secret, sum_windows
from sm9.curves.parameters import G1, G2
from sm9.curves.recoding import window_digits, window_widths
from sm9.engines.compiler.field import Backend, leaves, shape_of
from sm9.engines.compiler.groups import Places, TracedGroup, public_curve, shifted, tabled, traced
from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Place
from sm9.engines.compiler.kernels import SHARED, KernelSpec, Program
from sm9.engines.elements import GT, RECODING, Space
from sm9.engines.interface import Formula
from sm9.fields.prime import Q
from sm9.fields.towers import Fq2
from sm9.pairing import rate
from sm9.pairing.lines import LINE_COUNT, Line, lines_of, scaled_lines_of

NO_TABLE = 0
"""The width that stands for an element with no table."""
LINES = 1
"""The width that stands for a point's stored lines."""

_LINE = shape_of((Fq2((0, 0)), Fq2((0, 0))))


def recode(
    backend: Backend, key: Hashable, digits: Callable[[Any], Sequence[Any]], scalars: Places
) -> list[Places]:
    """Recode each lane's scalar, and return where each digit lies."""
    emitter, count = backend.emitter, len(digits(0))

    def write(out: Place, source: Place) -> None:
        for i, digit in enumerate(digits(Integer.load(emitter, source, 256))):
            digit.store(out.at(8 * i), 64, big_endian=False)

    outs = [emitter.function.allocate(8 * count) for _ in scalars]
    for out, scalar in zip(outs, scalars):
        emitter.call(("recode", key), write, out, scalar)
    return [shifted(outs, 8 * i) for i in range(count)]


def evaluate(backend: Backend, formula: Formula, order: int, divide: bool) -> KernelSpec:
    """From numbers to a formula's values or, with `divide`, the quotient of its two values."""

    def body(out: Places, *inputs: Places) -> None:
        field = backend.field(order)
        values = leaves(formula(*map(field.decode, inputs)))
        for i, value in enumerate([values[0] * pow(values[1], -1, order)] if divide else values):
            field.encode(shifted(out, 32 * i), value)

    arguments = formula.__code__.co_argcount
    results = 1 if divide else len(leaves(formula(*[0] * arguments)))
    return KernelSpec(32 * results, [32] * arguments, body)


def add(backend: Backend, space: Space) -> KernelSpec:
    def body(out: Places, left: Places, right: Places) -> None:
        group = traced(backend, space)
        group.finish(out, group.add_complete(group.lift(group.decode(left)), group.decode(right)))

    return KernelSpec(space.size, [space.size] * 2, body)


def negate(backend: Backend, space: Space) -> KernelSpec:
    def body(out: Places, element: Places) -> None:
        group = traced(backend, space)
        group.encode(out, group.negate(group.decode(element)))

    return KernelSpec(space.size, [space.size], body)


def clear_cofactor(backend: Backend) -> KernelSpec:
    def body(out: Places, point: Places) -> None:
        group = traced(backend, G2)
        group.finish(out, twist.clear_cofactor(group, group.decode(point)))

    return KernelSpec(G2.size, [G2.size], body)


def _multiple(*places: Place, group: TracedGroup, space: Space, width: int) -> Sum:
    """Multiply a table or an element by a scalar. `places` has the first, then the scalar."""
    backend = group.backend
    fixed, scalar = places[: backend.lanes], places[backend.lanes :]
    if width == NO_TABLE:
        columns = RECODING[space]
        digits = recode(backend, columns, columns.digits, scalar)
        return multiply_secret(group, group.decode(fixed), columns, digits)
    windows = functools.partial(window_digits, order=int(space.order), width=width)
    digits = recode(backend, (space.order, width), windows, scalar)
    size = row_size(backend, space, width)
    entries = (
        group.stored(shifted(fixed, i * size), 1 << (row_width - 1))[digit]
        for i, (row_width, digit) in enumerate(zip(window_widths(width), digits))
    )
    return sum_windows(group, entries, len(digits))


def multiples(backend: Backend, space: Space, public: bool, *widths: int) -> KernelSpec:
    """From the inputs of one multiple, or of two on a curve, to their sum.

    Each has a table of its width, or else an element, and then a scalar. Scalars that are `public`
    choose what the kernel reads, so it is then not constant-time.
    """
    group = (tabled if any(widths) else traced)(backend, space)
    if public and backend.lanes == 1:  # Lanes want different entries, so they scan in any case.
        group = public_curve(backend, space)

    def body(out: Places, *inputs: Places) -> None:
        totals = [
            group.field.call(_multiple, places=[*fixed, *scalar], group=group, space=space, width=w)
            for w, fixed, scalar in zip(widths, inputs[::2], inputs[1::2])
        ]
        group.finish(out, group.add_sums(*totals) if len(totals) == 2 else totals[0])

    fixed = [space.size if width == NO_TABLE else SHARED for width in widths]
    return KernelSpec(space.size, [stride for first in fixed for stride in (first, 32)], body)


def table_width(backend: Backend, space: Space) -> int:
    return backend.widths[space is GT]


def with_widths_of(backend: Backend, program: Program) -> Program:
    """Return a program as another backend runs it. Only the widths of tables differ."""
    make, settings = program
    if make not in (multiples, table_row):
        return program
    width, start = table_width(backend, settings[0]), 2 if make is multiples else 1
    return Program(make, (*settings[:start], *(old and width for old in settings[start:])))


def row_size(backend: Backend, space: Space, width: int) -> int:
    return tabled(backend, space).entry_size << (width - 1)


def table_row(backend: Backend, space: Space, width: int) -> KernelSpec:
    """From an element to its row in stored form, followed by the next row's element."""
    size = row_size(backend, space, width)

    def body(out: Places, element: Places) -> None:
        group = tabled(backend, space)
        row, following = build_row(group, group.decode(element), width)
        group.store(out, row)
        group.encode(shifted(out, size), following)

    return KernelSpec(size + space.size, [space.size], body)


def lines(backend: Backend) -> KernelSpec:
    """From a point of G2 to its stored pairing lines."""
    size = 4 * backend.stored_size

    def body(out: Places, point: Places) -> None:
        group = traced(backend, G2)
        for i, line in enumerate(lines_of(group.decode(point), group.field.subroutine)):
            group.field.scatter(shifted(out, i * size), line)

    return KernelSpec(LINE_COUNT * size, [G2.size], body)


def _final_exponentiation(f: Any, target: Any) -> Any:
    return rate.final_exponentiation(target, f)


def pair(backend: Backend, final: bool, *widths: int) -> KernelSpec:
    """From the terms of a product to their Miller value or, if `final`, their pairing.

    A term of width LINES is lines and a point of G1, and such terms come first. In place of the
    lines, the others have a point of G2 other than infinity.
    """
    stored, new = widths.count(LINES), widths.count(NO_TABLE)
    target, g1, g2 = (traced(backend, space) for space in (GT, G1, G2))

    def read(table: Places) -> Iterator[Line]:
        for i in range(LINE_COUNT):
            yield backend.field(Q).gather(shifted(table, i * 4 * backend.stored_size), _LINE)

    def body(out: Places, *inputs: Places) -> None:
        terms = list(zip(map(g1.decode, inputs[1::2]), inputs[::2]))
        f = rate.miller(
            target,
            [(p, read(table)) for p, table in terms[:stored]],
            [(p, scaled_lines_of(g2.decode(q), g2.field.subroutine)) for p, q in terms[stored:]],
        )
        f = target.field.call(_final_exponentiation, f, target=target) if final else f
        target.encode(out, f)

    return KernelSpec(GT.size, [SHARED, G1.size] * stored + [G2.size, G1.size] * new, body)


def final_exponentiation(backend: Backend) -> KernelSpec:
    def body(out: Places, f: Places) -> None:
        target = traced(backend, GT)
        power = target.field.call(_final_exponentiation, target.decode(f), target=target)
        target.encode(out, power)

    return KernelSpec(GT.size, [GT.size], body)


def membership(backend: Backend) -> KernelSpec:
    """From an element of Fq12 to two differences, which are both zero if it lies in GT."""

    def body(out: Places, f: Places) -> None:
        target = traced(backend, GT)
        for i, (left, right) in enumerate(rate.in_gt(target, target.decode(f))):
            target.encode(shifted(out, i * GT.size), left - right)

    return KernelSpec(2 * GT.size, [GT.size], body)


def g2_membership(backend: Backend) -> KernelSpec:
    """From any 128 bytes to a number, which is 0 if they are a point of G2, and otherwise 1."""

    def body(out: Places, point: Places) -> None:
        group = traced(backend, G2)
        x, y = group.decode(point)
        _, _, z = twist.g2_defect(group, (x, y))
        group.field.encode(out, group.field.if_zero((z, y * y - G2.y_squared(x)), 0, 1))
        for verdict, source in zip(out, point):
            fault = Integer.load(backend.emitter, verdict, 256)
            for start in range(0, G2.size, 32):
                margin = int(Q) - 1 - Integer.load(backend.emitter, source.at(start), 256)
                fault |= (margin >> 256) & 1
            fault.store(verdict, 256)

    return KernelSpec(32, [G2.size], body)
