import itertools

import pytest
from gmpy2 import mpz, pack
from hypothesis import example, given
from hypothesis import strategies as st

from sm9.engines.elements import GT
from sm9.engines.gmp import packed
from sm9.engines.gmp.pairings import PackedTarget
from sm9.fields.prime import Q
from tests import oracle
from tests.oracle import Poly
from tests.support import residues

LIMIT = int(2 * Q)
# Any slots up to the stated bound, not only those that a reduction happens to leave.
slot_lists = st.lists(residues(LIMIT + 1), min_size=12, max_size=12)


def element(slots):
    return pack(list(map(mpz, slots)), packed.SLOT)


def value(a):
    assert a >> 12 * packed.SLOT == 0
    assert max(packed.slots(a)) <= LIMIT
    return Poly(packed.flat(a))


@given(slot_lists, slot_lists)
def test_products(a, b):
    x, y = element(a), element(b)
    assert value(packed.multiply(x, y)) == value(x) * value(y)
    assert value(packed.square(x)) == value(x) * value(x)


def test_slots_at_their_worst_case():
    # Full from some slot up or down: these give the largest and the most negative folded sums.
    extremes = [
        [LIMIT * ((i < cut) == low) for i in range(12)] for cut in range(13) for low in (0, 1)
    ]
    for x, y in itertools.product(map(element, extremes), repeat=2):
        product = packed.multiply(x, y)
        assert value(product) == value(x) * value(y)
        assert max(packed.slots(product)) < 14 * Q // 10


@given(slot_lists, st.lists(residues(Q).map(mpz), min_size=7, max_size=7))
@example([LIMIT] * 12, [Q - 1] * 4 + [mpz(1), mpz(1), Q - 1])
def test_product_with_a_line(f, numbers):
    a0, a1, b0, b1, x, one, y = numbers
    product = PackedTarget().multiply_line(element(f), ((a0, a1), (b0, b1)), (x, one, y))
    line = [b0 * one, 0, a0 * x, y, 0, 0, b1 * one, 0, a1 * x, 0, 0, 0]
    assert value(product) * int(packed.MONTGOMERY_ONE) == value(element(f)) * Poly(line)


@given(slot_lists)
@example([LIMIT] * 12)
@example([0] * 12)
def test_conjugate_quotient_and_bytes(a):
    x = element(a)
    assert value(packed.conjugate(x)) == Poly([c * (-1) ** i for i, c in enumerate(value(x).c)])
    assert packed.to_bytes(x) == oracle.write(GT, value(x))
    assert value(packed.from_bytes(packed.to_bytes(x))) == value(x)
    if value(x) != 0:
        assert value(PackedTarget().unitary(x)) * value(x) == value(packed.conjugate(x))


@pytest.mark.parametrize("power", [1, 2, 3])
def test_frobenius_is_a_power_of_q(power):
    x = element(LIMIT - 7**i for i in range(12))
    assert value(packed.frobenius(x, power)) == value(x) ** int(Q) ** power
