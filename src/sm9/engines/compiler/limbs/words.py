"""Full machine words of 64 or 32 bits, in portable IR.

q and SM2's p fill all 256 bits, so there is no spare bit to be lazy in. Instead R is 2³²⁰, a word
more than usual. A reduction then takes any sum below 2⁵²⁷ to less than p + 2²⁰⁸, which still fits
256 bits, with no conditional subtraction. Wide sums are signed, in 576 bits.
"""

import functools
from collections.abc import Sequence

from sm9.engines.compiler.ir import Place
from sm9.engines.compiler.limbs import divsteps
from sm9.engines.compiler.limbs.base import Bound, Limbs, Number, Terms, require, span

_SLACK = 1 << 208


class Words(Limbs):
    word = 64
    radix = 1 << 320
    narrow_size = stored_size = 32
    wide_size = 72

    @property
    def reduced(self) -> Bound:  # type: ignore[override]
        return Bound(False, 0, self.p + _SLACK)

    def _constant_words(self, value: int) -> list[str]:
        return [str(value >> i & (1 << self.word) - 1) for i in range(0, 256, self.word)]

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
        f.store("i320", f.resize(total, 256 + w, 320), out.at(32))

    def _product(self, out: Place, a: Place, b: Place) -> None:
        self.emitter.call("product", self._write_product, out, a, b)

    def multiply(self, out: Place, a: Number, b: Number) -> Number:
        require(min(a.bound.low, b.bound.low) >= 0, "an operand")
        require(max(a.bound.high, b.bound.high) < 1 << 256, "an operand")
        self._product(out, a.place, b.place)
        return Number(out, Bound(True, 0, a.bound.high * b.bound.high))

    def _sum(self, terms: Terms, bits: int, bias: int = 0) -> str:
        f, total = self.function, None
        for number, factor in sorted(terms, key=lambda term: term[1] < 0):
            size = 576 if number.bound.wide else 256
            term = f.resize(f.load(f"i{size}", number.place), size, bits)
            opcode = "add" if factor > 0 else "sub"
            # Repeated additions beat the shifts and wide products that LLVM would choose.
            for _ in range(abs(factor)):
                first = total is None and factor > 0
                total = term if first else f.value(f"{opcode} i{bits} {total or 0}, {term}")
        return f.value(f"add i{bits} {total}, {bias}")

    def add_wide(self, out: Place, terms: Terms) -> Number:
        low, high = span(terms)
        require(max(-low, high) < 1 << 575, "a wide sum")
        self.function.store("i576", self._sum(terms, 576), out)
        return Number(out, Bound(True, low, high))

    def _write_reduction(self, out: Place, wide: Place) -> None:
        # Each round clears one word. The first 256 bits' worth work on the low half alone, and
        # leave at most p; the high 320 bits then join in for the last 64.
        f, w = self.function, self.word
        inverse, modulus = -pow(self.p, -1, 1 << w) % (1 << w), self._constant_words(self.p)

        def clear(total: str, bits: int, rounds: int) -> str:
            for _ in range(rounds):
                factor = f.value(f"mul i{w} {f.resize(total, bits, w)}, {inverse}")
                row = f.resize(self._row(factor, modulus), 256 + w, bits)
                total = f.value(f"lshr i{bits} {f.value(f'add i{bits} {total}, {row}')}, {w}")
            return total

        low = clear(f.resize(f.load("i256", wide), 256, 256 + w), 256 + w, 256 // w)
        total = f.value(f"add i320 {f.resize(low, 256 + w, 320)}, {f.load('i320', wide.at(32))}")
        f.store("i256", f.resize(clear(total, 320, 64 // w), 320, 256), out)

    def reduce(self, out: Place, terms: Terms) -> Number:
        low, high = span(terms)
        bias = -(min(low, 0) // (self.p << 256)) * (self.p << 256)
        require(high + bias < _SLACK << 320, "a sum to reduce")
        (number, factor), *others = terms
        wide = number.place
        if others or factor != 1 or bias:
            wide = self.allocate(wide=True)
            self.function.store("i576", self._sum(terms, 576, bias), wide)
        self.emitter.call(("reduce", self.p), self._write_reduction, out, wide)
        return Number(out, self.reduced)

    def normalise(self, out: Place, terms: Terms) -> Number:
        # The quotient by p comes from the top 64 bits. It is never too high, and it is one too
        # low only when the remainder is below 2²⁰², so the result needs no correction.
        f = self.function
        low, high = span(terms)
        bias = -(min(low, 0) // self.p) * self.p
        require(high + bias < 1 << 262, "a narrow sum")
        total = self._sum(terms, 320, bias)
        top = f.resize(f.resize(f.value(f"lshr i320 {total}, 198"), 320, 64), 64, 128)
        scaled = f.value(f"mul nuw i128 {top}, {(1 << 198 + 121) // self.p}")
        quotient = f.resize(f.value(f"lshr i128 {scaled}, 121"), 128, 64)
        # Modulo 2²⁵⁶, subtracting a multiple of p is adding that multiple of 2²⁵⁶ - p.
        factor = f.resize(self.emitter.opaque(quotient), 64, self.word)
        row = self._row(factor, self._constant_words((1 << 256) - self.p))
        parts = f.resize(total, 320, 256), f.resize(row, 256 + self.word, 256)
        f.store("i256", f.value(f"add i256 {parts[0]}, {parts[1]}"), out)
        return Number(out, self.reduced)

    def _mask(self, flag: str) -> str:
        """Spread a word that is 0 or -1 over 256 bits."""
        f = self.function
        word = f.resize(self.emitter.opaque(flag), 64, 256)
        for shift in (64, 128):
            word = f.value(f"or disjoint i256 {word}, {f.value(f'shl i256 {word}, {shift}')}")
        return word

    def operand(self, out: Place, terms: Terms, last: bool) -> Number:
        low, high = span(terms)
        if not last or low < 0 or high - self.p >= 1 << 256:
            return self.normalise(out, terms)
        # A product only needs 256 bits: subtract p if the sum carried out of them.
        f = self.function
        total = self._sum(terms, 320)
        carry = f.resize(f.value(f"lshr i320 {total}, 256"), 320, 64)
        excess = f.value(f"and i256 {self._mask(f.value(f'sub i64 0, {carry}'))}, {self.p}")
        f.store("i256", f.value(f"sub i256 {f.resize(total, 320, 256)}, {excess}"), out)
        return Number(out, Bound(False, 0, (1 << 256) - 1))

    def copy(self, out: Place, number: Number) -> Number:
        type = "i576" if number.bound.wide else "i256"
        self.function.store(type, self.function.load(type, number.place), out)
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
        return Number(out, Bound(False, 0, (1 << 256) - 1))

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
