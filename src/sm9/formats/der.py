"""Writing and reading strict DER, and turning the BER that RFC 5958 allows around a key into it.

A field is given by its content, without its tag and length.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from sm9 import limits
from sm9.errors import FormatError

INTEGER, BIT_STRING, OCTET_STRING, OID, SEQUENCE = 0x02, 0x03, 0x04, 0x06, 0x30
NULL = b"\x05\x00"

OPTIONAL = 0x100
"""Marks a tag, as in `OPTIONAL | INTEGER`, for `decode_fields`."""

Tags = tuple[int, ...]
_MOST_FIELDS = 16  # Of one SEQUENCE. A certificate has ten.
_CONSTRUCTED, _INDEFINITE, _END_OF_CONTENTS = 0x20, 0x80, b"\0\0"
_CHECK_COPY = "check that the key was copied whole and unchanged"


@functools.lru_cache(256)  # Messages repeat their lengths, and a look-up takes half the time.
def head(tag: int, length: int) -> bytes:
    """Return what precedes an element's content: its tag, and its length in the shortest form."""
    if length < 0x80:
        return b"%c%c" % (tag, length)
    width = (length.bit_length() + 7) // 8
    return b"%c%c%b" % (tag, 0x80 | width, length.to_bytes(width, "big"))


def encode(tag: int, content: bytes) -> bytes:
    """Return one element."""
    return head(tag, len(content)) + content


def encode_sequence(*elements: bytes) -> bytes:
    """Return the SEQUENCE of these elements."""
    return encode(SEQUENCE, b"".join(elements))


def encode_bits(content: bytes) -> bytes:
    """Return the BIT STRING element for whole bytes."""
    return encode(BIT_STRING, b"\0" + content)


