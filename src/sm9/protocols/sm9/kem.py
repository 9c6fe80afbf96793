"""SM9 key encapsulation, whose first steps its encryption and sealed values share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sm9.curves import G1
from sm9.engines import GENERATOR, IDENTITY, Base, Column, Engine
from sm9.errors import DecryptionError, Error, Step
from sm9.fields.prime import N
from sm9.formats.messages.sm9_messages import decode_capsule, encode_capsule
from sm9.primitives.hashing import is_zero
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Bases, Cost, Operation
from sm9.protocols.sm9.identities import (
    ID,
    PrivatePoint,
    hash_identities,
    identity_multiples,
    no_key_exists,
)


class KemOptions(NamedTuple):
    length: int
    hid: int
    format: str


def failure(cause: str = "") -> DecryptionError:
    """Return the error of a damaged ciphertext. It hides the `cause`, which could aid a forger."""
    return DecryptionError("decryption failed", step=Step.CHECK_CIPHERTEXT)


def send(
    engine: Engine, publics: Sequence[Base], identities: Column, hid: int, draw: Draw
) -> tuple[Column, Column]:
    """Steps A1 to A5. Return C, and C ‖ w ‖ ID for the KDF. C is infinity if ID has no key."""
    h1 = hash_identities(engine, identities, hid)  # A1: Q = [h1]P1 + Ppub-e
    r = draw(N, len(identities))  # A2
    c = identity_multiples(engine, publics, h1, r)  # A3: C = [r]Q
    g = engine.master_pairing(publics)  # A4: g = e(Ppub-e, P2)
    w = engine.power_fixed(g, r)  # A5: w = g^r
    return c, engine.concatenate(c, w, identities)


def receive(engine: Engine, de: Sequence[PrivatePoint], c: Column) -> Column:
    """Step B2, for validated points C. Return C ‖ w' ‖ ID for the KDF."""
    w = de[0].pair(engine, de, c)  # B2: w' = e(C, de)
    return engine.concatenate(c, w, [*map(ID, de)])


def sender_bases(engine: Engine, public: Base) -> Bases:
    return Bases([*engine.master_pairing([public]), public, GENERATOR[G1]])


def receiver_bases(engine: Engine, de: PrivatePoint) -> Bases:
    return Bases(paired=[de.base])


def _encapsulate(
    engine: Engine, publics: Sequence[Base], identities: Column, options: KemOptions, draw: Draw
) -> Iterable[tuple[bytes, bytes]]:
    """GB/T 38635.2, key encapsulation."""
    c, z = send(engine, publics, identities, options.hid, draw)  # A1 to A5
    k = engine.kdf(z, [options.length] * len(c))  # A6: K = KDF(C ‖ w ‖ ID, klen)
    return zip(c, k)


def _write_capsule(
    identity: bytes, computed: tuple[bytes, bytes], options: KemOptions
) -> tuple[bytes, bytes] | Error | None:
    c, k = computed
    if c == IDENTITY[G1]:
        return no_key_exists(identity)
    return None if is_zero(k) else (k, encode_capsule(c, options.format))  # A6, A7


ENCAPSULATE: Operation[Base, bytes, KemOptions, tuple[bytes, bytes]] = Operation(
    None, _encapsulate, _write_capsule, Cost(250, 52), sender_bases
)


def _malformed(cause: str) -> DecryptionError:
    return DecryptionError(f"the capsule is malformed: {cause}")


def _read_capsule(capsule: bytes, length: int) -> bytes:
    return decode_capsule(capsule)  # B1: C is in G1


def _decapsulate(
    engine: Engine, keys: Sequence[PrivatePoint], c: Column, length: int, _: Draw
) -> Column:
    """GB/T 38635.2, decapsulation."""
    z = receive(engine, keys, c)  # B2
    return engine.kdf(z, [length] * len(c))  # B3: K' = KDF(C ‖ w' ‖ ID, klen)


def _write_key(c: bytes, k: bytes, length: int) -> bytes | Error:
    return failure() if is_zero(k) else k  # B3, B4


DECAPSULATE: Operation[PrivatePoint, bytes, int, bytes] = Operation(
    _read_capsule, _decapsulate, _write_key, Cost(1550, 160), receiver_bases, malformed=_malformed
)
