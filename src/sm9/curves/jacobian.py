"""Point formulas in Jacobian coordinates, where (X, Y, Z) is the point (X/Z², Y/Z³).

Compiled code does each `% p` where it stands. The steps are ordered so that few need the one just
before, which lets a processor overlap them.
"""

from collections.abc import Sequence

from gmpy2 import mpz

from sm9.curves import twist
from sm9.curves.group import GroupLaw
from sm9.curves.parameters import G2, Affine, Curve
from sm9.fields.prime import Element, Q, invert_or_zero
from sm9.fields.towers import GAMMA_POWERS, Fq2

Jacobian = tuple[Element, Element, Element]
Projective = tuple[Element, Element, Element]
"""The point (X/Z, Y/Z), in which the complete addition works. Infinity is (0, 1, 0)."""

_ZERO, _ONE = mpz(0), mpz(1)


class JacobianGroup(GroupLaw):
    """The points of a curve with a = 0 or a = -3. Z = 0 is the point at infinity."""

    identity = (_ZERO, _ZERO)

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        self.p = curve.p

    def double(self, total: Jacobian) -> Jacobian:
        # The tangent's slope is M/Z', with M = 3X² + aZ⁴ and Z' = 2YZ. With S = 4XY²,
        # X' = M² - 2S and Y' = M(S - X') - 8Y⁴.
        x, y, z = total
        p = self.p
        zz = z * z % p if self.curve.a else None
        yy2 = 2 * (y * y) % p
        m = 3 * (x * x if zz is None else x * x - zz * zz) % p
        s = 2 * (x * yy2) % p
        x3 = (m * m - 2 * s) % p
        z3 = 2 * (y * z) % p
        return x3, (m * (s - x3) - 2 * (yy2 * yy2)) % p, z3

    def add(self, total: Jacobian, entry: Affine) -> Jacobian:
        # The chord's slope is R/Z', with H = x·Z² - X, R = y·Z³ - Y and Z' = ZH. With V = XH²,
        # X' = R² - H³ - 2V and Y' = R(V - X') - YH³. Eight products and three squares.
        x, y, z = total
        x2, y2 = entry
        p = self.p
        zz, yz = z * z % p, y2 * z % p
        h, r = (x2 * zz - x) % p, (yz * zz - y) % p
        hh, z3 = h * h % p, z * h % p
        hhh, v = hh * h % p, x * hh % p
        x3 = (r * r - hhh - v - v) % p
        return x3, (r * (v - x3) - y * hhh) % p, z3

    def add_complete(self, total: Jacobian, entry: Affine) -> Jacobian:
        result = self.add(total, entry)
        if not entry[1]:
            return total
        if result[2]:
            return result
        if not total[2]:
            return self.lift(entry)
        # H = 0. For equal points R = 0 too, which shows as X' = 0; opposite ones gave infinity.
        return result if result[0] else self.double(total)

    def negate(self, entry: Affine) -> Affine:
        return entry[0], -entry[1] % self.p

    def lift(self, entry: Affine) -> Jacobian:
        return *entry, _ONE if entry[1] else _ZERO

    def scale(self, total: Jacobian, z_inverse: Element) -> Affine:
        """Return the affine point, given 1/Z. At infinity, 0 for 1/Z yields (0, 0)."""
        square = z_inverse * z_inverse
        return total[0] * square % self.p, total[1] * z_inverse * square % self.p

    def normalise(self, totals: Sequence[Jacobian]) -> list[Affine]:
        return list(map(self.scale, totals, invert_or_zero([z for _, _, z in totals], self.p)))

    def endomorphism(self, entry: Affine) -> Affine:
        if self.curve is G2:
            x, y = twist.frobenius(entry)
            return Fq2(x), Fq2(y)
        assert not self.curve.a, "SM2 has no endomorphism"
        # γ⁴ is a cube root of 1, so scaling x by it maps y² = x³ + 5 to itself.
        return entry[0] * GAMMA_POWERS[4] % self.p, entry[1]


def _times_3b(x: Element) -> Element:
    return 15 * (x.shift() if isinstance(x, Fq2) else x)  # b is 5, or on the twist 5u.


def add_projective(left: Projective, right: Projective) -> Projective:
    """Add points of G1, or of the twist, in twelve products (Renes, Costello and Batina).

    On y² = x³ + b with no point of order 2, this one formula adds equal points, opposite ones and
    infinity too. Compiled code, which has no branch, needs no cases for it.
    """
    # Write xy for X1·Y2 + X2·Y1, and so on, and s and d for Y1·Y2 ± 3b·Z1·Z2. The sum is
    # (xy·d - 3b·yz·xz, s·d + 9b·X1·X2·xz, yz·s + 3·X1·X2·xy).
    (x1, y1, z1), (x2, y2, z2) = left, right
    xx, yy, zz = x1 * x2, y1 * y2, z1 * z2
    xy = ((x1 + y1) * (x2 + y2) - xx - yy) % Q
    yz = ((y1 + z1) * (y2 + z2) - yy - zz) % Q
    xz_3b = _times_3b((x1 + z1) * (x2 + z2) - xx - zz) % Q
    s, d, xx_3 = (yy + _times_3b(zz)) % Q, (yy - _times_3b(zz)) % Q, 3 * xx % Q
    return (xy * d - yz * xz_3b) % Q, (s * d + xx_3 * xz_3b) % Q, (yz * s + xx_3 * xy) % Q


def to_jacobian(point: Projective) -> Jacobian:
    x, y, z = point
    return x * z % Q, y * z % Q * z % Q, z
