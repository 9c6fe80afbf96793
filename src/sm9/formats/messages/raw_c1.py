"""The point C1 that opens a raw SM9 or SM2 ciphertext."""

from collections.abc import Callable
from typing import TypeVar

from sm9.curves.encoding import check_point, decode_point, encode_point
from sm9.curves.parameters import Curve
from sm9.errors import FormatError
from sm9.formats.layouts import Layout

T = TypeVar("T")

C3_BYTES = 32

# What the name of a format starts with; the first byte of its C1, if it has a prefix; its length.
# A bare x can begin with any byte, and half of all strings pass for a compressed point, so the bare
# form goes first: other bytes pass for that once in 2^256.
_FORMS = [
    ("", b"", 64),
    ("04-", b"\x04", 65),
    ("hybrid-", b"\x06\x07", 65),
    ("compressed-", b"\x02\x03", 33),
]


def encode_c1(curve: Curve, c1: bytes, format: str) -> bytes:
    """Write C1 in the form that the name of a format starts with."""
    if format.startswith("c1"):
        return c1
    return encode_point(curve, c1, format.startswith("compressed-"))


def check_c3(c3: bytes) -> bytes:
    """Return a field of DER that must be C3."""
    if len(c3) != C3_BYTES:
        raise FormatError(f"C3 is {len(c3)} bytes long instead of {C3_BYTES}")
    return c3


def raw_layouts(curve: Curve, order: str, split: Callable[[bytes, bytes], T]) -> list[Layout[T]]:
    """Return a row for each form of C1. `split` gets C1, and the bytes after it."""

    def row(form: str, prefixes: bytes, length: int) -> Layout[T]:
        decode = decode_point if prefixes else check_point
        return Layout(
            form + order,
            lambda data, _: (
                len(data) >= length + C3_BYTES and (not prefixes or data[0] in prefixes)
            ),
            lambda data: split(decode(curve, data[:length]), data[length:]),
        )

    return [row(*form) for form in _FORMS]
