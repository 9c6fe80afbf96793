"""The four groups on symbolic values: each operation is a call to the compiled plain formula."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sm9.curves.group import Entry, GroupLaw, Sum
from sm9.curves.jacobian import JacobianGroup
from sm9.curves.parameters import G2, Curve
from sm9.engines.compiler import lookup
from sm9.engines.compiler.field import Backend, Field, Value, build, leaf_count, leaves, shape_of
from sm9.engines.compiler.ir import Place
from sm9.engines.elements import GT, Space
from sm9.fields.prime import Q
from sm9.fields.towers import Fq2, Fq12
from sm9.pairing.target import Target, Torus

Places = Sequence[Place]
"""One place for each lane."""


def shifted(places: Places, offset: int) -> Places:
    return [place.at(offset) for place in places]


class SignedRow:
    """Positive entries, indexed by a signed digit."""

    def __init__(self, group: "TracedGroup", row: lookup.TableRow) -> None:
        self._group, self._row = group, row

    def __getitem__(self, digit: Places) -> Entry:
        group = self._group
        entry, negative = group.fetch(self._row, digit)
        return group.field.call(group.apply_sign, entry, negative)


def _routine(name: str) -> Callable[..., Any]:
    """Return a method that calls the plain group's method of this name as a subroutine."""

    def method(self: "TracedGroup", *arguments: Any) -> Any:
        return self.field.call(getattr(self.plain, name), *arguments)

    return method


class TracedGroup(GroupLaw):
    """Compiles the formulas of the group `plain`, whose entries are shaped like `example`."""

    wire_order: Sequence[int] = (0, 1)
    """For each number of an entry's encoding, its position in the entry. It is its own inverse."""

    def __init__(self, backend: Backend, field: Field, plain: Any, example: Entry) -> None:
        self.backend, self.field, self.plain = backend, field, plain
        self.shape = shape_of(example)
        self.entry_size = leaf_count(self.shape) * backend.stored_size

    double = _routine("double")
    add = _routine("add")
    negate = _routine("negate")

    def decode(self, places: Places) -> Entry:
        values = [self.field.decode(shifted(places, 32 * i)) for i in range(len(self.wire_order))]
        return build(self.shape, (values[i] for i in self.wire_order))

    def encode(self, places: Places, entry: Entry) -> None:
        for i, position in enumerate(self.wire_order):
            self.field.encode(shifted(places, 32 * i), leaves(entry)[position])

    def finish(self, places: Places, total: Sum) -> None:
        self.encode(places, self.normalise([total])[0])

    def double_times(self, total: Sum, count: int) -> Sum:
        if count < 2:
            return super().double_times(total, count)
        return self.field.call(super().double_times, total, count=count)

    def apply_sign(self, entry: Entry, negative: Value) -> Entry:
        return self.field.if_zero(negative, entry, self.plain.negate(entry))

    def store(self, places: Places, entries: Sequence[Entry]) -> None:
        for i, entry in enumerate(entries):
            self.field.scatter(shifted(places, i * self.entry_size), entry)

    def load(self, places: Places) -> Entry:
        """Read the first entry that `store` wrote here."""
        return self.field.gather(places, self.shape)

    def signed(self, entries: Sequence[Entry]) -> SignedRow:
        return SignedRow(self, lookup.keep(self.field, entries))

    def stored(self, places: Places, count: int) -> SignedRow:
        """Return the entries that `store` wrote. All lanes share them."""
        return SignedRow(self, lookup.TableRow(places[0], count, shared=True))

    def fetch(self, row: lookup.TableRow, digit: Places) -> tuple[Entry, Value]:
        return lookup.fetch(self.backend, self.field, row, self.shape, digit)


