"""Runs of point operations with the fewest gmpy2 calls, which cost about the same whatever they do.

Each gives the same point as the plain formulas of `JacobianGroup`, though not the same Z.
"""

import functools
from collections.abc import Iterable, Sequence

from gmpy2 import mpz

from sm9.curves.jacobian import Jacobian, JacobianGroup
from sm9.curves.parameters import Affine
from sm9.engines.gmp.blinding import invert_blinded
from sm9.fields.prime import Element

_ZERO, _ONE = mpz(0), mpz(1)


class GmpPoints(JacobianGroup):
    @functools.cached_property
    def _three_halves(self) -> Element:
        return (self.p + 3) >> 1

    def double_times(self, total: Jacobian, count: int) -> Jacobian:
        # Halving Z' removes every small constant but one: with M = (3X² + aZ⁴)/2 and S = XY²,
        # X' = M² - 2S, Y' = M(S - X') - Y⁴ and Z' = YZ. That is 21 calls, or 17 if a = 0.
        x, y, z = total
        p, a, three_halves = self.p, self.curve.a, self._three_halves
        for _ in range(count):
            if a:
                zz = z * z % p
                m = (x - zz) * (x + zz) * three_halves % p
            else:
                m = x * x * three_halves % p
            yy = y * y % p
            s = x * yy
            z = y * z % p
            x = (m * m - s - s) % p
            y = (m * (s - x) - yy * yy) % p
        return x, y, z

    def add(self, total: Jacobian, entry: Affine) -> Jacobian:
        # The plain formula with five reductions for ten: GMP multiplies a long number sooner.
        (x, y, z), (x2, y2), p = total, entry, self.p
        zz = z * z
        h, r = (x2 * zz - x) % p, (y2 * z * zz - y) % p
        hh = h * h
        hhh, v = hh * h, x * hh
        x3 = (r * r - hhh - v - v) % p
        return x3, (r * (v - x3) - y * hhh) % p, z * h % p

    def add_up(self, entries: Iterable[Affine]) -> Jacobian:
        # A sum lies on its chord, mirrored: Y = R(x·Z² - X) - y·Z³, where (x, y) was added last.
        # Putting that into the next R = y'·Z³ - Y spares computing Y at all until the end, which
        # leaves 21 calls and four reductions for each point. After equal or opposite operands,
        # Z is 0 and stays so.
        remaining, p = iter(entries), self.p
        x, last_y = next(remaining)
        last_x, last_y, z, r = x, -last_y, _ONE, _ZERO
        for x2, y2 in remaining:
            zz = z * z
            h = (x2 * zz - x) % p
            r = ((y2 + last_y) * z * zz - r * (last_x * zz - x)) % p
            x = (r * r - h * h * (h + x + x)) % p
            z = z * h % p
            last_x, last_y = x2, y2
        zz = z * z
        return x, (r * (last_x * zz - x) - last_y * z * zz) % p, z

    def normalise_blinded(self, totals: Sequence[Jacobian]) -> list[Affine]:
        """Normalise, and hide each Z, which follows from the steps that led to its point."""
        return list(map(self.scale, totals, invert_blinded([z for _, _, z in totals], self.p)))
