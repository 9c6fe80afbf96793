"""SM9 key encapsulation, whose first steps its encryption and sealed values share."""

from collections.abc import Sequence
from typing import NamedTuple

from sm9.arguments import as_bytes, as_identity
from sm9.curves.parameters import G1, G2
from sm9.engines.elements import GENERATOR, IDENTITY, Base
from sm9.engines.interface import Column, Engine
from sm9.errors import DecryptionError, Error, FormatError, Step
from sm9.fields.prime import N
from sm9.formats import refusals
from sm9.formats.messages.sm9_messages import decode_capsule, encode_capsule
from sm9.primitives.hashing import is_zero
from sm9.protocols.columns import each, on_valid
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Bases, Operation, Rows
from sm9.protocols.sm9.identities import (
    PrivatePoint,
    fixed_base,
    hash_identities,
    identity_multiples,
    no_key_exists,
    pair_with_key,
)


class Receiver(NamedTuple):
    identity: bytes
    de: PrivatePoint


class Options(NamedTuple):
    length: int
    hid: int
    format: str


def failure() -> DecryptionError:
    """Return the one error of every failed decryption, so that none tells an attacker why."""
    return DecryptionError("decryption failed", step=Step.CHECK_CIPHERTEXT)


def send(
    engine: Engine, publics: Sequence[Base], identities: Column, hid: int, draw: Draw
) -> tuple[Column, Column]:
    """Steps A1 to A5. Return C, and C ‖ w ‖ ID for the KDF. C is infinity if ID has no key."""
    h1 = hash_identities(engine, identities, [hid] * len(identities))  # A1: Q = [h1]P1 + Ppub-e
    r = draw(N, len(identities))  # A2
    c = identity_multiples(engine, publics, h1, r)  # A3: C = [r]Q
    g = engine.master_pairing(publics)  # A4: g = e(Ppub-e, P2)
    w = engine.power_fixed(g, r)  # A5: w = g^r
    return c, list(map(b"".join, zip(c, w, identities)))


def receive(engine: Engine, keys: Sequence[Receiver], c: Column) -> Column:
    """Step B2, for validated points C. Return C ‖ w' ‖ ID for the KDF."""
    identities, de = zip(*keys)
    w = pair_with_key(engine, c, de)  # B2: w' = e(C, de)
    return list(map(b"".join, zip(c, w, identities)))


def sender_bases(engine: Engine, public: Base) -> Bases:
    return Bases([*engine.master_pairing([public]), public, GENERATOR[G1]])


def receiver_bases(engine: Engine, key: Receiver) -> Bases:
    return Bases(paired=[fixed_base(key.de, G2)])


def _encapsulate(
    engine: Engine, rows: Rows[Base, bytes], options: Options, draw: Draw
) -> list[tuple[bytes, bytes] | Error | None]:
    """GB/T 38635.2, key encapsulation."""

    def output(identity: bytes, c: bytes, k: bytes) -> tuple[bytes, bytes] | Error | None:
        if c == IDENTITY[G1]:
            return no_key_exists(identity)
        return None if is_zero(k) else (k, encode_capsule(c, options.format))

    publics, identities = zip(*rows)
    c, z = send(engine, publics, identities, options.hid, draw)  # A1 to A5
    k = engine.kdf(z, [options.length] * len(rows))  # A6: K = KDF(C ‖ w ‖ ID, klen), not all zero
    return list(map(output, identities, c, k))  # A7


def _check_capsule(capsule: object) -> bytes:
    return as_bytes(capsule, "capsule")


def _read(row: tuple[Receiver, bytes]) -> tuple[Receiver, bytes]:
    try:
        return row[0], decode_capsule(row[1])
    except FormatError as error:
        malformed = DecryptionError(f"the capsule is malformed: {error}")
        raise refusals.named_or(error, malformed) from None


def _decapsulate(
    engine: Engine, rows: Rows[Receiver, bytes], length: int, _: Draw
) -> list[bytes | Error]:
    """GB/T 38635.2, decapsulation."""

    def derive(rows: list[tuple[Receiver, bytes]]) -> list[bytes | Error]:
        keys, c = zip(*rows)
        z = receive(engine, keys, c)  # B2
        k = engine.kdf(z, [length] * len(rows))  # B3: K' = KDF(C ‖ w' ‖ ID, klen), not all zero
        return [failure() if is_zero(key) else key for key in k]  # B4

    return on_valid(derive, each(_read, rows))  # B1: C is in G1


ENCAPSULATE: Operation[Base, bytes, Options, tuple[bytes, bytes]] = Operation(
    "encapsulate", _encapsulate, as_identity, sender_bases, 0.25
)
DECAPSULATE: Operation[Receiver, bytes, int, bytes] = Operation(
    "decapsulate", _decapsulate, _check_capsule, receiver_bases, 1.55
)
