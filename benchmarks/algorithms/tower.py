"""The arithmetic of the papers' pairings: Fq12 as a tower, and Jacobian points on the twist."""

from gmpy2 import mpz

from sm9.curves import twist
from sm9.curves.jacobian import Jacobian, JacobianGroup
from sm9.curves.parameters import G2, Affine
from sm9.engines.gmp import packed
from sm9.fields.prime import Q
from sm9.fields.towers import Fq2, Fq4, Fq12
from sm9.pairing.target import Target

Line = tuple[Fq2, Fq2, Fq2]
"""(a0, a1, a4), whose value at (x, y) is a0 + a1·y·w³ + a4·x·w² (Xie et al., equation 1)."""

_TWIST = JacobianGroup(G2)
_ZERO = Fq2((mpz(0), mpz(0)))


def to_bytes(f: Fq12) -> bytes:
    return packed.to_bytes(packed.from_flat(f.flat()))


def from_bytes(data: bytes) -> Fq12:
    return Fq12.from_flat(packed.flat(packed.from_bytes(data)))


class Tower(Target):
    """The library's plain formulas for Fq12, and the steps of a Miller loop with no inversion.

    A line of slope λ through (x₁, y₁) is y·w³ - λx·w² + (λx₁ - y₁), here times λ's denominator.
    """

    def start(self, point: Affine) -> Jacobian:
        return *point, Fq2((mpz(1), mpz(0)))

    def tangent(self, total: Jacobian) -> Line:
        x, y, z = total
        numerator, zz = 3 * (x * x) % Q, z * z % Q
        return (numerator * x - 2 * (y * y)) % Q, 2 * (y * z) * zz % Q, -(numerator * zz) % Q

    def chord(self, total: Jacobian, other: Affine) -> Line:
        (x, y, z), (x2, y2) = total, other
        zz = z * z % Q
        numerator, denominator = (y2 * z * zz - y) % Q, z * (x2 * zz - x) % Q
        return (numerator * x2 - denominator * y2) % Q, denominator, -numerator % Q

    def double_point(self, total: Jacobian) -> Jacobian:
        return _TWIST.double(total)

    def add_point(self, total: Jacobian, other: Affine) -> Jacobian:
        return _TWIST.add(total, other)

    def map_point(self, point: Affine, power: int) -> Affine:
        """Apply the Frobenius map of this power to a point of the twist."""
        for _ in range(power):
            point = twist.frobenius(point)
        return Fq2(point[0]), Fq2(point[1])

    def multiply_dense(self, f: Fq12, line: Line, point: Affine) -> Fq12:
        """Multiply by a line's value as if it had no zero coefficient."""
        (a0, a1, a4), (x, y) = line, point
        value = Fq12((Fq4((a0, a1 * y % Q)), Fq4((_ZERO, _ZERO)), Fq4((a4 * x % Q, _ZERO))))
        return f * value % Q

    def multiply_sparse(self, f: Fq12, line: Line, point: Affine) -> Fq12:
        """Multiply by a line's value in 13 products of Fq2, not 18 (as in GAPS, Algorithm 2)."""
        (a, b, c), (a0, a1, a4), (x, y) = f, line, point
        low, high = Fq4((a0, a1 * y % Q)), a4 * x % Q
        a_low, c_high = a * low, c * high
        top = (a + c) * Fq4((a0 + high, low[1])) - a_low - c_high
        return Fq12((a_low + (b * high).shift(), b * low + c_high.shift(), top)) % Q


class OrdinarySquares(Tower):
    """The same, without the cheaper square of the cyclotomic subgroup."""

    def double(self, total: Fq12) -> Fq12:
        return self.square(total)
