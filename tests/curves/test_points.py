import math

import pytest
from gmpy2 import mpz
from hypothesis import given, settings
from hypothesis import strategies as st

from sm9 import FormatError
from sm9.curves import twist
from sm9.curves.encoding import check_point, decode_point, encode_point
from sm9.curves.jacobian import JacobianGroup
from sm9.curves.multiplication import build_row, multiply_public
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines.gmp.points import GmpPoints
from sm9.fields.towers import Fq2
from tests import oracle
from tests.oracle import N, Q, T
from tests.support import Example, invalid_cases, residues

CURVES = {"sm9_g1_point": G1, "sm9_g2_point": G2, "sm2_point": SM2}
curves = pytest.mark.parametrize("curve", CURVES.values(), ids=lambda curve: curve.name)
prime_curves = pytest.mark.parametrize("curve", [G1, SM2], ids=lambda curve: curve.name)
small = st.integers(-40, 40)


def multiple(curve, k):
    """A small multiple of the generator, so that equal and opposite points come up often."""
    point = oracle.multiply(oracle.read(curve, curve.generator), abs(k), curve.a)
    return oracle.write(curve, point and (point[0], point[1] * (1 if k > 0 else -1)))


def test_parameters_are_the_standards():
    sm9, sm2 = Example("sm9", "curve"), Example("sm2", "curve")
    assert [b"\4" + curve.generator for curve in (G1, G2, SM2)] == [sm9.P1, sm9.P2, sm2.G]
    assert SM2.write((SM2.p, SM2.order)) == sm2.p + sm2.n
    assert SM2.write((SM2.a % SM2.p, SM2.b)) == sm2.a + sm2.b


@prime_curves
@pytest.mark.parametrize("kind", [JacobianGroup, GmpPoints])
@given(a=small, b=small | st.none(), count=st.integers(0, 3), z=residues(Q).filter(bool))
def test_jacobian_formulas(curve, kind, a, b, count, z):
    group, b = kind(curve), a if b is None else b
    x, y, one = group.lift(curve.read(multiple(curve, a)))
    total = x * z**2 % curve.p, y * z**3 % curve.p, one * z
    results = [
        group.add_complete(total, curve.read(multiple(curve, b))),
        group.add_complete(total, curve.read(multiple(curve, -a))),
        group.double_times(total, count),
    ]
    expected = [multiple(curve, k) for k in (a + b, 0, a << count)]
    assert list(map(curve.write, group.normalise(results))) == expected


@prime_curves
@given(st.lists(small.filter(bool), min_size=1, max_size=6))
def test_a_run_of_additions_is_right_or_ends_at_zero_z(curve, multiples):
    entries = [curve.read(multiple(curve, k)) for k in multiples]
    plain, fast = (kind(curve).add_up(entries) for kind in (JacobianGroup, GmpPoints))
    exceptional = any(abs(sum(multiples[:i])) == abs(k) for i, k in enumerate(multiples))
    expected = bytes(64) if exceptional else multiple(curve, sum(multiples))
    assert list(map(curve.write, JacobianGroup(curve).normalise([plain, fast]))) == [expected] * 2


@given(small, small)
def test_affine_twist_formulas(a, b):
    group, point = twist.TwistGroup(), G2.read(multiple(G2, a))
    for k in (b, a, -a):
        total = group.add_complete(point, G2.read(multiple(G2, k)))
        assert G2.write(total) == multiple(G2, a + k)


@settings(max_examples=10)
@given(residues(SM2.order), residues(SM2.order), small.filter(bool), st.integers(2, 5))
def test_interleaved_naf(a, b, k, width):
    group = JacobianGroup(SM2)
    terms = [(SM2.read(SM2.generator), a), (SM2.read(multiple(SM2, k)), b)]
    (total,) = group.normalise([multiply_public(group, terms, width)])
    assert SM2.write(total) == oracle.repeat(SM2, SM2.generator, (a + k * b) % SM2.order)


def test_a_table_takes_one_operation_per_entry():
    class Counting(JacobianGroup):
        operations = 0

        def add(self, total, entry):
            self.operations += 1
            return super().add(total, entry)

        def double(self, total):
            self.operations += 1
            return super().double(total)

    group = Counting(G1)
    rows, element = [], G1.read(G1.generator)
    for _ in range(64):
        row, element = build_row(group, element, 4)
        rows.append(row)
    assert group.operations == sum(map(len, rows)) + len(rows)  # And one to start each next row.
    assert G1.write(rows[63][7]) == oracle.repeat(G1, G1.generator, 15 << 252)


@curves
@given(small.filter(bool))
def test_encodings_round_trip(curve, k):
    bare = multiple(curve, k)
    compressed = encode_point(curve, bare, compressed=True)
    assert compressed == bytes([2 + oracle.read(curve, bare)[1].c[0] % 2]) + bare[: curve.size // 2]
    for data in (encode_point(curve, bare), compressed, bytes([compressed[0] + 4]) + bare):
        assert decode_point(curve, data) == bare


@pytest.mark.parametrize(
    ("curve", "data"),
    [
        pytest.param(curve, *case.values, id=case.id)
        for type, curve in CURVES.items()
        for case in invalid_cases(type)
    ],
)
def test_invalid_points_are_refused(curve, data):
    with pytest.raises(FormatError):
        decode_point(curve, data)


@pytest.mark.parametrize("type", CURVES)
def test_control_points_are_accepted(type):
    for case in invalid_cases(type, controls=True):
        assert check_point(CURVES[type], case.values[0][1:]) == case.values[0][1:]


def test_the_subgroup_test_has_no_false_positive():
    # Modulo ψ² - trace·ψ + q, the test's polynomial is a + b·ψ, of degree a² + trace·ab + q·b².
    trace, a, b = 6 * T**2 + 1, 0, 0
    for coefficient in (-2 * T, T, T, T + 1):
        a, b = coefficient - b * Q, a + b * trace
    degree = a * a + trace * a * b + Q * b * b
    assert math.gcd(degree, N * (2 * Q - N)) == N


@settings(max_examples=8)
@given(residues(Q), residues(Q))
def test_the_subgroup_test_agrees_with_multiplying_by_n(x0, x1):
    x = Fq2((mpz(x0), mpz(x1)))
    while (y := G2.y_squared(x).square_root()) is None:
        x = (x + Fq2((1, 0))) % Q
    point = G2.write((x, y))
    for candidate in (point, oracle.repeat(G2, point, 2 * Q - N)):
        assert twist.in_g2(G2.read(candidate)) == (not any(oracle.repeat(G2, candidate, N)))
