"""Two calls with one secret compute on different values, and give the same result."""

import builtins
import copy
import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from gmpy2 import mpz
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sm9
from sm9 import groups
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines import elements
from sm9.engines.elements import GT, IDENTITY, RECODING, Base
from sm9.engines.gmp import blinding, merged, packed, pairings, tables
from sm9.engines.gmp import engine as engine_module
from sm9.engines.gmp.blinding import MASKS_PER_DRAW, MaskPool
from sm9.engines.tables import complete
from sm9.fields.prime import N
from sm9.pairing import rate
from tests import oracle
from tests.engines.support import by_table
from tests.support import element_of, residues, scalar

gmp = engine_module.GmpEngine()
curves = pytest.mark.parametrize("curve", [G1, G2, SM2], ids=lambda curve: curve.name)
SECRET = scalar(5**100)
POINT = {curve: oracle.repeat(curve, curve.generator, 7**80) for curve in (G1, G2, SM2)}


@functools.cache
def generator_table(curve):
    return complete(gmp.build_table(curve, curve.generator, 5))


@functools.cache
def stored_lines(width):
    return complete(gmp.build_lines(POINT[G2], width))


def plain_multiple(curve, element, k):
    return gmp.multiply_public(curve, [element], [scalar(k)])


def recorded(owner, name, call):
    """Make a call, and return the arguments that one function got meanwhile."""
    seen, function = [], getattr(owner, name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *given: (seen.append(given), function(*given))[1])
        call()
    return seen


def inverted(call):
    return {given[0] for given in recorded(builtins, "pow", call) if given[1] == -1}


def assert_inverts_nothing_twice(call):
    first, second = inverted(call), inverted(call)
    assert first and second and not first & second


def pair(lines, point=POINT[G1]):
    return packed.to_bytes(pairings.pairing([(point, lines)]))


