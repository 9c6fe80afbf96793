"""Products of many table entries of GT, with each entry compressed to half its size.

With s = w², an element c + d·w of GT has c and d in Fq6 and norm c² - s·d² = 1. It equals f/f̄ for
f = 1 + a·w and a = d/(1 + c), where the bar sends w to -w. (c = -1 only for -1, which is not in
GT.) So `a` stands for the element and -a for its inverse, and a product of elements is F/F̄ for the
product F of their f. The gain is in the first round: two entries multiply as
(1 + s·a·b) + (a + b)·w, one product in Fq6 for three. One division at the end undoes it all.

Elements of Fq6 = Fq[s]/(s⁶ + 2) are packed in six slots, within the bounds of `packed`.
"""

from collections.abc import Sequence

from gmpy2 import mpz, pack, unpack

from sm9.engines.gmp import packed
from sm9.engines.gmp.packed import MONTGOMERY_ONE, SLOT, Packed
from sm9.fields.prime import Element, Q

ENTRY_BITS = 5 * SLOT + 256

_reduce = packed.reducer(6)
_HALF_SLOT = SLOT // 2
_GUARD = mpz(1) << 6 * SLOT
_ALL_Q = pack([Q] * 6, SLOT)
_ALL_TWICE_Q = 2 * _ALL_Q
_WIDE_ONE = MONTGOMERY_ONE**2 % Q


def _slots(x: Packed) -> list[Element]:
    return unpack(x + _GUARD, SLOT)[:6]


def _inverse(x: Packed, factor: Element = _WIDE_ONE) -> Packed:
    """Invert x, as x(-s) over x(s)·x(-s), which lies in the cubic field Fq[s²]/(s⁶ + 2)."""
    x0, x1, x2, x3, x4, x5 = _slots(x)
    mirrored = pack([x0, -x1 % Q, x2, -x3 % Q, x4, -x5 % Q], SLOT)
    n0, _, n1, _, n2, _ = _slots(_reduce(x * mirrored))
    c0, c1, c2 = n0 * n0 + 2 * n1 * n2, -2 * n2 * n2 - n0 * n1, n1 * n1 - n0 * n2
    scale = pow((n0 * c0 - 2 * (n2 * c1 + n1 * c2)) % Q, -1, Q) * factor
    return _reduce(mirrored * pack([c * scale % Q for c in (c0, c1, c2)], 2 * SLOT))


def compress(elements: Sequence[Packed]) -> list[Packed]:
    """Return each element's `a`, with slots below q, sharing one inversion (Montgomery's trick)."""
    halves = []
    for element in elements:
        c = packed.slots(element)
        c[0] = (c[0] + MONTGOMERY_ONE) % Q
        halves.append((pack(c[::2], SLOT), pack(c[1::2], SLOT)))
    prefixes = [MONTGOMERY_ONE]
    for divisor, _ in halves:
        prefixes.append(_reduce(prefixes[-1] * divisor))
    inverse, results = _inverse(prefixes.pop()), []
    for divisor, d in reversed(halves):
        a = _reduce(_reduce(inverse * prefixes.pop()) * d)
        results.append(pack([c % Q for c in _slots(a)], SLOT))
        inverse = _reduce(inverse * divisor)
    return results[::-1]


def negate(a: Packed) -> Packed:
    return _ALL_Q - a


def product(entries: Sequence[Packed]) -> Packed:
    """Return the product in GT of an even number of compressed elements."""
    pairs = iter(entries)
    (x, y), *factors = [(_reduce((a * b << SLOT) + _WIDE_ONE), a + b) for a, b in zip(pairs, pairs)]
    for u, v in factors:
        # Evaluated at w = ±2²⁶⁴, a polynomial in w takes half the bits. The sum and difference of
        # the two products are twice the even and twice the odd part of the whole product.
        y, v = y << _HALF_SLOT, v << _HALF_SLOT
        plus, minus = (x + y) * (u + v), (x - y) * (u - v)
        x, y = _reduce((plus + minus) >> 1), _reduce((plus - minus) >> (_HALF_SLOT + 1))
    return quotient(x, y)


def quotient(x: Packed, y: Packed) -> Packed:
    """Return F/F̄ for a non-zero F = x + y·w."""
    # F/F̄ = F²/n for the norm n = x² - s·y², which is t·F - 1 with t = 2x/n.
    norm = _reduce(x * x + (y * (_ALL_TWICE_Q - y) << SLOT))
    t = _reduce(x * _inverse(norm, 2 * _WIDE_ONE))
    flat = [None] * 12
    flat[::2], flat[1::2] = _slots(_reduce(t * x + (Q - _WIDE_ONE))), _slots(_reduce(t * y))
    return pack(flat, SLOT)
