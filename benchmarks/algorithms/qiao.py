"""Qiao et al.'s reductions modulo SM2's p = 2²⁵⁶ - 2²²⁴ - 2⁹⁶ + 2⁶⁴ - 1, on 32-bit words.

Three slips in the text are put right. Algorithm 1 must subtract while Z ≥ p. In Algorithm 3 the
constant of word 3 is 0xFFFFFFFC, so that the three constants cancel. In Algorithm 4 the limb p₂
is 64 ones, not 32.
"""

import struct
from collections.abc import Callable
from typing import Any

from sm9.curves.parameters import SM2

P = int(SM2.p)

_EIGHT_WORDS, _SIXTEEN_WORDS = struct.Struct(">8I"), struct.Struct("<16I")
_FIVE_LIMBS = struct.Struct(">5Q")
_WORD, _LIMB = 2**32 - 1, 2**64 - 1


def _words(product: int) -> tuple[int, ...]:
    return _SIXTEEN_WORDS.unpack(product.to_bytes(64, "little"))


def _join(*words: int) -> int:
    """Return the number with these eight words, highest first."""
    return int.from_bytes(_EIGHT_WORDS.pack(*words), "big")


def fold_rows(product: int) -> int:
    """Return a Z in [0, 14·2²⁵⁶) congruent to a 512-bit number (Algorithm 1, stage 1)."""
    c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15 = _words(product)
    once = (
        _join(c7, c6, c5, c4, c3, c2, c1, c0)
        + _join(c15, c14, c13, c12, c11, 0, c9, c8)
        + _join(c11, c11, c10, c15, c14, 0, c13, c12)
        + _join(c10, c15, c14, c13, c12, 0, c11, c10)
        + _join(c9, 0, 0, c9, c8, 0, c10, c9)
        + _join(c8, 0, 0, 0, c15, 0, c12, c11)
    )
    twice = (
        _join(c14, 0, c15, c14, c13, 0, c14, c13)
        + _join(c13, 0, 0, 0, 0, 0, c15, c14)
        + _join(c12, 0, 0, 0, 0, 0, 0, c15)
        + _join(c15, 0, 0, 0, 0, 0, 0, 0)
    )
    return once + 2 * twice - sum(_join(0, 0, 0, 0, 0, c, 0, 0) for c in (c14, c13, c9, c8))


def column_sums(words: Any) -> tuple[Any, ...]:
    """Return the eight columns of Algorithm 3, before carries. The words may be symbolic."""
    c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15 = words
    r1, r2, r3 = c8 + c13, c9 + c14, c14 + c15
    r4 = c13 + r3
    r5 = c12 + r4
    r0 = c8 + c9 + c10 + c11 + r5
    # Word 2 borrows 4·2³² to stay positive, and words 3 and 4 pay that back.
    return (
        c0 + r0 + r4,
        c1 + r0 + r4 - r1,
        c2 + 0x400000000 - r1 - r2,
        c3 + r5 + r1 + c11 + 0xFFFFFFFC,
        c4 + r5 + r2 - 1,
        c5 + r4 + c10 + c15,
        c6 + c11 + r3,
        c7 + r0 + r5 + c15,
    )


def fold_columns(product: int) -> int:
    """Return the same Z word by word, computing each repeated sum once (Algorithm 3)."""
    carry, words = 0, []
    for column in column_sums(_words(product)):
        carry += column
        words.append(carry & _WORD)
        carry >>= 32
    return carry << 256 | _join(*reversed(words))


def subtract_multiple(z: int) -> int:
    """Reduce Z by one subtraction of (carry + 1)·p and at most one addition (Algorithm 4)."""
    n = (z >> 256) + 1
    limbs = n - 1, ~(n << 32) & _LIMB, _LIMB, ((n - 1) - (n << 32)) & _LIMB, -n & _LIMB
    z -= int.from_bytes(_FIVE_LIMBS.pack(*limbs), "big")
    return z + P if z < 0 else z


def reduce_original(product: int) -> int:
    """Reduce as GmSSL does (Algorithm 1)."""
    z = fold_rows(product)
    while z >= P:
        z -= P
    return z


def reduce_improved(product: int) -> int:
    """Reduce as the paper proposes (Algorithms 3 and 4)."""
    return subtract_multiple(fold_columns(product))


def field_with(reduce: Callable[[int], int]) -> type:
    """Return a class of residues whose every product goes through `reduce`.

    The library's point formulas run on it as they do on GMP integers.
    """

    class Residue(int):
        __slots__ = ()

        def __add__(self, other: Any) -> "Residue":
            return Residue((int(self) + int(other)) % P)

        def __sub__(self, other: Any) -> "Residue":
            return Residue((int(self) - int(other)) % P)

        def __neg__(self) -> "Residue":
            return Residue(-int(self) % P)

        def __mul__(self, other: Any) -> "Residue":
            product = int(self) * int(other)
            # Any other factor is a formula's small constant, which C would apply by additions.
            return Residue(reduce(product) if type(other) is Residue else product % P)

        __rmul__ = __mul__

        def __mod__(self, p: Any) -> "Residue":
            return self

        def __pow__(self, exponent: int, p: Any) -> "Residue":
            return Residue(pow(int(self), exponent, P))

    return Residue