CALLS = {
    "a signing key's multiple": lambda: gmp.multiply_fixed(Base(G1, POINT[G1]), [SECRET]),
    "a multiple in G2": lambda: gmp.multiply_fixed(Base(G2, POINT[G2]), [SECRET]),
    "a table in G1": lambda: complete(gmp.build_table(G1, POINT[G1], 8)),
    "a table in G2": lambda: complete(gmp.build_table(G2, POINT[G2], 2)),
    "validation": lambda: gmp.in_g2(POINT[G2]),
    "plain lines": lambda: complete(gmp.build_lines(POINT[G2], 1)),
    "merged lines": lambda: complete(gmp.build_lines(POINT[G2], merged.SPAN)),
    "a pairing with new lines": lambda: gmp.pair(([POINT[G1]], Base(G2, POINT[G2]))),
    "a pairing on plain lines": lambda: pair(stored_lines(1)),
    "a pairing on merged lines": lambda: pair(stored_lines(merged.SPAN)),
    "a quotient": lambda: gmp.evaluate_quotient(lambda s: (1, s), N, [SECRET]),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_value_is_inverted_twice(name):
    assert_inverts_nothing_twice(CALLS[name])


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("curve", [G1, SM2], ids=lambda curve: curve.name)
@pytest.mark.parametrize("of_generator", [False, True])
def test_no_z_from_a_table_is_inverted_twice(curve, count, of_generator):
    table = complete(gmp.build_table(curve, curve.generator if of_generator else POINT[curve], 4))
    assert_inverts_nothing_twice(lambda: by_table(gmp, curve, table, [SECRET] * count))


@curves
def test_a_generators_table_is_read_at_new_places_for_every_item(curve):
    table, scalars = generator_table(curve), [SECRET] * (2 * MASKS_PER_DRAW)
    read = recorded(tables, "window_bits", lambda: by_table(gmp, curve, table, scalars))
    assert len({k for k, _ in read} - {5**100}) == len(read) > len(scalars)


@curves
@pytest.mark.parametrize("fixed", [False, True])
def test_a_scalar_with_no_table_has_new_digits_throughout(curve, fixed):
    def multiply():
        if fixed:
            return gmp.multiply_fixed(Base(curve, curve.generator), [SECRET])
        return gmp.multiply(curve, [POINT[curve]], [SECRET])

    runs = [recorded(engine_module, "multiply_secret", multiply)[0] for _ in range(30)]
    assert len({element for _, element, _, _ in runs}) == len(runs)
    assert all(len(set(column)) > 1 for column in [*zip(*(run[3] for run in runs))][:-2])


@pytest.mark.parametrize("space", [G1, SM2, GT], ids=lambda space: space.name)
def test_a_nonce_for_another_element_is_not_blinded(space):
    base = Base(space, POINT.get(space) or element_of(GT))
    (run,) = recorded(engine_module, "multiply_secret", lambda: gmp.multiply_fixed(base, [SECRET]))
    assert run[3] == RECODING[space].digits(5**100)


@pytest.mark.parametrize("group", [groups.G1, groups.G2, groups.GT])
@pytest.mark.parametrize("width", [None, 2, 1], ids=["no table", "windows", "narrowest tier"])
def test_the_operators_of_groups_blind_their_scalar(group, width, monkeypatch):
    def repeat(k):
        copied = element if width else copy.copy(element)
        return copied**k if group is groups.GT else copied * k

    monkeypatch.setitem(sm9.engines._loaded, "gmp", gmp)
    monkeypatch.setattr(sm9.engines, "_chosen", "gmp")
    element, space = group.random(), group._SPACE
    watched, position = (engine_module, "multiply_secret"), 3
    if width:
        table = gmp.precompute(element._base, gmp.table_tiers(space)[0].width if width == 1 else 2)
        watched, position = (table, "multiply"), 0
    seen = [str(recorded(*watched, lambda: repeat(5**100))[-1][position]) for _ in range(5)]
    assert len(set(seen)) == len(seen)
    for k in 0, 1, 5**100, N - 1:
        assert [repeat(k)._base.value] == plain_multiple(space, element._base.value, k)


@pytest.mark.parametrize("kind", [sm9.SignMasterKey, sm9.EncryptMasterKey, sm9.sm2.PrivateKey])
def test_a_keys_calls_reach_the_blinding(kind, monkeypatch):
    def use():
        key = kind.load(SECRET)
        return key.sign(b"m") if kind is sm9.sm2.PrivateKey else key.extract("a")

    monkeypatch.setattr(sm9.engines, "_chosen", "gmp")
    kept = kind.load(SECRET).precompute()
    first, second = (recorded(tables, "window_bits", use) for _ in range(2))
    assert first and not set(first) & set(second)
    assert kept == kind.load(SECRET)
    elements.forget_shared()


def test_lines_are_evaluated_at_new_numbers():
    point, lines = G1.read(POINT[G1]), stored_lines(merged.SPAN).merged
    for evaluate in pairings.TARGET.line_inputs, lines.evaluate:
        assert not set(evaluate(point)) & set(evaluate(point))


def test_a_pairings_masks_lie_outside_the_cyclotomic_subgroup_and_vanish():
    masks = pairings._draw_masks()
    assert len(set(map(packed.to_bytes, masks))) == MASKS_PER_DRAW
    for mask in masks[0], masks[-1]:
        assert packed.to_bytes(packed.multiply(mask, packed.conjugate(mask))) != IDENTITY[GT]
        assert packed.to_bytes(rate.easy_part(pairings.TARGET, mask)) != IDENTITY[GT]
        assert packed.to_bytes(rate.final_exponentiation(pairings.TARGET, mask)) == IDENTITY[GT]


@pytest.mark.parametrize("order", [N, SM2.order])
def test_a_formulas_inputs_and_their_sums_have_one_length(order):
    def total(a, b):
        words.update((number.bit_length() + 63) // 64 for number in (a, b, a + b))
        return a + b

    words, numbers = set(), [0, 1, 2**64 + 1, 2**256 - 1]
    column = [*map(scalar, numbers)]
    assert gmp.evaluate(total, order, column, column) == [scalar(2 * k % order) for k in numbers]
    assert words == {5}


@curves
def test_blinded_multiples_match_plain_ones(curve):
    table = complete(gmp.build_table(curve, POINT[curve], 4))

    @settings(max_examples=12)
    @given(residues(curve.order))
    @example(0)
    @example(1)
    @example(curve.order - 1)
    def check(k):
        column, expected = [scalar(k)], plain_multiple(curve, POINT[curve], k)
        assert gmp.multiply(curve, [POINT[curve]], column) == expected
        assert gmp.multiply_fixed(Base(curve, POINT[curve]), column) == expected
        assert by_table(gmp, curve, table, column) == expected
        from_generator = by_table(gmp, curve, generator_table(curve), column)
        assert from_generator == plain_multiple(curve, curve.generator, k)

    check()


@curves
@settings(max_examples=6)
@given(r=residues(N).filter(bool))
def test_scalars_that_meet_their_offset(curve, r):
    # With k = r the table gives infinity, with 2r the offset itself, and with 0 its negative.
    offset = mpz(r), curve.read(*plain_multiple(curve, curve.generator, r))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MaskPool, "take", lambda *_: offset)
        for k in (r * times % curve.order for times in (0, 1, -1, 2, -2)):
            result = by_table(gmp, curve, generator_table(curve), [scalar(k)])
            assert result == plain_multiple(curve, curve.generator, k)


@curves
@settings(max_examples=6)
@given(noise=st.binary(min_size=16, max_size=16))
@example(noise=bytes(16))
@example(noise=b"\xff" * 16)
@example(noise=b"\0" * 15 + b"\x08")
def test_scalars_that_meet_their_factor(curve, noise):
    group, point = engine_module._ARITHMETIC[curve].group, POINT[curve]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blinding, "urandom", lambda n: noise if n == 16 else os.urandom(n))
        multiple, inverse = blinding.split_factor(group, curve.read(point), RECODING[curve], 1)
        r = pow(inverse, -1, curve.order)
        assert [curve.write(multiple)] == plain_multiple(curve, point, r)
        for k in 0, 1, r, curve.order - r:
            assert gmp.multiply(curve, [point], [scalar(k)]) == plain_multiple(curve, point, k)


