"""One element of Fq12 across the lanes of IFMA, so that a single call can use them.

Fq12 is Fq2[w]/(w⁶ - u). An element is one symbolic Fq2 whose lane i is the coefficient of w^i,
with zero in lanes 6 and 7. A product, a square, a cyclotomic square and a product by a line are
then one thing: in each lane, a sum of products of coefficients that a table names. The Miller loop,
the final exponentiation and GT's powers run on that unchanged, and points stay in the scalar unit.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from sm9.curves.group import Entry
from sm9.engines.compiler import lookup
from sm9.engines.compiler.field import Backend, Field, Value, leaves, shape_of
from sm9.engines.compiler.groups import Places, SignedRow, TracedTarget
from sm9.engines.compiler.ir import Place
from sm9.engines.compiler.limbs.base import Number
from sm9.engines.compiler.limbs.ifma import Ifma
from sm9.fields.prime import Q
from sm9.fields.towers import GAMMA_POWERS, WIRE_ORDER, Fq2
from sm9.pairing.target import Target

_USED, _LANES = range(6), 8
_ZERO = 7
"""A lane that holds zero."""
_OTHER = _LANES
"""Added to a lane, this picks it from the second vector: u times the left, or twice the right."""

LanePairs = Sequence[Sequence[tuple[int, int]]]
"""For each power of w, the lanes of the left and right factors of its products."""


def _lower(k: int, by: int) -> int:
    """Name the coefficient that w^by moves to w^k. Past w⁵ it gains a factor u."""
    return (k - by) % 6 + _OTHER * (by > k)


_PRODUCT: LanePairs = [[(_lower(k, j), j) for j in _USED] for k in _USED]
_SQUARE: LanePairs = [
    [(i, j + _OTHER * (i % _OTHER < j)) for i, j in terms if i % _OTHER <= j] for terms in _PRODUCT
]
# Granger and Scott: the squares of three elements of Fq4, which are lanes i and i + 3.
_FQ4_SQUARES: LanePairs = [
    [(0, 0), (3 + _OTHER, 3)],
    [(2 + _OTHER, 5 + _OTHER)],
    [(1, 1), (4 + _OTHER, 4)],
    [(0, 3 + _OTHER)],
    [(2, 2), (5 + _OTHER, 5)],
    [(1, 4 + _OTHER)],
]
_LINE_POWERS = (2, 0, 3)
"""The powers of w that a line's A, B and C go with."""


class _SlicedFormulas:
    """What `Target` does in the tower, on an element that lies across the lanes."""

    def __init__(self, limbs: Ifma) -> None:
        self._limbs, self.field = limbs, Field(limbs)

    def pick(self, first: Value, second: Value, lanes: Sequence[int]) -> Value:
        padded = [*lanes, *[_ZERO] * (_LANES - len(lanes))]
        return self.field.value(self._limbs.pick(first.operand(), second.operand(), padded))

    def constants(self, values: Sequence[int]) -> Value:
        limbs, padded = self._limbs, [*values, *[0] * (_LANES - len(values))]
        numbers = [int(value * limbs.radix % Q) for value in padded]
        return self.field.value(limbs.constants(limbs.allocate(), numbers))

    def _convolve(self, left: Fq2, right: Fq2, terms: LanePairs, plus: Any = None) -> Fq2:
        """Sum the products that `terms` names, by Karatsuba's three sums of products in Fq."""
        (x, y), (turned, _) = left, left.shift()
        lefts = (x, turned), (y, x), (x + y, turned + x)
        doubled = any(j >= _OTHER for products in terms for _, j in products)
        rows = [list(zip(*row)) for row in itertools.zip_longest(*terms, fillvalue=(_ZERO, 0))]

        def sum_products(sources: tuple[Value, Value], factor: Value) -> Value:
            others = factor, 2 * self.field.value(factor.operand()) if doubled else factor
            picked = [(self.pick(*sources, a), self.pick(*others, [*b, *b[:2]])) for a, b in rows]
            pairs = [(a.operand(), b.operand()) for a, b in picked]
            return self.field.value(self._limbs.sum_products(pairs))

        low, high, both = map(sum_products, lefts, (*right, right[0] + right[1]))
        result = Fq2((low + Fq2.nonresidue(high), both - low - high))
        return (result if plus is None else result + plus) % Q

    def add(self, f: Fq2, g: Fq2) -> Fq2:
        return self._convolve(f, g, _PRODUCT)

    def square(self, f: Fq2) -> Fq2:
        return self._convolve(f, f, _SQUARE)

    def negate(self, f: Fq2) -> Fq2:
        return Fq2(self.pick(c, -c, [i + _OTHER * (i % 2) for i in _USED]) for c in f)

    def double(self, f: Fq2) -> Fq2:
        return self._convolve(f, 3 * f, _FQ4_SQUARES, -2 * self.negate(f))

    def frobenius(self, f: Fq2, power: int) -> Fq2:
        exponents = ([(i + 6 * half) * power % 12 for i in _USED] for half in (0, 1))
        factors = (self.constants([GAMMA_POWERS[e] for e in part]) for part in exponents)
        return Fq2(c * factor % Q for c, factor in zip(f, factors))

    def line_product(self, f: Fq2, line: Value, inputs: Value, monic: bool) -> Fq2:
        """Multiply by a line, with A, B and C in pairs of lanes. If it is `monic`, C is 1."""
        real = line * inputs % Q
        right = Fq2((real, self.pick(real, real, range(1, _LANES))))
        powers = list(enumerate(_LINE_POWERS[: 2 if monic else 3]))
        terms = [[(_lower(k, power), 2 * i) for i, power in powers] for k in _USED]
        lanes = [_lower(k, _LINE_POWERS[-1]) for k in _USED]
        moved = [self.pick(*pair, lanes) for pair in zip(f, f.shift())] if monic else None
        return self._convolve(f, right, terms, moved)


