"""The SM9 envelopes of many small files, with their group operations in batches."""

import contextlib
import io
from collections.abc import Sequence
from typing import NamedTuple

import sm9
from sm9.envelope import streams
from sm9.envelope.header import check_size
from sm9.envelope.segments import expect_sender
from sm9.envelope.streams import CAPSULE_FORMAT, FILE_KEY_BYTES

_CAPSULES_AT_ONCE = 1024


class From(NamedTuple):
    """The sender that a reader expects."""

    identity: bytes
    public: sm9.SignMasterPublicKey
    hid: int


def encrypt(
    public: sm9.EncryptMasterPublicKey,
    identities: Sequence[bytes],
    hid: int,
    signer: sm9.SignKey | None,
    armor: bool,
    messages: list[bytes],
) -> list[bytes | None]:
    """Return the envelope of each message, or None where it must be made alone."""
    check_size("SM9", list(identities))
    names, centre = list(dict.fromkeys(identities)), public.fingerprint()
    envelopes: list[bytes | None] = []
    step = max(_CAPSULES_AT_ONCE // len(names), 1)
    for start in range(0, len(messages), step):
        some = messages[start : start + step]
        wanted = names * len(some)
        made = sm9.batch.encapsulate(public, wanted, FILE_KEY_BYTES, hid=hid, format=CAPSULE_FORMAT)
        capsules = iter(made)
        for message in some:
            masks = {n: pair for n, pair in zip(names, capsules) if isinstance(pair, tuple)}
            if len(masks) < len(names):
                envelopes.append(None)
                continue
            header, file_key = streams.new_header(centre, hid, masks)
            streams.seal(header, file_key, io.BytesIO(message), out := io.BytesIO(), signer, armor)
            envelopes.append(out.getvalue())
    return envelopes


def decrypt(key: sm9.EncryptKey, sender: From | None, files: list[bytes]) -> list[bytes | None]:
    """Return the content of each envelope, or None for a file that is anything but a good one."""
    envelopes, capsules = {}, []
    for i, data in enumerate(files):
        with contextlib.suppress(sm9.Error):
            envelope = streams.read_envelope(io.BytesIO(data))
            capsules.append(streams.capsule_for(key, envelope.header))
            envelopes[i] = envelope
    masks = sm9.batch.decapsulate(key, capsules, FILE_KEY_BYTES) if capsules else []

    # The signatures are only collected here. No content is returned before they are verified.
    claims: list[tuple[bytes, bytes]] = []
    owners: list[int] = []
    collector = sender and expect_sender(*sender)._replace(
        verify=lambda m, s: claims.append((m, s))
    )
    contents: list[bytes | None] = [None] * len(files)
    for (i, envelope), mask in zip(envelopes.items(), masks):
        if isinstance(mask, bytes):
            with contextlib.suppress(sm9.Error):
                file_key = streams.unmask(key, envelope, mask)
                streams.open_payload(envelope, file_key, collector, out := io.BytesIO())
                contents[i] = out.getvalue()
        owners += [i] * (len(claims) - len(owners))
    if sender is not None:
        triples = [(sender.identity, *claim) for claim in claims]
        for i, is_good in zip(owners, sm9.batch.verify(sender.public, triples, hid=sender.hid)):
            if not is_good:
                contents[i] = None
    return contents
