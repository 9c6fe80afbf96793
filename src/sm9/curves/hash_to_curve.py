"""Hashing to G1 and G2 by the construction of RFC 9380, whose names and sections these are.

No suite for SM9 is standardised. Ours expands with expand_message_xmd over SM3, at k = 128; maps
two field elements by Shallue and van de Woestijne's method, with the Z that appendix H.1 finds;
and multiplies their sum by the cofactor. Its time depends on the message.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

from gmpy2 import legendre, mpz

from sm9.arguments import Readable
from sm9.curves.group import GroupLaw
from sm9.curves.jacobian import JacobianGroup
from sm9.curves.parameters import G2, Affine, Curve
from sm9.curves.twist import TwistGroup
from sm9.fields.prime import Element, Q
from sm9.fields.towers import Fq2, Root, root_in_fq
from sm9.primitives import hashing, sm3

_L = (Q.bit_length() + 128 + 7) // 8
"""The bytes that are reduced to one coefficient, so that its bias is below 2⁻¹²⁸."""


def expand_message_xmd(message: bytes | Readable, dst: bytes, length: int) -> bytes:
    """Section 5.3.1, and 5.3.3 for a long tag."""
    if len(dst) > 255:
        dst = sm3.new(b"H2C-OVERSIZE-DST-" + dst).digest()
    dst_prime = dst + bytes([len(dst)])
    padded = hashing.absorb(bytes(sm3.block_size), message)
    b_0 = hashing.resume(padded, length.to_bytes(2, "big") + b"\0" + dst_prime).digest()
    b_i, uniform, indices = bytes(sm3.digest_size), b"", itertools.count(1)
    while len(uniform) < length:
        b_i = sm3.new(hashing.xor(b_0, b_i) + bytes([next(indices)]) + dst_prime).digest()
        uniform += b_i
    return uniform[:length]


def field_element(coefficients: Sequence[int]) -> Element:
    """Return an element of Fq, or with two coefficients one of Fq2, constant term first."""
    return Fq2(map(mpz, coefficients)) if len(coefficients) == 2 else mpz(coefficients[0])


def _is_square(x: Element) -> bool:
    """Section 4. An element of Fq2 is a square just when its norm is."""
    return legendre(x.adjugate(Q)[1] if isinstance(x, Fq2) else x, Q) != -1


def _sgn0(x: Element) -> int:
    return ((x[0] or x[1]) if isinstance(x, Fq2) else x) % 2


class Map:
    """The Shallue-van de Woestijne map onto y² = g(x) = x³ + B (section 6.6.1, with A = 0)."""

    def __init__(self, curve: Curve, root_of: Root = root_in_fq) -> None:
        self.m = m = 2 if curve is G2 else 1
        self._g = g = curve.y_squared
        self._root_of = root_of
        self._one = field_element([1, 0][:m])
        candidates = (self._one * k % Q for n in itertools.count(1) for k in (n, -n))
        self.z = z = next(filter(self._suits, candidates))
        self._c1 = g(z)
        self._c2 = -z * pow(2, -1, Q) % Q
        self._c3 = self._root(-3 * z * z * g(z) % Q, sign=0)
        self._c4 = -4 * g(z) * pow(3 * z * z % Q, -1, Q) % Q

    def _suits(self, z: Element) -> bool:
        """Appendix H.1. Neither curve has a point with y = 0, so g is never 0."""
        g = self._g
        h = -3 * z * z * pow(4 * g(z) % Q, -1, Q) % Q
        return _is_square(h) and (_is_square(g(z)) or _is_square(g(-z * pow(2, -1, Q))))

    def _root(self, square: Element, sign: int) -> Element:
        root = square.square_root(self._root_of) if self.m == 2 else self._root_of(square)
        return root if _sgn0(root) == sign else -root % Q

    def _candidates(self, u: Element) -> Iterator[Element]:
        """Yield x1, x2 and x3, of which at least one is the x of a point."""
        scaled = u * u * self._c1
        tv1, tv2 = (self._one - scaled) % Q, (self._one + scaled) % Q
        product = tv1 * tv2 % Q
        tv3 = pow(product, -1, Q) if product else product  # inv0
        tv5 = u * tv1 * tv3 * self._c3
        yield (self._c2 - tv5) % Q
        yield (self._c2 + tv5) % Q
        tv6 = tv2 * tv2 * tv3 % Q
        yield (self.z + self._c4 * (tv6 * tv6)) % Q

    def __call__(self, u: Element) -> Affine:
        pairs = ((x, self._g(x)) for x in self._candidates(u))
        x, square = next(pair for pair in pairs if _is_square(pair[1]))
        return x, self._root(square, _sgn0(u))


map_onto = functools.cache(Map)


def hash_to_field(m: int, message: bytes | Readable, dst: bytes) -> list[Element]:
    """Section 5.2, for two elements of a field of degree m."""
    uniform = expand_message_xmd(message, dst, 2 * m * _L)
    e = [int.from_bytes(uniform[i : i + _L], "big") % Q for i in range(0, len(uniform), _L)]
    return [field_element(e[:m]), field_element(e[m:])]


def hash_to_curve(curve: Curve, message: bytes | Readable, dst: bytes, root_of: Root) -> bytes:
    """Section 3, up to clearing the cofactor, which an engine does. Return a bare point."""
    group: GroupLaw = TwistGroup() if curve is G2 else JacobianGroup(curve)
    onto = map_onto(curve, root_of)
    q0, q1 = map(onto, hash_to_field(onto.m, message, dst))
    (r,) = group.normalise([group.add_complete(group.lift(q0), q1)])
    return curve.write(r)
