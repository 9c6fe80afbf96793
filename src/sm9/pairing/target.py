"""Fq12 as the pairing uses it, and GT as its tables hold it, in the plain tower formulas.

GT lies in the cyclotomic subgroup, of order q⁴ - q² + 1, where an inverse is a conjugate and a
square is cheap. As a `GroupLaw`, written additively, `add` multiplies and `double` squares.
"""

from gmpy2 import mpz

from sm9.curves.group import GroupLaw
from sm9.curves.parameters import Affine
from sm9.fields.prime import Element, Q
from sm9.fields.towers import GAMMA_POWERS, Fq2, Fq4, Fq6, Fq12, Fq12OverFq6
from sm9.pairing.lines import Line, ScaledLine


class Target(GroupLaw):
    """Fq12's formulas, which the compiler reads and the tests compare `PackedTarget` with."""

    identity: Element = Fq12.from_flat([mpz(1)] + [mpz(0)] * 11)

    def add(self, total: Element, entry: Element) -> Element:
        return total.product(entry) % Q

    def double(self, total: Element) -> Element:
        """Square in the cyclotomic subgroup (Granger and Scott): three squares in Fq4."""
        a = total[0]
        return Fq12(((3 * (a * a) - 2 * a.conjugate()) % Q, *self.double_compressed(total[1:])))

    def double_compressed(self, pair: tuple[Fq4, ...]) -> tuple[Fq4, Fq4]:
        """Return b and c of the square of a + b·w + c·w², which do not depend on a (Karabina)."""
        b, c = pair
        return (3 * (c * c).shift() + 2 * b.conjugate()) % Q, (3 * (b * b) - 2 * c.conjugate()) % Q

    def recover(self, pair: tuple[Fq4, ...]) -> Fq4:
        """Return a, from the plain square's b = 2ab + v·c². Only the identity has b = 0."""
        b, c = pair
        return ((c * c).shift() + b.conjugate()) % Q * pow(b, -1, Q) % Q

    def negate(self, entry: Element) -> Element:
        """Raise to q⁶, which inverts an element of the cyclotomic subgroup."""
        return Fq12.from_flat(Fq12OverFq6.from_flat(entry.flat()).conjugate().flat()) % Q

    def endomorphism(self, entry: Element) -> Element:
        return self.frobenius(entry, 1)

    def frobenius(self, f: Element, power: int) -> Element:
        """Raise to q^power, which multiplies the coefficient of w^i by γ^(i·power)."""
        factors = [1, *GAMMA_POWERS[1:6], -1, *GAMMA_POWERS[7:]]
        return Fq12.from_flat([c * factors[i * power % 12] % Q for i, c in enumerate(f.flat())])

    def square(self, f: Element) -> Element:
        """Square any element of Fq12: two products in Fq6."""
        return Fq12.from_flat((Fq12OverFq6.from_flat(f.flat()).square() % Q).flat())

    def unitary(self, f: Element) -> Element:
        """Raise a non-zero element to q⁶ - 1."""
        return self.negate(f) * pow(f, -1, Q) % Q

    def line_inputs(self, point: Affine) -> tuple[Element, ...]:
        """Return x/y and 1/y, at which stored lines are evaluated."""
        y_inverse = pow(point[1], -1, Q)
        return point[0] * y_inverse % Q, y_inverse

    def multiply_line(self, f: Element, line: Line, inputs: tuple[Element, ...]) -> Element:
        """Multiply by (B + v) + A·w²: ten products in Fq2, where a dense factor takes 18."""
        a, b, c = f
        high, low = line[0] * inputs[0] % Q, line[1] * inputs[1] % Q
        a_low, c_high = a * low, c * high
        first, second = a_low + (b * high + a).shift(), b * low + (c_high + b).shift()
        return Fq12((first, second, (a + c) * (low + high) - a_low - c_high + c.shift())) % Q

    def multiply_scaled_line(self, f: Element, line: ScaledLine, point: Affine) -> Element:
        """Multiply by (B + C·y·v) + A·x·w²: thirteen products in Fq2."""
        a, b, c = f
        high, low = line[0] * point[0] % Q, Fq4((line[1], line[2] * point[1] % Q))
        a_low, c_high = a * low, c * high
        both = (a + c) * Fq4((low[0] + high, low[1]))
        first, second = a_low + (b * high).shift(), b * low + c_high.shift()
        return Fq12((first, second, both - a_low - c_high)) % Q


_ONE = Fq6((Fq2((1, 0)), Fq2((0, 0)), Fq2((0, 0))))


class Torus(GroupLaw):
    """GT with table entries of half the size, which take two thirds of the work to multiply by.

    In the tower Fq6[w]/(w² - s), a bar sends w to -w. Every g in GT is F/F̄ for F = 1 + g, and for
    any multiple of that by an element of Fq6. So a sum is any such F = c + d·w, and an entry is the
    a = d/c of 1 + a·w. (c = 0 only for g = -1, which is not in GT.)
    """

    identity = 0 * _ONE

    def from_target(self, g: Fq12) -> Fq12OverFq6:
        c, d = Fq12OverFq6.from_flat(g.flat())
        return Fq12OverFq6((c + _ONE, d)) % Q

    def to_target(self, total: Fq12OverFq6) -> Fq12:
        # F/F̄ = F²/n for the norm n = c² - s·d², which is t·F - 1 with t = 2c/n.
        c, d = total
        t = 2 * (c * pow(total.adjugate(Q)[1], -1, Q)) % Q
        return Fq12.from_flat((Fq12OverFq6((t * c - _ONE, t * d)) % Q).flat())

    def double(self, total: Fq12OverFq6) -> Fq12OverFq6:
        return total.square() % Q

    def add(self, total: Fq12OverFq6, entry: Fq6) -> Fq12OverFq6:
        c, d = total
        return Fq12OverFq6((c + (d * entry).shift(), d + c * entry)) % Q

    def negate(self, entry: Fq6) -> Fq6:
        return -entry % Q

    def lift(self, entry: Fq6) -> Fq12OverFq6:
        return Fq12OverFq6((_ONE, entry))
