from gmpy2 import mpz, pack
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sm9.curves.parameters import G1, G2
from sm9.engines import load_engine
from sm9.engines.elements import GT
from sm9.engines.gmp import compressed, merged, packed, torus
from sm9.engines.gmp.pairings import PackedTarget
from sm9.engines.gmp.tables import build_comb, comb_power
from sm9.fields.towers import Fq12
from sm9.pairing import rate
from sm9.pairing.lines import LINE_COUNT, lines_of, scaled_lines_of
from sm9.pairing.target import Target
from tests import oracle
from tests.oracle import N, Poly, Q
from tests.support import element_of, residues, scalar

PLAIN, PACKED = Target(), PackedTarget()
G = element_of(GT)
secrets = residues(N).filter(bool)
flats = st.lists(residues(Q).map(mpz), min_size=12, max_size=12).filter(any)
few = settings(max_examples=5)


def multiple(space, k):
    return load_engine("gmp").multiply(space, [element_of(space)], [scalar(k)])[0]


def merged_lines(point):
    return merged.MergedLines(list(merged.functions_of(point)))


def test_the_oracle_gives_the_standards_value():
    value = oracle.pairing(oracle.read(G1, G1.generator), oracle.read(G2, G2.generator))
    assert oracle.write(GT, value) == G


@few
@given(secrets, secrets)
def test_every_miller_loop_gives_the_pairing(a, b):
    p, q = G1.read(multiple(G1, a)), G2.read(multiple(G2, b))
    lines, expected = list(lines_of(q)), oracle.read(GT, G) ** (a * b % N)
    assert len(lines) == LINE_COUNT == 77
    assert rate.final_exponentiation(PLAIN, rate.miller(PLAIN, [(p, lines)])).flat() == expected.c
    scaled = rate.miller(PLAIN, [], [(p, scaled_lines_of(q, lambda step: step))])
    assert rate.final_exponentiation(PLAIN, scaled).flat() == expected.c
    for f in (rate.miller(PACKED, [(p, lines)]), merged.miller([(p, merged_lines(q))], packed.ONE)):
        assert packed.flat(rate.final_exponentiation(PACKED, f)) == expected.c


@given(st.lists(st.tuples(secrets, secrets), min_size=1, max_size=2))
@settings(max_examples=15)
def test_merged_lines_match_plain_ones(pairs):
    points = [(G1.read(multiple(G1, a)), G2.read(multiple(G2, b))) for a, b in pairs]
    plain = rate.miller(PACKED, [(p, lines_of(q)) for p, q in points])
    fast = merged.miller([(p, merged_lines(q)) for p, q in points], packed.ONE)
    values = [packed.flat(rate.final_exponentiation(PACKED, f)) for f in (plain, fast)]
    assert values[0] == values[1]


@settings(max_examples=3)
@given(flats)
def test_the_final_exponent_is_exact(flat):
    result = rate.final_exponentiation(PACKED, packed.from_flat(flat))
    assert packed.flat(result) == (Poly(flat) ** ((Q**12 - 1) // N)).c


@given(flats)
def test_cyclotomic_square_and_inverse(flat):
    f = rate.easy_part(PLAIN, Fq12.from_flat(flat))
    assert PLAIN.double(f).flat() == PLAIN.square(f).flat() == (Poly(f.flat()) ** 2).c
    assert Poly(PLAIN.negate(f).flat()) * Poly(f.flat()) == 1


@given(flats)
def test_two_thirds_of_an_element_give_the_rest(flat):
    f = rate.easy_part(PLAIN, Fq12.from_flat(flat))
    assert PLAIN.recover(f[1:]) == f[0] if f[1] else f == PLAIN.identity


@given(residues(N), st.integers(0, 40))
@example(0, 30)
def test_compressed_squares(k, count):
    result = compressed.square_times(packed.from_bytes(multiple(GT, k)), count)
    assert max(packed.slots(result)) <= 2 * Q
    assert packed.to_bytes(result) == multiple(GT, (k << count) % N)


@few
@given(residues(2**256))
def test_comb(k):
    table = build_comb(PACKED, packed.from_bytes(G))
    assert len(table) == 256
    assert packed.to_bytes(comb_power(PACKED, table, k)) == oracle.repeat(GT, G, k)


@settings(max_examples=15)
@given(st.lists(st.tuples(residues(N), st.booleans()), min_size=2, max_size=6))
def test_products_on_the_torus(terms):
    terms = terms[: len(terms) // 2 * 2]
    entries = torus.compress([packed.from_bytes(multiple(GT, k)) for k, _ in terms])
    signed = [torus.negate(a) if negative else a for a, (_, negative) in zip(entries, terms)]
    total = sum(-k if negative else k for k, negative in terms)
    assert packed.to_bytes(torus.product(signed)) == multiple(GT, total % N)


@given(st.lists(st.lists(residues(Q + 1), min_size=6, max_size=6), min_size=6, max_size=6))
@example([[Q] * 6] * 6)
@example([[Q - 1] * 6] * 6)
def test_the_torus_at_its_bounds(entries):
    f = Poly([1] + [0] * 11)
    for slots in entries:
        a = [c * pow(2, -packed.RADIX_BITS, Q) for c in slots]
        f *= Poly([1, a[0], *(c for x in a[1:] for c in (0, x))])
    result = torus.product([pack(list(map(mpz, slots)), packed.SLOT) for slots in entries])
    assert max(packed.slots(result)) <= 2 * Q
    assert Poly(packed.flat(result)) * Poly([c * (-1) ** i for i, c in enumerate(f.c)]) == f
