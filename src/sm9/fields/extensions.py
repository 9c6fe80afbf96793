"""Quadratic and cubic extensions of any field.

An element is the tuple of its coefficients, constant term first. Products leave reduction to the
caller's `% p`, so a sum of products is reduced once. `x * x` on one object squares.
"""

from typing import Any

from sm9.fields.prime import Element


class Extension(tuple[Element, ...]):
    """What extensions of every degree share. A subclass names its `nonresidue`."""

    __slots__ = ()

    @staticmethod
    def nonresidue(x: Element) -> Element:
        """Multiply a coefficient by the value that the generator's top power equals."""
        return x.shift()

    def product(self, other: Any) -> Any:
        raise NotImplementedError

    def square(self) -> Any:
        raise NotImplementedError

    def adjugate(self, p: Element) -> tuple[Any, Element]:
        """Return y and the norm x·y, which lies in the field below."""
        raise NotImplementedError

    def shift(self) -> Any:
        """Multiply by the generator."""
        return type(self)((self.nonresidue(self[-1]), *self[:-1]))

    def __add__(self, other: Any) -> Any:
        return type(self)([a + b for a, b in zip(self, other)])

    def __sub__(self, other: Any) -> Any:
        return type(self)([a - b for a, b in zip(self, other)])

    def __neg__(self) -> Any:
        return type(self)([-a for a in self])

    def __mod__(self, p: Element) -> Any:
        return type(self)([a % p for a in self])

    def __mul__(self, other: Any) -> Any:
        cls = type(self)
        if type(other) is not cls:
            return cls([a * other for a in self])
        formula, operands = (cls.square, [self]) if other is self else (cls.product, [self, other])
        leaf: Any = self
        while isinstance(leaf, Extension):
            leaf = leaf[0]
        # A symbolic value turns the formula into a subroutine, which keeps compiled code small.
        return leaf.call(formula, *operands) if hasattr(leaf, "call") else formula(*operands)

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __pow__(self, exponent: int, p: Element) -> Any:
        if exponent != -1:
            return NotImplemented
        adjugate, norm = self.adjugate(p)
        return adjugate * pow(norm, -1, p) % p

    def __bool__(self) -> bool:
        return any(self)


class Quadratic(Extension):
    """a0 + a1·x, with x² = β."""

    __slots__ = ()

    def product(self, other: Any) -> Any:
        # Karatsuba: the cross term is (a0 + a1)(b0 + b1) - a0·b0 - a1·b1, so three products.
        (a0, a1), (b0, b1) = self, other
        low, high = a0 * b0, a1 * b1
        return type(self)((low + self.nonresidue(high), (a0 + a1) * (b0 + b1) - low - high))

    def square(self) -> Any:
        # a0² + β·a1² = (a0 + a1)(a0 + β·a1) - (1 + β)·a0·a1, so two products.
        a0, a1 = self
        cross = a0 * a1
        mixed = (a0 + a1) * (a0 + self.nonresidue(a1))
        return type(self)((mixed - (cross + self.nonresidue(cross)), cross + cross))

    def conjugate(self) -> Any:
        return type(self)((self[0], -self[1]))

    def adjugate(self, p: Element) -> tuple[Any, Element]:
        a0, a1 = self
        return self.conjugate(), (a0 * a0 - self.nonresidue(a1 * a1)) % p


class Cubic(Extension):
    """a0 + a1·x + a2·x², with x³ = β."""

    __slots__ = ()

    def product(self, other: Any) -> Any:
        # Karatsuba on each of the three pairs of coefficients: six products, not nine.
        (a0, a1, a2), (b0, b1, b2) = self, other
        v0, v1, v2 = a0 * b0, a1 * b1, a2 * b2
        return type(self)(
            (
                v0 + self.nonresidue((a1 + a2) * (b1 + b2) - v1 - v2),
                (a0 + a1) * (b0 + b1) - v0 - v1 + self.nonresidue(v2),
                (a0 + a2) * (b0 + b2) - v0 - v2 + v1,
            )
        )

    def square(self) -> Any:
        return self.product(self)

    def adjugate(self, p: Element) -> tuple[Any, Element]:
        # The cofactors of the matrix of multiplication by this element.
        a0, a1, a2 = self
        c0 = (a0 * a0 - self.nonresidue(a1 * a2)) % p
        c1 = (self.nonresidue(a2 * a2) - a0 * a1) % p
        c2 = (a1 * a1 - a0 * a2) % p
        return type(self)((c0, c1, c2)), (a0 * c0 + self.nonresidue(a2 * c1 + a1 * c2)) % p
