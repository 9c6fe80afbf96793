"""The layouts of SM2 signatures and ciphertexts. Points go in and come out bare."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, get_args

from sm9.choices import Sm2CiphertextFormat, Sm2SignatureFormat
from sm9.curves import SM2, check_point
from sm9.errors import FormatError, Step
from sm9.formats import der
from sm9.formats.der import INTEGER, OCTET_STRING, SEQUENCE, decode_unsigned, encode_unsigned
from sm9.formats.messages import layouts
from sm9.formats.messages.layouts import C3_BYTES, Layout, check_c3, readings

SIGNATURE_FORMATS = get_args(Sm2SignatureFormat)
CIPHERTEXT_FORMATS = get_args(Sm2CiphertextFormat)

# A signature in DER, by whether r and whether s needs a zero byte for its sign.
_SIGNATURE_SHAPES = [
    [b"\x30\x44\x02\x20%b\x02\x20%b", b"\x30\x45\x02\x20%b\x02\x21\0%b"],
    [b"\x30\x45\x02\x21\0%b\x02\x20%b", b"\x30\x46\x02\x21\0%b\x02\x21\0%b"],
]
# An INTEGER that has all its 32 bytes, as 255 of 256 do.
_WHOLE = rb"\x02(?:\x20(?=[\x01-\x7f])|\x21\x00(?=[\x80-\xff]))(.{32})"
_USUAL_SIGNATURE = re.compile(rb"\x30." + _WHOLE * 2, re.DOTALL).fullmatch
_LENGTH = rb"(?:[\0-\x7f]|\x81.|\x82..)"  # Of under 64 KiB.
# The groups are the head of the SEQUENCE, x, y, C3, the head of C2, and C2.
_USUAL_CIPHERTEXT = re.compile(
    rb"(\x30%b)%b\x04\x20(.{32})(\x04%b)(.*)" % (_LENGTH, _WHOLE * 2, _LENGTH), re.DOTALL
).match

_CIPHERTEXT_FIELDS = (INTEGER, INTEGER, OCTET_STRING, OCTET_STRING)
# How a ciphertext in DER starts: a SEQUENCE, then two INTEGERs of a coordinate's length.
_DER_START = re.compile(rb"\x30.{1,5}\x02[\x1c-\x21].{28,33}\x02[\x1c-\x21]", re.DOTALL)
_new = tuple.__new__  # This takes a third of the time of a NamedTuple's constructor.


class Sm2Ciphertext(NamedTuple):
    """The parts of a ciphertext."""

    c1: bytes
    c3: bytes
    c2: bytes


def blob_numbers(data: bytes) -> bytes:
    """Return the joined numbers of a device's C structure, or b"" if `data` is something else.

    USB keys (SKF, GB/T 35291) and cipher machines (SDF, GB/T 36322) end 64 bytes with each.
    """
    numbers = [data[start : start + 32] for start in range(32, len(data), 64)]
    return b"".join(numbers) if data == b"".join(bytes(32) + n for n in numbers) else b""


def encode_signature(r: bytes, s: bytes, format: str) -> bytes:
    """Write the signature (r, s), given as 32 bytes each."""
    if format != "der":
        return r + s
    if r[0] and s[0]:  # As nearly always, the integers differ only in needing a sign byte.
        return _SIGNATURE_SHAPES[r[0] >> 7][s[0] >> 7] % (r, s)
    body = encode_unsigned(r) + encode_unsigned(s)
    return b"\x30%c%b" % (len(body), body)


def _raw_signature(r_length: int, s_length: int) -> Layout[tuple[bytes, bytes]]:
    def read(data: bytes) -> tuple[bytes, bytes]:
        return der.in_32_bytes(data[:r_length]), der.in_32_bytes(data[r_length:])

    return "r-s", r_length + s_length, read


def _der_signature(name: str, read: Callable[[bytes], bytes]) -> Layout[tuple[bytes, bytes]]:
    return name, (INTEGER, INTEGER), lambda r, s: (read(r), read(s))


SIGNATURES: list[Layout[tuple[bytes, bytes]]] = [
    _raw_signature(32, 32),
    _der_signature("der", decode_unsigned),
    ("skf", lambda d: len(d) == 128 and blob_numbers(d), lambda d: (d[32:64], d[96:])),
]
# These integers have spare zeros in front, or lack the one that marks the sign.
RECOGNISED_SIGNATURES = [*SIGNATURES, _der_signature("der-lenient", der.in_32_bytes)]
# Leading zero bytes were dropped, from r or from s. Without a key, any bytes would pass for these.
_LENIENT_SIGNATURES = RECOGNISED_SIGNATURES + [
    _raw_signature(*lengths) for lengths in [(31, 32), (32, 31), (30, 32), (31, 31), (32, 30)]
]


def decode_signature(data: bytes, lenient: bool = False) -> list[tuple[bytes, bytes]]:
    """Return each reading (r, s) of a signature: 64 bytes can be DER as well as r + s."""
    if (usual := _USUAL_SIGNATURE(data)) and data[1] == len(data) - 2:
        return [(usual[1], usual[2])]
    table = _LENIENT_SIGNATURES if lenient else SIGNATURES
    try:
        found = readings(table, data, "an SM2 signature is DER, or 64 raw bytes")
    except FormatError as error:
        with suppress(FormatError):
            readings(_LENIENT_SIGNATURES, data, "")
            error = FormatError(error.cause, step=Step.BE_LENIENT)
        raise error from None
    return list({value: name for name, value in found})


def encode_ciphertext(ciphertext: tuple[bytes, bytes, bytes], format: str) -> bytes:
    """Write a ciphertext."""
    c1, c3, c2 = ciphertext
    if format == "der":
        head = b"%b%b\x04\x20%b" % (encode_unsigned(c1[:32]), encode_unsigned(c1[32:]), c3)
        return der.encode(SEQUENCE, head + der.encode(OCTET_STRING, c2))
    head = layouts.encode_c1(SM2, c1, format)
    return head + c2 + c3 if format.endswith("c2c3") else head + c3 + c2


def _read_der(x: bytes, y: bytes, c3: bytes, c2: bytes) -> Sm2Ciphertext:
    c1 = check_point(SM2, decode_unsigned(x) + decode_unsigned(y))
    return Sm2Ciphertext(c1, check_c3(c3), c2)


def _read_der_c1c2c3(x: bytes, y: bytes, c2: bytes, c3: bytes) -> Sm2Ciphertext:
    return _read_der(x, y, c3, c2)


def _read_with_spare_bytes(read: Callable[..., Sm2Ciphertext], data: bytes) -> Sm2Ciphertext:
    """Read DER that is followed by the rest of a device's buffer."""
    _, end = der.locate(data, 0, len(data))
    if end == len(data):
        raise FormatError("no spare bytes follow the DER")
    ciphertext = read(*der.decode_sequence(data[:end], *_CIPHERTEXT_FIELDS))
    if _DER_START.search(data, end):  # Its message would be lost unnoticed.
        raise FormatError("this is several SM2 ciphertexts in a row", step=Step.SEPARATE)
    return ciphertext


