"""The layouts of SM9 signatures, ciphertexts and capsules. Points go in and come out bare."""

from typing import NamedTuple

from sm9.curves.encoding import check_point, decode_point, encode_point
from sm9.curves.parameters import G1
from sm9.errors import FormatError
from sm9.formats import der
from sm9.formats.der import BIT_STRING, INTEGER, OCTET_STRING, SEQUENCE
from sm9.formats.messages.raw_c1 import C3_BYTES, encode_c1, has_bare_c1, split_c1

# "raw" is another name for the format that follows it.
SIGNATURE_FORMATS = ("der", "raw", "h-04s", "h-compressed-s")
CIPHERTEXT_FORMATS = ("der", "raw", "c1c3c2", "04-c1c3c2", "compressed-c1c3c2")
CAPSULE_FORMATS = ("der", "raw", "raw-04", "raw-xy")

MODES = {"xor": 0, "sm4-ecb": 1, "sm4-cbc": 2, "sm4-ofb": 4, "sm4-cfb": 8}
_MODE_NAMES = {bytes([en_type]): name for name, en_type in MODES.items()}

_POINT_HEAD = b"\x03\x42\x00\x04"  # A BIT STRING of 66 bytes: no unused bits, then 04 + x + y.
_SIGNATURE_HEAD = b"\x30\x66\x04\x20"  # A SEQUENCE of 102 bytes, then an OCTET STRING of 32.


class Ciphertext(NamedTuple):
    """The parts of a ciphertext. `mode` is None if its layout does not store one."""

    mode: str | None
    c1: bytes
    c3: bytes
    c2: bytes


def _decode_der_point(content: bytes) -> bytes:
    point = der.decode_bits(content)
    # No peer puts a hybrid point in DER, and it is one flipped bit away from a plain one.
    if point[:1] in (b"\x06", b"\x07"):
        raise FormatError("a point in DER must start with 02, 03 or 04")
    return decode_point(G1, point)


def encode_signature(h: bytes, s: bytes, format: str) -> bytes:
    """Write the signature (h, S)."""
    if format == "der":
        return _SIGNATURE_HEAD + h + _POINT_HEAD + s
    return h + encode_point(G1, s, format == "h-compressed-s")


def decode_signature(data: bytes) -> tuple[bytes, bytes]:
    """Return h and S from a signature in any layout. The lengths of the layouts all differ."""
    if len(data) == 104 and data[:4] == _SIGNATURE_HEAD and data[36:40] == _POINT_HEAD:
        return data[4:36], check_point(G1, data[40:])
    if len(data) in (65, 97):
        return data[:32], decode_point(G1, data[32:])
    if data[:1] != b"\x30":
        raise FormatError(f"an SM9 signature is DER, or 97 or 65 raw bytes; this is {len(data)}")
    h, s = der.decode_sequence(data, OCTET_STRING, BIT_STRING)
    if len(h) != 32:
        raise FormatError(f"h is {len(h)} bytes long instead of 32")
    return h, _decode_der_point(s)


def encode_ciphertext(ciphertext: Ciphertext, format: str) -> bytes:
    """Write a ciphertext. Only DER stores the mode, for which None stands for XOR."""
    mode, c1, c3, c2 = ciphertext
    if format == "der":
        head = b"\x02\x01%c%b%b\x04\x20%b" % (MODES[mode or "xor"], _POINT_HEAD, c1, c3)
        return der.encode(SEQUENCE, head + der.encode(OCTET_STRING, c2))
    return encode_c1(G1, c1, "c1c3c2" if format == "raw" else format) + c3 + c2


def _decode_der_ciphertext(data: bytes) -> Ciphertext:
    en_type, c1, c3, c2 = der.decode_sequence(data, INTEGER, BIT_STRING, OCTET_STRING, OCTET_STRING)
    if en_type not in _MODE_NAMES:
        raise FormatError("the ciphertext's EnType is none of 0, 1, 2, 4 and 8")
    if len(c3) != C3_BYTES:
        raise FormatError(f"C3 is {len(c3)} bytes long instead of {C3_BYTES}")
    return Ciphertext(_MODE_NAMES[en_type], _decode_der_point(c1), c3, c2)


def read_ciphertext(data: bytes) -> tuple[str, Ciphertext]:
    """Return the name of a ciphertext's format, and its parts, with C1 on the curve."""
    if data[:1] == b"\x30":
        try:
            return "der", _decode_der_ciphertext(data)
        except FormatError:
            if not has_bare_c1(G1, data):
                raise
    form, c1, rest = split_c1(G1, data)
    return form + "c1c3c2", Ciphertext(None, c1, rest[:C3_BYTES], rest[C3_BYTES:])


def decode_ciphertext(data: bytes) -> Ciphertext:
    """Return the parts of a ciphertext in any layout, with C1 on the curve."""
    return read_ciphertext(data)[1]


def encode_capsule(c: bytes, format: str) -> bytes:
    """Write the point C of a key encapsulation."""
    if format == "der":
        return _POINT_HEAD + c
    return c if format == "raw-xy" else b"\x04" + c


def decode_capsule(data: bytes) -> bytes:
    """Return C from a capsule in any layout. The key inside a gmsm key package is ignored."""
    if len(data) == 64:
        return check_point(G1, data)
    if data[:1] == b"\x30":
        return _decode_der_point(der.decode_sequence(data, OCTET_STRING, BIT_STRING)[1])
    if data[:1] == b"\x03" and len(data) != 33:
        return _decode_der_point(der.decode(data, BIT_STRING))
    return decode_point(G1, data)
