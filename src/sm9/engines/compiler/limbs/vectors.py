"""What the vector layers share: one number in each lane, with each limb in a 64-bit element.

Vector units have no carry flag, so limbs leave room for carries to wait. A reduced number has had
all its carries moved, which makes its limbs unique. In a table it takes five 64-bit words.
"""

import functools
from abc import abstractmethod
from collections.abc import Sequence

from sm9.engines.compiler.ir import Emitter, Place
from sm9.engines.compiler.limbs import divsteps
from sm9.engines.compiler.limbs.base import Limbs, Number

Vector = str | int
"""The name of a vector, or a constant for every lane."""

WORDS = 5


class Vectors(Limbs):
    bits: int
    """The size of a limb."""
    count: int
    """The limbs of a narrow number."""
    rounds: int
    """The limbs of R."""
    stored_size = 8 * WORDS

    def __init__(self, emitter: Emitter, p: int, lanes: int) -> None:
        super().__init__(emitter, p)
        self.lanes = lanes
        self.type = f"<{lanes} x i64>"
        self.mask = (1 << self.bits) - 1
        self.radix = 1 << (self.bits * self.rounds)
        self.narrow_size = 8 * lanes * self.count

    def typed(self, vector: Vector) -> str:
        return f"{self.type} {_text(vector)}"

    def op(self, opcode: str, a: Vector, b: Vector) -> str:
        return self.function.value(f"{opcode} {self.typed(a)}, {_text(b)}")

    def shuffle(self, a: Vector, b: Vector, lanes: Sequence[int]) -> str:
        """Pick the given lanes of two vectors, with those of `b` numbered after those of `a`."""
        order = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return self.function.value(f"shufflevector {self.typed(a)}, {self.typed(b)}, {order}")

    def collect(self, places: Sequence[Place]) -> str:
        """Load a word from each lane's place, or from one place for all."""
        f, vector = self.function, "poison"
        if len(set(places)) == 1:
            return f.splat(f.load("i64", places[0]), self.lanes)
        for lane, place in enumerate(places):
            word = f.load("i64", place)
            vector = f.value(f"insertelement {self.type} {vector}, i64 {word}, i32 {lane}")
        return vector

    def limb(self, place: Place, index: int) -> str:
        return self.function.load(self.type, place.at(8 * self.lanes * index))

    def load(self, place: Place, count: int = 0) -> list[Vector]:
        return [self.limb(place, i) for i in range(count or self.count)]

    def store(self, out: Place, vectors: Sequence[Vector], start: int = 0) -> None:
        for i, vector in enumerate(vectors, start):
            self.function.store(self.type, _text(vector), out.at(8 * self.lanes * i))

    def digits(self, value: int, signed: bool = False) -> list[int]:
        """Cut a constant into limbs. Signed ones are the smallest, and zero in a run of ones."""
        digits, half = [], signed << (self.bits - 1)
        for _ in range(self.count - 1):
            digits.append(((value + half) & self.mask) - half)
            value = (value - digits[-1]) >> self.bits
        return [*digits, value]

    def add_times(
        self, totals: Sequence[Vector], vectors: Sequence[Vector], factor: int
    ) -> list[Vector]:
        for _ in range(abs(factor)):
            totals = [self.op("add" if factor > 0 else "sub", *x) for x in zip(totals, vectors)]
        return list(totals)

    def carry(self, limbs: Sequence[Vector], shift: str = "ashr") -> list[Vector]:
        """Move all carries up in turn. The digits are then unique, and the last has the sign."""
        limbs = list(limbs)
        for i in range(len(limbs) - 1):
            limbs[i + 1] = self.op("add", limbs[i + 1], self.op(shift, limbs[i], self.bits))
            limbs[i] = self.op("and", limbs[i], self.mask)
        return limbs

    @abstractmethod
    def _low_product(self, vector: Vector, constant: int) -> Vector:
        """Multiply, modulo the size of a limb."""

    @abstractmethod
    def _add_multiple(self, columns: list[Vector], at: int, vector: Vector, constant: int) -> None:
        """Add the lowest limb of a vector, times a constant below 2²⁶⁰, from column `at` on."""

    def _divide(self, wide: Sequence[Vector], shift: str = "ashr") -> list[Vector]:
        """Divide by R modulo p, which adds less than p + p/2⁵⁰. The carries are left to move.

        Montgomery's round first multiplies to find the multiple of p that clears a column, and the
        next round waits for that. So the early rounds multiply the column by 1/2^bits mod p
        instead. That adds a multiple of p that is a limb longer, which the last rounds divide
        away. If p ≡ -1, as SM2's is, both are the same, and the constant is mostly zeros.
        """
        columns = [*wide, *[0] * (self.rounds + self.count - len(wide))]
        inverse = -pow(self.p, -1, self.mask + 1) & self.mask
        for i in range(self.rounds):
            if inverse == 1 or (self.rounds - i - 2) * self.bits >= 52:
                self._add_multiple(columns, i + 1, columns[i], (inverse * self.p + 1) >> self.bits)
            else:
                self._add_multiple(columns, i, self._low_product(columns[i], inverse), self.p)
            columns[i + 1] = self.op("add", columns[i + 1], self.op(shift, columns[i], self.bits))
        return columns[self.rounds :]

    def constant(self, out: Place, value: int) -> Number:
        self.store(out, self.digits(value))
        return Number(out, self.reduced)

    def if_zero(
        self, outs: Sequence[Place], test: Number, choices: Sequence[tuple[Number, Number]]
    ) -> list[Number]:
        def write_mask(out: Place, source: Place) -> None:
            limbs = self.load(source)
            both: Vector = -1
            for value in (0, self.p):
                difference: Vector = 0
                for limb, digit in zip(limbs, self.digits(value)):
                    difference = self.op("or", difference, self.op("xor", limb, digit))
                signed = self.op("or", difference, self.op("sub", 0, difference))
                both = self.op("and", both, signed)  # Its sign bit is set unless it is 0.
            self.store(out, [self.op("ashr", both, 63)])

        def write_choice(out: Place, differs: Place, first: Place, second: Place) -> None:
            mask = self.limb(differs, 0)
            for i in range(self.count):
                a, b = self.limb(first, i), self.limb(second, i)
                change = self.op("and", self.op("xor", a, b), mask)
                self.store(out, [self.op("xor", a, change)], i)

        # The mask passes through memory, so LLVM cannot see what it is.
        mask = self.allocate()
        self.emitter.call(("mask", self), write_mask, mask, test.place)
        for out, (a, b) in zip(outs, choices):
            self.emitter.call(("choose", self), write_choice, out, mask, a.place, b.place)
        return [Number(out, self.reduced) for out in outs]

    def cut(self, words: Sequence[Vector]) -> list[Vector]:
        """Cut 256 bits, given as four words, into limbs."""
        limbs: list[Vector] = []
        for index, shift in (divmod(self.bits * i, 64) for i in range(self.count)):
            limb = self.op("lshr", words[index], shift)
            if shift + self.bits > 64 and index < 3:
                limb = self.op("or", limb, self.op("shl", words[index + 1], 64 - shift))
            limbs.append(self.op("and", limb, self.mask))
        return limbs

    def _join(self, limbs: Sequence[Vector]) -> list[Vector]:
        words: list[Vector] = [0] * 5
        for i, limb in enumerate(limbs):
            index, shift = divmod(self.bits * i, 64)
            words[index] = self.op("or", words[index], self.op("shl", limb, shift))
            if shift + self.bits > 64:
                words[index + 1] = self.op("lshr", limb, 64 - shift)
        return words[:4]

    def _word(self, place: Place, index: int, lane: int) -> Place:
        return place.at(8 * (self.lanes * index + lane))

    def from_integers(self, out: Place, values: Sequence[str]) -> Number:
        f = self.function
        for lane, value in enumerate(values):
            for i in range(4):
                word = f.resize(f.value(f"lshr i256 {value}, {64 * i}"), 256, 64)
                f.store("i64", word, self._word(out, i, lane))
        self.store(out, self.cut(self.load(out, 4)))
        return Number(out, self.reduced._replace(low=0, high=(1 << 256) - 1))

    def _write_words(self, out: Place, source: Place) -> None:
        """Write a reduced number, which lies within (-p, 2p), as four words below p."""
        modulus = self.digits(self.p)
        limbs = self.carry(self.add_times(self.load(source), modulus, -1))
        for _ in range(1 + (self.reduced.low < 0)):
            negative = self.op("ashr", limbs[-1], 63)
            wrap = [self.op("and", negative, digit) for digit in modulus]
            limbs = self.carry(self.add_times(limbs, wrap, 1))
        self.store(out, self._join(limbs))

    def to_integers(self, number: Number) -> list[str]:
        f, words, values = self.function, self.allocate(), []
        self.emitter.call(("words", self), self._write_words, words, number.place)
        for lane in range(self.lanes):
            total = "0"
            for i in range(4):
                word = f.resize(f.load("i64", self._word(words, i, lane)), 64, 256)
                total = f.value(f"or i256 {total}, {f.value(f'shl i256 {word}, {64 * i}')}")
            values.append(total)
        return values

    def pack(self, limbs: Sequence[Vector]) -> Sequence[Vector]:
        """Turn a reduced number into the words that a table holds."""
        return limbs

    def unpack(self, words: Sequence[Vector]) -> Sequence[Vector]:
        return words

    def _write_scatter(self, source: Place, *places: Place) -> None:
        f = self.function
        for i, words in enumerate(self.pack(self.load(source))):
            for lane, place in enumerate(places):
                word = f.value(f"extractelement {self.typed(words)}, i32 {lane}")
                f.store("i64", word, place.at(8 * i))

    def scatter(self, places: Sequence[Place], numbers: Sequence[Number]) -> None:
        for i, number in enumerate(numbers):
            targets = [place.at(i * self.stored_size) for place in places]
            self.emitter.call(("scatter", self), self._write_scatter, number.place, *targets)

    def _write_gather(self, out: Place, *sources: Place) -> None:
        words = [self.collect([source.at(8 * i) for source in sources]) for i in range(WORDS)]
        self.store(out, self.unpack(words))

    def gather(self, places: Sequence[Place], count: int) -> list[Number]:
        places = places[:1] if len(set(places)) == 1 else places
        numbers = self.block(count)
        for i, number in enumerate(numbers):
            sources = [place.at(i * self.stored_size) for place in places]
            key = "gather", self, len(places)
            self.emitter.call(key, self._write_gather, number.place, *sources)
        return numbers

    def block(self, count: int) -> list[Number]:
        """Make room for reduced numbers, one after another."""
        block = self.function.allocate(count * self.narrow_size)
        return [Number(block.at(i * self.narrow_size), self.reduced) for i in range(count)]

    def _times(self, a: Number, b: Number) -> Number:
        def write(out: Place, *places: Place) -> None:
            factors = [Number(place, self.reduced) for place in places]
            self.reduce(out, [(self.multiply(self.allocate(wide=True), *factors), 1)])

        out = self.allocate()
        self.emitter.call(("times", self), write, out, a.place, b.place)
        return Number(out, self.reduced)

    def _write_inverse(self, out: Place, source: Place) -> None:
        # Montgomery's trick across the lanes, which then share one inversion in the scalar unit.
        # Each level multiplies a lane by its partner, until all hold the product of all. The way
        # back divides by R as often as the way there, so the result is the plain inverse.
        number = Number(source, self.reduced)
        zero, one = (self.constant(self.allocate(), value) for value in (0, 1))
        (total,) = self.if_zero([self.allocate()], number, [(one, number)])  # 0 would spoil all.
        partners = self.block(self.lanes.bit_length() - 1)
        for level, partner in enumerate(partners):
            order = [lane ^ (1 << level) for lane in range(self.lanes)]
            self.store(partner.place, [self.shuffle(x, x, order) for x in self.load(total.place)])
            total = self._times(total, partner)
        cell, result = (self.function.allocate(32) for _ in range(2))
        self.function.store("i256", self.to_integers(total)[0], cell)
        invert = functools.partial(divsteps.write_inverse, self.emitter, self.p)
        self.emitter.call(("divsteps", self.p), invert, result, cell)
        self.store(total.place, self.cut([self.collect([result.at(8 * i)]) for i in range(4)]))
        for partner in partners:
            total = self._times(total, partner)
        self.if_zero([out], number, [(zero, total)])

    def invert(self, out: Place, number: Number) -> Number:
        self.emitter.call(("invert", self), self._write_inverse, out, number.place)
        return Number(out, self.reduced)


def _text(vector: Vector) -> str:
    return f"splat (i64 {vector})" if isinstance(vector, int) else vector
