"""The point C1 that opens a raw SM9 or SM2 ciphertext."""

from sm9.curves.encoding import check_point, decode_point, encode_point
from sm9.curves.parameters import Curve
from sm9.errors import FormatError

C3_BYTES = 32

# For each first byte: what the name of the format starts with, and the length of C1.
_PREFIXED = {
    b"\x02": ("compressed-", 33),
    b"\x03": ("compressed-", 33),
    b"\x04": ("04-", 65),
    b"\x06": ("hybrid-", 65),
    b"\x07": ("hybrid-", 65),
}


def encode_c1(curve: Curve, c1: bytes, format: str) -> bytes:
    """Write C1 in the form that the name of a format starts with."""
    if format.startswith("c1"):
        return c1
    return encode_point(curve, c1, format.startswith("compressed-"))


def has_bare_c1(curve: Curve, data: bytes) -> bool:
    """Say whether the first 64 bytes are a point. Other bytes pass for one once in 2^256."""
    try:
        check_point(curve, data[:64])
    except FormatError:
        return False
    return True


def split_c1(curve: Curve, data: bytes) -> tuple[str, bytes, bytes]:
    """Return the form of C1 (what the name of the format starts with), C1, and the other bytes."""
    # A bare x can begin with any byte, so a prefix counts only if the bare reading is no point.
    prefixed = data[:1] in _PREFIXED and not has_bare_c1(curve, data)
    form, length = _PREFIXED[data[:1]] if prefixed else ("", 64)
    if len(data) < length + C3_BYTES:
        raise FormatError(f"{len(data)} bytes are too few for a ciphertext")
    decode = decode_point if prefixed else check_point
    return form, decode(curve, data[:length]), data[length:]
