"""The layouts of signatures, ciphertexts and capsules."""

import functools
import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyasn1.codec.der import decoder, encoder
from pyasn1.error import PyAsn1Error
from pyasn1.type import univ

from sm9 import FormatError
from sm9.curves.encoding import decode_point
from sm9.curves.parameters import G1, SM2
from sm9.formats import der
from sm9.formats.messages import layouts, sm2_messages, sm9_messages
from tests.formats.damage import damaged_copies, flipped, scalars, seeds
from tests.interop.corpus import content, each, select
from tests.support import damaged, residues, scalar

C3 = bytes(range(32))


@functools.cache
def point_starting_with(curve, first):
    for low in itertools.count(1):
        try:
            return decode_point(curve, bytes([2, first]) + low.to_bytes(31, "big"))
        except FormatError:
            continue


def named(messages, ciphertext):
    return dict(layouts.readings(messages.CIPHERTEXTS, ciphertext, ""))


def sequence(*fields):
    value = univ.Sequence()
    for index, field in enumerate(fields):
        value[index] = field
    return encoder.encode(value)


def integer(data):
    return univ.Integer(int.from_bytes(data, "big"))


def bits(point):
    return univ.BitString.fromOctetString(b"\x04" + point)


def plain_fields(data, *types):
    """Return the fields of a SEQUENCE that pyasn1 reads, and writes again unchanged."""
    try:
        value = decoder.decode(data)[0]
        fields = [value[index] for index in range(len(value))]
        if [f.tagSet for f in fields] == [t.tagSet for t in types] and sequence(*fields) == data:
            return fields
    except (PyAsn1Error, AttributeError, TypeError, OverflowError):
        pass
    raise FormatError


def plain_numbers(*numbers):
    if not all(0 <= number < 2**256 for number in numbers):
        raise FormatError
    return tuple(scalar(int(number)) for number in numbers)


def plain_sm2_signature(data):
    return plain_numbers(*plain_fields(data, univ.Integer, univ.Integer))


def plain_sm2_ciphertext(data):
    x, y, c3, c2 = plain_fields(data, *[univ.Integer] * 2, *[univ.OctetString] * 2)
    if len(c3) != 32:
        raise FormatError
    return decode_point(SM2, b"\4" + b"".join(plain_numbers(x, y))), bytes(c3), bytes(c2)


def plain_sm9_ciphertext(data):
    en_type, c1, c3, c2 = plain_fields(data, univ.Integer, univ.BitString, *[univ.OctetString] * 2)
    modes = [name for name, number in sm9_messages.MODES.items() if number == en_type]
    if not modes or len(c3) != 32 or len(c1) % 8 or c1.asOctets()[:1] > b"\4":
        raise FormatError
    return modes[0], decode_point(G1, c1.asOctets()), bytes(c3), bytes(c2)


@given(scalars, scalars)
def test_sm2_signature_matches_pyasn1(r, s):
    data = sm2_messages.encode_signature(r, s, "der")
    assert data == sequence(integer(r), integer(s))
    assert (r, s) in sm2_messages.decode_signature(data)


@given(scalars)
def test_sm9_signature_matches_pyasn1(h):
    data = sm9_messages.encode_signature(h, G1.generator, "der")
    assert data == sequence(univ.OctetString(h), bits(G1.generator))


@given(st.sampled_from(list(sm9_messages.MODES)), st.integers(0, 300).map(bytes))
def test_ciphertexts_match_pyasn1(mode, c2):
    tail = univ.OctetString(C3), univ.OctetString(c2)
    ours = sm9_messages.Sm9Ciphertext(mode, G1.generator, C3, c2)
    theirs = sequence(univ.Integer(sm9_messages.MODES[mode]), bits(G1.generator), *tail)
    assert sm9_messages.encode_ciphertext(ours, "der") == theirs
    c1 = point_starting_with(SM2, 0)
    theirs = sequence(integer(c1[:32]), integer(c1[32:]), *tail)
    assert sm2_messages.encode_ciphertext(sm2_messages.Sm2Ciphertext(c1, C3, c2), "der") == theirs