class SlicedTarget(TracedTarget):
    def __init__(self, backend: Backend, limbs: type[Ifma] = Ifma) -> None:
        super().__init__(backend)
        self._scalar, self._limbs = self.field, limbs(backend.emitter, int(Q))
        self.plain = _SlicedFormulas(self._limbs)
        self.field = self.plain.field
        self.shape = shape_of(Fq2((0, 0)))
        self.entry_size = 2 * len(_USED) * self._limbs.stored_size

    # Moving numbers into the lanes, and out of them.

    def _from_words(self, places: Sequence[Place]) -> Value:
        """Put a number of four words in each lane, and the last in all that remain."""
        limbs = self._limbs

        def write(out: Place, *sources: Place) -> None:
            padded = [*sources, *sources[-1:] * (_LANES - len(sources))]
            words = [limbs.collect([source.at(8 * i) for source in padded]) for i in range(4)]
            limbs.store(out, limbs.cut(words))

        out = limbs.allocate()
        limbs.emitter.call(("spread", len(places)), write, out, *places)
        return self.field.value(Number(out, limbs.reduced))  # As 2²⁵⁶ < 1.5·q.

    def _spread(self, scalars: Any) -> Value:
        """Move values from the scalar unit, which multiplies them by its R over the lanes' R."""
        return self._from_words([self._scalar.value(x).reduced().place for x in leaves(scalars)])

    def _lanes(self, places: Sequence[Place]) -> list[Place]:
        """Add places for the two unused lanes. They read as zero, and writes there are ignored."""
        return [*places, *[self._limbs.constant(self._limbs.allocate(), 0).place] * 2]

    def _wire_places(self, start: Place, half: int) -> list[Place]:
        return self._lanes([start.at(32 * WIRE_ORDER.index(i + 6 * half)) for i in _USED])

    def decode(self, places: Places) -> Fq2:
        return Fq2(self.field.decode(self._wire_places(places[0], half)) for half in (0, 1))

    def encode(self, places: Places, entry: Fq2) -> None:
        for half, value in enumerate(entry):
            self.field.encode(self._wire_places(places[0], half), value)

    # Tables. An entry is six stored elements of Fq2, and is looked up as on one lane.

    def _entry_places(self, start: Place) -> list[Place]:
        return self._lanes([start.at(2 * i * self._limbs.stored_size) for i in _USED])

    def store(self, places: Places, entries: Sequence[Entry]) -> None:
        for i, entry in enumerate(entries):
            self.field.scatter(self._entry_places(places[0].at(i * self.entry_size)), entry)

    def load(self, places: Places) -> Entry:
        return super().load(self._entry_places(places[0]))

    def signed(self, entries: Sequence[Entry]) -> SignedRow:
        places = [self._limbs.function.allocate(len(entries) * self.entry_size)]
        self.store(places, entries)
        return self.stored(places, len(entries))

    def fetch(self, row: lookup.TableRow, digit: Places) -> tuple[Entry, Value]:
        found = lookup.look_up(self.backend, row, self.entry_size, digit[0])
        return self.load([found]), self._from_words([found.at(self.entry_size)])

    # The pairing.

    @property
    def identity(self) -> Fq2:
        return Fq2((self.plain.constants([1]), self.field.value(0)))

    def _unitary(self, f: Fq2) -> Fq2:
        # conj(f)/f = conj(f)²/n for the norm n in Fq6, and norms lead on from there to Fq.
        conjugate = self.negate(f)
        in_fq6 = self.add(f, conjugate)
        others = self.add(self.frobenius(in_fq6, 2), self.frobenius(in_fq6, 4))
        in_fq2 = self.add(in_fq6, others)
        last = self.frobenius(in_fq2, 1)
        inverse = pow(self.add(in_fq2, last)[0], -1, Q)
        total = self.add(self.add(others, last), self.square(conjugate))
        return total * self.plain.pick(inverse, inverse, [0] * _LANES) % Q

    def unitary(self, f: Fq2) -> Fq2:
        return self.field.call(self._unitary, f)

    def line_inputs(self, point: Any) -> Any:
        # Undo in advance what `_spread` does to both these and each line.
        ratio = self._limbs.radix * pow(self._scalar.limbs.radix, -1, Q)
        high, low = self._scalar.call(Target().line_inputs, point)
        return self._spread((high, high, low)) * (ratio * ratio % Q) % Q

    def multiply_line(self, f: Fq2, line: Any, inputs: Any) -> Fq2:
        return self.field.call(self.plain.line_product, f, self._spread(line), inputs, monic=True)

    def multiply_scaled_line(self, f: Fq2, line: Any, point: Any) -> Fq2:
        # `_spread` scales the whole line by a factor in Fq, which the final exponentiation removes.
        x, y = point
        inputs = self._spread((x, x, 1, 1, y))
        return self.field.call(self.plain.line_product, f, self._spread(line), inputs, monic=False)
