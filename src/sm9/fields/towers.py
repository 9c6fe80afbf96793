"""The two towers from Fq to Fq12, and conversion between them.

    the standard's   Fq2 = Fq[u]/(u² + 2)   Fq4 = Fq2[v]/(v² - u)   Fq12 = Fq4[w]/(w³ - v)
    the other                               Fq6 = Fq2[s]/(s³ - u)   Fq12 = Fq6[w]/(w² - s)

Both are Fq[w]/(w¹² + 2), with s = w², v = w³ and u = w⁶, so converting only moves coefficients.
The *flat* form of an element lists its twelve coefficients by power of w.
"""

from collections.abc import Sequence

from sm9.fields.extensions import Cubic, Quadratic
from sm9.fields.prime import Element, Q, square_root

# w^q = γ·w, where γ = (-2)^((q-1)/12) lies in Fq because q ≡ 1 mod 12.
_GAMMA = pow(Q - 2, (Q - 1) // 12, Q)
GAMMA_POWERS = [pow(_GAMMA, i, Q) for i in range(12)]

WIRE_ORDER = (11, 5, 8, 2, 10, 4, 7, 1, 9, 3, 6, 0)
"""The powers of w in the order the standard writes them: highest first at each level."""


class Fq2(Quadratic):
    __slots__ = ()

    @staticmethod
    def nonresidue(x: Element) -> Element:
        return -2 * x

    def square_root(self) -> "Fq2 | None":
        """Return a root of this reduced element, or None if it has none."""
        # (x0 + x1·u)² = a0 + a1·u gives x0² - 2·x1² = a0 and x0² + 2·x1² = ±√norm.
        a0, a1 = self
        size = square_root(a0 * a0 + 2 * a1 * a1, Q)
        if size is None:
            return None
        half = (Q + 1) // 2
        for norm in (size, -size):
            x0 = square_root((norm + a0) * half, Q)
            x1 = square_root((norm - a0) * half * half, Q)
            if x0 is not None and x1 is not None:
                return Fq2((x0, x1 if (2 * x0 * x1 - a1) % Q == 0 else -x1 % Q))
        return None


class Fq4(Quadratic):
    __slots__ = ()


class Fq12(Cubic):
    """Fq12 in the standard's tower."""

    __slots__ = ()

    @classmethod
    def from_flat(cls, c: Sequence[Element]) -> "Fq12":
        return cls(Fq4(Fq2((c[j], c[j + 6])) for j in (i, i + 3)) for i in range(3))

    def flat(self) -> list[Element]:
        return [self[i % 3][i // 3 % 2][i // 6] for i in range(12)]


class Fq6(Cubic):
    __slots__ = ()


class Fq12OverFq6(Quadratic):
    """Fq12 in the other tower, where conjugation and squaring are simplest."""

    __slots__ = ()

    @classmethod
    def from_flat(cls, c: Sequence[Element]) -> "Fq12OverFq6":
        return cls(Fq6(Fq2((c[j], c[j + 6])) for j in (i, i + 2, i + 4)) for i in range(2))

    def flat(self) -> list[Element]:
        return [self[i % 2][i // 2 % 3][i // 6] for i in range(12)]
