"""The layouts of SM2 signatures and ciphertexts. Points go in and come out bare."""

from contextlib import suppress
from typing import NamedTuple

from sm9.curves.encoding import check_point
from sm9.curves.parameters import SM2
from sm9.errors import FormatError, Step
from sm9.formats import der
from sm9.formats.der import INTEGER, OCTET_STRING, SEQUENCE, decode_unsigned, encode_unsigned
from sm9.formats.messages.raw_c1 import C3_BYTES, encode_c1, has_bare_c1, split_c1

# "raw" is another name for the format that follows it.
SIGNATURE_FORMATS = ("der", "raw", "r-s")
CIPHERTEXT_FORMATS = (
    "der",
    "raw",
    "04-c1c3c2",
    "04-c1c2c3",
    "c1c3c2",
    "c1c2c3",
    "compressed-c1c3c2",
    "compressed-c1c2c3",
)


class Ciphertext(NamedTuple):
    """The parts of a ciphertext."""

    c1: bytes
    c3: bytes
    c2: bytes


def encode_signature(r: bytes, s: bytes, format: str) -> bytes:
    """Write the signature (r, s), given as 32 bytes each."""
    if format != "der":
        return r + s
    body = encode_unsigned(r) + encode_unsigned(s)
    return b"\x30%c%b" % (len(body), body)


def _decode_der_signature(data: bytes) -> tuple[bytes, bytes]:
    r, s = der.decode_sequence(data, INTEGER, INTEGER)
    return decode_unsigned(r), decode_unsigned(s)


def _strict_readings(data: bytes) -> list[tuple[bytes, bytes]]:
    if len(data) != 64:
        if data[:1] != b"\x30":
            raise FormatError(f"an SM2 signature is DER, or 64 raw bytes; this is {len(data)}")
        return [_decode_der_signature(data)]
    readings = [(data[:32], data[32:])]
    if data[0] == SEQUENCE:
        with suppress(FormatError):
            readings.append(_decode_der_signature(data))
    return readings


def _lenient_readings(data: bytes) -> list[tuple[bytes, bytes]]:
    """Read padded or unsigned DER integers, and r + s with leading zero bytes dropped."""
    pairs = []
    if 62 <= len(data) < 64:
        pairs += [(data[:split], data[split:]) for split in range(len(data) - 32, 33)]
    with suppress(FormatError):
        r, s = (field.lstrip(b"\0") for field in der.decode_sequence(data, INTEGER, INTEGER))
        pairs.append((r, s))
    return [(r.rjust(32, b"\0"), s.rjust(32, b"\0")) for r, s in pairs if max(len(r), len(s)) <= 32]


def decode_signature(data: bytes, lenient: bool = False) -> list[tuple[bytes, bytes]]:
    """Return each reading (r, s) of a signature: 64 bytes can be DER as well as r + s."""
    try:
        readings = _strict_readings(data)
    except FormatError as error:
        if not (readings := _lenient_readings(data)):
            raise
        if not lenient:
            raise FormatError(*error.args, step=Step.BE_LENIENT) from None
    return list(dict.fromkeys(readings + _lenient_readings(data))) if lenient else readings


def encode_ciphertext(ciphertext: Ciphertext, format: str) -> bytes:
    """Write a ciphertext."""
    c1, c3, c2 = ciphertext
    if format == "der":
        head = b"%b%b\x04\x20%b" % (encode_unsigned(c1[:32]), encode_unsigned(c1[32:]), c3)
        return der.encode(SEQUENCE, head + der.encode(OCTET_STRING, c2))
    head = encode_c1(SM2, c1, format)
    return head + c2 + c3 if format.endswith("c2c3") else head + c3 + c2


def _decode_der_ciphertext(data: bytes) -> Ciphertext:
    x, y, c3, c2 = der.decode_sequence(data, INTEGER, INTEGER, OCTET_STRING, OCTET_STRING)
    if len(c3) != C3_BYTES:
        raise FormatError(f"C3 is {len(c3)} bytes long instead of {C3_BYTES}")
    return Ciphertext(check_point(SM2, decode_unsigned(x) + decode_unsigned(y)), c3, c2)


def ciphertext_readings(data: bytes) -> dict[str, Ciphertext]:
    """Return each reading of a ciphertext whose C1 is on the curve, by the name of its format.

    Only the private key can tell the order of C2 and C3 in a raw ciphertext, so it has two.
    """
    if data[:1] == b"\x30":
        try:
            return {"der": _decode_der_ciphertext(data)}
        except FormatError:
            if not has_bare_c1(SM2, data):
                raise
    form, c1, rest = split_c1(SM2, data)
    return {
        form + "c1c3c2": Ciphertext(c1, rest[:C3_BYTES], rest[C3_BYTES:]),
        form + "c1c2c3": Ciphertext(c1, rest[-C3_BYTES:], rest[:-C3_BYTES]),
    }


def decode_ciphertext(data: bytes) -> list[Ciphertext]:
    """Return each reading of a ciphertext whose C1 is on the curve. They share that C1."""
    return list(ciphertext_readings(data).values())
