"""The layouts of SM9 signatures, ciphertexts and capsules. Points go in and come out bare."""

from functools import lru_cache, partial
from typing import NamedTuple, get_args

from sm9.choices import CapsuleFormat, CiphertextFormat, SignatureFormat
from sm9.curves import G1, check_point, decode_point, encode_point
from sm9.errors import FormatError, Step
from sm9.formats import der
from sm9.formats.der import BIT_STRING, INTEGER, OCTET_STRING, SEQUENCE
from sm9.formats.messages import layouts, signature_files
from sm9.formats.messages.layouts import C3_BYTES, Layout, check_c3, readings

SIGNATURE_FORMATS = get_args(SignatureFormat)
CIPHERTEXT_FORMATS = get_args(CiphertextFormat)
CAPSULE_FORMATS = get_args(CapsuleFormat)

MODES = {"xor": 0, "sm4-ecb": 1, "sm4-cbc": 2, "sm4-ofb": 4, "sm4-cfb": 8}
IV_MODES = ("sm4-cbc", "sm4-ofb", "sm4-cfb")
_MODE_NAMES = {bytes([en_type]): name for name, en_type in MODES.items()}

_POINT_HEAD = b"\x03\x42\x00\x04"  # A BIT STRING of 66 bytes: no unused bits, then 04 + x + y.
_SIGNATURE_HEAD = b"\x30\x66\x04\x20"  # A SEQUENCE of 102 bytes, then an OCTET STRING of 32.
_new = tuple.__new__  # This takes a third of the time of a NamedTuple's constructor.


class Sm9Ciphertext(NamedTuple):
    """The parts of a ciphertext. `mode` is None if its layout does not store one."""

    mode: str | None
    c1: bytes
    c3: bytes
    c2: bytes


def _der_point(point: bytes) -> bytes:
    # No peer puts a hybrid point in DER, and it is one flipped bit away from a plain one.
    if point[:1] in (b"\x06", b"\x07"):
        raise FormatError("a point in DER must start with 02, 03 or 04")
    return decode_point(G1, point)


def _point_in_bits(content: bytes) -> bytes:
    if content[:2] == b"\0\4":  # What nearly every peer writes.
        return check_point(G1, content[2:])
    return _der_point(der.decode_bits(content))


def encode_signature(h: bytes, s: bytes, format: str) -> bytes:
    """Write the signature (h, S)."""
    if format == "der":
        return _SIGNATURE_HEAD + h + _POINT_HEAD + s
    return h + (s if format == "h-s" else encode_point(G1, s, format == "h-compressed-s"))


def _read_der_signature(h: bytes, s: bytes) -> tuple[bytes, bytes]:
    if len(h) != 32:
        raise FormatError(f"h is {len(h)} bytes long instead of 32")
    return h, _point_in_bits(s)


SIGNATURES: list[Layout[tuple[bytes, bytes]]] = [
    ("der", (OCTET_STRING, BIT_STRING), _read_der_signature),
    ("gmssl2", (INTEGER, OCTET_STRING), lambda h, s: (der.decode_unsigned(h), _der_point(s))),
    ("h-04s", 97, lambda data: (data[:32], decode_point(G1, data[32:]))),
    ("h-s", 96, lambda data: (data[:32], check_point(G1, data[32:]))),
    ("h-compressed-s", 65, lambda data: (data[:32], decode_point(G1, data[32:]))),
]


def decode_signature(data: bytes) -> tuple[bytes, bytes]:
    """Return h and S from a signature in any layout, or from a signature file."""
    if len(data) == 104 and data[:4] == _SIGNATURE_HEAD and data[36:40] == _POINT_HEAD:
        return data[4:36], check_point(G1, data[40:])  # What nearly every peer writes.
    if signature_files.is_signature_file(data):
        data = signature_files.signature_in(data)
        return _read_der_signature(*der.decode_sequence(data, OCTET_STRING, BIT_STRING))
    return readings(SIGNATURES, data, "an SM9 signature is DER, or 97, 96 or 65 raw bytes")[0][1]


