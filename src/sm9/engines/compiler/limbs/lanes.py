"""One number in each lane of a vector, as ten signed 26-bit limbs in 64-bit elements.

Vector units multiply 32 by 32 bits and have no carry flag, so limbs leave room for carries to
wait: a column of a product takes 56 of its 63 bits. A sum is then one addition a limb, and carries
move only when the tracked bounds say that they must. R is 2²⁸⁶, a limb more than a number has.
The IR is plain vector arithmetic, which LLVM maps to AVX2, AVX-512 or NEON.
"""

from collections.abc import Sequence

from sm9.engines.compiler.ir import Emitter, Place
from sm9.engines.compiler.limbs.base import Bound, Limbs, Number, Terms, require, span

_BITS, _COUNT = 26, 10
_COLUMNS, _ROUNDS = 2 * _COUNT - 1, _COUNT + 1
_MASK = (1 << _BITS) - 1
_TOP = _BITS * (_COUNT - 1)
# An operand may be a sum of four numbers before its carries move.
_OPERAND_LIMIT = 4 << _BITS
# A reduction adds up to ten products and a carry to each column.
_COLUMN_LIMIT = (1 << 63) - (_COUNT + 1 << 2 * _BITS)

Vectors = list[str]


def _digits(value: int) -> list[int]:
    return [value >> i & _MASK for i in range(0, _TOP + 1, _BITS)]


def _magnitudes(terms: Terms) -> tuple[int, ...]:
    return tuple(map(sum, zip(*([m * abs(c) for m in n.bound.limbs] for n, c in terms))))


def _carried(limbs: Sequence[int]) -> tuple[int, ...]:
    kept = [_MASK] * (len(limbs) - 1) + [limbs[-1]]
    return tuple(k + c for k, c in zip(kept, [0, *((m >> _BITS) + 1 for m in limbs)]))