def _read_blob(data: bytes) -> Sm2Ciphertext:
    """Read x, y, C3, the length of C2, C2, and any zeros that fill the structure up."""
    end = 164 + int.from_bytes(data[160:164], "little")
    if end > len(data) or data[end:].strip(b"\0"):
        raise FormatError("the length in the ciphertext's blob is not that of its C2")
    return Sm2Ciphertext(check_point(SM2, blob_numbers(data[:128])), data[128:160], data[164:end])


_starts_as_der = re.compile(rb"\x30").match
CIPHERTEXTS: list[Layout[Sm2Ciphertext]] = [
    ("der", _CIPHERTEXT_FIELDS, _read_der),
    ("der-c1c2c3", _CIPHERTEXT_FIELDS, _read_der_c1c2c3),
    ("der-spare-bytes", _starts_as_der, partial(_read_with_spare_bytes, _read_der)),
    ("der-c1c2c3-spare-bytes", _starts_as_der, partial(_read_with_spare_bytes, _read_der_c1c2c3)),
    ("skf", lambda data: data.startswith(bytes(32)) and blob_numbers(data[:128]), _read_blob),
    *layouts.raw_layouts(SM2, "c1c3c2", Sm2Ciphertext),
    *layouts.raw_layouts(SM2, "c1c2c3", Sm2Ciphertext),
]


def decode_ciphertext(data: bytes) -> list[Sm2Ciphertext]:
    """Return each reading of a ciphertext. They share its C1, which is on the curve.

    Only the private key can tell the order of C2 and C3 in a raw ciphertext, or in DER whose C2
    has 32 bytes, so these have two.
    """
    if usual := _USUAL_CIPHERTEXT(data):  # This takes half the time of the table.
        head, x, y, c3, c2_head, c2 = usual.groups()
        is_whole = head == der.head(SEQUENCE, len(data) - len(head))
        if is_whole and c2_head == der.head(OCTET_STRING, len(c2)):
            c1 = check_point(SM2, x + y)
            if len(c2) != C3_BYTES:
                return [_new(Sm2Ciphertext, (c1, c3, c2))]
            return [_new(Sm2Ciphertext, (c1, c3, c2)), _new(Sm2Ciphertext, (c1, c2, c3))]
    expected = "an SM2 ciphertext holds at least C1 and C3"
    ((name, parts),) = readings(CIPHERTEXTS, data, expected, first_only=True)
    if "c1c3c2" not in name and (len(parts.c2) != C3_BYTES or name == "skf"):
        return [parts]
    rest = parts.c3 + parts.c2
    return [parts, _new(Sm2Ciphertext, (parts.c1, rest[-C3_BYTES:], rest[:-C3_BYTES]))]


def lacks_c2(data: bytes) -> bool:
    """Say whether this is C1 and C3 alone. Bytes can pass for a compressed C1 by chance."""
    found = readings(CIPHERTEXTS, data, "") if len(data) <= 1024 else []  # A blob may be that long.
    return any(not value.c2 for name, value in found if "compressed" not in name)
