"""Writing and opening envelopes: one as a stream, or many small ones in batches."""

import io
import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple, TypeVar, cast

from sm9 import batch, limits
from sm9.arguments import Identity, Readable, as_hid, as_identity
from sm9.envelope import armour, chunks, file_keys, segments
from sm9.envelope.header import SIGNED_VERSION, Header, encode, read
from sm9.envelope.segments import Sender
from sm9.errors import DecryptionError, Error, FormatError
from sm9.formats.streams import Joined, Writable, check_file, write_all
from sm9.keys.encryption import EncryptKey, EncryptMasterPublicKey
from sm9.keys.signing import SignKey, SignMasterPublicKey
from sm9.keys.sm2 import PrivateKey, PublicKey
from sm9.protocols.columns import all_or_raise, each, on_valid

T = TypeVar("T")


def encrypt_stream(
    public: EncryptMasterPublicKey,
    identities: Identity | Iterable[Identity],
    source: Readable,
    target: Writable,
    *,
    hid: int = 3,
    signer: SignKey | None = None,
    armor: bool = False,
) -> None:
    """Encrypt the binary file `source` into `target`, for one identity or for each of several.

    The identities can be read from the envelope without a key. With a `signer`, the content is
    signed inside the encryption. `armor` writes text, for mail and chat.
    """
    if signer is not None and not isinstance(signer, SignKey):
        raise TypeError(f"signer must be a SignKey, not {type(signer).__name__}")
    if not isinstance(public, EncryptMasterPublicKey):
        raise TypeError(f"public must be an EncryptMasterPublicKey, not {type(public).__name__}")
    _check_files(source, target)
    listed: list[object] = _as_list(identities)
    names = [as_identity(identity) for identity in listed]
    ((header, file_key),) = file_keys.wrap_sm9(public, names, as_hid(hid), 1)
    _write(target, _envelope(header, file_key, source, signer, armor))


def encrypt_many(
    public: EncryptMasterPublicKey,
    identities: list[bytes],
    messages: Sequence[bytes],
    *,
    hid: int,
    signer: SignKey | None,
    armor: bool,
) -> list[bytes]:
    """Return what `encrypt_stream` would write for each message."""
    wrapped = file_keys.wrap_sm9(public, identities, hid, len(messages))
    return [
        b"".join(_envelope(header, file_key, io.BytesIO(message), signer, armor))
        for (header, file_key), message in zip(wrapped, messages)
    ]


def encrypt_stream_sm2(
    recipients: PublicKey | Iterable[PublicKey],
    source: Readable,
    target: Writable,
    *,
    armor: bool = False,
) -> None:
    """Encrypt the binary file `source` into `target`, for one SM2 key or for each of several.

    `sm9.decrypt_stream` opens the result. The keys' fingerprints can be read from it without a key.
    """
    _check_files(source, target)
    keys = _as_list(recipients)
    for key in keys:
        if not isinstance(key, PublicKey):
            raise TypeError(f"a recipient must be an SM2 PublicKey, not {type(key).__name__}")
    _write(target, _envelope(*file_keys.wrap_sm2(keys), source, None, armor))


def _envelope(
    header: Header, file_key: bytes, source: Readable, signer: SignKey | None, armor: bool
) -> Generator[bytes, None, None]:
    """Yield one envelope in pieces. Its file key must not be used for any other."""
    if signer is not None:
        header = header._replace(version=SIGNED_VERSION)
    start = file_keys.with_mac(file_key, encode(header))
    with ExitStack() as stack:  # Closing a generator ends its helper thread.
        if signer is not None:
            source = Joined(stack.enter_context(closing(segments.signed(signer, start, source))))
        key = file_keys.payload_key(file_key, start)
        payload = stack.enter_context(closing(chunks.encrypted(key, source)))
        # Take the first chunk now, so that nothing is written if the source cannot be read.
        pieces = itertools.chain([start, next(payload)], payload)
        yield from armour.armoured(pieces) if armor else pieces


def _write(target: Writable, pieces: Generator[bytes, None, None]) -> None:
    with closing(pieces):  # If writing fails, this ends their helper threads.
        for piece in pieces:
            write_all(target, piece)