class TracedCurve(TracedGroup):
    def __init__(self, backend: Backend, curve: Curve) -> None:
        example = curve.read(curve.generator)
        super().__init__(backend, backend.field(curve.p), JacobianGroup(curve), example)
        self.zero, self.one = (Fq2((c, 0)) if curve is G2 else c for c in (0, 1))
        if curve is G2:
            self.wire_order = 1, 0, 3, 2

    endomorphism = _routine("endomorphism")

    def _lift(self, entry: Entry) -> Sum:
        return *entry, self.field.if_zero(entry[1], self.zero, self.one)

    def lift(self, entry: Entry) -> Sum:
        return self.field.call(self._lift, entry)

    def _completed(self, total: Sum, other: Sum, result: Sum) -> Sum:
        # The cases of `JacobianGroup.add_complete`, all computed and then chosen among by masks.
        if_zero = self.field.if_zero
        result = if_zero((result[0], result[2]), self.double(total), result)
        return if_zero(other[2], total, if_zero(total[2], other, result))

    def add_complete(self, total: Sum, entry: Entry) -> Sum:
        return self.field.call(self._completed, total, self.lift(entry), self.add(total, entry))

    def add_sums(self, total: Sum, other: Sum) -> Sum:
        """Add any two sums."""
        return self.field.call(self._completed, total, other, self.progression(total, other, 2)[1])

    def progression(self, first: Sum, step: Sum, count: int) -> list[Sum]:
        # The chord's formula uses neither a nor b. So it holds on the curve whose points are
        # (x·Z², y·Z³), for the step's Z, and there the step is affine without an inversion.
        *entry, z = step
        total, totals = (*self.field.call(self.plain.scale, first, z), first[2]), [first]
        for _ in range(count - 1):
            total = self.add(total, tuple(entry))
            totals.append((*total[:2], self.field.product(total[2], z)))
        return totals

    def normalise(self, totals: Sequence[Sum]) -> list[Entry]:
        """Make totals affine. If there are several, none may be at infinity."""
        inverses = self.field.invert_all([z for _, _, z in totals])
        return [self.field.call(self.plain.scale, *pair) for pair in zip(totals, inverses)]


class PublicCurve(TracedCurve):
    """A curve for public scalars alone. Its look-ups read just the entry that they want."""

    def fetch(self, row: lookup.TableRow, digit: Places) -> tuple[Entry, Value]:
        return super().fetch(row._replace(public=True), digit)


class TracedTarget(TracedGroup, Target):
    wire_order = range(11, -1, -1)

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, backend.field(Q), Target(), Target.identity)

    def frobenius(self, f: Entry, power: int) -> Entry:
        return self.field.call(self.plain.frobenius, f, power=power)

    square = _routine("square")
    unitary = _routine("unitary")
    line_inputs = _routine("line_inputs")
    multiply_line = _routine("multiply_line")
    multiply_scaled_line = _routine("multiply_scaled_line")


class _CompressingTarget(TracedTarget):
    """GT with runs of compressed squares, for a CPU, where the inversion after a run is cheap."""

    _RUN_THAT_PAYS = 20

    def double_times(self, total: Sum, count: int) -> Sum:
        if count < self._RUN_THAT_PAYS:
            return super().double_times(total, count)
        pair = total[1:]
        for _ in range(count):
            pair = self.field.call(self.plain.double_compressed, pair)
        return self.field.call(self._decompress, pair)

    def _decompress(self, pair: tuple[Any, ...]) -> Sum:
        return Fq12((self.field.if_zero(pair[0], Target.identity[0], self.recover(pair)), *pair))


class TracedTorus(TracedGroup):
    """GT as its tables hold it. As bytes, its elements are those of `TracedTarget`."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, backend.field(Q), Torus(), Torus.identity)
        self._target = traced(backend, GT)

    lift = _routine("lift")

    def normalise(self, totals: Sequence[Sum]) -> list[Entry]:
        inverses = self.field.invert_all([c for c, _ in totals])
        return [self.field.product(d, inverse) for (_, d), inverse in zip(totals, inverses)]

    def decode(self, places: Places) -> Entry:
        return self.normalise([self.plain.from_target(self._target.decode(places))])[0]

    def encode(self, places: Places, entry: Entry) -> None:
        self.finish(places, self.lift(entry))

    def finish(self, places: Places, total: Sum) -> None:
        self._target.encode(places, self.field.call(self.plain.to_target, total))


@functools.cache
def traced(backend: Backend, space: Space) -> Any:
    """Return the symbolic form of a group. There is one, so that its routines are shared."""
    if isinstance(space, Curve):
        return TracedCurve(backend, space)
    return (backend.target or (TracedTarget if backend.gpu else _CompressingTarget))(backend)


@functools.cache
def tabled(backend: Backend, space: Space) -> Any:
    """Return the form of a group in which a fixed element's table is built and read."""
    return TracedTorus(backend) if space is GT and not backend.target else traced(backend, space)


public_curve = functools.cache(PublicCurve)
