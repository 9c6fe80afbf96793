"""Just enough strict DER for what cannot afford a general parser: messages, and SM9 keys."""

import functools

from sm9.errors import FormatError

INTEGER, BIT_STRING, OCTET_STRING, OID, SEQUENCE = 0x02, 0x03, 0x04, 0x06, 0x30
NULL = b"\x05\x00"

Tags = tuple[int, ...]
_TAGS_COMPARED = 8


def encode(tag: int, content: bytes) -> bytes:
    """Return one element: its tag, its length in the shortest form, and its content."""
    length = len(content)
    if length < 0x80:
        return b"%c%c%b" % (tag, length, content)
    width = (length.bit_length() + 7) // 8
    return b"%c%c%b%b" % (tag, 0x80 | width, length.to_bytes(width, "big"), content)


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
    if length >= 0x80:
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


def decode_sequence(data: bytes, *tags: int) -> list[bytes]:
    """Return the contents of the fields of a SEQUENCE, which must have exactly these tags."""
    limit = len(data)
    offset, end = locate(data, 0, limit)
    if data[0] != SEQUENCE or end != limit:
        decode(data, SEQUENCE)  # This says what is wrong.
    fields = []
    for tag in tags:
        start = offset + 2
        if start > limit or (length := data[offset + 1]) >= 0x80 or (end := start + length) > limit:
            start, end = locate(data, offset, limit)  # Anything but the usual, short form.
        if data[offset] != tag:
            raise FormatError("the DER has a field of the wrong type")
        fields.append(data[start:end])
        offset = end
    if offset != limit:
        raise FormatError("the DER has too many fields")
    return fields


def field_tags(data: bytes) -> Tags:
    """Return the tags of the leading fields of a SEQUENCE, enough to tell its layout."""
    offset, limit = locate(data, 0, len(data))
    if limit != len(data):
        raise FormatError("there are bytes after the end of the DER")
    tags: list[int] = []
    while offset < limit and len(tags) < _TAGS_COMPARED:
        tags.append(data[offset])
        offset = locate(data, offset, limit)[1]
    return tuple(tags)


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
    if not content[0] and len(content) > 1:
        if content[1] < 0x80:
            raise FormatError("a DER integer is not in its shortest form")
        content = content[1:]
    if len(content) > 32:
        raise FormatError("a DER integer is longer than 32 bytes")
    return content.rjust(32, b"\0")


def decode_bits(content: bytes) -> bytes:
    """Return the content of a BIT STRING, which must be whole bytes."""
    if content[:1] != b"\0":
        raise FormatError("a DER bit string is not a whole number of bytes")
    return content[1:]
