"""An envelope's file key: wrapped for each recipient, and checked by the header's MAC.

The MAC binds every recipient to the same file key. These functions take many envelopes at once, so
that their group operations run in batches.
"""

import collections
import hmac
import itertools
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sm9 import batch
from sm9.arguments import show_identity
from sm9.envelope.header import MAC_BYTES, Header, Scheme, check_size
from sm9.errors import DecryptionError, Error, FormatError, Step
from sm9.keys.base import record_of
from sm9.keys.encryption import (
    DECAPSULATE,
    SEAL,
    UNSEAL,
    EncryptKey,
    EncryptMasterPublicKey,
)
from sm9.keys.issued import misissued
from sm9.keys.sm2 import PrivateKey, PublicKey
from sm9.primitives import sm3
from sm9.primitives.hashing import xor
from sm9.protocols.columns import all_or_raise, each
from sm9.protocols.sm9 import sealing

_FILE_KEY_BYTES = 32
_WRAPPINGS_PER_BATCH = 1024
_NAMES_SHOWN = 5
_FAILED = (
    "the envelope cannot be opened with this key; check that the key is the recipient's, that an "
    "SM9 key has the sender's key centre and hid, and that the file is undamaged"
)
# The header's MAC exposes a wrong user key, so the key's identity needs no check first.
_DECAPSULATE = replace(DECAPSULATE, checks_identity=False)


def with_mac(file_key: bytes, header: bytes) -> bytes:
    """Return a header's bytes followed by their MAC."""
    return header + hmac.new(file_key, b"\x01" + header, sm3).digest()


def payload_key(file_key: bytes, header: bytes) -> bytes:
    """Return the key of the chunks, which depends on the MAC at the end of `header`."""
    return hmac.new(file_key, b"\x02" + header[-MAC_BYTES:], sm3).digest()[:16]


def wrap_sm9(
    public: EncryptMasterPublicKey, identities: list[bytes], hid: int, count: int
) -> Iterator[tuple[Header, bytes]]:
    """Yield the header and the fresh file key of each of `count` envelopes."""
    check_size(Scheme.SM9_SEALED, identities)
    names, centre = list(dict.fromkeys(identities)), bytes.fromhex(public.fingerprint())
    step = max(_WRAPPINGS_PER_BATCH // len(names), 1)
    for done in range(0, count, step):
        keys = [secrets.token_bytes(_FILE_KEY_BYTES) for _ in range(min(step, count - done))]
        items = [(name, key, b"") for key in keys for name in names]
        sealed = iter(all_or_raise(batch.run(SEAL, public, items, [hid, sealing.FILE_KEY_LABEL])))
        for key in keys:
            yield Header(Scheme.SM9_SEALED, dict(zip(names, sealed)), hid, centre), key


def wrap_sm2(recipients: list[PublicKey]) -> tuple[Header, bytes]:
    """Return the header and the fresh file key of one envelope."""
    names = [bytes.fromhex(public.fingerprint()) for public in recipients]
    check_size(Scheme.SM2, names)
    key = secrets.token_bytes(_FILE_KEY_BYTES)
    wrapped = batch.encrypt(recipients, [key] * len(recipients), format="c1c3c2")
    return Header(Scheme.SM2, dict(zip(names, all_or_raise(wrapped)))), key


def unwrap(key: EncryptKey | PrivateKey, headers: Sequence[Header]) -> list[bytes | Error]:
    """Return each header's file key if the header's MAC confirms it, and otherwise an error."""
    wrapped = each(_wrapped_for, itertools.repeat(key), headers)
    by_scheme = collections.defaultdict(list)
    for header, value in zip(headers, wrapped):
        if not isinstance(value, Error):
            by_scheme[header.scheme].append(value)
    opened = {scheme: iter(_open(key, scheme, values)) for scheme, values in by_scheme.items()}

    def confirm(header: Header, value: bytes | Error) -> bytes:
        if isinstance(value, Error):
            raise value
        file_key = next(opened[header.scheme])
        # In SM2 a compressed C1 leaves room for a longer key, which HMAC would accept.
        if (
            isinstance(file_key, bytes)
            and len(file_key) == _FILE_KEY_BYTES
            and hmac.compare_digest(header.encoded, with_mac(file_key, header.encoded[:-MAC_BYTES]))
        ):
            return file_key
        raise DecryptionError(_explain(key, header) if isinstance(key, EncryptKey) else _FAILED)

    return each(confirm, headers, wrapped)


def _wrapped_for(key: EncryptKey | PrivateKey, header: Header) -> bytes:
    """Return the wrapped file key that a header holds for this recipient."""
    if isinstance(key, PrivateKey) != (header.scheme is Scheme.SM2):
        given = "SM2" if isinstance(key, PrivateKey) else "SM9"
        wanted = "SM2 keys" if header.scheme is Scheme.SM2 else "SM9 identities"
        raise DecryptionError(
            f"the envelope is for {wanted}, and this is an {given} key; use a recipient's key"
        )
    if isinstance(key, PrivateKey):
        if (name := bytes.fromhex(key.fingerprint())) not in header.recipients:
            raise DecryptionError(
                f"the envelope is for the keys with fingerprint {_show_recipients(header)}, "
                f"not for {name.hex()}; use a recipient's key"
            )
        return header.recipients[name]
    if key.identity is None:
        raise FormatError(
            f"the envelope is for {_show_recipients(header)}, and the key's file does not hold "
            "its identity",
            step=Step.GIVE_IDENTITY,
        )
    if key.identity not in header.recipients:
        raise DecryptionError(
            misissued(key)
            or f"the envelope is for {_show_recipients(header)}, "
            f"not for {show_identity(key.identity)}; use a recipient's key"
        )
    return header.recipients[key.identity]


def _open(key: EncryptKey | PrivateKey, scheme: Scheme, values: list[bytes]) -> list[bytes | Error]:
    """Open wrapped file keys of one scheme."""
    if scheme is Scheme.SM2:
        return batch.decrypt(key, values)
    if scheme is Scheme.SM9_SEALED:
        return batch.run(UNSEAL, key, values, [sealing.FILE_KEY_LABEL])
    capsules = [value[:-_FILE_KEY_BYTES] for value in values]
    masks = batch.run(_DECAPSULATE, key, capsules, [_FILE_KEY_BYTES])
    return [
        mask if isinstance(mask, Error) else xor(value[-_FILE_KEY_BYTES:], mask)
        for value, mask in zip(values, masks)
    ]


def _explain(key: EncryptKey, header: Header) -> str:
    """Say why unwrapping failed, as far as the header's public fields show it."""
    if problem := misissued(key):
        return problem
    centre = header.fingerprint.hex()
    if record_of(key).public is not None and key.fingerprint() != centre:
        return (
            f"the envelope is for the key centre with fingerprint {centre}, not for this key's, "
            f"{key.fingerprint()}; get a key from that centre"
        )
    if key.hid != header.hid:
        return (
            f"the envelope is for a key issued with hid {header.hid}, and this one has {key.hid}; "
            "get a key with that hid"
        )
    return _FAILED


def _show_recipients(header: Header) -> str:
    show = bytes.hex if header.scheme is Scheme.SM2 else show_identity
    shown = ", ".join(map(show, itertools.islice(header.recipients, _NAMES_SHOWN)))
    more = len(header.recipients) - _NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown
