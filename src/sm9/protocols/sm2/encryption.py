"""SM2 public-key encryption. The cofactor is 1, so steps A3 and B2 have nothing to check."""

import hmac
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import itemgetter

from sm9.arguments import check_stream_c2
from sm9.curves import SM2
from sm9.engines import GENERATOR, Base, Column, Engine
from sm9.errors import DecryptionError, Error
from sm9.formats.messages.sm2_messages import Sm2Ciphertext, decode_ciphertext, encode_ciphertext
from sm9.primitives.hashing import is_zero
from sm9.protocols.columns import columns_of, xor_columns
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Cost, Operation
from sm9.protocols.sm2.signature import public_bases

_FIRST = itemgetter(0)


def _framed(shared: bytes, message: bytes) -> bytes:
    """Return x2 ‖ M ‖ y2, whose hash is C3."""
    return shared[:32] + message + shared[32:]


def _encrypt(
    engine: Engine, publics: Sequence[Base], messages: Column, format: str, draw: Draw
) -> Iterable[tuple[bytes, bytes, bytes, bytes]]:
    """GB/T 32918.4, encryption."""
    k = draw(SM2.order, len(messages))  # A1
    c1 = engine.multiply_fixed(GENERATOR[SM2], k)  # A2: C1 = [k]G
    shared = engine.multiply_fixed(publics, k)  # A4: (x2, y2) = [k]PB
    t = engine.kdf(shared, [*map(len, messages)])  # A5: t = KDF(x2 ‖ y2, klen)
    c2 = xor_columns(engine, messages, t)  # A6: C2 = M ⊕ t
    c3 = engine.sm3([*map(_framed, shared, messages)])  # A7: C3 = Hash(x2 ‖ M ‖ y2)
    return zip(t, c1, c3, c2)


def _write_ciphertext(
    row: object, computed: tuple[bytes, bytes, bytes, bytes], format: str
) -> bytes | None:
    t, c1, c3, c2 = computed
    return None if is_zero(t) else encode_ciphertext((c1, c3, c2), format)  # A5, A8


ENCRYPT: Operation[Base, bytes, str, bytes] = Operation(
    None, _encrypt, _write_ciphertext, Cost(700, 45), public_bases
)


def _failure(cause: str = "") -> DecryptionError:
    return DecryptionError(
        "decryption failed: check that the data is whole and unchanged, and that it was encrypted "
        "to this key"
    )


def _read_ciphertext(data: bytes, options: None) -> list[Sm2Ciphertext]:
    """Return each way to read a ciphertext. A raw one may be C1 ‖ C3 ‖ C2 or C1 ‖ C2 ‖ C3."""
    readings = decode_ciphertext(data)  # B1: C1 is on the curve
    check_stream_c2(readings[0].c2)
    return readings


def _decrypt(
    engine: Engine, d: Column, rows: Sequence[list[Sm2Ciphertext]], options: None, draw: Draw
) -> list[bytes | None]:
    """GB/T 32918.4, decryption. The columns hold the first reading of each ciphertext."""
    c1, _, c2 = columns_of([*map(_FIRST, rows)])
    shared = engine.multiply(SM2, c1, d)  # B3: (x2, y2) = [dB]C1
    t = engine.kdf(shared, [*map(len, c2)])  # B4: t = KDF(x2 ‖ y2, klen)
    messages = xor_columns(engine, c2, t)  # B5: M' = C2 ⊕ t
    u = engine.sm3([*map(_framed, shared, messages)])  # B6: u = Hash(x2 ‖ M' ‖ y2)
    return [*map(_confirmed, repeat(engine), rows, shared, t, messages, u)]


def _confirmed(
    engine: Engine, readings: list[Sm2Ciphertext], shared: bytes, t: bytes, message: bytes, u: bytes
) -> bytes | None:
    """Return the message of the first reading whose C3 is right, or None."""
    for reading in readings:
        if reading is not readings[0]:
            message = engine.xor(reading.c2, t)
            (u,) = engine.sm3([_framed(shared, message)])
        if hmac.compare_digest(u, reading.c3) and not is_zero(t):  # B6: u = C3; B4
            return message
    return None


def _write_message(readings: object, message: bytes | None, options: None) -> bytes | Error:
    return _failure() if message is None else message  # B7


DECRYPT: Operation[bytes, bytes, None, bytes] = Operation(
    _read_ciphertext, _decrypt, _write_message, Cost(650, 45), malformed=_failure
)
