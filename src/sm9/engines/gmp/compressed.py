"""Long runs of squares in the cyclotomic subgroup, on two thirds of the element (Karabina).

For a + b·w + c·w² with a, b and c in Fq4, the square's b and c do not depend on a. With B = 3b
and C = 3c, Granger and Scott's formula reads

    B' = v·C² + 2·B̄        C' = B² - 2·C̄

where the bar sends v to -v. Comparing it with the plain square, whose b is 2ab + v·c², gives
a = (v·c² + b̄)/b at the end. Only the identity has b = 0.

B and C are packed in four slots each, as polynomials in v with v⁴ = -2. A slot of a square has
four terms, and the linear part adds less than 3q², well within the bounds of `packed`.
"""

from gmpy2 import mpz, pack

from sm9.engines.gmp import packed
from sm9.engines.gmp.packed import MONTGOMERY_ONE, SLOT, Packed, montgomery
from sm9.fields.prime import Q

SHORTEST_RUN = 16
"""Fewer squares than this save less than it costs to recover a."""

_TWO = 2 * MONTGOMERY_ONE % Q
_THIRD = pow(mpz(3), -1, Q)
_HALF, _TWICE_HIGH = 4 * SLOT, 4 * SLOT - 1
_LOW = (mpz(1) << _HALF) - 1
# B̄ and -C̄ negate these slots. Flipping a slot's bits does that, but for a constant, which the
# bias takes off again.
_NEGATED = (0, 1, 0, 1, 1, 0, 1, 0)
_ONES = (mpz(1) << 257) - 1
_FLIP = pack([_ONES * negated for negated in _NEGATED], SLOT)
_BIAS = pack([packed.FOLD_BIAS + -_ONES * _TWO * negated % Q for negated in _NEGATED], SLOT)
_reduce = packed.reducer(4)


def square_times(f: Packed, count: int) -> Packed:
    flat = packed.slots(f)
    both = pack([3 * x % Q for x in flat[1::3] + flat[2::3]], SLOT)
    for _ in range(count):
        # Each half is folded by itself, as in `packed.reduce`, and both are reduced together.
        b, c = both & _LOW, both >> _HALF
        b, c = c * c << SLOT, b * b
        t = (b & _LOW) - (b >> _TWICE_HIGH) + (((c & _LOW) - (c >> _TWICE_HIGH)) << _HALF)
        both = montgomery(t + (both ^ _FLIP) * _TWO + _BIAS)
    thirds = [x * _THIRD % Q for x in packed.slots(both)[:8]]
    flat[1::3], flat[2::3] = thirds[:4], thirds[4:]
    # 1/b = b̄/n, where n = b·b̄ = n0 + n2·v² lies in Fq2.
    b0, b1, b2, b3 = flat[1::3]
    n0, n2 = b0 * b0 - 2 * (b2 * b2) + 4 * (b1 * b3), 2 * (b0 * b2 + b3 * b3) - b1 * b1
    norm = (n0 * n0 + 2 * (n2 * n2)) % Q
    if not norm:
        return packed.ONE
    scale = pow(norm, -1, Q) * MONTGOMERY_ONE**3
    mirrored, c = pack([b0, Q - b1, b2, Q - b3], SLOT), pack(flat[2::3], SLOT)
    dividend = _reduce(_reduce((c * c << SLOT) + mirrored * MONTGOMERY_ONE) * mirrored)
    a = _reduce(dividend * pack([n0 * scale % Q, -n2 * scale % Q], 2 * SLOT))
    flat[::3] = packed.slots(a)[:4]
    return pack(flat, SLOT)
