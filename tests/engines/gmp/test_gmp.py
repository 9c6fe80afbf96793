import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sm9
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines import load_engine
from sm9.engines.elements import GT, IDENTITY, Base
from sm9.engines.gmp import tables
from sm9.engines.gmp.engine import _ARITHMETIC, GmpEngine
from tests import oracle
from tests.engines.support import by_table
from tests.support import element_of, residues, scalar

gmp = load_engine("gmp")
spaces = pytest.mark.parametrize("space", [G1, G2, GT, SM2], ids=lambda space: space.name)


@spaces
@settings(max_examples=8)
@given(data=st.data())
def test_multiples_match_the_oracle(space, data):
    k, element = data.draw(residues(space.order)), element_of(space)
    expected = [oracle.repeat(space, element, k)]
    assert gmp.multiply(space, [element], [scalar(k)]) == expected
    assert gmp.multiply_public(space, [element], [scalar(k)]) == expected
    assert gmp.add(space, expected, [element]) == [oracle.combine(space, expected[0], element)]
    assert gmp.add(space, expected, gmp.negate(space, expected)) == [IDENTITY[space]]


@pytest.mark.parametrize(
    ("space", "width"),
    [(G1, 2), (G1, 5), (G1, 9), (SM2, 6), (G2, 4), (G2, 8), (GT, tables.COMB), (GT, 5), (GT, 10)],
)
def test_tables_match_plain_multiples(space, width):
    base = Base(space, element_of(space))
    table = gmp.precompute(base, width)

    @given(st.lists(residues(space.order).map(scalar), min_size=1, max_size=3))
    def check(scalars):
        plain = gmp.multiply(space, [base.value] * len(scalars), scalars)
        assert by_table(gmp, space, table, scalars) == plain

    check()


@pytest.mark.parametrize("width", [4, 6])
def test_scalars_whose_last_addition_is_a_doubling(width):
    # With top digit d and the rest summing to the same point, k = 2d·2^shift mod N.
    shift = 255 // width * width
    scalars = [scalar((2 * d << shift) % G2.order) for d in range(-15, 16, 2)]
    for space in (G1, G2):
        base = Base(space, space.generator)
        table = gmp.precompute(base, width)
        plain = gmp.multiply_public(space, [base.value] * len(scalars), scalars)
        assert by_table(gmp, space, table, scalars) == plain


@pytest.mark.parametrize("tabled", [0, 1, 2])
@pytest.mark.parametrize("public", [False, True])
def test_sums_of_two_multiples(tabled, public, monkeypatch):
    bases = [Base(SM2, SM2.generator), Base(SM2, SM2.generator)]
    kept = [gmp.precompute(base, 4) for base in bases[:tabled]]
    monkeypatch.setattr(sm9.engines.tables._budget, "limit", 0)
    assert len(kept) == tabled
    order = int(SM2.order)

    @settings(max_examples=6)
    @given(residues(order), residues(order))
    def check(a, b):
        others = [b, a, -a % order]
        sums = gmp.multiply_sum(bases[0], [scalar(a)] * 3, bases[1], [*map(scalar, others)], public)
        totals = [scalar((a + other) % order) for other in others]
        assert sums == gmp.multiply(SM2, [SM2.generator] * 3, totals)

    check()


@spaces
def test_every_secret_scalar_takes_the_same_operations(space, monkeypatch):
    group, trace = _ARITHMETIC[space].group, []
    for name in ("add", "add_complete", "double_times", "negate"):
        method = getattr(group, name)
        monkeypatch.setattr(group, name, lambda *a, n=name, m=method: (trace.append(n), m(*a))[1])
    traces = set()
    for k in (2**16 + 1, 2**200, 2**255 - 1, space.order // 3, space.order - 2**100):
        trace.clear()
        gmp.multiply(space, [element_of(space)], [scalar(k)])
        traces.add(tuple(trace))
    assert len(traces) == 1 and len(trace) > 100


def test_a_single_call_builds_no_table(monkeypatch):
    engine = GmpEngine()
    monkeypatch.setattr(sm9.engines, "_chosen", "gmp")
    monkeypatch.setitem(sm9.engines._loaded, "gmp", engine)
    monkeypatch.setattr(engine, "build_table", lambda *_: pytest.fail("built a table"))
    signing, encrypting = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
    signing.public_key().verify("a", b"m", signing.extract("a").sign(b"m"))
    assert encrypting.extract("a").decrypt(encrypting.public_key().encrypt("a", b"m")) == b"m"
