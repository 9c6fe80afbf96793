"""G2 in affine coordinates, on the twist y² = x³ + 5u over Fq2.

An inversion in Fq2 is one in Fq and a few products, which under Python costs less than the many
calls of a projective formula. Affine steps also yield the slopes that the pairing stores.
"""

import functools

from gmpy2 import mpz

from sm9.curves.group import GroupLaw, Sum
from sm9.curves.parameters import Affine
from sm9.curves.recoding import naf
from sm9.fields.prime import Element, Q, T
from sm9.fields.towers import GAMMA_POWERS

Fq2Pair = tuple[Element, Element]

_naf = functools.cache(naf)


def _quotient(n0: Element, n1: Element, d0: Element, d1: Element) -> Fq2Pair:
    # n/d = n·conj(d)/norm(d), and u² = -2.
    twice = d1 + d1
    scale = pow((d0 * d0 + twice * d1) % Q, -1, Q)
    return (n0 * d0 + n1 * twice) * scale % Q, (n1 * d0 - n0 * d1) * scale % Q


def tangent(point: Affine) -> Fq2Pair:
    """Return the slope 3x²/2y."""
    (x0, x1), (y0, y1) = point
    return _quotient(3 * (x0 * x0) - 6 * (x1 * x1), 6 * (x0 * x1), y0 + y0, y1 + y1)


def chord(point: Affine, other: Affine) -> Fq2Pair:
    """Return the slope of the line through two points with different x."""
    ((x0, x1), (y0, y1)), ((u0, u1), (v0, v1)) = point, other
    return _quotient(v0 - y0, v1 - y1, u0 - x0, u1 - x1)


def add_along(slope: Fq2Pair, point: Affine, other: Affine) -> Affine:
    """Add two points, given the slope λ of their line: x' = λ² - x1 - x2, y' = λ(x1 - x') - y1."""
    (s0, s1), ((x0, x1), (y0, y1)), (u0, u1) = slope, point, other[0]
    twice = s1 + s1
    r0, r1 = (s0 * s0 - twice * s1 - x0 - u0) % Q, (s0 * twice - x1 - u1) % Q
    d0, d1 = x0 - r0, x1 - r1
    return (r0, r1), ((s0 * d0 - twice * d1 - y0) % Q, (s0 * d1 + s1 * d0 - y1) % Q)


def negate(point: Affine) -> Affine:
    x, (y0, y1) = point
    return x, (-y0 % Q, -y1 % Q)


def frobenius(point: Affine) -> Affine:
    """Apply ψ: untwist to (x/w², y/w³), raise to q, and twist back. On G2 it multiplies by q."""
    (x0, x1), (y0, y1) = point
    gamma = GAMMA_POWERS  # Conjugation negates the u coefficient, and γ⁶ = -1.
    return (x0 * gamma[10] % Q, x1 * gamma[4] % Q), (y0 * gamma[9] % Q, y1 * gamma[3] % Q)


class TwistGroup(GroupLaw):
    """All points of the twist. Its order is odd, so y = 0 only at infinity."""

    identity = ((mpz(0), mpz(0)), (mpz(0), mpz(0)))

    def double(self, total: Affine) -> Affine:
        return add_along(tangent(total), total, total) if any(total[1]) else total

    def add(self, total: Affine, entry: Affine) -> Affine:
        return add_along(chord(total, entry), total, entry)

    def add_complete(self, total: Affine, entry: Affine) -> Affine:
        if not any(total[1]):
            return entry
        if not any(entry[1]):
            return total
        if total[0] != entry[0]:
            return self.add(total, entry)
        return self.double(total) if total[1] == entry[1] else self.identity

    negate = staticmethod(negate)  # type: ignore[assignment]
    endomorphism = staticmethod(frobenius)  # type: ignore[assignment]


def _multiple(group: GroupLaw, point: Affine, k: int) -> Sum:
    """Multiply any point of the twist by a positive constant.

    The twist has points of order 13, so any of the additions can meet equal or opposite operands.
    """
    signed, total = {1: point, -1: group.negate(point)}, group.lift(point)
    for digit in _naf(k)[-2::-1]:  # Below the leading one, highest first.
        total = group.double(total)
        if digit:
            total = group.add_complete(total, signed[digit])
    return total


def clear_cofactor(group: GroupLaw, point: Affine) -> Sum:
    """Multiply any point of the twist by the cofactor 2q - N, at half of the doublings.

    The cofactor is q - 1 + trace, with q = trace·ψ - ψ² and trace = 6t² + 1. So this is
    [6t²](P + ψP) + ψP - ψ²P.
    """
    image = group.endomorphism(point)
    total = group.add_complete(group.lift(point), image)
    for factor in T, 6 * T:
        total = _multiple(group, group.normalise([total])[0], factor)
    total = group.add_complete(total, image)
    return group.add_complete(total, group.negate(group.endomorphism(image)))


def g2_defect(group: GroupLaw, point: Affine) -> Sum:
    """Return a point that is infinity just when this point of the twist has order N.

    It is [t + 1]P + ψ([t]P) + ψ²([t]P) - ψ³([2t]P), which costs one 63-bit multiple. With ψ = q it
    vanishes on G2. Reduced by ψ² - trace·ψ + q = 0, this endomorphism has a degree coprime to the
    cofactor 2q - N, so it sends no other point to infinity.
    """
    images = group.normalise([_multiple(group, point, T)])
    for _ in range(3):
        images.append(group.endomorphism(images[-1]))
    total = group.double(group.lift(group.negate(images.pop())))
    return functools.reduce(group.add_complete, [point, *images], total)


def in_g2(point: Affine) -> bool:
    return g2_defect(TwistGroup(), point) == TwistGroup.identity
