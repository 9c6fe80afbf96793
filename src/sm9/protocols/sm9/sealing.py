"""Sealed values: the standard's KEM, then SM4-GCM with associated data. See docs/formats.md.

    01 ‖ C, compressed ‖ SM4-GCM(K, IV, M, associated data) ‖ tag
    K ‖ IV = KDF("sm9 seal" ‖ 01 ‖ C ‖ w ‖ ID, 28 bytes)

The standard's own KDF inputs start with C, so no other use of a capsule yields any part of K.
"""

from sm9 import forks
from sm9.arguments import as_bytes, as_fields, as_identity
from sm9.curves.encoding import decode_point, encode_point
from sm9.curves.parameters import G1
from sm9.engines.elements import IDENTITY, Base
from sm9.engines.interface import Column, Engine
from sm9.errors import DecryptionError, Error, FormatError
from sm9.formats import refusals
from sm9.protocols.columns import each, on_valid
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Operation, Rows
from sm9.protocols.sm9 import kem
from sm9.protocols.sm9.identities import no_key_exists
from sm9.protocols.sm9.kem import Receiver

_VERSION = b"\1"
_LABEL = b"sm9 seal" + _VERSION
_KEY_BYTES, _IV_BYTES = 16, 12
_HEAD_BYTES, _TAG_BYTES = 34, 16

Plain = tuple[bytes, bytes, bytes]
"""An identity, a message and associated data."""
Sealed = tuple[bytes, bytes]
"""A sealed value and associated data."""


def _derive(engine: Engine, z: Column) -> list[tuple[bytes, bytes]]:
    streams = engine.kdf([_LABEL + shared for shared in z], [_KEY_BYTES + _IV_BYTES] * len(z))
    return [(stream[:_KEY_BYTES], stream[_KEY_BYTES:]) for stream in streams]


def _check_plain(item: object) -> Plain:
    if isinstance(item, tuple | list) and len(item) == 2:
        item = (*item, b"")
    identity, message, bound = as_fields(item, "identity", "message", "associated_data")
    return as_identity(identity), as_bytes(message, "message"), as_bytes(bound, "associated_data")


def _seal(engine: Engine, rows: Rows[Base, Plain], hid: int, draw: Draw) -> list[bytes | Error]:
    with forks.held_off():
        from sm9.primitives.sm4 import encrypt_gcm

    def output(item: Plain, c: bytes, key: tuple[bytes, bytes]) -> bytes | Error:
        identity, message, bound = item
        if c == IDENTITY[G1]:
            return no_key_exists(identity)
        return _VERSION + encode_point(G1, c, compressed=True) + encrypt_gcm(*key, message, bound)

    publics, items = zip(*rows)
    c, z = kem.send(engine, publics, [item[0] for item in items], hid, draw)  # A1 to A5
    return list(map(output, items, c, _derive(engine, z)))


def _check_sealed(item: object) -> Sealed:
    is_pair = isinstance(item, tuple | list)
    sealed, bound = as_fields(item, "sealed", "associated_data") if is_pair else (item, b"")
    return as_bytes(sealed, "sealed"), as_bytes(bound, "associated_data")


def _failure() -> DecryptionError:
    return DecryptionError(
        "unsealing failed; check the associated data, that the value is whole and unchanged, and "
        "that it was sealed to this key's identity and hid under the same master key"
    )


def looks_sealed(data: bytes) -> bool:
    is_long_enough = len(data) >= _HEAD_BYTES + _TAG_BYTES
    return is_long_enough and data[:2] in (_VERSION + b"\2", _VERSION + b"\3")


def _read(row: tuple[Receiver, Sealed]) -> tuple[Receiver, bytes, Sealed]:
    key, (sealed, bound) = row
    if sealed[:1] != _VERSION:
        other = DecryptionError(
            "this is not a sealed value, which starts with the byte 01; a ciphertext needs decrypt"
        )
        raise refusals.named_or(refusals.named(sealed), other)
    if not looks_sealed(sealed):
        raise _failure()
    try:
        return key, decode_point(G1, sealed[1:_HEAD_BYTES]), (sealed[_HEAD_BYTES:], bound)
    except FormatError:
        raise _failure() from None


def _unseal(
    engine: Engine, rows: Rows[Receiver, Sealed], options: None, _: Draw
) -> list[bytes | Error]:
    with forks.held_off():
        from sm9.primitives.sm4 import decrypt_gcm

    def output(key: tuple[bytes, bytes], rest: Sealed) -> bytes | Error:
        try:
            return decrypt_gcm(*key, *rest)
        except DecryptionError:
            return _failure()

    def derive(rows: list[tuple[Receiver, bytes, Sealed]]) -> list[bytes | Error]:
        keys, c, rests = zip(*rows)
        return list(map(output, _derive(engine, kem.receive(engine, keys, c)), rests))  # B2

    return on_valid(derive, each(_read, rows))  # B1: C is in G1


SEAL: Operation[Base, Plain, int, bytes] = Operation(
    "seal", _seal, _check_plain, kem.sender_bases, 0.29
)
UNSEAL: Operation[Receiver, Sealed, None, bytes] = Operation(
    "unseal", _unseal, _check_sealed, kem.receiver_bases, 1.6
)
