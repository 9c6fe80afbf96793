"""Qiao et al.'s Algorithms 1, 3 and 4, against `%`."""

import itertools

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks.algorithms import qiao
from benchmarks.algorithms.engines import sm2_reduced_by
from benchmarks.algorithms.multiplication import recoded_naf
from benchmarks.algorithms.qiao import P
from benchmarks.papers.inputs import K, element
from sm9.curves.parameters import SM2
from sm9.engines import load_engine
from tests.support import residues, scalar

REDUCTIONS = pytest.mark.parametrize("reduce", [qiao.reduce_original, qiao.reduce_improved])
WIDE = st.one_of(
    st.builds(lambda a, b: a * b, residues(P), residues(P)),
    st.builds(lambda high, low: high << 256 | low, residues(2**256), residues(2**256)),
)


@REDUCTIONS
@settings(max_examples=150)
@given(wide=WIDE)
@example(wide=P)
@example(wide=(P - 1) ** 2)
@example(wide=2**512 - 1)
def test_reduction(reduce, wide):
    assert reduce(wide) == wide % P


def test_both_folds_agree_whenever_each_high_word_is_extreme():
    # A fold is linear in the words, so these inputs include its least and greatest values.
    for low, words in itertools.product((0, 2**256 - 1), itertools.product((0, 1), repeat=8)):
        wide = low + sum(bit * (2**32 - 1) << 256 + 32 * i for i, bit in enumerate(words))
        z = qiao.fold_rows(wide)
        assert qiao.fold_columns(wide) == z
        assert z % P == wide % P
        assert 0 <= z >> 256 <= 13


@pytest.mark.parametrize("carry", range(14))
def test_one_subtraction_is_enough_at_the_edges(carry):
    multiple = (carry + 1) * P
    for z in (carry << 256, multiple - 1, multiple, multiple + 1, (carry + 1 << 256) - 1):
        assert qiao.subtract_multiple(z) == z % P


@REDUCTIONS
def test_point_formulas_send_every_product_through_the_reduction(reduce):
    products = []
    codec = sm2_reduced_by(lambda wide: products.append(wide) or reduce(wide))
    group, point = codec.group, codec.read(element(SM2))
    twice = group.double(group.lift(point))
    assert len(products) >= 8  # No formula for a doubling takes fewer, nor 11 for an addition.
    products.clear()
    group.add(twice, point)
    assert len(products) >= 11
    assert all(0 <= wide < P * P for wide in products)
    expected = load_engine("gmp").multiply(SM2, [element(SM2)], [scalar(K)])
    assert [codec.finish(recoded_naf(group, point, K))] == expected
