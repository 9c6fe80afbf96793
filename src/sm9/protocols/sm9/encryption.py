"""SM9 public-key encryption: a KEM key K1 ‖ K2, then C2 under K1 and the MAC C3 under K2."""

import hmac
from collections.abc import Callable
from typing import NamedTuple

from sm9 import forks
from sm9.arguments import as_bytes, as_ciphertext, as_fields, as_identity
from sm9.curves.parameters import G1
from sm9.engines.elements import IDENTITY, Base
from sm9.engines.interface import Engine
from sm9.errors import DecryptionError, Error, FormatError
from sm9.formats import refusals
from sm9.formats.messages.sm9_messages import Ciphertext, decode_ciphertext, encode_ciphertext
from sm9.primitives import sm3
from sm9.primitives.hashing import is_zero, resume, xor
from sm9.protocols import key_streams
from sm9.protocols.columns import each, on_valid
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Operation, Rows
from sm9.protocols.sm9 import kem, sealing
from sm9.protocols.sm9.identities import no_key_exists
from sm9.protocols.sm9.kem import Receiver

_SM4_KEY_BYTES = 16
_K2_BYTES = 32

MACS: dict[str, Callable[[bytes, bytes], bytes]] = {
    "standard": lambda key, c2: resume(c2, key).digest(),
    "gmssl": lambda key, c2: hmac.new(key, c2, sm3).digest(),
}

Addressed = tuple[bytes, bytes]
"""An identity and a message."""


class Options(NamedTuple):
    hid: int
    mode: str
    format: str
    mac: str


class Pins(NamedTuple):
    """What the receiver knows of the message, where the MAC does not cover it."""

    mode: str | None
    length: int | None


def _klen(mode: str, text: bytes) -> int:
    return (len(text) if mode == "xor" else _SM4_KEY_BYTES) + _K2_BYTES


def _encipher(mode: str, k1: bytes, message: bytes) -> bytes:
    if mode == "xor":
        return xor(message, k1)
    with forks.held_off():
        from sm9.primitives import sm4
    return sm4.encrypt(mode, k1, message)


def _decipher(mode: str, k1: bytes, c2: bytes) -> bytes | None:
    if mode == "xor":
        return xor(c2, k1)
    with forks.held_off():
        from sm9.primitives import sm4
    try:
        return sm4.decrypt(mode, k1, c2)
    except FormatError:
        return None


def _check_addressed(item: object) -> Addressed:
    identity, message = as_fields(item, "identity", "message")
    return as_identity(identity), as_bytes(message, "message")


def _encrypt(
    engine: Engine, rows: Rows[Base, Addressed], options: Options, draw: Draw
) -> list[bytes | Error | None]:
    """GB/T 38635.2, encryption."""
    hid, mode, format, mac = options

    def fit(row: tuple[Base, Addressed]) -> tuple[Base, bytes, bytes]:
        public, (identity, message) = row
        return public, identity, key_streams.check_message(message) if mode == "xor" else message

    def derive(rows: list[tuple[Base, bytes, bytes]]) -> list[bytes | Error | None]:
        publics, identities, messages = zip(*rows)
        c1, z = kem.send(engine, publics, identities, hid, draw)  # A1 to A5
        k = engine.kdf(z, [_klen(mode, m) for m in messages])  # A6: K = KDF(C1 ‖ w ‖ ID, klen)
        return list(map(output, identities, messages, c1, k))

    def output(identity: bytes, message: bytes, c1: bytes, k: bytes) -> bytes | Error | None:
        if c1 == IDENTITY[G1]:
            return no_key_exists(identity)
        k1, k2 = k[:-_K2_BYTES], k[-_K2_BYTES:]
        if is_zero(k1):
            return None
        c2 = _encipher(mode, k1, message)  # A6: C2 = M ⊕ K1, or Enc(K1, M)
        c3 = MACS[mac](k2, c2)  # A7: C3 = MAC(K2, C2)
        return encode_ciphertext(Ciphertext(mode, c1, c3, c2), format)  # A8

    return on_valid(derive, each(fit, rows))


def _decrypt(
    engine: Engine, rows: Rows[Receiver, bytes], pins: Pins, _: Draw
) -> list[bytes | Error]:
    """GB/T 38635.2, decryption. Either MAC will do, and so will a zero K1, which peers write."""

    def read(row: tuple[Receiver, bytes]) -> tuple[Receiver, str, Ciphertext]:
        try:
            ciphertext = decode_ciphertext(row[1])  # B1: C1 is in G1
        except FormatError as error:
            if sealing.looks_sealed(row[1]):
                raise DecryptionError("this looks like a sealed value; use unseal") from None
            raise refusals.named_or(error, kem.failure()) from None
        mode = ciphertext.mode or pins.mode or "xor"
        if pins.mode not in (None, mode):
            raise kem.failure()
        if mode == "xor":
            key_streams.check_c2(ciphertext.c2)
            # Before the MAC, so that not even the time says whether a shortened C2 passes it.
            if pins.length not in (None, len(ciphertext.c2)):
                raise kem.failure()
        return row[0], mode, ciphertext

    def derive(rows: list[tuple[Receiver, str, Ciphertext]]) -> list[bytes | Error]:
        keys, modes, ciphertexts = zip(*rows)
        z = kem.receive(engine, keys, [c.c1 for c in ciphertexts])  # B2
        k = engine.kdf(z, [_klen(mode, c.c2) for _, mode, c in rows])  # B3: K' = K1' ‖ K2'
        return each(output, zip(modes, ciphertexts, k))

    def output(row: tuple[str, Ciphertext, bytes]) -> bytes:
        mode, (_, _, c3, c2), k = row
        k1, k2 = k[:-_K2_BYTES], k[-_K2_BYTES:]
        # B4 comes first here: u = MAC(K2', C2) must be C3 before anything is deciphered.
        if any(hmac.compare_digest(mac(k2, c2), c3) for mac in MACS.values()):
            message = _decipher(mode, k1, c2)  # B3: M' = C2 ⊕ K1', or Dec(K1', C2)
            if message is not None and pins.length in (None, len(message)):
                return message  # B5
        raise kem.failure()

    return on_valid(derive, each(read, rows))


ENCRYPT: Operation[Base, Addressed, Options, bytes] = Operation(
    "encrypt", _encrypt, _check_addressed, kem.sender_bases, 0.28
)
DECRYPT: Operation[Receiver, bytes, Pins, bytes] = Operation(
    "decrypt", _decrypt, as_ciphertext, kem.receiver_bases, 1.55
)
