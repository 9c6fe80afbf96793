"""Fq12 = Fq[w]/(w¹² + 2) with a whole element in one GMP integer.

A gmpy2 call costs about as much as a 256-bit product, so the way to be fast is to make few calls.
Coefficient i sits in the 528-bit slot i. One integer product is then the polynomial product
(Kronecker substitution), and one Montgomery step, with R = 2²⁶⁴, reduces all twelve slots at once.

Bounds. Slots hold c·R mod q, and never exceed 2q.
- A slot of a product sums at most 12 terms of at most 4q², and the part past w¹¹ at most 11.
- w¹² = -2 folds that part down. Adding 88q² keeps each slot from going negative and borrowing
  from the next, and leaves it at most 136q² < 2⁵²⁰.
- The Montgomery step adds less than R·q < 2⁵²⁰ and divides by R > 359q, which leaves less than
  136q²/R + q < 1.4q.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter

from gmpy2 import mpz, pack, unpack

from sm9.fields.prime import Element, Q
from sm9.fields.towers import GAMMA_POWERS, WIRE_ORDER

Packed = Element

SLOT = 528
RADIX_BITS = 264
_R = mpz(1) << RADIX_BITS
MONTGOMERY_ONE = _R % Q
_R_INVERSE = pow(_R, -1, Q)
_MINUS_Q_INVERSE = _R - pow(Q, -1, _R)
_RADIX_MASK = pack([_R - 1] * 156, SLOT)  # `&` costs only as much as its shorter operand.
FOLD_BIAS = 88 * Q * Q
_TOP_GUARD = mpz(1) << 12 * SLOT
_ODD_SLOTS = pack([0, _R - 1] * 6, SLOT)
_ODD_EXCESS = pack([0, _R - 1 - 2 * Q] * 6, SLOT)
_REVERSE_WIRE_ORDER = itemgetter(*WIRE_ORDER[::-1])
_FROBENIUS = {k: [GAMMA_POWERS[i * k % 12] for i in range(12)] for k in (1, 2, 3)}

# Adding q to every slot gives 1 the length of any other element, and so the same cost.
ONE = pack([MONTGOMERY_ONE + Q] + [Q] * 11, SLOT)


def from_flat(coefficients: Sequence[Element]) -> Packed:
    return pack([c * MONTGOMERY_ONE % Q for c in coefficients], SLOT)


def slots(a: Packed) -> list[Element]:
    # `unpack` drops leading zero slots; the guard bit keeps all twelve.
    return unpack(a + _TOP_GUARD, SLOT)[:12]


def flat(a: Packed) -> list[Element]:
    return [c * _R_INVERSE % Q for c in slots(a)]


def to_bytes(a: Packed) -> bytes:
    lowest_first = _REVERSE_WIRE_ORDER(unpack(a + _TOP_GUARD, SLOT))
    return pack([c * _R_INVERSE % Q for c in lowest_first], 256).to_bytes(384, "big")


def from_bytes(data: bytes) -> Packed:
    starts = [32 * WIRE_ORDER.index(i) for i in range(12)]
    return from_flat([mpz.from_bytes(data[start : start + 32], "big") for start in starts])


def montgomery(t: Element) -> Packed:
    """Divide each of up to 156 non-negative slots by R modulo q, in six calls for them all."""
    return (t + ((t & _RADIX_MASK) * _MINUS_Q_INVERSE & _RADIX_MASK) * Q) >> RADIX_BITS


def reducer(count: int) -> Callable[[Element], Packed]:
    """Return the reduction for polynomials of `count` slots, whose variable's top power is -2."""
    low_half, bias = (mpz(1) << count * SLOT) - 1, pack([FOLD_BIAS] * count, SLOT)
    # The top bit of a slot is clear, so a shift one bit short yields twice the upper half.
    twice_high_half = count * SLOT - 1

    def reduce(wide: Element) -> Packed:
        """Fold a polynomial product, and apply `montgomery`, written out to save the call."""
        t = (wide & low_half) + bias - (wide >> twice_high_half)
        return (t + ((t & _RADIX_MASK) * _MINUS_Q_INVERSE & _RADIX_MASK) * Q) >> RADIX_BITS

    return reduce


reduce = reducer(12)


def multiply(a: Packed, b: Packed) -> Packed:
    return reduce(a * b)


def square(a: Packed) -> Packed:
    return reduce(a * a)


def conjugate(a: Packed) -> Packed:
    """Send w to -w. Flipping the bits of an odd slot gives R - 1 - c, and so 2q - c."""
    return (a ^ _ODD_SLOTS) - _ODD_EXCESS


def frobenius(a: Packed, power: int) -> Packed:
    """Raise to q^power, for a power of 1, 2 or 3."""
    return pack([c * gamma % Q for c, gamma in zip(slots(a), _FROBENIUS[power])], SLOT)
