"""SM9 key encapsulation, on which its encryption is built."""

from __future__ import annotations

from collections.abc import Sequence

from sm9.curves.parameters import G1
from sm9.engines.interface import IDENTITY, Base, Column, Engine
from sm9.errors import DecryptionError, Error, FormatError
from sm9.fields.prime import N
from sm9.formats.messages.sm9_messages import decode_capsule
from sm9.primitives.hashing import is_zero
from sm9.protocols import nonces
from sm9.protocols.columns import each, on_valid, until_done
from sm9.protocols.sm9.identities import identity_multiples, no_key_exists


def failure() -> DecryptionError:
    """Return the one error of every failed decryption, so that none tells an attacker why."""
    return DecryptionError(
        "decryption failed: check that the data is whole and unchanged, that it was encrypted to "
        "this key's identity and hid under the same master key, and the mode of a raw ciphertext"
    )


def encapsulate(
    engine: Engine, public: Base, items: Sequence[tuple[bytes, int]], hid: int, extra: int = 0
) -> list[tuple[bytes, bytes] | Error]:
    """Return (K, C) for each (identity, length).

    K = KDF(C + g^r + ID) has `length` bytes that are not all zero, and then `extra` more.
    """
    g = engine.master_pairing(public)

    def attempt(items: Sequence[tuple[bytes, int]]) -> list[tuple[bytes, bytes] | Error | None]:
        identities, lengths = zip(*items)
        r = nonces.random_scalars(N, len(items))
        c = identity_multiples(engine, public, identities, hid, r)
        inputs = list(map(b"".join, zip(c, engine.multiply_fixed(g, r), identities)))
        keys = engine.kdf(inputs, [length + extra for length in lengths])
        return [
            no_key_exists(identity)
            if point == IDENTITY[G1]
            else (None if is_zero(key[:length]) else (key, point))
            for (identity, length), key, point in zip(items, keys, c)
        ]

    return until_done(attempt, items)


def recover(
    engine: Engine, key: Base, identity: bytes, c: Column, lengths: Sequence[int]
) -> Column:
    """Return KDF(C + e(C, de) + ID) for validated points C."""
    w = engine.pair((c, key))
    return engine.kdf([point + value + identity for point, value in zip(c, w)], lengths)


def _parse(capsule: bytes) -> bytes:
    try:
        return decode_capsule(capsule)
    except FormatError as error:
        raise DecryptionError(f"the capsule is malformed: {error}") from None


def decapsulate(
    engine: Engine, key: Base, identity: bytes, capsules: Column, length: int
) -> list[bytes | Error]:
    def open_all(c: list[bytes]) -> list[bytes | Error]:
        keys = recover(engine, key, identity, c, [length] * len(c))
        return [failure() if is_zero(k) else k for k in keys]

    return on_valid(open_all, each(_parse, capsules))
