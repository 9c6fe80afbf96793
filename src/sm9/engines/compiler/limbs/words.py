"""Full machine words of 64 or 32 bits, in portable IR.

q and SM2's p fill all 256 bits, so there is no spare bit to be lazy in. Instead a sum has a word
more than its terms, and is signed: 576 bits if wide, and 320 if narrow. Montgomery's division by
R = 2²⁵⁶ makes a wide sum a narrow one, to which more terms can be added. Subtracting an estimated
multiple of p then brings that back into 256 bits, with no conditional step.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

from sm9.engines.compiler.ir import Place
from sm9.engines.compiler.limbs import divsteps
from sm9.engines.compiler.limbs.base import Bound, Limbs, Number, Summands, require, span

FULL = (1 << 256) - 1
TOP_AT, PRECISION = 202, 117
"""Where the top 64 bits of a narrow sum start, and the fractional bits of their quotient by p."""
_SLACK = 1 << 208

Total = Any
"""A sum that has not been stored. Here it is one IR value; a subclass may hold it otherwise."""


def bits_of(bound: Bound) -> int:
    """Return how many bits a number takes. Only one of 576 has a sign."""
    if not bound.wide:
        return 256
    return 512 if bound.low >= 0 and bound.high < 1 << 512 else 576


class Words(Limbs):
    word = 64
    radix = 1 << 256
    narrow_size = stored_size = 32
    wide_size = 72

    @property
    def reduced(self) -> Bound:  # type: ignore[override]
        # SM2's primes are so close to 2²⁵⁶ that a tighter bound would gain nothing.
        return Bound(False, 0, FULL if FULL - self.p < 1 << 232 else self.p + _SLACK)

    def _constant_words(self, value: int) -> list[str]:
        return [str((value >> i) % (1 << self.word)) for i in range(0, 256, self.word)]

    def _row(self, factor: str, words: Sequence[str]) -> str:
        """Multiply 256 bits by a word. The even products do not overlap, nor do the odd ones."""
        f, w = self.function, self.word
        bits, wide = 256 + w, f.resize(factor, w, 2 * w)
        halves = ["0", "0"]
        for i, word in enumerate(words):
            product = f.value(f"mul nuw i{2 * w} {wide}, {f.resize(word, w, 2 * w)}")
            placed = f.value(f"shl i{bits} {f.resize(product, 2 * w, bits)}, {i * w}")
            halves[i % 2] = f.value(f"or disjoint i{bits} {halves[i % 2]}, {placed}")
        return f.value(f"add i{bits} {halves[0]}, {halves[1]}")

    def _write_product(self, out: Place, a: Place, b: Place) -> None:
        f, w = self.function, self.word
        words = [f.load(f"i{w}", b.at(i)) for i in range(0, 32, w // 8)]
        total = "0"
        for i in range(0, 32, w // 8):
            row = self._row(f.load(f"i{w}", a.at(i)), words)
            total = f.value(f"add i{256 + w} {total}, {row}")
            f.store(f"i{w}", f.resize(total, 256 + w, w), out.at(i))
            total = f.value(f"lshr i{256 + w} {total}, {w}")
        f.store("i256", f.resize(total, 256 + w, 256), out.at(32))

    def multiply(self, out: Place, a: Number, b: Number) -> Number:
        require(min(a.bound.low, b.bound.low) >= 0, "an operand")
        require(max(a.bound.high, b.bound.high) <= FULL, "an operand")
        return self._product(Number(out, Bound(True, 0, a.bound.high * b.bound.high)), a, b)

    def _product(self, result: Number, a: Number, b: Number) -> Number:
        self.emitter.call("product", self._write_product, result.place, a.place, b.place)
        return result

    def _sum(self, terms: Summands, bits: int, total: Total = None) -> Total:
        """Add up terms in 320 or 576 bits, on top of any earlier total."""
        f = self.function
        for number, factor in sorted(terms, key=lambda term: term[1] < 0):
            size = bits_of(number.bound)
            term = f.resize(f.load(f"i{size}", number.place), size, bits)
            opcode = "add" if factor > 0 else "sub"
            # Repeated additions beat the shifts and wide products that LLVM would choose.
            for _ in range(abs(factor)):
                first = total is None and factor > 0
                total = term if first else f.value(f"{opcode} i{bits} {total or 0}, {term}")
        return total

    def _scale(self, total: Total, factor: int) -> Total:
        """Multiply a narrow total by a small positive number."""
        result = total
        for _ in range(factor - 1):
            result = self.function.value(f"add i320 {result}, {total}")
        return result

    def _store_wide(self, out: Place, total: Total) -> None:
        self.function.store("i576", total, out)

    def add_wide(self, out: Place, terms: Summands) -> Number:
        low, high = span(terms)
        require(max(-low, high) < 1 << 575, "a wide sum")
        self._store_wide(out, self._sum(terms, 576))
        return Number(out, Bound(True, low, high))

    def _write_rounds(self, out: Place, wide: Place) -> None:
        f, w = self.function, self.word
        inverse, modulus = -pow(self.p, -1, 1 << w) % (1 << w), self._constant_words(self.p)
        bits = 256 + w
        total = f.resize(f.load("i256", wide), 256, bits)
        for _ in range(256 // w):
            factor = f.value(f"mul i{w} {f.resize(total, bits, w)}, {inverse}")
            total = f.value(f"add i{bits} {total}, {self._row(factor, modulus)}")
            total = f.value(f"lshr i{bits} {total}, {w}")
        f.store("i256", f.resize(total, bits, 256), out)

    def _divide(self, terms: Summands) -> tuple[Total, int, int]:
        """Divide a wide sum by R modulo p. Return a narrow total and its range."""
        # Each round adds the multiple of p that clears a word. The low half leaves at most p.
        f, half, ((wide, factor), *others) = self.function, self.allocate(), terms
        if others or factor != 1:
            wide = self.add_wide(self.allocate(wide=True), terms)
        self.emitter.call(("rounds", self.p), self._write_rounds, half, wide.place)
        sizes = (half, 256), (wide.place.at(32), bits_of(wide.bound) - 256)
        rest, top = (f.resize(f.load(f"i{bits}", place), bits, 320) for place, bits in sizes)
        return f.value(f"add i320 {rest}, {top}"), *self._divided_span(terms)

    def _divided_span(self, terms: Summands) -> tuple[int, int]:
        low, high = span(terms)
        return low >> 256, (high >> 256) + self.p

    def reduce(self, out: Place, wide: Summands, narrow: Summands = ()) -> Number:
        # A common factor waits until the sum is short.
        common = math.gcd(*(factor for _, factor in wide))
        total, low, high = self._divide([(number, factor // common) for number, factor in wide])
        total, (least, most) = self._sum(narrow, 320, self._scale(total, common)), span(narrow)
        return self._fit(out, total, common * low + least, common * high + most, self.reduced.high)

    def normalise(self, out: Place, terms: Summands) -> Number:
        return self._fit(out, self._sum(terms, 320), *span(terms), self.reduced.high)

    def operand(self, out: Place, terms: Summands, last: bool) -> Number:
        # A product needs only 256 bits, and a sum of sums only room for a few more.
        limit = FULL if last else max(self.reduced.high, self.p + 16 * _SLACK)
        return self._fit(out, self._sum(terms, 320), *span(terms), limit)

    def _fit(self, out: Place, total: Total, low: int, high: int, limit: int) -> Number:
        """Store a narrow total as at most `limit`, which is no less than the reduced bound."""
        if low >= 0 and high - self.p <= limit:
            (self._drop_carry if limit == FULL else self._subtract_once)(out, total)
            most = FULL if limit == FULL else max(high - self.p, self.reduced.high)
            return Number(out, Bound(False, 0, most))
        bias = self._bias(low)
        require(high + bias < 1 << (TOP_AT + 64), "a sum to reduce")
        self._fold(out, total, bias)
        return Number(out, self.reduced)

    def _drop_carry(self, out: Place, total: Total) -> None:
        """Store a total of 257 bits, less p if the highest is set."""
        f = self.function
        carry = f.resize(f.value(f"lshr i320 {total}, 256"), 320, 64)
        excess = f.value(f"and i256 {self._mask(f.value(f'sub i64 0, {carry}'))}, {self.p}")
        f.store("i256", f.value(f"sub i256 {f.resize(total, 320, 256)}, {excess}"), out)

    def _subtract_once(self, out: Place, total: Total) -> None:
        """Store a total, less p if it is at least p."""
        f = self.function
        over = f.value(f"sub i320 {total}, {self.p}")
        borrow = f.resize(f.value(f"ashr i320 {over}, 319"), 320, 64)
        shortfall = f.value(f"and i256 {self._mask(borrow)}, {self.p}")
        f.store("i256", f.value(f"add i256 {f.resize(over, 320, 256)}, {shortfall}"), out)

    @property
    def _reciprocal(self) -> int:
        return (1 << (TOP_AT + PRECISION)) // self.p

    def _fold(self, out: Place, total: Total, bias: int) -> None:
        """Store a total within the reduced bound. `bias`, a multiple of p, makes it positive."""
        # The quotient by p comes from the top 64 bits. It is never too high, and it is one too
        # low only when the remainder is below 2²⁰⁵, so the result needs no correction.
        f = self.function
        total = f.value(f"add i320 {total}, {bias}")
        top = f.resize(f.resize(f.value(f"lshr i320 {total}, {TOP_AT}"), 320, 64), 64, 128)
        scaled = f.value(f"mul nuw i128 {top}, {self._reciprocal}")
        quotient = f.resize(f.value(f"lshr i128 {scaled}, {PRECISION}"), 128, 64)
        # Modulo 2²⁵⁶, subtracting a multiple of p is adding that multiple of 2²⁵⁶ - p.
        factor = f.resize(self.emitter.opaque(quotient), 64, self.word)
        row = self._row(factor, self._constant_words((1 << 256) - self.p))
        parts = f.resize(total, 320, 256), f.resize(row, 256 + self.word, 256)
        f.store("i256", f.value(f"add i256 {parts[0]}, {parts[1]}"), out)

    def _mask(self, flag: str) -> str:
        """Spread a word that is 0 or -1 over 256 bits."""
        f = self.function
        word = f.resize(self.emitter.opaque(flag), 64, 256)
        for shift in (64, 128):
            word = f.value(f"or disjoint i256 {word}, {f.value(f'shl i256 {word}, {shift}')}")
        return word

    def copy(self, out: Place, number: Number) -> Number:
        if number.bound.wide:
            return self.add_wide(out, [(number, 1)])
        self.function.store("i256", self.function.load("i256", number.place), out)
        return Number(out, number.bound)

    def constant(self, out: Place, value: int) -> Number:
        self.function.store("i256", value, out)
        return Number(out, self.reduced)

    def if_zero(
        self, outs: Sequence[Place], test: Number, choices: Sequence[tuple[Number, Number]]
    ) -> list[Number]:
        f = self.function
        value = f.load("i256", test.place)
        zero, period = (f.value(f"icmp eq i256 {value}, {c}") for c in (0, self.p))
        mask = self._mask(f.resize(f.value(f"or i1 {zero}, {period}"), 1, 64, signed=True))
        for out, pair in zip(outs, choices):
            a, b = (f.load("i256", number.place) for number in pair)
            change = f.value(f"and i256 {f.value(f'xor i256 {a}, {b}')}, {mask}")
            f.store("i256", f.value(f"xor i256 {b}, {change}"), out)
        return [Number(out, self.reduced) for out in outs]

    def from_integers(self, out: Place, values: Sequence[str]) -> Number:
        self.function.store("i256", values[0], out)
        return Number(out, Bound(False, 0, FULL))

    def to_integers(self, number: Number) -> list[str]:
        return [self.function.load("i256", number.place)]

    def scatter(self, places: Sequence[Place], numbers: Sequence[Number]) -> None:
        for i, number in enumerate(numbers):
            self.copy(places[0].at(32 * i), number)

    def gather(self, places: Sequence[Place], count: int) -> list[Number]:
        return [Number(places[0].at(32 * i), self.reduced) for i in range(count)]

    def invert(self, out: Place, number: Number) -> Number | None:
        write = functools.partial(divsteps.write_inverse, self.emitter, self.p)
        self.emitter.call(("divsteps", self.p), write, out, number.place)
        return Number(out, self.reduced)


class HalfWords(Words):
    """32-bit limbs, for a GPU."""

    word = 32

    def invert(self, out: Place, number: Number) -> None:
        return None
