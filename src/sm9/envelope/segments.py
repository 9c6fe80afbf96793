"""What a signed envelope encrypts: a note of its sender, then segments that are each signed.

note:    hid (1) | key centre's fingerprint (32) | length of the name (2) | name | zeros
segment: content (1 MiB; in the last, less) | signature (97)

A signature covers the header, so no recipient can pass a segment on to others as the sender's. It
covers the content through its digest, so that hashing can run beside the cipher.
"""

import itertools
import struct
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import NamedTuple

from sm9.arguments import Identity, Readable, as_hid, as_identity, show_identity
from sm9.envelope import pipeline
from sm9.envelope.chunks import CHUNK_BYTES
from sm9.errors import DecryptionError, FormatError, InvalidSignature, Step
from sm9.formats.messages.signature_files import SignerInfo, difference
from sm9.formats.streams import read_up_to
from sm9.keys.signing import STATEMENT_LABEL, SignKey, SignMasterPublicKey, sign_statement
from sm9.primitives import sm3

SEGMENT_BYTES = 1 << 20

_SIGNATURE_BYTES = 97
_NOTE = struct.Struct(">B32sH")
_NOTE_MULTIPLE = 256  # So that an envelope's length says little about its sender's name.
_DAMAGED = "the key is right, but the signed envelope is malformed; discard any output"


class Sender(NamedTuple):
    """Who must have signed an envelope."""

    identity: bytes
    public: SignMasterPublicKey
    hid: int
    verify: Callable[[bytes, bytes], None]
    """Raises InvalidSignature unless the sender made this signature of this message."""


def expect_sender(identity: Identity, public: SignMasterPublicKey, hid: int) -> Sender:
    if not isinstance(public, SignMasterPublicKey):
        raise TypeError(f"sender_public must be a SignMasterPublicKey, not {type(public).__name__}")
    name, hid = as_identity(identity), as_hid(hid)
    return Sender(name, public, hid, partial(public.verify, name, hid=hid))


def _statement(header_and_note: bytes, number: int, size: int, digest: bytes) -> bytes:
    """Return the message that is signed for a segment, from two digests and its content's size."""
    place = struct.pack(">Q?", number, size < SEGMENT_BYTES)
    return STATEMENT_LABEL + header_and_note + place + digest


def _note_bytes(name_bytes: int) -> int:
    unpadded = _NOTE.size + name_bytes
    return unpadded + -unpadded % _NOTE_MULTIPLE


def signed(key: SignKey, header: bytes, source: Readable) -> Generator[bytes, None, None]:
    """Yield the note and the signed segments of `source`, in pieces."""
    if (name := key.identity) is None:
        raise FormatError(
            "the signer's key file does not hold its identity", step=Step.GIVE_IDENTITY
        )
    key.check_identity()  # Or nobody could verify the envelope.
    note = _NOTE.pack(key.hid, bytes.fromhex(key.fingerprint()), len(name)) + name
    note = note.ljust(_note_bytes(len(name)), b"\0")
    header_and_note = sm3.new(header + note).digest()

    def digest(number: int, content: bytes) -> tuple[bytes, bytes]:
        return content, _statement(header_and_note, number, len(content), sm3.new(content).digest())

    yield note
    segments = pipeline.blocks(source, SEGMENT_BYTES)
    for content, statement in pipeline.run(digest, segments, before_thread=1, ahead=1):
        yield from (content[at : at + CHUNK_BYTES] for at in range(0, len(content), CHUNK_BYTES))
        yield sign_statement(key, statement)


def _read_note(payload: Readable, sender: Sender | None) -> bytes:
    """Read the note, which must name the `sender` if there is one."""
    note = read_up_to(payload, _NOTE.size)
    hid, centre, name_bytes = _NOTE.unpack(note.ljust(_NOTE.size))  # If short, it fails below.
    note += read_up_to(payload, _note_bytes(name_bytes) - _NOTE.size)
    if len(note) < _note_bytes(name_bytes):
        raise DecryptionError(_DAMAGED)
    if sender is not None:
        noted = SignerInfo(note[_NOTE.size :][:name_bytes], hid, centre.hex())
        expected = SignerInfo(sender.identity, sender.hid, sender.public.fingerprint())
        if problem := difference(noted, expected):
            raise DecryptionError(f"the envelope says that it {problem}")
    return note


def content_of(sender: Sender | None, header: bytes, payload: Readable) -> Iterator[bytes]:
    """Yield the content of each segment: with a `sender`, only once its signature is verified."""
    header_and_note = sm3.new(header + _read_note(payload, sender)).digest()
    for number in itertools.count():
        # The last bytes that were read are held back, as they are the signature if no more come.
        if len(held := read_up_to(payload, _SIGNATURE_BYTES)) < _SIGNATURE_BYTES:
            raise DecryptionError(_DAMAGED)
        pieces, size, state = [], 0, sm3.new()
        while size < SEGMENT_BYTES and (more := read_up_to(payload, CHUNK_BYTES)):
            data = held + more
            piece, held = data[:-_SIGNATURE_BYTES], data[-_SIGNATURE_BYTES:]
            pieces.append(piece)
            size += len(piece)
            if sender is not None:
                state.update(piece)
        if sender is not None:
            try:
                sender.verify(_statement(header_and_note, number, size, state.digest()), held)
            except InvalidSignature:
                raise forged(sender) from None
        yield from pieces
        if size < SEGMENT_BYTES:
            return


def forged(sender: Sender) -> DecryptionError:
    return DecryptionError(
        f"the envelope names {show_identity(sender.identity)} as its sender, but a "
        "signature in it is not theirs, so it was forged, altered or addressed anew; discard any "
        "output"
    )
