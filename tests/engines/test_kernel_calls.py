"""Calling a kernel on one item, on many, and on results that are still in their buffer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sm9
from sm9 import engines
from sm9.curves.parameters import G1
from sm9.engines import lazy_columns
from sm9.engines.compiler import programs
from sm9.engines.lazy_columns import Concatenation, Results
from tests.support import residues, scalar

pytest.importorskip("llvmlite")

scalars = residues(G1.order).filter(bool).map(scalar)
gmp = engines.load_engine("gmp")


@pytest.fixture(scope="module")
def native():
    return engines.load_engine("native")


@given(scalars)
def test_a_kernel_on_one_item(native, k):
    kernel = native.kernel(programs.multiply, G1)
    assert kernel.run([G1.generator], [k]) == kernel([G1.generator], [k])


@pytest.mark.parametrize(
    "column", [[bytes(31)], [bytes(33)], [bytes(32)] * 2, [], Results(None, bytes(64), 64, 1)]
)
def test_a_kernel_is_never_given_a_wrong_size(native, column):
    with pytest.raises(sm9.EngineError, match="wrong size"):
        native.kernel(programs.multiply, G1).run([G1.generator], column)


def test_nor_is_it_given_results_of_a_wrong_size(native):
    points = native.negate(G1, [G1.generator] * 2)
    with pytest.raises(sm9.EngineError, match="wrong size"):
        native.multiply(G1, points, points)


@given(st.lists(scalars, min_size=2, max_size=5))
def test_results_go_from_kernel_to_kernel_unsplit(native, k):
    points = [G1.generator] * len(k)
    first = native.multiply(G1, points, k)
    second = native.multiply(G1, first, k)
    assert first._made is None
    assert second == gmp.multiply(G1, gmp.multiply(G1, points, k), k)
    assert native.for_batch(8).multiply(G1, first, k) == second == gmp.multiply(G1, first, k)


@given(st.lists(st.tuples(st.binary(max_size=3), st.binary(max_size=3)), min_size=1))
def test_a_concatenation_reads_as_a_list(rows):
    a, b = zip(*rows)
    column, expected = Concatenation([a, Concatenation([b, a])]), [x + y + x for x, y in rows]
    assert (column, list(column), len(column)) == (expected, expected, len(expected))
    assert (column[-1], column[1:], column.count(b"")) == (
        expected[-1],
        expected[1:],
        expected.count(b""),
    )


@given(st.lists(st.sampled_from([1, 31, 32]), min_size=1, max_size=4), st.randoms())
def test_streams_of_equal_and_unequal_lengths(lengths, random):
    blocks = [random.randbytes(32) for _ in lengths]
    expected = [block[:length] for block, length in zip(blocks, lengths)]
    assert lazy_columns.streams(b"".join(blocks), lengths) == expected
