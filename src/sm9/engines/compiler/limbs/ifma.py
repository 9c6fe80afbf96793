"""Five 52-bit limbs in each of eight lanes, for AVX-512 IFMA.

`vpmadd52luq` and `vpmadd52huq` add the low or the high half of a 52 × 52-bit product to a 64-bit
word. So a product is 50 instructions, a square is 30, and adding either to a sum is free. They are
unsigned and ignore an operand's top 12 bits, so narrow numbers are carried and never negative.
The ten columns of a wide number are signed, and each is bounded in units of 2⁵².

R is 2²⁶⁰, only 16 to 23 times p. That reduces a sum of a few products to less than 1.5·p. A larger
sum then also has a multiple of p taken off, which costs what a sixth round would.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sm9.engines.compiler.ir import Emitter, Place
from sm9.engines.compiler.limbs.base import Bound, Number, Summands, require, span
from sm9.engines.compiler.limbs.vectors import Vector, Vectors

_BITS, _COUNT = 52, 5
_COLUMNS = 2 * _COUNT
# A column of a product is nine halves. A reduction adds at most 12 more, and a bias.
_PRODUCT_WEIGHT, _WEIGHT_LIMIT = 2 * _COUNT - 1, (1 << 11) - 32
_SHRINK_LIMIT = 1 << 267

_NOWHERE = Place("null")
Pairs = Sequence[tuple[Number, Number]]


@dataclass(frozen=True, eq=False)
class _Held(Number):
    """A number in registers, not memory. Its code is written where it is first needed."""

    make: Callable[[], list[Vector]]
    vectors: list[Vector]


@dataclass(frozen=True, eq=False)
class _Products(_Held):
    """A sum of products, which can be computed straight into a larger sum."""

    pairs: Pairs


class Ifma(Vectors):
    bits, count, rounds = _BITS, _COUNT, _COUNT
    wide_size = 64 * _COLUMNS

    def __init__(self, emitter: Emitter, p: int) -> None:
        super().__init__(emitter, p, 8)
        self.reduced = Bound(False, 0, p + p // 2)

    def _madd(self, half: str, total: Vector, a: Vector, b: Vector) -> str:
        """Add the low ("l") or the high ("h") half of a·b."""
        name, operands = self._instruction(half), ", ".join(map(self.typed, (total, a, b)))
        return self.function.value(f"call {self.type} {name}({operands})")

    def _instruction(self, half: str) -> str:
        """Name the function for an IFMA instruction. The tests replace it, to run on any CPU."""
        return f"@llvm.x86.avx512.vpmadd52{half}.uq.512"

    def _add_halves(self, columns: list[Vector], at: int, a: Vector, b: Vector) -> None:
        for i, half in zip(range(at, len(columns)), "lh"):
            columns[i] = self._madd(half, columns[i], a, b)

    def vectors(self, number: Number) -> list[Vector]:
        if not isinstance(number, _Held):
            return self.load(number.place, _COLUMNS if number.bound.wide else _COUNT)
        if not number.vectors:
            number.vectors.extend(number.make())
        return number.vectors

    def pick(self, first: Number, second: Number, lanes: Sequence[int]) -> Number:
        """Make an operand from the given lanes of two, with those of the second numbered from 8."""

        def make() -> list[Vector]:
            return [self.shuffle(*x, lanes) for x in zip(self.vectors(first), self.vectors(second))]

        return _Held(_NOWHERE, Bound(False, 0, max(first.bound.high, second.bound.high)), make, [])

    def constants(self, out: Place, values: Sequence[int]) -> Number:
        """Write a value below p to each lane."""
        limbs = zip(*map(self.digits, values))
        self.store(out, [f"<{', '.join(f'i64 {digit}' for digit in limb)}>" for limb in limbs])
        return Number(out, self.reduced)

    def _multiply_into(self, totals: Sequence[Vector], pairs: Pairs) -> list[Vector]:
        columns = list(totals)
        for a, b in pairs:
            left = self.vectors(a)
            right = left if a is b else self.vectors(b)
            indices = list(itertools.product(range(_COUNT), repeat=2))
            if a is b:
                crossed: list[Vector] = [0] * _COLUMNS
                for i, j in itertools.combinations(range(_COUNT), 2):
                    self._add_halves(crossed, i + j, left[i], left[j])
                columns, indices = self.add_times(columns, crossed, 2), indices[:: _COUNT + 1]
            for i, j in indices:
                self._add_halves(columns, i + j, left[i], right[j])
        return columns

    def sum_products(self, pairs: Pairs) -> Number:
        bounds = [number.bound for pair in pairs for number in pair]
        require(all(bound.low >= 0 and bound.high < self.radix for bound in bounds), "an operand")
        high = sum(a.bound.high * b.bound.high for a, b in pairs)
        bound = Bound(True, 0, high, (_PRODUCT_WEIGHT * len(pairs),))
        make = functools.partial(self._multiply_into, [0] * _COLUMNS, pairs)
        return _Products(_NOWHERE, bound, make, [], pairs)

    def multiply(self, out: Place, a: Number, b: Number) -> Number:
        return self.sum_products([(a, b)])

    def _sum(self, terms: Summands, totals: Sequence[Vector]) -> list[Vector]:
        """Add terms to columns or limbs. Among columns, a narrow number is multiplied by R."""
        for number, factor in sorted(terms, key=lambda term: term[1] < 0):
            if factor == 1 and isinstance(number, _Products) and not number.vectors:
                before, totals = totals, self._multiply_into(totals, number.pairs)
                # LLVM drops these subtractions unless the product is used again.
                number.vectors.extend(self.add_times(totals, before, -1))
            else:
                vectors = self.vectors(number)
                lower = len(totals) - len(vectors)
                totals = [*totals[:lower], *self.add_times(totals[lower:], vectors, factor)]
        return list(totals)

    def _wide_bound(self, terms: Summands) -> Bound:
        weight = sum(max(n.bound.limbs, default=1) * abs(factor) for n, factor in terms)
        require(weight < _WEIGHT_LIMIT, "a column of a sum")
        scaled = [(n, factor if n.bound.wide else factor * self.radix) for n, factor in terms]
        return Bound(True, *span(scaled), (weight,))

    def add_wide(self, out: Place, terms: Summands) -> Number:
        self.store(out, self._sum(terms, [0] * _COLUMNS))
        return Number(out, self._wide_bound(terms))

    def _low_product(self, vector: Vector, constant: int) -> Vector:
        return self._madd("l", 0, vector, constant)

    def _add_multiple(self, columns: list[Vector], at: int, vector: Vector, constant: int) -> None:
        choices = self.digits(constant), self.digits(constant, signed=True)
        for i, digit in enumerate(max(choices, key=lambda digits: digits.count(0)), at):
            if digit > 0:
                self._add_halves(columns, i, vector, digit)
            elif digit < 0:
                for j, half in zip(range(i, len(columns)), "lh"):
                    columns[j] = self.op("sub", columns[j], self._madd(half, 0, vector, -digit))

    def _shrink(self, limbs: list[Vector]) -> list[Vector]:
        """Reduce a number in [p, 2²⁶⁷), whose limbs may be any signed words."""
        # The lower limbs add up to less than 2¹² units of the top one. With those taken off, the
        # quotient by p is never too high, and it is too low only if the rest is below p/2⁸.
        top = self.op("lshr", self.op("sub", limbs[-1], 1 << 12), 16)
        quotient = self._madd("h", 0, top, (self.radix << 16) // self.p)
        # Modulo R, subtracting a multiple of p is adding that multiple of R - p.
        self._add_multiple(limbs, 0, quotient, self.radix - self.p)
        *lower, last = self.carry(limbs)
        return [*lower, self.op("and", last, self.mask)]

    def _shared(
        self, write: Callable[[Place, Summands], None], out: Place, terms: Summands
    ) -> Number:
        """Reduce in a subroutine, which keeps code small, unless a term is held in registers."""
        numbers, factors = zip(*terms)
        first = numbers[0]
        fresh = first.pairs if isinstance(first, _Products) and not first.vectors else []
        lone = len(terms) == len(fresh) == 1
        sources = list(dict.fromkeys(fresh[0] if lone else numbers))

        def write_routine(out: Place, *places: Place) -> None:
            own = [Number(place, source.bound) for place, source in zip(places, sources)]
            write(out, list(zip([self.multiply(out, own[0], own[-1])] if lone else own, factors)))

        if any(isinstance(source, _Held) for source in sources):
            write(out, terms)
        else:
            key = write.__name__.strip("_"), self, lone, factors, *(s.bound for s in sources)
            self.emitter.call(key, write_routine, out, *(source.place for source in sources))
        return Number(out, self.reduced)

    def reduce(self, out: Place, wide: Summands, narrow: Summands = ()) -> Number:
        return self._shared(self._reduce, out, [*wide, *narrow])

    def normalise(self, out: Place, terms: Summands) -> Number:
        return self._shared(self._normalise, out, terms)

    def _reduce(self, out: Place, terms: Summands) -> None:
        _, low, high, _ = self._wide_bound(terms)
        bias, growth = self._bias(low), self.p + (self.p >> 50) + 1
        small = (high + bias) // self.radix + growth <= self.reduced.high
        if not small:
            bias += self.p * self.radix
            require((high + bias) // self.radix + growth < _SHRINK_LIMIT, "a sum to reduce")
        upper, lower = divmod(bias, self.radix)
        limbs = self._divide(self._sum(terms, self.digits(lower) + self.digits(upper)))
        self.store(out, self.carry(limbs) if small else self._shrink(limbs))

    def _normalise(self, out: Place, terms: Summands) -> None:
        low, high = span(terms)
        bias = self._bias(low) + self.p
        require(high + bias < _SHRINK_LIMIT, "a narrow sum")
        require(sum(abs(factor) for _, factor in terms) < _WEIGHT_LIMIT, "a limb of a sum")
        self.store(out, self._shrink(self._sum(terms, self.digits(bias))))

    def operand(self, out: Place, terms: Summands, last: bool) -> Number:
        low, high = span(terms)
        bias = self._bias(low)
        if high + bias >= (self.radix if last else self.radix // 3):
            return self.normalise(out, terms)
        bound = Bound(False, 0, high + bias)
        held = _Held(_NOWHERE, bound, lambda: self.carry(self._sum(terms, self.digits(bias))), [])
        return held if last else self.copy(out, held)

    def copy(self, out: Place, number: Number) -> Number:
        self.store(out, self.vectors(number))
        return Number(out, number.bound)
