"""SM9 public-key encryption: a KEM key K1 + K2, then C2 under K1 and the MAC C3 under K2."""

from __future__ import annotations

import hmac
from collections.abc import Callable, Sequence

from sm9 import limits
from sm9.engines.interface import Base, Column, Engine
from sm9.errors import DecryptionError, Error, FormatError
from sm9.formats.messages.sm9_messages import Ciphertext, decode_ciphertext, encode_ciphertext
from sm9.primitives import sm3
from sm9.primitives.hashing import resume, xor
from sm9.protocols.columns import each, on_valid
from sm9.protocols.sm9 import kem

_SM4_KEY_BYTES = 16
_MAC_KEY_BYTES = 32

MACS: dict[str, Callable[[bytes, bytes], bytes]] = {
    "standard": lambda key, c2: resume(c2, key).digest(),
    "gmssl": lambda key, c2: hmac.new(key, c2, sm3).digest(),
}


def check_stream_length(message: bytes) -> None:
    """Refuse a message for which a KDF key stream cannot be made."""
    if not message:
        raise FormatError(
            "an empty message cannot be encrypted with a key stream, as the standard requires a "
            "non-zero one; use encrypt_stream, or for SM9 an SM4 mode"
        )
    if len(message) > limits.KDF_BYTES:
        raise FormatError(
            f"a key stream covers at most {limits.KDF_BYTES} bytes; use encrypt_stream for more"
        )


def _k1_length(mode: str, text: bytes) -> int:
    return len(text) if mode == "xor" else _SM4_KEY_BYTES


def encrypt(
    engine: Engine,
    public: Base,
    items: Sequence[tuple[bytes, bytes]],
    hid: int,
    mode: str,
    format: str,
    mac: str,
) -> list[bytes | Error]:
    """Return a ciphertext for each (identity, message)."""

    def check(item: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
        if mode == "xor":
            check_stream_length(item[1])
        return item

    def seal(message: bytes, key: bytes, c1: bytes) -> bytes:
        k1, k2 = key[:-_MAC_KEY_BYTES], key[-_MAC_KEY_BYTES:]
        if mode == "xor":
            c2 = xor(message, k1)
        else:
            from sm9.primitives import sm4

            c2 = sm4.encrypt(mode, k1, message)
        return encode_ciphertext(Ciphertext(mode, c1, MACS[mac](k2, c2), c2), format)

    def seal_all(items: list[tuple[bytes, bytes]]) -> list[bytes | Error]:
        wanted = [(identity, _k1_length(mode, message)) for identity, message in items]
        secrets = kem.encapsulate(engine, public, wanted, hid, _MAC_KEY_BYTES)
        return [
            secret if isinstance(secret, Error) else seal(message, *secret)
            for (_, message), secret in zip(items, secrets)
        ]

    return on_valid(seal_all, each(check, items))


def _readings(data: bytes, mode: str | None) -> list[tuple[str, Ciphertext]]:
    """Return the ways to read a ciphertext that agree with `mode`: nearly always one."""
    try:
        readings = [(c.mode or mode or "xor", c) for c in [decode_ciphertext(data)]]
    except FormatError:
        readings = []
    readings = [(found, c) for found, c in readings if mode in (None, found)]
    if not readings:
        raise kem.failure()
    if any(_k1_length(found, c.c2) > limits.KDF_BYTES for found, c in readings):
        raise DecryptionError(f"an XOR ciphertext holds at most {limits.KDF_BYTES} bytes")
    return readings


def _open(mode: str, ciphertext: Ciphertext, key: bytes) -> bytes | None:
    """Return the plaintext if either MAC authenticates it.

    An all-zero or empty K1 is accepted, although we never write one, because other
    implementations do.
    """
    k1, k2 = key[:-_MAC_KEY_BYTES], key[-_MAC_KEY_BYTES:]
    if not any(hmac.compare_digest(mac(k2, ciphertext.c2), ciphertext.c3) for mac in MACS.values()):
        return None
    if mode == "xor":
        return xor(ciphertext.c2, k1)
    from sm9.primitives import sm4

    try:
        return sm4.decrypt(mode, k1, ciphertext.c2)
    except FormatError:
        return None


def decrypt(
    engine: Engine, key: Base, identity: bytes, ciphertexts: Column, mode: str | None
) -> list[bytes | Error]:
    def open_all(items: list[list[tuple[str, Ciphertext]]]) -> list[bytes | Error]:
        flat = [reading for readings in items for reading in readings]
        lengths = [_k1_length(found, c.c2) + _MAC_KEY_BYTES for found, c in flat]
        keys = iter(kem.recover(engine, key, identity, [c.c1 for _, c in flat], lengths))
        results: list[bytes | Error] = []
        for readings in items:
            opened = [m for r in readings if (m := _open(*r, next(keys))) is not None]
            results.append(opened[0] if opened else kem.failure())
        return results

    return on_valid(open_all, each(lambda data: _readings(data, mode), ciphertexts))
