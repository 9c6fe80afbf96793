import hashlib
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sm9 import engines, groups
from sm9.curves import hash_to_curve
from sm9.curves.parameters import G1, G2
from sm9.primitives import sm3
from tests import oracle
from tests.oracle import Poly, Q
from tests.support import Example, number, residues

COFACTOR = number(Example("sm9", "curve").cofactor_G2)
TAG = b"QUUX-V01-CS02-with-expander-SHA256-128"
curves = pytest.mark.parametrize("curve", [G1, G2], ids=lambda curve: curve.name)


class Twin:
    """RFC 9380's map as section 6.6.1 states it, with no tool but powers."""

    def __init__(self, curve):
        self.m = curve.size // 64
        self.b, self.size = Poly([5] if curve is G1 else [0, 5]), Q**self.m
        self.one = self.b.like(1)
        for z in (self.one * k for n in itertools.count(1) for k in (n, -n)):
            h = z * z * -3 / (self.g(z) * 4)
            either = map(self.is_square, [self.g(z), self.g(z / self.one.like(-2))])
            if self.is_square(h) and any(either):
                self.z = z
                break

    def g(self, x):
        return x * x * x + self.b

    def is_square(self, x):
        return x ** (self.size // 2) != -1

    def sqrt(self, x, sign):
        """Tonelli and Shanks, for a group of units whose order is an odd number times 4 or 8."""
        odd = (self.size - 1) >> (self.m + 1)
        guess, turn = x ** ((odd + 1) // 2), Poly([2] if self.m == 1 else [0, 1]) ** odd
        roots = (guess * turn**i for i in range(8))
        return next(root for root in roots if root * root == x and self.sgn0(root) == sign)

    def sgn0(self, x):
        return next((c % 2 for c in x.c if c), 0)

    def map(self, u):
        z, g, one = self.z, self.g, self.one
        tv1, tv2 = one - u * u * g(z), one + u * u * g(z)
        tv3 = (tv1 * tv2) ** (self.size - 2)
        tv5 = u * tv1 * tv3 * self.sqrt(g(z) * z * z * -3, 0)
        tv6, middle = g(z) * -4 / (z * z * 3), z / one.like(-2)
        for x in middle - tv5, middle + tv5, z + tv6 * (tv2 * tv2 * tv3) ** 2:
            if self.is_square(g(x)):
                return x, self.sqrt(g(x), self.sgn0(u))

    def hash(self, message, dst):
        uniform = hash_to_curve.expand_message_xmd(message, dst, 96 * self.m)
        e = [number(uniform[i : i + 48]) for i in range(0, len(uniform), 48)]
        r = oracle.add(self.map(Poly(e[: self.m])), self.map(Poly(e[self.m :])))
        return oracle.multiply(r, 1 if self.m == 1 else COFACTOR)


TWINS = {curve: Twin(curve) for curve in (G1, G2)}


def mapped(curve, coefficients):
    onto = hash_to_curve.map_onto(curve)
    return curve.write(onto(hash_to_curve.field_element(coefficients[: onto.m])))


@pytest.mark.parametrize(
    ("dst", "length", "end"),
    [
        (TAG, 32, "d8ccab23b5985ccea865c6c97b6e5b8350e794e603b4b97902f53a8a0d605615"),
        (TAG, 128, "058e77b7b72a298425cd1b941ad4ec65e8afc50303a22c0f99b0509b4c895f40"),
        (
            (TAG + b"-long-DST-").ljust(256, b"1"),
            32,
            "52dbf4f36cf560fca57dedec2ad924ee9c266341d8f3d6afe5171733b16bbb12",
        ),
    ],
    ids=["one block", "four blocks", "long tag"],
)
def test_with_sha256_the_expander_gives_the_values_of_appendix_k(monkeypatch, dst, length, end):
    monkeypatch.setattr(sm3, "new", hashlib.sha256)
    uniform = hash_to_curve.expand_message_xmd(b"abc", dst, length)
    assert (len(uniform), uniform[-32:].hex()) == (length, end)


@curves
@given(residues(Q), residues(Q))
def test_the_map_agrees_with_its_twin(curve, a, b):
    u = [a, b][: TWINS[curve].m]
    assert mapped(curve, u) == oracle.write(curve, TWINS[curve].map(Poly(u)))


@curves
def test_the_map_where_its_denominator_vanishes(curve):
    twin = TWINS[curve]
    squares = [twin.one * sign / twin.g(twin.z) for sign in (1, -1)]
    poles = [twin.sqrt(square, 1) for square in squares if twin.is_square(square)]
    assert poles
    for u in [*poles, twin.one * 0]:
        assert mapped(curve, u.c) == oracle.write(curve, twin.map(u))


@pytest.mark.parametrize("factor", [1, oracle.N, oracle.N * COFACTOR // 13, oracle.N * COFACTOR])
def test_clearing_is_multiplying_by_the_cofactor_whatever_the_order(engine, factor):
    point = oracle.repeat(G2, mapped(G2, [1, 2]), factor)
    assert any(point) == (factor != oracle.N * COFACTOR)
    (cleared,) = engines.current().clear_cofactor([point])
    assert cleared == oracle.repeat(G2, point, COFACTOR)


@curves
@settings(max_examples=6)
@given(st.binary(), st.binary(min_size=1))
def test_the_hash_agrees_with_its_twin_and_lies_in_the_group(engine, curve, message, domain):
    group = getattr(groups, curve.name)
    expected = b"\4" + oracle.write(curve, TWINS[curve].hash(message, domain))
    assert group.hash(message, domain) == group.from_bytes(expected)


def test_the_suite_is_the_documented_one():
    assert (TWINS[G1].z, TWINS[G2].z) == (-1, 1)