def decrypt_stream(
    key: EncryptKey | PrivateKey,
    source: Readable,
    target: Writable,
    *,
    sender: Identity | None = None,
    sender_public: SignMasterPublicKey | None = None,
    sender_hid: int = 1,
) -> None:
    """Decrypt the envelope in the binary file `source` into `target`, or raise DecryptionError.

    With a `sender` and its key centre's `sender_public`, only what that identity signed for these
    recipients is written. Without them, success says nothing of who wrote the file.

    Nothing is written before it is authenticated, but damage late in a file is found only after
    the chunks before it were written: after an error, discard `target`.
    """
    if not isinstance(key, EncryptKey | PrivateKey):
        raise TypeError(f"key must be an EncryptKey or an SM2 PrivateKey, not {type(key).__name__}")
    _check_files(source, target)
    if sender is None and sender_public is None:
        expected = None
    elif sender is None or sender_public is None:
        raise TypeError("sender= and sender_public= go together; give both, or neither")
    else:
        expected = segments.expect_sender(sender, sender_public, sender_hid)
    decrypt_one(key, source, target, expected)


def decrypt_one(
    key: EncryptKey | PrivateKey, source: Readable, target: Writable, sender: Sender | None
) -> bool:
    """Do the work of `decrypt_stream`, and say whether the envelope is signed."""
    header, payload = _read(source)
    (file_key,) = all_or_raise(file_keys.unwrap(key, [header]))
    _write(target, _content(header, payload, file_key, sender))
    return header.version == SIGNED_VERSION


class Opened(NamedTuple):
    content: bytes
    is_signed: bool


def decrypt_many(
    key: EncryptKey | PrivateKey, files: Sequence[bytes], sender: Sender | None
) -> list[Opened | Error]:
    """Return the content of each envelope, or an error for a file that does not open."""
    envelopes = each(_read, map(io.BytesIO, files))
    keys = on_valid(lambda good: file_keys.unwrap(key, [header for header, _ in good]), envelopes)
    # Collect the signatures, each with its file's position, to verify them in one batch below.
    claims: list[tuple[int, bytes, bytes]] = []

    def open_at(place: int, envelope: tuple[Header, Readable], file_key: bytes | Error) -> Opened:
        if isinstance(file_key, Error):
            raise file_key
        collector = sender and sender._replace(verify=lambda m, s: claims.append((place, m, s)))
        content = b"".join(_content(*envelope, file_key, collector))
        return Opened(content, envelope[0].version == SIGNED_VERSION)

    results = each(open_at, itertools.count(), envelopes, keys)
    if sender is not None:
        triples = [(sender.identity, statement, signature) for _, statement, signature in claims]
        for claim, is_good in zip(claims, batch.verify(sender.public, triples, hid=sender.hid)):
            if not is_good:
                results[claim[0]] = segments.forged(sender)
    return results


@contextmanager
def _as_decryption_error() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise DecryptionError(*error.args, step=error.step) from None


def _read(source: Readable) -> tuple[Header, Readable]:
    """Return an envelope's header, and a file that gives its payload."""
    with _as_decryption_error():
        binary = armour.binary_envelope(source)
        return read(binary), binary


def _content(
    header: Header, payload: Readable, file_key: bytes, sender: Sender | None
) -> Generator[bytes, None, None]:
    """Yield the content in pieces, under a file key that the header's MAC confirms."""
    plain = chunks.decrypted(file_keys.payload_key(file_key, header.encoded), payload)
    with closing(plain), _as_decryption_error():  # Armour is decoded as it is read.
        if header.version == SIGNED_VERSION:
            yield from segments.content_of(sender, header.encoded, Joined(plain))
        elif sender is None:
            yield from plain
        else:
            raise DecryptionError(
                "the envelope is not signed, so anyone could have written it; ask the sender to "
                "sign it"
            )


def _as_list(recipients: T | Iterable[T]) -> list[T]:
    """Return one recipient or several as a list, stopping just past the limit."""
    is_one = isinstance(recipients, Identity) or not isinstance(recipients, Iterable)
    several = cast("Iterable[T]", [recipients] if is_one else recipients)
    return list(itertools.islice(several, limits.RECIPIENTS + 1))


def _check_files(source: object, target: object) -> None:
    check_file(source, "source", "read")
    check_file(target, "target", "write")