@functools.cache
def encode_oid(oid: str) -> bytes:
    """Return the element for one of the library's own dotted OIDs."""
    first, second, *others = map(int, oid.split("."))
    content = bytearray()
    for arc in (40 * first + second, *others):
        # Base 128, with the top bit set in every digit but the last.
        shifts = range(7 * ((arc.bit_length() - 1) // 7), 0, -7)
        content += bytes([*(0x80 | ((arc >> shift) & 0x7F) for shift in shifts), arc & 0x7F])
    return encode(OID, bytes(content))


def encode_unsigned(value: bytes) -> bytes:
    """Return the INTEGER element for a big-endian number of at most 32 bytes."""
    value = value.lstrip(b"\0")
    if value and value[0] < 0x80:
        return b"\x02%c%b" % (len(value), value)
    return b"\x02%c\0%b" % (len(value) + 1, value)


def locate(data: bytes, offset: int, limit: int) -> tuple[int, int]:
    """Return the start and end of the content of the element at `offset`, within `limit`."""
    start = offset + 2
    if start > limit:
        raise FormatError("the DER is cut short")
    length = data[offset + 1]
    if length == 0x81 and start < limit and data[start] >= 0x80:  # As in most ciphertexts.
        start, length = start + 1, data[start]
    elif length >= 0x80:
        digits = data[start : start + length - 0x80]
        start += length - 0x80
        length = int.from_bytes(digits, "big")
        if start <= limit and (length < 0x80 or not digits[0]):
            raise FormatError("a DER length is not in its shortest form")
    if start + length > limit:
        raise FormatError("the DER is cut short")
    return start, start + length


def decode(data: bytes, tag: int) -> bytes:
    """Return the content of the one element that fills `data`."""
    start, end = locate(data, 0, len(data))
    if data[0] != tag:
        raise FormatError("the DER has a field of the wrong type")
    if end != len(data):
        raise FormatError("there are bytes after the end of the DER")
    return data[start:]


def split(data: bytes, offset: int = 0) -> tuple[Tags, list[bytes]]:
    """Return the tags and the contents of the elements that fill `data` from `offset` on."""
    tags: list[int] = []
    limit, fields = len(data), []
    while offset < limit and len(tags) < _MOST_FIELDS:
        start = offset + 2
        if start > limit or (length := data[offset + 1]) >= 0x80 or (end := start + length) > limit:
            start, end = locate(data, offset, limit)  # Anything but the usual, short form.
        tags.append(data[offset])
        fields.append(data[start:end])
        offset = end
    if offset < limit:
        raise FormatError("the DER has too many fields")
    return tuple(tags), fields


def split_sequence(data: bytes) -> tuple[Tags, list[bytes]]:
    """Return the tags and the contents of the fields of the SEQUENCE that fills `data`."""
    start, end = locate(data, 0, len(data))
    if data[0] != SEQUENCE or end != len(data):
        decode(data, SEQUENCE)  # Called only to raise its error, since it copies the data.
    return split(data, start)


def decode_fields(content: bytes, *expected: int) -> list[bytes]:
    """Return the fields in the content of a SEQUENCE, with b"" for an OPTIONAL one left out."""
    (tags, fields), result = split(content), []
    for tag in expected:
        if fields and tags[-len(fields)] == tag & ~OPTIONAL:
            result.append(fields.pop(0))
        elif tag & OPTIONAL:
            result.append(b"")
        else:
            raise FormatError("the DER lacks a field, or has one of the wrong type")
    if fields:
        raise FormatError("the DER has too many fields")
    return result


def decode_sequence(data: bytes, *expected: int) -> list[bytes]:
    """Return the fields of the SEQUENCE that fills `data`, as `decode_fields` does."""
    return decode_fields(decode(data, SEQUENCE), *expected)


def field_tags(data: bytes) -> Tags:
    """Return the tags of the fields of the SEQUENCE that fills `data`."""
    return split_sequence(data)[0]


def decode_oid(content: bytes) -> str:
    """Return the content of an OID in dotted form. The caller has bounded its length."""
    arcs, arc = [], 0
    for digit in content:
        if digit == 0x80 and not arc:
            raise FormatError("an OID is not in its shortest form")
        arc = (arc << 7) | (digit & 0x7F)
        if digit < 0x80:
            arcs.append(arc)
            arc = 0
    if arc or not arcs:
        raise FormatError("an OID is cut short")
    first = min(arcs[0] // 40, 2)
    return ".".join(map(str, [first, arcs[0] - 40 * first, *arcs[1:]]))


def decode_unsigned(content: bytes) -> bytes:
    """Return the content of an INTEGER as 32 big-endian bytes."""
    if not content or content[0] >= 0x80:
        raise FormatError("a DER integer is empty or negative")
    if not content[0] and len(content) > 1 and content[1] < 0x80:
        raise FormatError("a DER integer is not in its shortest form")
    return content[-32:] if len(content) - (not content[0]) == 32 else in_32_bytes(content)


def in_32_bytes(number: bytes) -> bytes:
    """Return a big-endian number in 32 bytes, however many leading zeros it was written with."""
    if len(number) > 32 and number[:-32].strip(b"\0"):
        raise FormatError("a number is longer than 32 bytes")
    return number[-32:].rjust(32, b"\0")


def decode_bits(content: bytes) -> bytes:
    """Return the content of a BIT STRING, which must be whole bytes."""
    if content[:1] != b"\0":
        raise FormatError("a DER bit string is not a whole number of bytes")
    return content[1:]


class Algorithm(NamedTuple):
    """RFC 5280's AlgorithmIdentifier: a dotted OID, and its parameters as a whole element."""

    oid: str
    parameters: bytes = b""

    def encode(self) -> bytes:
        """Return the SEQUENCE."""
        return encode_sequence(encode_oid(self.oid), self.parameters)

    @classmethod
    def decode(cls, content: bytes) -> "Algorithm":
        """Read the content of the SEQUENCE."""
        tags, fields = split(content)
        if tags[:1] != (OID,) or len(tags) > 2:
            raise FormatError("the key's algorithm is malformed; the file may be damaged")
        parameters = b"".join(map(encode, tags[1:], fields[1:]))
        return cls(decode_oid(fields[0]), b"" if parameters == NULL else parameters)


def from_ber(data: bytes) -> bytes:
    """Return the one element that fills `data` in DER, within the limits on a key's size.

    BER adds lengths with spare digits, indefinite lengths, and strings in pieces.
    """
    element, end = _read(data, 0, len(data), 1, itertools.count(1))
    if end != len(data):
        raise FormatError(f"there are bytes after the end of the DER; {_CHECK_COPY}")
    return element


def _read(data: bytes, at: int, limit: int, depth: int, count: Iterator[int]) -> tuple[bytes, int]:
    """Return as DER the element of BER that starts `at` this offset, and the offset of its end."""
    if next(count) > limits.ASN1_FIELDS:
        raise FormatError(f"the key's ASN.1 has over {limits.ASN1_FIELDS} fields")
    start = at + 2
    tag, length = data[at:start].ljust(2, b"\0")  # A missing byte is noticed below.
    indefinite = length == _INDEFINITE
    if length > _INDEFINITE:
        start += length - _INDEFINITE
        length = int.from_bytes(data[at + 2 : start], "big")
    end = limit if indefinite else start + length
    if not start <= end <= limit or (indefinite and not tag & _CONSTRUCTED):
        raise FormatError(f"the DER is cut short; {_CHECK_COPY}")
    if tag == OID and length > limits.OID_BYTES:  # Decoding one takes quadratic time.
        raise FormatError(f"the key holds an OID of over {limits.OID_BYTES} bytes")
    if not tag & _CONSTRUCTED:
        return encode(tag, data[start:end]), end
    if depth > limits.ASN1_DEPTH:
        raise FormatError(f"the key's ASN.1 is nested over {limits.ASN1_DEPTH} deep")
    fields = []
    while not (data.startswith(_END_OF_CONTENTS, start, end) if indefinite else start == end):
        field, start = _read(data, start, end, depth + 1, count)
        fields.append(field)
    return _join(tag, fields), start + len(_END_OF_CONTENTS) if indefinite else end


def _join(tag: int, fields: list[bytes]) -> bytes:
    """Return a constructed element, or one plain string if the fields are pieces of a string."""
    string = tag ^ _CONSTRUCTED
    if string not in (OCTET_STRING, BIT_STRING):
        return encode(tag, b"".join(fields))
    if any(piece[0] != string for piece in fields):
        raise FormatError("a piece of a BER string is of another type")
    pieces = [decode(piece, string) for piece in fields]
    if string == OCTET_STRING:
        return encode(string, b"".join(pieces))
    return encode_bits(b"".join(map(decode_bits, pieces)))
