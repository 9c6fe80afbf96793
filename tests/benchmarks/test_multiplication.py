"""The papers' multiplication methods, against affine double-and-add and the gmp engine."""

import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.algorithms import fbpsw, fixed_base
from benchmarks.algorithms.engines import CODECS
from benchmarks.algorithms.multiplication import binary, recoded_naf, sliding_window, triple_naf
from benchmarks.papers.counting import count
from benchmarks.papers.inputs import K, element
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines import load_engine
from sm9.engines.elements import GT
from sm9.engines.gmp.engine import GmpEngine
from tests import oracle
from tests.support import residues, scalar

METHODS = [binary, recoded_naf, triple_naf, sliding_window]
ORDER = int(SM2.order)
CODEC = CODECS[SM2]
POINT = CODEC.read(element(SM2))
SCALARS = residues(ORDER).filter(bool)


@functools.cache
def plain_multiple(k):
    return oracle.repeat(SM2, element(SM2), k)


@pytest.mark.parametrize("method", METHODS)
@given(k=SCALARS)
@example(k=1)
@example(k=ORDER - 1)
@example(k=ORDER - 2)  # The last addition of a NAF meets equal operands.
def test_method_on_sm2(method, k):
    assert CODEC.finish(method(CODEC.group, POINT, k)) == plain_multiple(k)


@given(k=SCALARS, width=st.integers(1, 7))
def test_sliding_window_of_any_width(k, width):
    assert CODEC.finish(sliding_window(CODEC.group, POINT, k, width)) == plain_multiple(k)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("space", [G1, G2, GT], ids=lambda space: space.name)
def test_method_in_the_groups_of_sm9(method, space):
    codec = CODECS[space]
    found = codec.finish(method(codec.group, codec.read(element(space)), K))
    assert [found] == load_engine("gmp").multiply(space, [element(space)], [scalar(K)])


@pytest.mark.parametrize(
    ("method", "doublings", "additions"),
    # The window's table takes one doubling and seven additions.
    [(binary, 15, 15), (recoded_naf, 16, 1), (triple_naf, 16, 1), (sliding_window, 13, 10)],
)
def test_each_method_makes_its_own_operations(method, doublings, additions):
    counted = count(CODEC.group, lambda group: method(group, POINT, 0xFFFF))
    assert counted == {"doublings": doublings, "additions": additions}


@given(k=residues(ORDER))
@example(k=0)
@example(k=2**128 - 1)
@example(k=2**128)
@example(k=ORDER)  # The halves' products cancel.
def test_fbpsw_split(k):
    with ThreadPoolExecutor(1) as helper:
        total = fbpsw.split_multiply(fbpsw.in_group(CODEC.group), helper, POINT, k)
    assert CODEC.finish(total) == plain_multiple(k)


@pytest.fixture(scope="module")
def byte_table():
    return fixed_base.build_table(CODEC.group, POINT)


def test_both_builders_make_the_same_byte_table(byte_table):
    assert byte_table == fixed_base.build_table_naively(CODEC.group, POINT)


@given(k=SCALARS)
def test_multiple_from_a_byte_table(byte_table, k):
    assert CODEC.finish(fixed_base.multiply(CODEC.group, byte_table, k)) == plain_multiple(k)


def test_a_baseline_that_replaces_fixed_multiples_replaces_fixed_powers_too():
    class Baseline(GmpEngine):
        def multiply_fixed(self, bases, scalars):
            return ["the baseline's"]

    assert Baseline().power_fixed(None, None) == ["the baseline's"]
