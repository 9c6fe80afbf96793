import io
import math
import pickle

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sm9
from sm9.engines.elements import GT as TARGET
from sm9.engines.gmp import packed
from sm9.engines.gmp.pairings import PackedTarget
from sm9.groups import G1, G2, GT, ORDER, h1, h2, kdf, pairing, pairing_product, random_scalar
from sm9.pairing.rate import easy_part
from tests import oracle
from tests.support import Example, nonces, number, residues, scalar

pytestmark = pytest.mark.usefixtures("engine")

scalars = residues(ORDER)
few = settings(max_examples=8)


@pytest.mark.parametrize("group", [G1, G2])
@few
@given(scalars, scalars)
def test_point_laws(group, a, b):
    p, q, zero = group.generator() * a, b * group.generator(), group.identity()
    assert p + q == q + p == group.generator() * (a + b)
    assert (p + q) + p == p + (q + p) == p * 2 + q
    assert p - p == p + -p == p * ORDER == zero * b == zero
    assert p * b == q * a == p.multiply_public(b) == -(p * -b)
    for compressed in (False, True):
        assert group.from_bytes(p.to_bytes(compressed), allow_identity=True) == p


@few
@given(scalars, scalars)
def test_target_laws(a, b):
    x, y = GT.generator() ** a, GT.generator() ** b
    assert x * y == y * x == GT.generator() ** (a + b)
    assert x / x == x**ORDER == x * x**-1 == GT.identity()
    assert x**b == y**a == x.power_public(b)
    assert GT.from_bytes(x.to_bytes()) == x


@few
@given(scalars, scalars, scalars)
def test_bilinearity(a, b, c):
    p, q = G1.generator(), G2.generator()
    assert pairing(p * a, q * b) == GT.generator() ** (a * b)
    pairs = [(p * a, q * b), (p * c, q), (-p, q * c), (p, G2.identity()), (G1.identity(), q)]
    assert pairing_product(pairs) == GT.generator() ** (a * b)
    assert pairing_product([]) == GT.identity()


@pytest.mark.parametrize("group", [G1, G2, GT])
@pytest.mark.parametrize("width", [2, 5])
def test_elements_hash_pickle_and_precompute(group, width):
    def repeat(element, k):
        return element**k if group is GT else element * k

    element, k = repeat(group.generator(), 3), random_scalar()
    plain, saved = repeat(element, k), pickle.dumps(element)
    assert element.precompute(width) is element
    assert repeat(element, k) == plain
    assert pickle.dumps(element) == saved
    assert len({element, pickle.loads(saved), group.identity().precompute()}) == 2
    assert repr(element) == f"<{group.__name__} element>"


def test_a_chosen_width_leaves_the_shared_generator_alone(engine):
    shared = G1.generator()._base
    narrow = G1.generator().precompute(2)
    assert narrow == G1.generator()
    assert getattr(engine._table_slot(shared).use(0), "width", None) != 2


def test_only_members_of_gt_decode():
    outside = packed.from_flat(range(1, 13))
    cyclotomic = packed.to_bytes(easy_part(PackedTarget(), outside))
    minus_one = oracle.write(TARGET, oracle.Poly([-1] + [0] * 11))
    unreduced = bytes(352) + (oracle.Q + 1).to_bytes(32, "big")
    for data in (
        packed.to_bytes(outside),
        cyclotomic,
        minus_one,
        unreduced,
        bytes(384),
        bytes(383),
    ):
        with pytest.raises(sm9.FormatError):
            GT.from_bytes(data)


def test_hashes_with_and_without_their_suffix():
    x = Example("sm9", "signature")
    assert h1("Alice", 1) == h1(b"Alice\1") == h1("Alice\1") == number(x.H1)
    assert h2(x.message + x.w) == number(x.h)
    with pytest.raises(sm9.FormatError):
        h1("\ud800")


@given(st.binary(max_size=200), st.integers(1, 1000))
@example(bytes(61), 100_001)
def test_the_kdf_is_sm3_with_a_counter(z, length):
    blocks = (sm9.sm3.new(z + i.to_bytes(4, "big")).digest() for i in range(1, length // 32 + 2))
    assert kdf(z, length) == b"".join(blocks)[:length]


@pytest.mark.parametrize("group", [G1, G2, GT])
def test_hashes_take_an_element_as_its_bytes(group):
    x, y = group.random(), G1.random()
    assert (h1(x), h1(x, 1)) == (h1(x.to_bytes()), h1(x.to_bytes(), 1))
    assert h2(x) == h2(b"", x) == h2(x.to_bytes())
    assert h2(b"m", x, y) == h2(b"m" + x.to_bytes() + y.to_bytes())
    assert kdf(x, 5) == kdf(x.to_bytes(), 5)
    assert G1.hash(x, "d") == G1.hash(x.to_bytes(), "d")


@pytest.mark.parametrize("group", [G1, G2])
def test_hashing_to_a_group_takes_text_bytes_and_files(group):
    text = "消息" * 1000
    point = group.hash(text, "域")
    assert point == group.hash(bytearray(text.encode()), "域".encode())
    assert point == group.hash(io.BytesIO(text.encode()), "域") != group.hash(text, "other")
    for message, domain, cause in ("m", "", "empty"), ("\ud800", "d", "message is not valid"):
        with pytest.raises(sm9.FormatError, match=cause):
            group.hash(message, domain)


@pytest.mark.parametrize("group", [G1, G2, GT])
def test_a_random_element_is_a_fresh_multiple_of_the_generator(group):
    with nonces(scalar(1)):
        assert group.random() == group.generator()
    assert len({group.random() for _ in range(4)}) == 4


def test_sum_and_prod():
    p, q, g = G1.random(), G2.random(), GT.random()
    assert (sum([p, p, p]), sum([q]), math.prod([g, g, g])) == (p * 3, q, g**3)


def test_coordinates():
    x, y = G1.generator().coordinates()
    assert (y * y - x**3) % oracle.Q == 5
    x, y = (oracle.Poly(pair[::-1]) for pair in G2.generator().coordinates())
    assert y * y - x**3 == oracle.Poly([0, 5])
    assert b"".join(map(scalar, GT.generator().coordinates())) == Example("sm9", "curve").e_P1_P2
    assert G1.identity().coordinates() is G2.identity().coordinates() is None


@pytest.mark.parametrize(
    "call",
    [
        lambda: G1.generator() + G2.generator(),
        lambda: G1.generator() - 1,
        lambda: G1.generator() * 1.5,
        lambda: G1.generator() * G1.generator(),
        lambda: GT.generator() * 2,
        lambda: pairing(G2.generator(), G1.generator()),
        lambda: pairing_product([(G1.generator(),)]),
        lambda: G1(),
        lambda: 1 + G1.generator(),
        lambda: 0.0 + G1.generator(),
        lambda: 2 * GT.generator(),
        lambda: sum([GT.generator()]),
        lambda: G1.hash(1, "domain"),
        lambda: G1.hash(b"", None),
        lambda: h2(b"", G1.generator(), b"w"),
        lambda: h2(b"", b"w"),
    ],
)
def test_mixed_types_are_refused(call):
    with pytest.raises(TypeError):
        call()