def test_64_bytes_can_be_both_sm2_layouts():
    r = s = bytes(3) + b"\x11" * 29
    data = sm2_messages.encode_signature(r, s, "der")
    assert sm2_messages.decode_signature(data) == [(data[:32], data[32:]), (r, s)]


FIRST_BYTES = pytest.mark.parametrize("first", [0x00, 0x02, 0x03, 0x04, 0x06, 0x07, 0x30, 0x80])


@FIRST_BYTES
def test_the_first_byte_of_x_never_decides_an_sm9_layout(first):
    point = point_starting_with(G1, first)
    for format, c2 in itertools.product(sm9_messages.CIPHERTEXT_FORMATS, [b"", b"text"]):
        parts = sm9_messages.Sm9Ciphertext("xor" if format == "der" else None, point, C3, c2)
        data = sm9_messages.encode_ciphertext(parts, format)
        assert sm9_messages.decode_ciphertext(data) == parts
    for format in sm9_messages.CAPSULE_FORMATS:
        assert sm9_messages.decode_capsule(sm9_messages.encode_capsule(point, format)) == point
    for format in sm9_messages.SIGNATURE_FORMATS:
        data = sm9_messages.encode_signature(point[:32], point, format)
        assert sm9_messages.decode_signature(data) == (point[:32], point)


@FIRST_BYTES
def test_the_first_byte_of_x_never_decides_an_sm2_layout(first):
    parts = sm2_messages.Sm2Ciphertext(point_starting_with(SM2, first), C3, b"text")
    for format in sm2_messages.CIPHERTEXT_FORMATS:
        readings = named(sm2_messages, sm2_messages.encode_ciphertext(parts, format))
        assert readings["04-c1c3c2" if format == "raw" else format] == parts
        decoded = sm2_messages.decode_ciphertext(sm2_messages.encode_ciphertext(parts, format))
        assert {reading.c1 for reading in decoded} == {parts.c1}


@each([case for case in select(operation="decrypt") if "hybrid" not in case["format"]])
def test_ciphertexts_are_written_as_the_peers_write_them(case):
    messages = sm9_messages if case["scheme"] == "sm9" else sm2_messages
    parts = named(messages, content(case))[case["format"]]
    assert messages.encode_ciphertext(parts, case["format"]) == content(case)


def test_no_flipped_bit_leaves_a_der_signature_the_same():
    parts = C3, G1.generator
    data = sm9_messages.encode_signature(*parts, "der")
    for bit in range(8 * len(data)):
        try:
            decoded = sm9_messages.decode_signature(flipped(data, bit))
        except FormatError:
            continue
        assert decoded != parts


@pytest.mark.parametrize(
    ("decode", "scheme", "operation"),
    [
        (sm9_messages.decode_signature, "sm9", "verify"),
        (sm9_messages.decode_ciphertext, "sm9", "decrypt"),
        (sm9_messages.decode_capsule, "sm9", "decapsulate"),
        (sm2_messages.decode_signature, "sm2", "verify"),
        (sm2_messages.decode_ciphertext, "sm2", "decrypt"),
    ],
)
def test_damaged_messages_decode_or_raise_format_error(decode, scheme, operation):
    samples = [content(case) for case in select(scheme=scheme, operation=operation)]
    for message in *damaged_copies(samples, 400), *map(random.Random(0).randbytes, range(131)):
        try:
            assert decode(message)
        except FormatError as error:
            assert str(error)


