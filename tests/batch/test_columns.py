"""The steps that take a whole column, against the same steps on one item at a time."""

from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sm9
from sm9 import limits, sm2, sm4
from sm9.curves.encoding import decode_point
from sm9.curves.parameters import G1
from sm9.engines.columns import split
from sm9.fields.prime import Q
from sm9.formats.messages.sm9_messages import decode_ciphertext, encode_ciphertext
from sm9.groups import G1 as Point
from sm9.groups import G2, kdf, pairing
from sm9.keys import encryption, signing
from sm9.keys import sm2 as sm2_keys
from sm9.primitives.hashing import SHORT, xor
from sm9.protocols.columns import each, xor_columns
from sm9.protocols.sm9 import kem, sealing
from tests.support import residues, scalar

BOB = sm9.EncryptMasterKey.generate().extract("Bob")
PRIVATE = [sm2.PrivateKey.generate() for _ in range(3)]
STATEMENT = signing.STATEMENT_LABEL.ljust(93)
SMALL_X = next(x for x in range(99) if pow(x**3 + 5, (Q - 1) // 2, Q) == 1)
ODD = [b"", "", "é", "\ud800", STATEMENT, bytearray(b"a"), None, 7, (b"a",), [b"a", b"b"]]
ODD += [make(size) for size in (SHORT, limits.IDENTITY_BYTES) for make in (bytes, "a".__mul__)]
ODD += [bytes(SHORT + 1), bytes(limits.IDENTITY_BYTES + 1), "a" * (limits.IDENTITY_BYTES + 1)]

data, names = st.binary(min_size=1, max_size=100), st.text("ab@", min_size=1, max_size=9)
odd = st.sampled_from(ODD)
odd_pairs = st.tuples(odd, data) | st.tuples(data, odd) | st.tuples(data, data, data) | odd
CASES = {
    "extract": (signing.EXTRACT, [1], [None], names, odd),
    "extract from bytes": (encryption.EXTRACT, [3], [None], data, odd),
    "sign": (signing.SIGN, ["der"], [None], data.filter(lambda m: len(m) != 93), odd),
    "encrypt": (
        encryption.ENCRYPT,
        [3, "xor", "der", "standard"],
        [None],
        st.tuples(names, data),
        odd_pairs,
    ),
    "SM2 sign": (sm2_keys.signing_as("Al"), ["der"], PRIVATE, data, odd),
    "SM2 sign with one key": (sm2_keys.signing_as(None), ["der"], PRIVATE[:1], data, odd),
    "SM2 verify": (
        sm2_keys.verifying_as(""),
        [False],
        [key.public_key() for key in PRIVATE],
        st.tuples(data, data),
        odd_pairs,
    ),
    "SM2 encrypt": (sm2_keys.ENCRYPT, ["der"], [None], data, odd),
}


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=100)
@given(st.data())
def test_a_column_is_checked_as_its_items_are(name, drawn):
    adapter, keywords, keys, usual, unusual = CASES[name]
    items = drawn.draw(st.lists(usual, min_size=1, max_size=20))
    strays = drawn.draw(st.lists(unusual, max_size=1))
    items[len(items) // 2 : len(items) // 2] = strays
    owners, options = (keys * 21)[: len(items)], adapter.check_options(*keywords)
    plain = each(adapter.check_item, owners, items, [options] * len(items), wrong_types=True)
    whole = adapter.check_column(items, owners, None)
    assert (whole is None and strays) or list(whole) == plain


@settings(max_examples=5)
@given(st.lists(st.integers(0, 5000), min_size=1, max_size=5), st.sampled_from([65_536, 65_537]))
def test_sm2_signs_many_long_messages(engine, sizes, longest):
    messages = [bytes([i % 251]) * size for i, size in enumerate([longest, *(sizes * 260)[:260]])]
    key, public = PRIVATE[0], PRIVATE[0].public_key()
    signatures = sm9.batch.sign(key, messages)
    for i in 0, 1, 255, 256, 260:
        public.verify(messages[i], signatures[i])
    assert all(sm9.batch.verify(public, zip(messages, signatures)))


@pytest.mark.parametrize("name", CASES)
def test_each_unusual_item_is_checked_as_it_is_alone(name):
    adapter, keywords, keys, _, _ = CASES[name]
    options = adapter.check_options(*keywords)
    for item in *ODD, *((odd, b"a") for odd in ODD), *((b"a", odd) for odd in ODD):
        plain = each(adapter.check_item, keys[:1], [item], [options], wrong_types=True)
        whole = adapter.check_column([item], keys[:1], None)
        assert whole is None or list(whole) == plain


@given(st.sampled_from([0, 1, 32, SHORT, SHORT + 1]), st.lists(st.integers(0, 1), max_size=9))
def test_xor(engine, size, extras):
    texts, streams = (
        [kdf(b"%d %d" % (i, k), size + more + 1)[1:] for i, more in enumerate(extras)]
        for k in (0, 1)
    )
    assert list(xor_columns(engine, texts, streams)) == list(map(xor, texts, streams))


@pytest.mark.parametrize("count", [0, 1, 4096, 4097])
@pytest.mark.parametrize(("size", "stride"), [(2, None), (2, 3), (0, 1)])
def test_split(count, size, stride):
    step = stride or size
    buffer = (bytes(range(251)) * 50)[: count * step]
    assert split(buffer, size, stride) == [buffer[i * step :][:size] for i in range(count)]


@pytest.mark.parametrize("size", [0, 20, 21, 127, 128, 147, 148, 255, 256, 65_536])
def test_the_der_of_a_ciphertext_at_each_form_of_length(size):
    parts = "sm4-ofb", G1.generator, bytes(range(32)), b"%" * size
    assert decode_ciphertext(encode_ciphertext(parts, "der")) == parts


@given(residues(Q), st.sampled_from([b"\2", b"\3"]))
@example(int(Q) + SMALL_X, b"\2")
@example(2**256 - 1, b"\3")
def test_a_sealed_value_s_point_is_read_as_any_other(engine, x, prefix):
    """Where there is no such point, the value is sealed for the one that stands in for it."""
    try:
        c, expected = decode_point(G1, prefix + scalar(x)), b"hello"
    except sm9.FormatError:
        c, expected = G1.generator, None
    w = pairing(Point.from_bytes(b"\4" + c), G2.from_bytes(BOB.to_bytes()))
    both = kdf(sealing.VALUE_LABEL + c + w.to_bytes() + b"Bob", 28)
    sealed = b"\1" + prefix + scalar(x) + sm4.encrypt(both[:16], b"hello", iv=both[16:])
    for count in 1, 8:
        with mock.patch.object(kem, "receive", wraps=kem.receive) as receive:
            result = sm9.batch.unseal(BOB, [sealed] * count)[-1]
        # No other point ever meets the private key.
        assert {point for call in receive.call_args_list for point in call.args[2]} <= {c}
        assert (None if isinstance(result, sm9.DecryptionError) else result) == expected
