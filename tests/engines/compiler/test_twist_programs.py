"""The kernels that take a new point of the twist for each item, against the definitions."""

import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sm9.curves import twist
from sm9.curves.parameters import G1, G2
from sm9.engines import load_engine
from sm9.engines.compiler import programs
from sm9.engines.elements import GT
from sm9.fields.towers import Fq2
from tests import oracle
from tests.engines.backends import every_backend
from tests.oracle import N, Q
from tests.support import element_of, number, residues, scalar

gmp = load_engine("gmp")
COFACTOR = 2 * Q - N


def multiples(space, numbers):
    scalars = [scalar(k % N) for k in numbers]
    return gmp.multiply(space, [element_of(space)] * len(scalars), scalars)


@pytest.mark.parametrize("terms", [1, 2])
@settings(max_examples=5)
@given(st.lists(st.tuples(residues(N), residues(N).filter(bool)), min_size=1, max_size=4))
def test_pairings_of_new_points(terms, pairs):
    pairs = [*pairs, (0, 1)]  # One item with P at infinity, among the others.
    columns = [pairs[i:] + pairs[:i] for i in range(terms)]
    sides = [side for column in columns for side in zip((G2, G1), [*zip(*column)][::-1])]
    inputs = [multiples(*side) for side in sides]
    expected = multiples(GT, [sum(a * b for a, b in item) for item in zip(*columns)])
    for subject in every_backend():
        kernel = subject.kernels[(programs.pair, True, *[programs.NO_TABLE] * terms)]
        assert kernel.run(*inputs) == expected


@functools.cache
def strays():
    """Points outside G2: of the twist's whole order, and with each kind of small order in it."""
    xs = [Fq2((x, 0)) for x in (1, 2, 8)]
    whole = [G2.write((x, G2.y_squared(x).square_root())) for x in xs]
    orders = (13, 1621, 13 * 1621, COFACTOR)
    small = [oracle.repeat(G2, whole[0], N * (COFACTOR // order)) for order in orders]
    small += [oracle.repeat(G2, small[0], k) for k in range(2, 13)]
    assert all(map(any, small))
    return [*whole, *small, *(oracle.combine(G2, point, G2.generator) for point in small)]


@functools.cache
def cleared_strays():
    return [oracle.repeat(G2, point, COFACTOR) for point in strays()]


@settings(max_examples=3)
@given(st.lists(residues(N).filter(bool), min_size=1, max_size=5))
def test_membership_of_g2(numbers):
    points = [*strays(), *multiples(G2, numbers)]
    expected = [False] * len(strays()) + [True] * len(numbers)
    assert [twist.in_g2(G2.read(point)) for point in points] == expected
    for subject in every_backend():
        verdicts = subject.kernels[programs.g2_membership,].run(points)
        assert verdicts == [scalar(not member) for member in expected]


@settings(max_examples=3)
@given(st.lists(residues(N), min_size=1, max_size=3))
def test_clearing_the_cofactor(numbers):
    expected = [*cleared_strays(), *multiples(G2, [k * COFACTOR for k in numbers])]
    for subject in every_backend():
        assert subject.clear_cofactor([*strays(), *multiples(G2, numbers)]) == expected


def test_bytes_that_are_no_point_of_the_twist_are_not_in_g2():
    members = multiples(G2, range(1, 40))
    starts = range(0, G2.size, 32)
    unreduced = [  # Each is a member again modulo q.
        next(
            point[:i] + scalar(value) + point[i + 32 :]
            for point in members
            if (value := number(point[i : i + 32]) + Q) < 2**256
        )
        for i in starts
    ]
    x, y = G2.read(G2.generator)  # Scaled, it has order N on another curve.
    others = [*unreduced, G2.write((x * 4 % Q, y * 8 % Q)), bytes(G2.size), scalar(Q) * 4]
    for subject in every_backend():
        verdicts = subject.kernels[programs.g2_membership,].run([*others, members[0]])
        assert verdicts == [scalar(1)] * len(others) + [scalar(0)]
    assert not any(map(gmp.in_g2, others))
