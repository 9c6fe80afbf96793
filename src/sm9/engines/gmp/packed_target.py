"""Fq12 as the pairing uses it, on packed integers."""

from collections.abc import Iterable

from gmpy2 import pack

from sm9.curves.parameters import Affine
from sm9.engines.gmp import compressed, packed, torus
from sm9.engines.gmp.blinding import random_unit
from sm9.engines.gmp.packed import SLOT, Packed, reduce
from sm9.fields.prime import Element, Q
from sm9.pairing.lines import Line
from sm9.pairing.target import Target

_W, _W2, _W3 = SLOT, 2 * SLOT, 3 * SLOT  # Shifts that multiply by these powers of w.


class PackedTarget(Target):
    identity = packed.ONE

    add = add_complete = staticmethod(packed.multiply)  # type: ignore[assignment]
    # Granger and Scott's formula saves a third of the product and spends more than that on calls.
    double = square = staticmethod(packed.square)  # type: ignore[assignment]
    negate = staticmethod(packed.conjugate)  # type: ignore[assignment]
    frobenius = staticmethod(packed.frobenius)  # type: ignore[assignment]

    def double_times(self, total: Packed, count: int) -> Packed:
        if count >= compressed.SHORTEST_RUN:
            return compressed.square_times(total, count)
        for _ in range(count):
            total = reduce(total * total)
        return total

    def add_up(self, entries: Iterable[Packed]) -> Packed:
        total, *others = entries
        for entry in others:
            total = reduce(total * entry)
        return total

    def unitary(self, f: Packed) -> Packed:
        c = packed.slots(packed.conjugate(f))
        return torus.quotient(pack(c[::2], SLOT), pack(c[1::2], SLOT))

    def line_inputs(self, point: Affine) -> tuple[Element, ...]:
        """Return x, 1 and y times a random factor, which the final exponentiation removes."""
        factor = random_unit(Q)
        return point[0] * factor % Q, factor, point[1] * factor % Q

    def multiply_line(self, f: Packed, line: Line, inputs: tuple[Element, ...]) -> Packed:
        # The line has five non-zero slots: w⁸, w⁶, w³, w² and 1. Five short products by Horner's
        # rule beat one long one, and stay within the bounds of a dense product.
        ((a0, a1), (b0, b1)), (x, one, y) = line, inputs
        wide = (f * (a1 * x % Q) << _W2) + f * (b1 * one % Q)
        wide = (((wide << _W3) + f * y) << _W) + f * (a0 * x % Q)
        return reduce((wide << _W2) + f * (b0 * one % Q))
