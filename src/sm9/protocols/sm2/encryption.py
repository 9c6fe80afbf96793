"""SM2 public-key encryption. The cofactor is 1, so steps A3 and B2 have nothing to check."""

import hmac

from sm9.arguments import as_bytes, as_ciphertext
from sm9.curves.parameters import SM2
from sm9.engines.elements import GENERATOR, Base
from sm9.engines.interface import Engine
from sm9.errors import DecryptionError, Error, FormatError
from sm9.formats import refusals
from sm9.formats.messages.sm2_messages import Ciphertext, decode_ciphertext, encode_ciphertext
from sm9.primitives import sm3
from sm9.primitives.hashing import is_zero, xor
from sm9.protocols import key_streams
from sm9.protocols.columns import each, on_valid
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Operation, Rows, no_bases
from sm9.protocols.sm2.signature import public_bases


def _c3(shared: bytes, message: bytes) -> bytes:
    """Return Hash(x2 ‖ M ‖ y2)."""
    return sm3.new(shared[:32] + message + shared[32:]).digest()


def _check_message(message: object) -> bytes:
    return key_streams.check_message(as_bytes(message, "message"))


def _encrypt(
    engine: Engine, rows: Rows[Base, bytes], format: str, draw: Draw
) -> list[bytes | None]:
    """GB/T 32918.4, encryption."""

    def output(message: bytes, c1: bytes, shared: bytes, t: bytes) -> bytes | None:
        if is_zero(t):
            return None
        c2 = xor(message, t)  # A6
        c3 = _c3(shared, message)  # A7
        return encode_ciphertext(Ciphertext(c1, c3, c2), format)  # A8

    publics, messages = zip(*rows)
    k = draw(SM2.order, len(rows))  # A1
    c1 = engine.multiply_fixed(GENERATOR[SM2], k)  # A2: C1 = [k]G
    shared = engine.multiply_fixed(publics, k)  # A4: (x2, y2) = [k]PB
    t = engine.kdf(shared, list(map(len, messages)))  # A5: t = KDF(x2 ‖ y2, klen), not all zero
    return list(map(output, messages, c1, shared, t))


def _failure() -> DecryptionError:
    return DecryptionError(
        "decryption failed: check that the data is whole and unchanged, and that it was encrypted "
        "to this key"
    )


def _read(row: tuple[bytes, bytes]) -> tuple[bytes, list[Ciphertext]]:
    """Return d and the readings, which differ only in the order of C2 and C3."""
    try:
        readings = decode_ciphertext(row[1])
    except FormatError as error:
        raise refusals.named_or(error, _failure()) from None
    key_streams.check_c2(readings[0].c2)
    return row[0], readings


def _decrypt(
    engine: Engine, rows: Rows[bytes, bytes], options: None, _: Draw
) -> list[bytes | Error]:
    """GB/T 32918.4, decryption. C3 says which reading was meant."""

    def derive(rows: list[tuple[bytes, list[Ciphertext]]]) -> list[bytes | Error]:
        d, readings = zip(*rows)
        shared = engine.multiply(SM2, [ways[0].c1 for ways in readings], d)  # B3: [dB]C1
        t = engine.kdf(shared, [len(ways[0].c2) for ways in readings])  # B4: not all zero
        return each(output, zip(readings, shared, t))

    def output(row: tuple[list[Ciphertext], bytes, bytes]) -> bytes:
        readings, shared, t = row
        for _, c3, c2 in readings:
            message = xor(c2, t)  # B5
            if hmac.compare_digest(_c3(shared, message), c3) and not is_zero(t):  # B6: u = C3
                return message  # B7
        raise _failure()

    return on_valid(derive, each(_read, rows))  # B1: C1 is on the curve


ENCRYPT: Operation[Base, bytes, str, bytes] = Operation(
    "encrypt", _encrypt, _check_message, public_bases, 0.7
)
DECRYPT: Operation[bytes, bytes, None, bytes] = Operation(
    "decrypt", _decrypt, as_ciphertext, no_bases, 0.65
)
