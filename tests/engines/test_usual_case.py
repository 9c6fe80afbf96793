"""The short cuts for built tables and single items agree with the general code beside them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sm9
from sm9 import engines
from sm9.curves.parameters import G1, G2
from sm9.engines.compiler import programs
from sm9.engines.elements import Base
from sm9.engines.interface import Engine
from tests import oracle
from tests.support import residues, scalar

pytest.importorskip("llvmlite")

scalars = residues(G1.order).map(scalar)
picks = st.lists(st.tuples(st.integers(0, 2), scalars), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def native():
    return engines.load_engine("native")


@pytest.fixture(scope="module")
def bases(native):
    """Three elements of each curve, of which the first two have tables."""
    found = {
        curve: [Base(curve, oracle.repeat(curve, curve.generator, k)) for k in (2, 3, 5)]
        for curve in (G1, G2)
    }
    kept = [*map(native.precompute, found[G1][:2]), *map(native.precompute_lines, found[G2][:2])]
    yield found
    del kept


@given(picks)
def test_fixed_elements(native, bases, rows):
    k = [k for _, k in rows]
    p, q = ([bases[curve][i] for i, _ in rows] for curve in (G1, G2))
    points = native.multiply_fixed(p, k)
    assert points == Engine.multiply_fixed(native, p, k)
    terms = bases[G1][1], k[::-1], p, k
    assert native.multiply_sum(*terms) == Engine.multiply_sum(native, *terms)
    for pairs in [(points, q)], [(points, q), (points[::-1], bases[G2][0])]:
        assert native.pair(*pairs) == Engine.pair(native, *pairs)


@given(scalars)
def test_a_kernel_on_one_item(native, k):
    kernel = native.kernel(programs.multiply, G1)
    assert kernel.run([G1.generator], [k]) == kernel([G1.generator], [k])


@pytest.mark.parametrize("column", [[bytes(31)], [bytes(33)], [bytes(32)] * 2, []])
def test_a_kernel_is_never_given_a_wrong_size(native, column):
    with pytest.raises(sm9.EngineError, match="wrong size"):
        native.kernel(programs.multiply, G1).run([G1.generator], column)
