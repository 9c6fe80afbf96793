import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sm9
from sm9.groups import G1, G2, GT, ORDER, multi_multiply, pairing, pairing_product
from tests.support import residues

pytestmark = pytest.mark.usefixtures("engine")

groups = pytest.mark.parametrize("group", [G1, G2, GT])


def multiple(group, k):
    return GT.generator() ** k if group is GT else group.generator() * k


def check(group, logarithms, scalars):
    known = {a: multiple(group, a) for a in set(logarithms)}
    total = multi_multiply(map(known.get, logarithms), iter(scalars))
    assert total == multiple(group, sum(a * k for a, k in zip(logarithms, scalars)))


@groups
@pytest.mark.parametrize("count", [1, 5, 40, 150])
@settings(max_examples=5)
@given(st.lists(residues(ORDER), min_size=1), st.lists(residues(ORDER), min_size=1))
def test_a_sum_of_multiples(group, count, logarithms, scalars):
    signed = [*logarithms, *(-a for a in logarithms), 0]
    check(group, (signed * count)[:count], (scalars * count)[:count])


@groups
@pytest.mark.parametrize("count", [2, 150])
@pytest.mark.parametrize("k", [0, 1, -1, 2**64 - 1, ORDER + 3])
def test_equal_and_opposite_terms(group, count, k):
    check(group, [7] * count, [k] * count)
    check(group, [7, -7] * (count // 2), [k] * count)
    check(group, [0] * count, [k] * count)


@groups
def test_thousands_of_terms(group):
    check(group, [i % 11 + 1 for i in range(2500)], [pow(3, i, 2**20 + 7) for i in range(2500)])


def test_what_multi_multiply_refuses():
    p = G1.generator()
    for elements, scalars in ([p, G2.generator()], [1, 1]), ([1], [1]), ([p], [1.0]), ([1], [p]):
        with pytest.raises(TypeError):
            multi_multiply(elements, scalars)
    with pytest.raises(sm9.FormatError, match="2 elements but 1 scalars"):
        multi_multiply([p, p], [1])
    with pytest.raises(sm9.FormatError, match="at least one"):
        multi_multiply([], [])


@pytest.mark.parametrize("count", [1, 2, 3, 8, 21])
def test_a_product_of_pairings_of_new_kept_and_neutral_points(count):
    kept = G2.random().precompute()
    pairs = [(G1.random(), G2.random()) for _ in range(count)]
    for more in [], [(G1.random(), kept), (G1.identity(), G2.random()), (G1.random(), kept)]:
        new = [(p, G2.from_bytes(q.to_bytes())) for p, q in pairs]
        assert pairing_product(iter(new + more)) == math.prod(pairing(*x) for x in pairs + more)
