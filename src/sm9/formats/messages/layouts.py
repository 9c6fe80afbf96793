"""Reading a message by a table of its layouts, and the raw layouts that SM9 and SM2 share."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from sm9.curves import Curve, check_point, decode_point, encode_point
from sm9.errors import FormatError
from sm9.formats import der

T = TypeVar("T")

Layout = tuple[str, der.Tags | int | Callable[[bytes], object], Callable[..., T]]
"""One way to write a message: a name, a shape, and a reader that may raise FormatError.

A shape is the tags of a SEQUENCE, whose fields go to the reader, or a length or test of raw bytes.
"""

C3_BYTES = 32

# For each form of C1: how a format's name starts, the prefixes of the point, and its length.
# A bare x can begin with any byte. Half of all strings pass for a compressed point, so that form
# goes last; other bytes pass for any of the first three once in 2^256.
_C1_FORMS = [
    ("04-", b"\x04", 65),
    ("", bytes(range(256)), 64),
    ("hybrid-", b"\x06\x07", 65),
    ("compressed-", b"\x02\x03", 33),
]


def readings(
    table: Iterable[Layout[T]], data: bytes, expected: str, first_only: bool = False
) -> list[tuple[str, T]]:
    """Return the name and value of each layout that reads `data`, in the table's order.

    If none does, raise an error that has a next step, else the first, else what was `expected`.
    """
    tags, found, errors = None, [], []
    if data[:1] == b"\x30":
        try:
            tags, fields = der.split_sequence(data)
        except FormatError as error:
            errors.append((error.cause, error.step))
    for name, shape, read in table:
        try:
            if shape == tags:
                found.append((name, read(*fields)))
            elif shape == len(data) or (callable(shape) and shape(data)):
                found.append((name, read(data)))
        except FormatError as error:
            errors.append((error.cause, error.step))
        if found and first_only:
            break
    if found:
        return found
    errors.append((f"{expected}; this is {len(data)} bytes", None))
    cause, step = next((error for error in errors if error[1]), errors[0])
    raise FormatError(cause, step=step)


def raw_layouts(curve: Curve, order: str, make: Callable[..., T]) -> list[Layout[T]]:
    """Return a raw ciphertext's layout for each form of C1. `make` gets C1, C3 and C2."""

    def layout(form: str, prefixes: bytes, length: int) -> Layout[T]:
        decode, c3_end = decode_point if form else check_point, length + C3_BYTES

        def read(data: bytes) -> T:
            c1 = decode(curve, data[:length])
            if order == "c1c2c3":
                return make(c1, data[-C3_BYTES:], data[length:-C3_BYTES])
            return make(c1, data[length:c3_end], data[c3_end:])

        return form + order, lambda data: len(data) >= c3_end and data[0] in prefixes, read

    return [layout(*form) for form in _C1_FORMS]


def check_c3(c3: bytes) -> bytes:
    """Return a field of DER that must be C3."""
    if len(c3) != C3_BYTES:
        raise FormatError(f"C3 is {len(c3)} bytes long instead of {C3_BYTES}")
    return c3


def encode_c1(curve: Curve, c1: bytes, format: str) -> bytes:
    """Write C1 in the form that the name of a format starts with."""
    if format.startswith("c1"):
        return c1
    return encode_point(curve, c1, format.startswith("compressed-"))
