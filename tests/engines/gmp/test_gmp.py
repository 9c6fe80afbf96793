import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sm9
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines import load_engine
from sm9.engines.gmp import tables
from sm9.engines.gmp.engine import GmpEngine
from sm9.engines.gmp.lru import ByteBoundedLru
from sm9.engines.gmp.signers import SIGHTINGS_TO_PAY
from sm9.engines.interface import GENERATOR, GT, IDENTITY, Base
from tests import oracle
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
    [(G1, 2), (G1, 5), (G1, 8), (SM2, 6), (G2, 4), (GT, tables.COMB), (GT, 5), (GT, 10)],
)
def test_tables_match_plain_multiples(space, width):
    base = Base(space, element_of(space))
    gmp.precompute(base, width)

    @given(st.lists(residues(space.order).map(scalar), min_size=1, max_size=3))
    def check(scalars):
        plain = gmp.multiply(space, [base.value] * len(scalars), scalars)
        assert gmp.multiply_fixed(base, scalars) == plain

    check()


@pytest.mark.parametrize("width", [4, 6])
def test_scalars_whose_last_addition_is_a_doubling(width):
    # With top digit d and the rest summing to the same point, k = 2d·2^shift mod N.
    shift = 255 // width * width
    scalars = [scalar((2 * d << shift) % G2.order) for d in range(-15, 16, 2)]
    for space in (G1, G2):
        base = Base(space, space.generator)
        gmp.precompute(base, width)
        plain = gmp.multiply_public(space, [base.value] * len(scalars), scalars)
        assert gmp.multiply_fixed(base, scalars) == plain


@pytest.mark.parametrize("tabled", [0, 1, 2])
@pytest.mark.parametrize("public", [False, True])
def test_sums_of_two_multiples(tabled, public):
    bases = [Base(SM2, SM2.generator), Base(SM2, SM2.generator)]
    for base in bases[:tabled]:
        gmp.precompute(base, 4)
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
    from sm9.engines.gmp.engine import _ARITHMETIC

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


def test_tables_are_earned_by_use():
    base, widths = Base(GT, element_of(GT)), []
    for count in (1, 1, 10, 200):
        table = gmp.earned_table(base, count)
        widths.append(table and table.width)
    assert widths == [None, None, tables.COMB, 7]


def test_a_single_call_builds_no_table(monkeypatch):
    engine = GmpEngine()
    monkeypatch.setattr(sm9.engines, "_chosen", "gmp")
    monkeypatch.setitem(sm9.engines._loaded, "gmp", engine)
    monkeypatch.setattr(engine, "build_table", lambda *_: pytest.fail("built a table"))
    signing, encrypting = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
    signing.public_key().verify("a", b"m", signing.extract("a").sign(b"m"))
    assert encrypting.extract("a").decrypt(encrypting.public_key().encrypt("a", b"m")) == b"m"


def test_threads_get_right_answers_while_a_table_is_built(engine):
    base, start = Base(G1, G1.generator), threading.Barrier(4)
    scalars = [scalar(3**i) for i in range(100, 130)]

    def work(_):
        start.wait()
        return [engine.multiply_fixed(base, [k])[0] for k in scalars]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
    assert results == [gmp.multiply(G1, [G1.generator] * 30, scalars)] * 4
    assert engine.earned_table(base, 0) is not None


def test_ctrl_c_during_a_build_leaves_no_half_table(monkeypatch):
    def interrupted(*arguments):
        rows = build_rows(*arguments)
        yield next(rows)
        raise KeyboardInterrupt

    base, build_rows, scalars = Base(G1, G1.generator), tables.build_rows, [scalar(7**80)] * 30
    with monkeypatch.context() as patch:
        patch.setattr(tables, "build_rows", interrupted)
        for build in (lambda: gmp.precompute(base), lambda: gmp.multiply_fixed(base, scalars)):
            with pytest.raises(KeyboardInterrupt):
                build()
    assert gmp.earned_table(base, 0) is None
    assert set(gmp.multiply_fixed(base, scalars)) == {oracle.repeat(G1, G1.generator, 7**80)}
    assert gmp.earned_table(base, 0) is not None


def test_a_regular_signer_gets_cached_lines_with_the_same_result():
    public = Base(G2, gmp.multiply_fixed(GENERATOR[G2], [scalar(99)])[0])
    h1, count = scalar(12345), SIGHTINGS_TO_PAY + 2
    values = gmp.pair_identity(public, [h1] * count, [G1.generator] * count, [scalar(5)] * count)
    assert set(values) == {oracle.repeat(GT, element_of(GT), 12345 + 99 + 99 * 5)}
    assert public.derived[gmp, "signers"].lines(h1, None) is not None


def test_a_signer_whose_public_point_is_infinity_is_never_cached():
    public, count = GENERATOR[G2], SIGHTINGS_TO_PAY + 1
    columns = [scalar(G1.order - 1)] * count, [G1.generator] * count, [scalar(1)] * count
    assert set(gmp.pair_identity(public, *columns)) == {element_of(GT)}


def test_the_cache_drops_the_least_recently_used():
    cache = ByteBoundedLru(limit_bytes=250, entry_bytes=100)
    cache.put(b"a", 1)
    cache.put(b"b", 2)
    cache.get(b"a")
    cache.put(b"c", 3)
    assert [cache.get(key) for key in (b"a", b"b", b"c")] == [1, None, 3]