@given(st.integers(0, 150), st.sampled_from(list(sm9_messages.MODES)), st.data())
def test_an_sm9_ciphertext_is_read_as_pyasn1_reads_it(size, mode, data):
    def outcome(read, text):
        try:
            return read(text)
        except FormatError:
            return None

    parts = sm9_messages.Sm9Ciphertext(mode, G1.generator, bytes(range(32)), b"\n" * size)
    whole = sm9_messages.encode_ciphertext(parts, "der")
    for text in (
        whole,
        data.draw(damaged(whole[:12]).map(lambda head: head + whole[12:]) | damaged(whole)),
    ):
        found = outcome(sm9_messages.decode_ciphertext, text)
        general = outcome(plain_sm9_ciphertext, text)
        assert found == general or (general is None and found.mode is None)  # Raw, by chance.


@given(residues(2**256), residues(2**256))
def test_an_sm2_signature_is_written_as_two_integers(r, s):
    expected = der.encode_sequence(*(der.encode_unsigned(scalar(n)) for n in (r, s)))
    assert sm2_messages.encode_signature(scalar(r), scalar(s), "der") == expected


@given(st.integers(0, 150), st.sampled_from(list(sm9_messages.MODES)))
def test_a_short_ciphertext_is_written_as_any_sequence_is(size, mode):
    c3, c2 = bytes(range(32)), b"\n" * size
    expected = der.encode_sequence(
        der.encode_unsigned(bytes([sm9_messages.MODES[mode]])),
        der.encode_bits(b"\4" + G1.generator),
        *(der.encode(der.OCTET_STRING, part) for part in (c3, c2)),
    )
    assert sm9_messages.encode_ciphertext((mode, G1.generator, c3, c2), "der") == expected


def read_or_none(read, data):
    try:
        return read(data)
    except FormatError:
        return None


@given(scalars | residues(2**256).map(scalar), residues(2**256).map(scalar), seeds)
def test_an_sm2_signature_is_read_as_pyasn1_reads_it(first, second, seed):
    # The first byte of an integer decides how it is written.
    edges = [bytes([top]) + first[1:] for top in (0, 0x7F, 0x80)]
    for r, s in (first, second), *zip(edges, [second] * 3), *zip([second] * 3, edges):
        whole = sm2_messages.encode_signature(r, s, "der")
        signs = [b"\x30%c\2%c%b\2\x21\0%b" % (37 + len(n), len(n), n, s) for n in (r, b"\0" + r)]
        for text in whole, *signs, flipped(whole, 8), *damaged_copies([whole], 2, seed):
            if len(text) > 64:
                general = read_or_none(plain_sm2_signature, text)
                assert read_or_none(sm2_messages.decode_signature, text) == (general and [general])


@given(seeds)
def test_an_sm2_ciphertext_is_read_as_pyasn1_reads_it(seed):
    choose = random.Random(seed)
    for size in 1, 20, 24, 32, 127, 128, 256:
        parts = point_starting_with(SM2, choose.choice([0, 1, 0x7F, 0x80])), C3, bytes(size)
        whole = sm2_messages.encode_ciphertext(parts, "der")
        assert sm2_messages.decode_ciphertext(whole)[0] == parts
        lengths = [flipped(whole, 8 * at) for at in (1, 2, len(whole) - size - 1)]
        for text in whole, *lengths, *damaged_copies([whole], 1, seed + size):
            found = read_or_none(lambda text: named(sm2_messages, text).get("der"), text)
            assert found == read_or_none(plain_sm2_ciphertext, text)


def test_the_short_cut_takes_no_length_that_is_longer_than_it_need_be():
    parts = point_starting_with(SM2, 1), C3, b"text"
    content = der.decode(sm2_messages.encode_ciphertext(parts, "der"), der.SEQUENCE)
    long_c2 = content.replace(b"\4\4text", b"\4\x81\4text")
    for data in b"\x30\x81%c%b" % (len(content), content), der.encode(der.SEQUENCE, long_c2):
        with pytest.raises(FormatError, match="shortest form"):
            sm2_messages.decode_ciphertext(data)
