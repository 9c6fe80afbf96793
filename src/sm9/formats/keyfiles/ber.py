"""Turning the BER that RFC 5958 allows around a key into DER, within the limits on a key's size.

BER adds three things here: lengths with spare digits, indefinite lengths, and strings in pieces.
"""

import itertools
from collections.abc import Iterator

from sm9 import limits
from sm9.errors import FormatError
from sm9.formats import der

_CONSTRUCTED = 0x20
_INDEFINITE = 0x80
_END_OF_CONTENTS = b"\0\0"
_CUT_SHORT = "the DER is cut short; check that the key was copied whole and unchanged"

_Element = tuple[int, bytes]


def to_der(data: bytes) -> bytes:
    """Return the one element that fills `data`, in DER."""
    element, end = _read(data, 0, len(data), 1, itertools.count(1))
    if end != len(data):
        raise FormatError(
            "there are bytes after the end of the DER; check that the key was copied unchanged"
        )
    return der.encode(*element)


def _read(
    data: bytes, offset: int, limit: int, depth: int, count: Iterator[int]
) -> tuple[_Element, int]:
    """Return the element at `offset`, and where it ends."""
    if next(count) > limits.ASN1_FIELDS:
        raise FormatError(f"the key's ASN.1 has over {limits.ASN1_FIELDS} fields")
    start = offset + 2
    if start > limit:
        raise FormatError(_CUT_SHORT)
    tag, length = data[offset:start]
    indefinite = length == _INDEFINITE
    if length > _INDEFINITE:
        start += length - _INDEFINITE
        length = int.from_bytes(data[offset + 2 : start], "big")
    end = limit if indefinite else start + length
    if end > limit or (indefinite and not tag & _CONSTRUCTED):
        raise FormatError(_CUT_SHORT)
    if not tag & _CONSTRUCTED:
        return _primitive(tag, data[start:end]), end
    if depth > limits.ASN1_DEPTH:
        raise FormatError(f"the key's ASN.1 is nested over {limits.ASN1_DEPTH} deep")
    fields = []
    while not (data.startswith(_END_OF_CONTENTS, start, end) if indefinite else start == end):
        field, start = _read(data, start, end, depth + 1, count)
        fields.append(field)
    return _constructed(tag, fields), start + len(_END_OF_CONTENTS) if indefinite else end


def _primitive(tag: int, content: bytes) -> _Element:
    if tag == der.OID and len(content) > limits.OID_BYTES:  # Decoding one takes quadratic time.
        raise FormatError(f"the key holds an OID of over {limits.OID_BYTES} bytes")
    if tag == der.BIT_STRING and len(content) < 2 and content != b"\0":
        raise FormatError("a DER bit string is not a whole number of bytes")
    return tag, content


def _constructed(tag: int, fields: list[_Element]) -> _Element:
    string = tag ^ _CONSTRUCTED
    if string not in (der.OCTET_STRING, der.BIT_STRING):
        return tag, b"".join([der.encode(*field) for field in fields])
    if any(piece != string for piece, _ in fields):
        raise FormatError("a piece of a BER string is of another type")
    if string == der.OCTET_STRING:
        return string, b"".join(content for _, content in fields)
    return string, b"\0" + b"".join(der.decode_bits(content) for _, content in fields)
