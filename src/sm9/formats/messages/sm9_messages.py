"""The layouts of SM9 signatures, ciphertexts and capsules. Points go in and come out bare."""

import re
from functools import partial
from typing import NamedTuple, get_args

from sm9.choices import CapsuleFormat, CiphertextFormat, SignatureFormat
from sm9.curves.encoding import check_point, decode_point, encode_point
from sm9.curves.parameters import G1
from sm9.errors import FormatError, Step
from sm9.formats import der
from sm9.formats.der import BIT_STRING, INTEGER, OCTET_STRING, SEQUENCE
from sm9.formats.layouts import Layout, quickly, readings, sequence, sized
from sm9.formats.messages import signature_files
from sm9.formats.messages.raw_c1 import C3_BYTES, check_c3, encode_c1, raw_layouts

SIGNATURE_FORMATS = get_args(SignatureFormat)
CIPHERTEXT_FORMATS = get_args(CiphertextFormat)
CAPSULE_FORMATS = get_args(CapsuleFormat)

MODES = {"xor": 0, "sm4-ecb": 1, "sm4-cbc": 2, "sm4-ofb": 4, "sm4-cfb": 8}
_MODE_NAMES = {bytes([en_type]): name for name, en_type in MODES.items()}

_POINT_HEAD = b"\x03\x42\x00\x04"  # A BIT STRING of 66 bytes: no unused bits, then 04 + x + y.
_SIGNATURE_HEAD = b"\x30\x66\x04\x20"  # A SEQUENCE of 102 bytes, then an OCTET STRING of 32.
_BEFORE_C2 = 107  # The bytes of a ciphertext's SEQUENCE that come before the content of C2.
_EN_TYPES = {name: b"\x02\x01%c%b" % (en_type, _POINT_HEAD) for name, en_type in MODES.items()}
_SHORT_HEADS = [  # Of the SEQUENCE and of C2, for each short length of C2.
    (der.encode(SEQUENCE, bytes(_BEFORE_C2 + n))[: -_BEFORE_C2 - n], bytes([OCTET_STRING, n]))
    for n in range(128)
]
_USUAL_CIPHERTEXT = re.compile(
    rb"\x30([\x00-\x7f]|\x81[\x80-\xff])\x02\x01([\x00\x01\x02\x04\x08])"
    rb"\x03\x42\x00\x04(.{64})\x04\x20(.{32})\x04([\x00-\x7f])(.{0,127})",
    re.DOTALL,
).fullmatch
_CIPHERTEXT_FIELDS = (INTEGER, BIT_STRING, OCTET_STRING, OCTET_STRING)


class Ciphertext(NamedTuple):
    """The parts of a ciphertext. `mode` is None if its layout does not store one."""

    mode: str | None
    c1: bytes
    c3: bytes
    c2: bytes


_parts = partial(tuple.__new__, Ciphertext)  # From a tuple, in a third of the time.


def _der_point(point: bytes) -> bytes:
    # No peer puts a hybrid point in DER, and it is one flipped bit away from a plain one.
    if point[:1] in (b"\x06", b"\x07"):
        raise FormatError("a point in DER must start with 02, 03 or 04")
    return decode_point(G1, point)


def _point_in_bits(content: bytes) -> bytes:
    return _der_point(der.decode_bits(content))


def encode_signature(h: bytes, s: bytes, format: str) -> bytes:
    """Write the signature (h, S)."""
    if format == "der":
        return _SIGNATURE_HEAD + h + _POINT_HEAD + s
    return h + encode_point(G1, s, format == "h-compressed-s")


def _read_der_signature(data: bytes) -> tuple[bytes, bytes]:
    h, s = der.decode_sequence(data, OCTET_STRING, BIT_STRING)
    if len(h) != 32:
        raise FormatError(f"h is {len(h)} bytes long instead of 32")
    return h, _point_in_bits(s)


def _read_gmssl2_signature(data: bytes) -> tuple[bytes, bytes]:
    h, s = der.decode_sequence(data, INTEGER, OCTET_STRING)
    return der.decode_unsigned(h), _der_point(s)


def _read_raw_signature(data: bytes) -> tuple[bytes, bytes]:
    return data[:32], (check_point if len(data) == 96 else decode_point)(G1, data[32:])


SIGNATURES = [
    Layout("der", sequence(OCTET_STRING, BIT_STRING), _read_der_signature),
    Layout("gmssl2", sequence(INTEGER, OCTET_STRING), _read_gmssl2_signature),
    Layout("h-04s", sized(97), _read_raw_signature),
    Layout("h-s", sized(96), _read_raw_signature),
    Layout("h-compressed-s", sized(65), _read_raw_signature),
]