@pytest.mark.parametrize("width", [1, merged.SPAN])
@settings(max_examples=4)
@given(k=residues(N))
@example(k=0)
def test_blinded_pairings_match_the_oracle(width, k):
    expected = oracle.repeat(GT, element_of(GT), k * 7**80 % N)
    assert pair(stored_lines(width), *plain_multiple(G1, G1.generator, k)) == expected


@given(st.lists(residues(N).map(mpz), max_size=3))
def test_blinded_inversion(values):
    assert blinding.invert_blinded(values, N) == [v and pow(v, -1, N) for v in values]


def test_a_random_unit_is_never_zero(monkeypatch):
    assert blinding.urandom is os.urandom
    monkeypatch.setattr(blinding, "urandom", bytes)
    assert blinding.random_unit(N) == 1


def draw():
    return [os.urandom(16) for _ in range(8)]


def test_threads_never_share_a_mask():
    pool, interval = MaskPool(), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            taken = [*threads.map(lambda _: [pool.take(draw) for _ in range(3000)], range(4))]
    finally:
        sys.setswitchinterval(interval)
    assert len(set().union(*taken)) == 12_000


def test_another_process_draws_its_own_masks(monkeypatch):
    pool, parents = MaskPool(), draw()
    assert {pool.take(lambda: parents), pool.take(draw)} <= set(parents)
    monkeypatch.setattr(blinding, "getpid", lambda: os.getpid() + 1)
    assert pool.take(draw) not in parents
