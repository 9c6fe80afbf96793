import functools
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sm9.curves import jacobian
from sm9.curves.jacobian import JacobianGroup
from sm9.curves.parameters import G1, G2
from sm9.engines import load_engine
from sm9.engines.elements import GT
from sm9.fields.prime import N, Q, T
from sm9.fields.towers import Fq2
from tests import oracle
from tests.engines.backends import every_backend
from tests.engines.host import WITHOUT_AVX512
from tests.support import element_of, residues, scalar

gmp = load_engine("gmp")


@pytest.mark.parametrize("curve", [G1, G2], ids=lambda curve: curve.name)
def test_the_complete_formula_in_every_case(curve):
    def projective(bare):
        (x, y), z = curve.read(bare), Fq2((T, 3)) if curve is G2 else T
        return (x * z % Q, y * z % Q, z) if any(bare) else (x, z, y)

    points = [oracle.repeat(curve, curve.generator, k) for k in (0, 1, 2, N - 1)]
    for a, b in itertools.product(points, repeat=2):
        total = jacobian.add_projective(projective(a), projective(b))
        x, y, z = jacobian.to_jacobian(total)
        affine = JacobianGroup(curve).scale((x, y, z), z and pow(z, -1, Q))
        assert curve.write(affine) == oracle.combine(curve, a, b)
        assert total[1]


@pytest.mark.parametrize("space", [G1, G2, GT], ids=lambda space: space.name)
@settings(max_examples=5)
@given(st.lists(st.tuples(residues(N).filter(bool), residues(N)), min_size=1, max_size=9))
def test_every_backend_sums_as_separate_multiples_do(space, terms):
    logarithms, scalars = ([scalar(k) for k in column * 33][:33] for column in zip(*terms))
    elements = gmp.multiply(space, [element_of(space)] * 33, logarithms)
    multiples = [[multiple] for multiple in gmp.multiply(space, elements, scalars)]
    expected = functools.reduce(functools.partial(gmp.add, space), multiples)
    for subject in every_backend():
        assert [subject.multi_multiply(space, elements, scalars)] == expected


@pytest.mark.parametrize("count", [7, 63, 64])
def test_the_native_engine_on_each_side_of_its_thresholds(count):
    scalars = [scalar(pow(3, 200 + i, N)) for i in range(count)]
    terms = G1, gmp.multiply(G1, [G1.generator] * count, scalars[::-1]), scalars
    native = pytest.importorskip("sm9.engines.native")
    assert native.NativeEngine(WITHOUT_AVX512).multi_multiply(*terms) == gmp.multi_multiply(*terms)