def encode_ciphertext(ciphertext: tuple[str | None, bytes, bytes, bytes], format: str) -> bytes:
    """Write a ciphertext. Only DER stores the mode, for which None stands for XOR."""
    mode, c1, c3, c2 = ciphertext
    if format != "der":
        return layouts.encode_c1(G1, c1, "c1c3c2" if format == "raw" else format) + c3 + c2
    start, before_c2 = _der_heads(mode or "xor", len(c2))
    return b"".join((start, c1, b"\x04\x20", c3, before_c2, c2))


@lru_cache(256)
def _der_heads(mode: str, length: int) -> tuple[bytes, bytes]:
    """Return the DER of a ciphertext before C1, and between C3 and a C2 of this length."""
    before_c1 = b"\x02\x01%c%b" % (MODES[mode], _POINT_HEAD)
    before_c2 = der.head(OCTET_STRING, length)
    content = len(before_c1) + G1.size + 2 + C3_BYTES + len(before_c2) + length
    return der.head(SEQUENCE, content) + before_c1, before_c2


def _read_der_ciphertext(en_type: bytes, c1: bytes, c3: bytes, c2: bytes) -> Sm9Ciphertext:
    parts = _MODE_NAMES.get(en_type), _point_in_bits(c1), check_c3(c3), c2
    if parts[0] is None:
        cause = "the ciphertext's EnType is none of the standard's 0, 1, 2, 4 and 8"
        raise FormatError(cause, step=Step.CHANGE_MODE)
    return _new(Sm9Ciphertext, parts)


def _read_gmssl2_ciphertext(c1: bytes, c2: bytes, c3: bytes) -> Sm9Ciphertext:
    return Sm9Ciphertext("xor", _der_point(c1), check_c3(c3), c2)


def _from_raw(c1: bytes, c3: bytes, c2: bytes) -> Sm9Ciphertext:
    return _new(Sm9Ciphertext, (None, c1, c3, c2))


CIPHERTEXTS: list[Layout[Sm9Ciphertext]] = [
    ("der", (INTEGER, BIT_STRING, OCTET_STRING, OCTET_STRING), _read_der_ciphertext),
    ("gmssl2", (OCTET_STRING, OCTET_STRING, OCTET_STRING), _read_gmssl2_ciphertext),
    *layouts.raw_layouts(G1, "c1c3c2", _from_raw),
]


def decode_ciphertext(data: bytes) -> Sm9Ciphertext:
    """Return the parts of a ciphertext in any layout, with C1 on the curve."""
    expected = "an SM9 ciphertext holds at least C1 and C3"
    return readings(CIPHERTEXTS, data, expected, first_only=True)[0][1]


def encode_capsule(c: bytes, format: str) -> bytes:
    """Write the point C of a key encapsulation."""
    if format == "der":
        return _POINT_HEAD + c
    return c if format == "raw-xy" else b"\x04" + c


def _is_bit_string(data: bytes) -> bool:
    return data[:1] == b"\x03" and len(data) in (36, 68)


CAPSULES: list[Layout[bytes]] = [
    ("raw-04", 65, partial(decode_point, G1)),
    ("raw-xy", 64, partial(check_point, G1)),
    ("raw-compressed", 33, partial(decode_point, G1)),
    ("der", _is_bit_string, lambda data: _point_in_bits(der.decode(data, BIT_STRING))),
    # gmsm's key package. The key that it holds is ignored.
    ("der-keypackage", (OCTET_STRING, BIT_STRING), lambda key, c: _point_in_bits(c)),
]


def decode_capsule(data: bytes) -> bytes:
    """Return C from a capsule in any layout."""
    if len(data) == 65 and data[0] == 4:
        return check_point(G1, data[1:])  # What nearly every peer writes.
    return readings(CAPSULES, data, "a capsule is DER, or 65, 64 or 33 raw bytes")[0][1]
