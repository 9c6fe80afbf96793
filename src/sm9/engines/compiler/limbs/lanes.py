"""Ten signed 26-bit limbs in each lane, for vector units that multiply 32 by 32 bits.

A column of a product takes 56 of its 63 bits. A sum is then one addition a limb, and carries move
only when the tracked bounds say that they must. R is 2²⁸⁶, a limb more than a number has.
The IR is plain vector arithmetic, which LLVM maps to AVX2, AVX-512 or NEON.
"""

from collections.abc import Sequence

from sm9.engines.compiler.ir import Emitter, Place
from sm9.engines.compiler.limbs.base import Bound, Number, Summands, require, span
from sm9.engines.compiler.limbs.vectors import Vector, Vectors

_BITS, _COUNT = 26, 10
_COLUMNS = 2 * _COUNT - 1
_MASK = (1 << _BITS) - 1
_TOP = _BITS * (_COUNT - 1)
# An operand may be a sum of four numbers before its carries move.
_OPERAND_LIMIT = 4 << _BITS
# A reduction adds up to eleven products and a carry to each column.
_COLUMN_LIMIT = (1 << 63) - ((_COUNT + 2) << (2 * _BITS))


def _magnitudes(terms: Summands) -> tuple[int, ...]:
    return tuple(map(sum, zip(*([m * abs(c) for m in n.bound.limbs] for n, c in terms))))


def _carried(limbs: Sequence[int]) -> tuple[int, ...]:
    kept = [_MASK] * (len(limbs) - 1) + [limbs[-1]]
    return tuple(k + c for k, c in zip(kept, [0, *((m >> _BITS) + 1 for m in limbs)]))


