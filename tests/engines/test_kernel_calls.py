"""Calling a kernel on one item, on many, and through a table."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sm9
from sm9 import engines
from sm9.curves.parameters import G1, G2
from sm9.engines.columns import split_streams
from sm9.engines.compiler import programs
from sm9.engines.elements import Base
from tests.engines.support import by_table
from tests.support import residues, scalar

pytest.importorskip("llvmlite")

scalars = residues(G1.order).filter(bool).map(scalar)
gmp = engines.load_engine("gmp")


@pytest.fixture(scope="module")
def native():
    return engines.load_engine("native")


@given(scalars)
def test_a_kernel_on_one_item(native, k):
    kernel = native.kernels[programs.multiples, G1, False, 0]
    assert kernel.run([G1.generator], [k]) == kernel._run_columns([G1.generator], [k])


@pytest.mark.parametrize("column", [[bytes(31)], [bytes(33)], [bytes(64)] * 2, [], [bytes(65)]])
@pytest.mark.parametrize("position", range(4))
def test_a_kernel_is_never_given_a_wrong_size(native, column, position):
    inputs = [[G1.generator], [scalar(1)]] * 2
    inputs[position] = column
    with pytest.raises(sm9.EngineError, match="wrong size"):
        native.kernels[programs.multiples, G1, False, 0, 0].run(*inputs)


@pytest.mark.parametrize("column", [[bytes(31)], [bytes(33)], [bytes(32), b""]])
def test_nor_is_a_kernel_that_a_table_carries(native, column):
    with pytest.raises(sm9.EngineError, match="wrong size"):
        by_table(native, G1, native.precompute(Base(G1, G1.generator)), column)


def test_a_table_carries_its_kernel(native, monkeypatch):
    point, twisted, k = Base(G1, G1.generator), Base(G2, G2.generator), [scalar(7**80)]
    kept = native.precompute(point), native.precompute_lines(twisted)

    def results(engine):
        return engine.multiply_fixed(point, k), engine.pair(([G1.generator], twisted))

    first = results(native)
    monkeypatch.setattr(native, "kernels", None)
    assert results(native) == first == results(gmp) and all(table.run for table in kept)


@given(st.lists(st.sampled_from([1, 31, 32]), min_size=1, max_size=4), st.randoms())
def test_streams_of_equal_and_unequal_lengths(lengths, random):
    blocks = [random.randbytes(32) for _ in lengths]
    expected = [block[:length] for block, length in zip(blocks, lengths)]
    assert split_streams(b"".join(blocks), lengths) == expected
