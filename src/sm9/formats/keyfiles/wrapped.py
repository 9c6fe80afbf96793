"""A user key wrapped to an SM2 key, as a PEM file. See docs/key-centre-formats.md."""

import functools
from typing import NamedTuple

from sm9.arguments import Bytes
from sm9.errors import FormatError
from sm9.formats.keyfiles import armour, keys
from sm9.formats.keyfiles.records import PUBLIC_OF, WRAPPED_KINDS, KeyRecord, Kind

_LABELS = {kind: label for label, kind in WRAPPED_KINDS.items()}


class Wrapped(NamedTuple):
    """The content of a wrapped key's file."""

    kind: Kind
    ciphertext: bytes
    """The SM2 ciphertext, in DER, of the uncompressed point."""
    public: bytes
    identity: bytes
    hid: int
    recipient: str
    """The fingerprint of the SM2 key."""


@functools.lru_cache(16)
def _public_pem(kind: Kind, public: bytes) -> bytes:
    return keys.write_pem(KeyRecord(PUBLIC_OF[kind], public), None, None)


def write(key: KeyRecord, ciphertext: bytes, recipient: str) -> bytes:
    """Return the file for a key's ciphertext. The secret in `key` is not used."""
    block = armour.encode_pem(_LABELS[key.kind], ciphertext, key.identity, key.hid)
    return block + f"SM9-Wrapped-To: {recipient}\n".encode() + _public_pem(key.kind, key.public)


def read(data: Bytes | str) -> Wrapped | None:
    """Read a wrapped key's file, or return None for any other key file."""
    block = keys.find_block(data, None)
    if (kind := WRAPPED_KINDS.get(block.label or "")) is None:
        return None
    has_public = keys.find_block(data, PUBLIC_OF[kind]) != block
    if block.identity is None or block.hid is None or not block.wrapped_to or not has_public:
        raise FormatError(
            "the wrapped key lacks one of the lines or the master public key that follow it; "
            "copy the whole file"
        )
    public = keys.read_key(data, None, PUBLIC_OF[kind]).value
    return Wrapped(kind, block.body, public, block.identity, block.hid, block.wrapped_to)
