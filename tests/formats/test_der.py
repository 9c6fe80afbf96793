"""The small DER helper against its twin, pyasn1."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyasn1.codec.der import encoder
from pyasn1.type import univ

from sm9 import FormatError
from sm9.formats import der
from tests.formats.damage import damaged_copies

lengths = st.integers(0, 300) | st.sampled_from([127, 128, 255, 256, 65535, 65536])
numbers = st.integers(0, 256).flatmap(lambda bits: st.integers(2**bits // 2, 2**bits - 1))


def twin(number, octets):
    sequence = univ.Sequence()
    sequence[0], sequence[1] = univ.Integer(number), univ.OctetString(octets)
    return encoder.encode(sequence)


def decode(data):
    number, octets = der.decode_sequence(data, der.INTEGER, der.OCTET_STRING)
    return int.from_bytes(der.decode_unsigned(number), "big"), octets


@given(numbers, lengths)
def test_writes_and_reads_what_pyasn1_writes(number, length):
    octets = b"\xa5" * length
    body = der.encode_unsigned(number.to_bytes(32, "big")) + der.encode(der.OCTET_STRING, octets)
    assert der.encode(der.SEQUENCE, body) == twin(number, octets)
    assert decode(twin(number, octets)) == (number, octets)


def test_whatever_is_accepted_is_canonical():
    for data in damaged_copies([twin(0, b""), twin(128, b"ab"), twin(2**255, bytes(130))], 600):
        try:
            values = decode(data)
        except FormatError:
            continue
        assert twin(*values) == data


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "cut short"),
        ("3005020101", "cut short"),
        ("3082", "cut short"),
        ("3084ffffffff", "cut short"),
        ("3080020101040000", "shortest form"),
        ("3081050201010400", "shortest form"),
        ("3006020200010400", "shortest form"),
        ("30050201800400", "negative"),
        ("300402000400", "empty"),
        ("30050201010500", "wrong type"),
        ("31050201010400", "wrong type"),
        ("3005020101040000", "after the end"),
        ("300702010104000500", "too many"),
        ("3025022101" + "00" * 32 + "0400", "longer than 32"),
    ],
)
def test_errors_name_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        decode(bytes.fromhex(data))
