"""The complete addition of Renes, Costello and Batina, where (X, Y, Z) is the point (X/Z, Y/Z).

On y² = x³ + b with no point of order 2, one formula adds any two points: equal ones, opposite
ones, and infinity, which is (0, 1, 0). Compiled code, which has no branch, needs no cases for it.
"""

from sm9.fields.prime import Element, Q
from sm9.fields.towers import Fq2

Projective = tuple[Element, Element, Element]


def _times_3b(x: Element) -> Element:
    return 15 * (x.shift() if isinstance(x, Fq2) else x)  # b is 5, or on the twist 5u.


def add(left: Projective, right: Projective) -> Projective:
    """Add points of G1, or of the twist, in twelve products."""
    # Write xy for X1·Y2 + X2·Y1, and so on, and s and d for Y1·Y2 ± 3b·Z1·Z2. The sum is
    # (xy·d - 3b·yz·xz, s·d + 9b·X1·X2·xz, yz·s + 3·X1·X2·xy).
    (x1, y1, z1), (x2, y2, z2) = left, right
    xx, yy, zz = x1 * x2, y1 * y2, z1 * z2
    xy = ((x1 + y1) * (x2 + y2) - xx - yy) % Q
    yz = ((y1 + z1) * (y2 + z2) - yy - zz) % Q
    xz_3b = _times_3b((x1 + z1) * (x2 + z2) - xx - zz) % Q
    s, d, xx_3 = (yy + _times_3b(zz)) % Q, (yy - _times_3b(zz)) % Q, 3 * xx % Q
    return (xy * d - yz * xz_3b) % Q, (s * d + xx_3 * xz_3b) % Q, (yz * s + xx_3 * xy) % Q


def to_jacobian(point: Projective) -> tuple[Element, Element, Element]:
    x, y, z = point
    return x * z % Q, y * z % Q * z % Q, z