def decode_signature(data: bytes) -> tuple[bytes, bytes]:
    """Return h and S from a signature in any layout."""
    if len(data) == 104 and data[:4] == _SIGNATURE_HEAD and data[36:40] == _POINT_HEAD:
        return data[4:36], check_point(G1, data[40:])  # What nearly every peer writes.
    if signature_files.is_signature_file(data):
        return _read_der_signature(signature_files.signature_in(data))
    return next(readings(SIGNATURES, data, "an SM9 signature is DER, or 97, 96 or 65 raw bytes"))[1]


def encode_ciphertext(ciphertext: tuple[str | None, bytes, bytes, bytes], format: str) -> bytes:
    """Write a ciphertext. Only DER stores the mode, for which None stands for XOR."""
    mode, c1, c3, c2 = ciphertext
    if format == "der":
        if len(c2) < len(_SHORT_HEADS):
            start, middle = _SHORT_HEADS[len(c2)]
            return b"".join((start, _EN_TYPES[mode or "xor"], c1, b"\x04\x20", c3, middle, c2))
        head = _EN_TYPES[mode or "xor"] + c1 + b"\x04\x20" + c3
        return der.encode(SEQUENCE, head + der.encode(OCTET_STRING, c2))
    return encode_c1(G1, c1, "c1c3c2" if format == "raw" else format) + c3 + c2


def _read_der_ciphertext(data: bytes) -> Ciphertext:
    en_type, c1, c3, c2 = der.decode_sequence(data, *_CIPHERTEXT_FIELDS)
    ciphertext = Ciphertext(_MODE_NAMES.get(en_type), _point_in_bits(c1), check_c3(c3), c2)
    if ciphertext.mode is None:
        raise FormatError(
            "the ciphertext's EnType is none of the standard's 0, 1, 2, 4 and 8",
            step=Step.CHANGE_MODE,
        )
    return ciphertext


def _read_gmssl2_ciphertext(data: bytes) -> Ciphertext:
    c1, c2, c3 = der.decode_sequence(data, OCTET_STRING, OCTET_STRING, OCTET_STRING)
    return Ciphertext("xor", _der_point(c1), check_c3(c3), c2)


def _split_raw(c1: bytes, rest: bytes) -> Ciphertext:
    return Ciphertext(None, c1, rest[:C3_BYTES], rest[C3_BYTES:])


CIPHERTEXTS = [
    Layout("der", sequence(*_CIPHERTEXT_FIELDS), _read_der_ciphertext),
    Layout("gmssl2", sequence(OCTET_STRING, OCTET_STRING, OCTET_STRING), _read_gmssl2_ciphertext),
    *raw_layouts(G1, "c1c3c2", _split_raw),
]


def decode_ciphertext(data: bytes) -> Ciphertext:
    """Return the parts of a ciphertext in any layout, with C1 on the curve."""
    # What nearly every peer writes, for a C2 of up to 127 bytes.
    if usual := _USUAL_CIPHERTEXT(data):
        length, en_type, c1, c3, c2_length, c2 = usual.groups()
        if length[-1] - _BEFORE_C2 == c2_length[0] == len(c2):
            return _parts((_MODE_NAMES[en_type], check_point(G1, c1), c3, c2))
    if ciphertext := quickly(_read_der_ciphertext, data):
        return ciphertext
    return next(readings(CIPHERTEXTS, data, "an SM9 ciphertext holds at least C1 and C3"))[1]


def encode_capsule(c: bytes, format: str) -> bytes:
    """Write the point C of a key encapsulation."""
    if format == "der":
        return _POINT_HEAD + c
    return c if format == "raw-xy" else b"\x04" + c


def _read_key_package(data: bytes) -> bytes:
    """Return C from gmsm's key package. The key inside is ignored."""
    return _point_in_bits(der.decode_sequence(data, OCTET_STRING, BIT_STRING)[1])


def _is_bit_string(data: bytes, _: der.Tags) -> bool:
    return data[:1] == b"\x03" and len(data) in (36, 68)


CAPSULES = [
    Layout("raw-04", sized(65), partial(decode_point, G1)),
    Layout("raw-xy", sized(64), partial(check_point, G1)),
    Layout("raw-compressed", sized(33), partial(decode_point, G1)),
    Layout("der", _is_bit_string, lambda data: _point_in_bits(der.decode(data, BIT_STRING))),
    Layout("der-keypackage", sequence(OCTET_STRING, BIT_STRING), _read_key_package),
]


def decode_capsule(data: bytes) -> bytes:
    """Return C from a capsule in any layout."""
    if len(data) == 65 and data[0] == 4:
        return check_point(G1, data[1:])  # What nearly every peer writes.
    return next(readings(CAPSULES, data, "a capsule is DER, or 65, 64 or 33 raw bytes"))[1]
