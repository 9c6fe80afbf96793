"""Sealed values: the standard's KEM, then SM4-GCM with associated data. See docs/formats.md.

    01 ‖ C, compressed ‖ SM4-GCM(K, IV, M, associated data) ‖ tag
    K ‖ IV = KDF(label ‖ C ‖ w ‖ ID, 28 bytes)

The label binds a value to its use. The standard's own KDF inputs start with C, so no other use of a
capsule yields any part of K.
"""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from sm9.curves import G1, encode_point
from sm9.engines import IDENTITY, Base, Column, Engine
from sm9.errors import DecryptionError, Error
from sm9.fields.prime import Element, Q, root_if_square
from sm9.primitives.sm4 import KEY_BYTES, NONCE_BYTES, TAG_BYTES
from sm9.protocols.columns import columns_of, new_row
from sm9.protocols.nonces import ZERO, Draw
from sm9.protocols.operation import Cost, Operation
from sm9.protocols.sm9 import kem
from sm9.protocols.sm9.identities import PrivatePoint, no_key_exists

_VERSION = b"\1"
_HEAD_BYTES = 34
_K, _IV = itemgetter(slice(KEY_BYTES)), itemgetter(slice(KEY_BYTES, None))
_Q = Q.to_bytes(32, "big")
OVERHEAD_BYTES = _HEAD_BYTES + TAG_BYTES

VALUE_LABEL = b"sm9 seal" + _VERSION
FILE_KEY_LABEL = b"sm9 file key" + _VERSION
"""The label of an envelope's file key. It differs so that no public call can unseal that key."""

Plain = tuple[bytes, bytes, bytes]
"""An identity, a message and associated data."""
Sealed = tuple[bytes, bytes]
"""A sealed value and associated data."""


class SealOptions(NamedTuple):
    hid: int
    label: bytes = VALUE_LABEL


def _derive(engine: Engine, label: bytes, z: Column) -> tuple[Iterable[bytes], Iterable[bytes]]:
    """Return K and IV."""
    labelled = engine.concatenate([label] * len(z), z)
    both = engine.kdf(labelled, [KEY_BYTES + NONCE_BYTES] * len(z))
    return map(_K, both), map(_IV, both)


def _seal(
    engine: Engine, publics: Sequence[Base], rows: Sequence[Plain], options: SealOptions, draw: Draw
) -> Iterable[tuple[bytes, bytes]]:
    identities, messages, associated = columns_of(rows)
    c, z = kem.send(engine, publics, identities, options.hid, draw)  # A1 to A5
    k, iv = _derive(engine, options.label, z)
    return zip(c, [*map(engine.encrypt_gcm, k, iv, messages, associated)])


def _write_sealed(row: Plain, computed: tuple[bytes, bytes], options: SealOptions) -> bytes | Error:
    (identity, _, _), (c, encrypted) = row, computed
    if c == IDENTITY[G1]:
        return no_key_exists(identity)
    return _VERSION + encode_point(G1, c, compressed=True) + encrypted


SEAL: Operation[Base, Plain, SealOptions, bytes] = Operation(
    None, _seal, _write_sealed, Cost(290, 65), kem.sender_bases
)


def _failure() -> DecryptionError:
    return DecryptionError(
        "unsealing failed; check the associated data, that the value is whole and unchanged, and "
        "that it was sealed to this key's identity and hid under the same master key"
    )


def looks_sealed(data: bytes) -> bool:
    is_long_enough = len(data) >= OVERHEAD_BYTES
    return is_long_enough and data[:2] in (_VERSION + b"\2", _VERSION + b"\3")


class _SealedValue(NamedTuple):
    x: bytes
    parity: int
    """The lowest bit of y. With x, it makes the compressed point C."""
    encrypted: bytes
    """The encrypted message, and then its tag."""
    associated_data: bytes


def _read_sealed(item: Sealed, label: bytes) -> _SealedValue:
    sealed, associated = item
    if sealed[:1] != _VERSION:
        raise DecryptionError(
            "this is not a sealed value, which starts with the byte 01; a ciphertext needs decrypt"
        )
    if not looks_sealed(sealed) or (x := sealed[2:_HEAD_BYTES]) >= _Q:
        raise _failure()
    return new_row(_SealedValue, (x, sealed[1] & 1, sealed[_HEAD_BYTES:], associated))


def _roots(x: Element) -> tuple[Element, Element, Element]:
    """Return both y for an x, and a number that is zero exactly when they lie on the curve."""
    square = (x * x % Q * x + G1.b) % Q
    y = root_if_square(square, Q)
    return y, -y, y * y - square


def _point(row: _SealedValue, roots: bytes) -> bytes | None:
    if roots[64:] != ZERO:
        return None
    return row.x + (roots[:32] if roots[31] & 1 == row.parity else roots[32:64])


def _unseal(
    engine: Engine,
    keys: Sequence[PrivatePoint],
    rows: Sequence[_SealedValue],
    label: bytes,
    draw: Draw,
) -> list[bytes | None]:
    x, _, encrypted, associated = columns_of(rows)
    c = [*map(_point, rows, engine.evaluate(_roots, Q, x))]  # B1: C is in G1
    # P1 stands in for a C that is not on the curve, and its result is dropped below.
    z = kem.receive(engine, keys, [point or G1.generator for point in c])  # B2
    messages = map(engine.decrypt_gcm, *_derive(engine, label, z), encrypted, associated)
    return [point and message for point, message in zip(c, messages)]


def _write_message(row: _SealedValue, message: bytes | None, label: bytes) -> bytes | Error:
    return _failure() if message is None else message


UNSEAL: Operation[PrivatePoint, Sealed, bytes, bytes] = Operation(
    _read_sealed, _unseal, _write_message, Cost(1600, 190), kem.receiver_bases
)