class Lanes(Vectors):
    bits, count, rounds = _BITS, _COUNT, _COUNT + 1

    def __init__(self, emitter: Emitter, p: int, lanes: int) -> None:
        super().__init__(emitter, p, lanes)
        self.wide_size = 8 * lanes * _COLUMNS
        slack = p >> 10
        self.reduced = Bound(False, -slack, p + slack, (_MASK,) * (_COUNT - 1) + (1 << 23,))

    def _short(self, vector: Vector) -> str:
        """Tell LLVM that the elements fit 32 signed bits, so that it picks the short product."""
        return self.op("ashr", self.op("shl", vector, 32), 32)

    def _write_product(self, out: Place, a: Place, b: Place) -> None:
        # One operand stays in registers; the other's limbs are loaded where they are used.
        left = list(map(self._short, self.load(a)))
        for column in range(_COLUMNS):
            total: Vector = 0
            for i in range(max(0, column - _COUNT + 1), min(column + 1, _COUNT)):
                product = self.op("mul", left[i], self._short(self.limb(b, column - i)))
                total = self.op("add", total, product)
            self.store(out, [total], column)

    def _write_square(self, out: Place, a: Place) -> None:
        limbs = list(map(self._short, self.load(a)))
        for column in range(_COLUMNS):
            total: Vector = 0
            for i in range(max(0, column - _COUNT + 1), (column + 1) // 2):
                total = self.op("add", total, self.op("mul", limbs[i], limbs[column - i]))
            total = self.op("add", total, total)
            if column % 2 == 0:
                total = self.op("add", total, self.op("mul", *[limbs[column // 2]] * 2))
            self.store(out, [total], column)

    def multiply(self, out: Place, a: Number, b: Number) -> Number:
        require(max(*a.bound.limbs, *b.bound.limbs) < 1 << 31, "an operand's limb")
        columns = [0] * _COLUMNS
        for i, x in enumerate(a.bound.limbs):
            for j, y in enumerate(b.bound.limbs):
                columns[i + j] += x * y
        require(max(columns) < _COLUMN_LIMIT, "a column of a product")
        if a is b:
            self.emitter.call("square", self._write_square, out, a.place)
        else:
            self.emitter.call("product", self._write_product, out, a.place, b.place)
        corners = [x * y for x in a.bound[1:3] for y in b.bound[1:3]]
        return Number(out, Bound(True, min(corners), max(corners), tuple(columns)))

    def _column(self, terms: Summands, index: int) -> Vector:
        total: list[Vector] = [0]
        for number, factor in sorted(terms, key=lambda term: term[1] < 0):
            total = self.add_times(total, [self.limb(number.place, index)], factor)
        return total[0]

    def _add(self, out: Place, terms: Summands, carry: bool) -> Number:
        """Add limb by limb. With `carry`, every limb but the last also passes its excess up."""
        limbs = _magnitudes(terms)
        require(max(limbs) < _COLUMN_LIMIT, "a limb of a sum")
        excess: Vector = 0
        for i in range(len(limbs)):
            limb = whole = self._column(terms, i)
            if carry:
                kept = whole if i == len(limbs) - 1 else self.op("and", whole, _MASK)
                limb, excess = self.op("add", kept, excess), self.op("ashr", whole, _BITS)
            self.store(out, [limb], i)
        wide = terms[0][0].bound.wide
        return Number(out, Bound(wide, *span(terms), _carried(limbs) if carry else limbs))

    def add_wide(self, out: Place, terms: Summands) -> Number:
        fitted = sorted(terms, key=lambda term: max(_magnitudes([term])))
        while max(_magnitudes(fitted)) >= _COLUMN_LIMIT:
            number, factor = fitted.pop()
            require(max(number.bound.limbs) > 1 << 56, "a wide sum")
            fitted.insert(0, (self._add(self.allocate(True), [(number, 1)], carry=True), factor))
        return self._add(out, fitted, carry=False)

    def _low_product(self, vector: Vector, constant: int) -> Vector:
        return self.op("mul", self.op("and", vector, (1 << 32) - 1), constant)

    def _in_memory(self, digits: Sequence[int], index: int) -> str:
        """Load the size of a digit at each use. LLVM would hold all ten, and spill the columns."""
        f, name = self.function, f"@digits.{'.'.join(map(str, digits))}"
        vectors = ", ".join(self.typed(abs(digit)) for digit in digits)
        f.preamble.add(f"{name} = private constant [{_COUNT} x {self.type}] [{vectors}], align 64")
        address = f.index(name, index, 8 * self.lanes)
        return self._short(f.value(f"load volatile {self.type}, ptr {address}, align 8"))

    def _add_multiple(self, columns: list[Vector], at: int, vector: Vector, constant: int) -> None:
        factor, digits = self.op("and", vector, _MASK), self.digits(constant, signed=True)
        for i, digit in enumerate(digits, at):
            size = abs(digit) if digit.bit_count() < 2 else self._in_memory(digits, i - at)
            columns[i] = self.op(
                "add" if digit > 0 else "sub", columns[i], self.op("mul", factor, size)
            )

    def _write_reduction(self, out: Place, wide: Place) -> None:
        # AVX2 has no signed shift. So each column but the last is lifted by 2⁶³, and the next one
        # gives back what that adds to the carry.
        lifts = [1 << 63] * (_COLUMNS + 1)
        changes = [a - (b >> _BITS) for a, b in zip([*lifts, 0], [0, *lifts])]
        columns = self.add_times([*self.load(wide, _COLUMNS), 0, 0], changes, 1)
        self.store(out, self.carry(self._divide(columns, "lshr"), "lshr"))

    def reduce(self, out: Place, wide: Summands, narrow: Summands = ()) -> Number:
        if narrow:
            return self.normalise(out, [*narrow, (self.reduce(self.allocate(), wide), 1)])
        (number, factor), *others = wide
        if others or factor != 1:
            number = self.add_wide(self.allocate(True), wide)
        largest = max(-number.bound.low, number.bound.high)
        require(largest // self.radix + (self.p >> 50) < -self.reduced.low, "a sum to reduce")
        self.emitter.call(("reduce", self.p), self._write_reduction, out, number.place)
        return Number(out, self.reduced)

    def _write_normalisation(self, out: Place, narrow: Place) -> None:
        # The top limb gives the quotient by p to within 2⁻¹⁰: the other limbs are below 2³¹, so
        # together below 2²⁴⁰, and the reciprocal is short by less than 2⁻⁵⁰ for each unit.
        limbs = self.load(narrow)
        scaled = self.op("mul", self._short(limbs[-1]), (1 << (_TOP + 50)) // self.p)
        quotient = self._short(self.op("ashr", scaled, 50))
        rows = [self.op("mul", quotient, digit) for digit in self.digits(self.p)]
        self.store(out, self.carry(self.add_times(limbs, rows, -1)))

    def normalise(self, out: Place, terms: Summands) -> Number:
        total = self._add(self.allocate(), terms, carry=False)
        require(max(total.bound.limbs) < 1 << 31, "a narrow sum")
        self.emitter.call(("normalise", self.p), self._write_normalisation, out, total.place)
        return Number(out, self.reduced)

    def operand(self, out: Place, terms: Summands, last: bool) -> Number:
        return self._add(out, terms, carry=max(_magnitudes(terms)) > _OPERAND_LIMIT)

    def copy(self, out: Place, number: Number) -> Number:
        count = len(number.bound.limbs)

        def write(target: Place, source: Place) -> None:
            self.store(target, self.load(source, count))

        self.emitter.call(("copy", count), write, out, number.place)
        return Number(out, number.bound)

    def pack(self, limbs: Sequence[Vector]) -> list[Vector]:
        # Only the last limb can be negative, and it is the upper half of its word.
        pairs = zip(limbs[::2], limbs[1::2])
        return [self.op("or", low, self.op("shl", high, 32)) for low, high in pairs]

    def unpack(self, words: Sequence[Vector]) -> list[Vector]:
        limbs: list[Vector] = []
        for i, word in enumerate(words, 1):
            shift = "lshr" if i < len(words) else "ashr"
            limbs += [self.op("and", word, _MASK), self.op(shift, word, 32)]
        return limbs