class Lanes(Limbs):
    radix = 1 << _BITS * _ROUNDS
    stored_size = 4 * _COUNT

    def __init__(self, emitter: Emitter, p: int, lanes: int) -> None:
        super().__init__(emitter, p)
        self.lanes = lanes
        self._type = f"<{lanes} x i64>"
        self.narrow_size, self.wide_size = 8 * lanes * _COUNT, 8 * lanes * _COLUMNS
        slack = p >> 10
        self.reduced = Bound(False, -slack, p + slack, (_MASK,) * (_COUNT - 1) + (1 << 23,))

    def _op(self, opcode: str, a: str | int, b: str | int) -> str:
        a, b = (f"splat (i64 {x})" if isinstance(x, int) else x for x in (a, b))
        return self.function.value(f"{opcode} {self._type} {a}, {b}")

    def _short(self, vector: str) -> str:
        """Tell LLVM that the elements fit 32 signed bits, so that it picks the short product."""
        return self._op("ashr", self._op("shl", vector, 32), 32)

    def _limb(self, place: Place, index: int) -> str:
        return self.function.load(self._type, place.at(8 * self.lanes * index))

    def _load(self, place: Place, count: int = _COUNT) -> Vectors:
        return [self._limb(place, i) for i in range(count)]

    def _store(self, out: Place, vectors: Sequence[str], start: int = 0) -> None:
        for i, vector in enumerate(vectors, start):
            self.function.store(self._type, vector, out.at(8 * self.lanes * i))

    def _write_product(self, out: Place, a: Place, b: Place) -> None:
        # One operand stays in registers; the other's limbs are loaded where they are used.
        left = list(map(self._short, self._load(a)))
        for column in range(_COLUMNS):
            total: str | int = 0
            for i in range(max(0, column - _COUNT + 1), min(column + 1, _COUNT)):
                product = self._op("mul", left[i], self._short(self._limb(b, column - i)))
                total = self._op("add", total, product)
            self._store(out, [str(total)], column)

    def multiply(self, out: Place, a: Number, b: Number) -> Number:
        require(max(*a.bound.limbs, *b.bound.limbs) < 1 << 31, "an operand's limb")
        columns = [0] * _COLUMNS
        for i, x in enumerate(a.bound.limbs):
            for j, y in enumerate(b.bound.limbs):
                columns[i + j] += x * y
        require(max(columns) < _COLUMN_LIMIT, "a column of a product")
        self.emitter.call("product", self._write_product, out, a.place, b.place)
        corners = [x * y for x in a.bound[1:3] for y in b.bound[1:3]]
        return Number(out, Bound(True, min(corners), max(corners), tuple(columns)))

    def _column(self, terms: Terms, index: int) -> str:
        total: str | int = 0
        for number, factor in sorted(terms, key=lambda term: term[1] < 0):
            limb = self._limb(number.place, index)
            for _ in range(abs(factor)):
                total = self._op("add" if factor > 0 else "sub", total, limb)
        return str(total)

    def _add(self, out: Place, terms: Terms, carry: bool) -> Number:
        """Add limb by limb. With `carry`, every limb but the last also passes its excess up."""
        limbs = _magnitudes(terms)
        require(max(limbs) < _COLUMN_LIMIT, "a limb of a sum")
        excess: str | int = 0
        for i in range(len(limbs)):
            limb = whole = self._column(terms, i)
            if carry:
                kept = whole if i == len(limbs) - 1 else self._op("and", whole, _MASK)
                limb, excess = self._op("add", kept, excess), self._op("ashr", whole, _BITS)
            self._store(out, [limb], i)
        wide = terms[0][0].bound.wide
        return Number(out, Bound(wide, *span(terms), _carried(limbs) if carry else limbs))

    def add_wide(self, out: Place, terms: Terms) -> Number:
        fitted = sorted(terms, key=lambda term: max(_magnitudes([term])))
        while max(_magnitudes(fitted)) >= _COLUMN_LIMIT:
            number, factor = fitted.pop()
            require(max(number.bound.limbs) > 1 << 56, "a wide sum")
            fitted.insert(0, (self._add(self.allocate(True), [(number, 1)], carry=True), factor))
        return self._add(out, fitted, carry=False)

    def _propagate(self, limbs: Vectors) -> Vectors:
        """Move all carries up in turn. The digits are then unique, and the last has the sign."""
        limbs = list(limbs)
        for i in range(len(limbs) - 1):
            limbs[i + 1] = self._op("add", limbs[i + 1], self._op("ashr", limbs[i], _BITS))
            limbs[i] = self._op("and", limbs[i], _MASK)
        return limbs

    def _write_reduction(self, out: Place, wide: Place) -> None:
        inverse, modulus = -pow(self.p, -1, 1 << _BITS) & _MASK, _digits(self.p)
        factors: Vectors = []
        result: Vectors = []
        carry: str | int = 0
        for column in range(_ROUNDS + _COUNT - 1):
            total = self._limb(wide, column) if column < _COLUMNS else "zeroinitializer"
            for i, factor in enumerate(factors):
                if column - i < _COUNT:
                    total = self._op("add", total, self._op("mul", factor, modulus[column - i]))
            total = self._op("add", total, carry)
            if column < _ROUNDS:
                low = self._op("and", total, (1 << 32) - 1)
                factors.append(self._op("and", self._op("mul", low, inverse), _MASK))
                total = self._op("add", total, self._op("mul", factors[-1], modulus[0]))
            else:
                result.append(self._op("and", total, _MASK))
            carry = self._op("ashr", total, _BITS)
        self._store(out, [*result, str(carry)])

    def reduce(self, out: Place, terms: Terms) -> Number:
        (number, factor), *others = terms
        if others or factor != 1:
            number = self.add_wide(self.allocate(True), terms)
        largest = max(-number.bound.low, number.bound.high)
        require(largest // self.radix < -self.reduced.low, "a sum to reduce")
        self.emitter.call(("reduce", self.p), self._write_reduction, out, number.place)
        return Number(out, self.reduced)

    def _write_normalisation(self, out: Place, narrow: Place) -> None:
        # The top limb gives the quotient by p to within 2⁻¹⁰: the other limbs are below 2³¹, so
        # together below 2²⁴⁰, and the reciprocal is short by less than 2⁻⁵⁰ for each unit.
        limbs = self._load(narrow)
        scaled = self._op("mul", self._short(limbs[-1]), (1 << _TOP + 50) // self.p)
        quotient = self._short(self._op("ashr", scaled, 50))
        rows = [self._op("mul", quotient, digit) for digit in _digits(self.p)]
        self._store(out, self._propagate([self._op("sub", *pair) for pair in zip(limbs, rows)]))

    def normalise(self, out: Place, terms: Terms) -> Number:
        total = self._add(self.allocate(), terms, carry=False)
        require(max(total.bound.limbs) < 1 << 31, "a narrow sum")
        self.emitter.call(("normalise", self.p), self._write_normalisation, out, total.place)
        return Number(out, self.reduced)

    def operand(self, out: Place, terms: Terms, last: bool) -> Number:
        return self._add(out, terms, carry=max(_magnitudes(terms)) > _OPERAND_LIMIT)

    def copy(self, out: Place, number: Number) -> Number:
        count = len(number.bound.limbs)

        def write(target: Place, source: Place) -> None:
            self._store(target, self._load(source, count))

        self.emitter.call(("copy", count), write, out, number.place)
        return Number(out, number.bound)

    def constant(self, out: Place, value: int) -> Number:
        self._store(out, [f"splat (i64 {digit})" for digit in _digits(value)])
        return Number(out, self.reduced)

    def if_zero(
        self, outs: Sequence[Place], test: Number, choices: Sequence[tuple[Number, Number]]
    ) -> list[Number]:
        def write_mask(out: Place, source: Place) -> None:
            limbs, both = self._load(source), "splat (i64 -1)"
            for value in (0, self.p):
                difference = "zeroinitializer"
                for limb, digit in zip(limbs, _digits(value)):
                    difference = self._op("or", difference, self._op("xor", limb, digit))
                signed = self._op("or", difference, self._op("sub", 0, difference))
                both = self._op("and", both, signed)  # Its sign bit is set unless it is 0.
            self._store(out, [self._op("ashr", both, 63)])

        def write_choice(out: Place, differs: Place, first: Place, second: Place) -> None:
            mask = self._limb(differs, 0)
            for i in range(_COUNT):
                a, b = self._limb(first, i), self._limb(second, i)
                change = self._op("and", self._op("xor", a, b), mask)
                self._store(out, [self._op("xor", a, change)], i)

        # The mask passes through memory, so LLVM cannot see what it is.
        mask = self.allocate()
        self.emitter.call(("mask", self.p), write_mask, mask, test.place)
        for out, (a, b) in zip(outs, choices):
            self.emitter.call("choose", write_choice, out, mask, a.place, b.place)
        return [Number(out, self.reduced) for out in outs]

    def _element(self, place: Place, limb: int, lane: int) -> Place:
        return place.at(8 * (self.lanes * limb + lane))

    def from_integers(self, out: Place, values: Sequence[str]) -> Number:
        f = self.function
        for lane, value in enumerate(values):
            for i in range(_COUNT):
                low = f.resize(f.value(f"lshr i256 {value}, {_BITS * i}"), 256, 64)
                f.store("i64", f.value(f"and i64 {low}, {_MASK}"), self._element(out, i, lane))
        return Number(out, self.reduced._replace(low=0, high=(1 << 256) - 1))

    def to_integers(self, number: Number) -> list[str]:
        f, values = self.function, []
        for lane in range(self.lanes):
            total = "0"
            for i in range(_COUNT):
                limb = f.resize(f.load("i64", self._element(number.place, i, lane)), 64, 256)
                total = f.value(f"or i256 {total}, {f.value(f'shl i256 {limb}, {_BITS * i}')}")
            values.append(total)
        return values

    def _write_scatter(self, source: Place, *places: Place) -> None:
        f = self.function
        for lane, place in enumerate(places):
            for i in range(_COUNT):
                limb = f.load("i64", self._element(source, i, lane))
                f.store("i32", f.resize(limb, 64, 32), place.at(4 * i))

    def scatter(self, places: Sequence[Place], numbers: Sequence[Number]) -> None:
        for i, number in enumerate(numbers):
            targets = [place.at(i * self.stored_size) for place in places]
            self.emitter.call("scatter", self._write_scatter, number.place, *targets)

    def gather(self, places: Sequence[Place], count: int) -> list[Number]:
        def write(out: Place, *sources: Place) -> None:
            f, short = self.function, f"<{self.lanes} x i32>"

            def transpose(index: str) -> list[str]:
                words = [f.load("i32", Place(f.index(f.address(s), index, 4))) for s in sources]
                vector = "poison"
                for lane in range(self.lanes):
                    word = words[lane % len(words)]
                    vector = f.value(f"insertelement {short} {vector}, i32 {word}, i32 {lane}")
                target = Place(f.index(f.address(out), index, 8 * self.lanes))
                self._store(target, [f.value(f"sext {short} {vector} to {self._type}")])
                return []

            f.loop(count * _COUNT, [], transpose)

        sources = places[:1] if len(set(places)) == 1 else places
        block = self.function.allocate(count * self.narrow_size)
        self.emitter.call(("gather", count, len(sources)), write, block, *sources)
        return [Number(block.at(i * self.narrow_size), self.reduced) for i in range(count)]
