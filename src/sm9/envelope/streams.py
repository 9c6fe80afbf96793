"""Files of any size for one or more recipients, in bounded memory. See docs/formats.md.

A random file key is wrapped for each recipient. It keys the header's MAC, so every recipient is
bound to the same file key, and with that MAC it yields the key of the payload.
"""

import contextlib
import hmac
import itertools
import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, NamedTuple, TypeVar, cast

from sm9 import limits
from sm9.arguments import Identity, Readable, as_hid, as_identity, show_identity
from sm9.envelope import armour, chunks, segments
from sm9.envelope.header import SIGNED_VERSION, Header, check_size, encode, read
from sm9.errors import DecryptionError, FormatError, Step
from sm9.formats.streams import Joined, Writable, check_file
from sm9.keys.base import record_of
from sm9.keys.encryption import EncryptKey, EncryptMasterPublicKey
from sm9.keys.issued import misissued
from sm9.keys.signing import SignKey, SignMasterPublicKey
from sm9.keys.sm2 import PrivateKey, PublicKey
from sm9.primitives import sm3
from sm9.primitives.hashing import xor

T = TypeVar("T")

FILE_KEY_BYTES = 32
CAPSULE_FORMAT: Final = "raw-xy"

_NAMES_SHOWN = 5
_FAILED = (
    "the envelope cannot be opened with this key; check that the key is the recipient's, that an "
    "SM9 key has the sender's key centre and hid, and that the file is undamaged"
)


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
    hid = as_hid(hid)
    listed: list[object] = _as_list(identities)
    names = [as_identity(identity) for identity in listed]
    check_size("SM9", names)
    masks = {
        name: public.encapsulate(name, FILE_KEY_BYTES, hid=hid, format=CAPSULE_FORMAT)
        for name in dict.fromkeys(names)
    }
    seal(*new_header(public.fingerprint(), hid, masks), source, target, signer, armor)


def new_header(
    fingerprint: str, hid: int, masks: Mapping[bytes, tuple[bytes, bytes]]
) -> tuple[Header, bytes]:
    """Return a header and its fresh file key, given a new (key, capsule) for each identity."""
    file_key = secrets.token_bytes(FILE_KEY_BYTES)
    wrapped = {name: capsule + xor(file_key, mask) for name, (mask, capsule) in masks.items()}
    return Header("SM9", wrapped, hid, bytes.fromhex(fingerprint)), file_key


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
    names = [bytes.fromhex(key.fingerprint()) for key in keys]
    check_size("SM2", names)
    file_key = secrets.token_bytes(FILE_KEY_BYTES)
    wrapped = {name: key.encrypt(file_key, format="c1c3c2") for name, key in zip(names, keys)}
    seal(Header("SM2", wrapped), file_key, source, target, None, armor)


def seal(
    header: Header,
    file_key: bytes,
    source: Readable,
    target: Writable,
    signer: SignKey | None,
    armor: bool,
) -> None:
    """Write the envelope of a header whose file key has been used for no other."""
    if signer is not None:
        header = header._replace(version=SIGNED_VERSION)
    mac = _header_mac(file_key, header)
    start = encode(header) + mac
    key, text = _payload_key(file_key, mac), armour.Writer(target) if armor else None
    if signer is None:
        chunks.encrypt(key, start, source, text or target)
    else:
        with contextlib.closing(segments.signed(signer, start, source)) as pieces:
            chunks.encrypt(key, start, Joined(pieces), text or target)
    if text is not None:
        text.finish()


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
    envelope = read_envelope(source)
    if isinstance(key, EncryptKey):
        file_key = _unwrap_sm9(key, envelope)
    else:
        file_key = _unwrap_sm2(key, envelope.header, envelope.mac)
    open_payload(envelope, file_key, expected, target)


class Envelope(NamedTuple):
    """An envelope that has been read up to its payload."""

    header: Header
    mac: bytes
    payload: Readable


@contextlib.contextmanager
def _as_rejection() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise DecryptionError(*error.args, step=error.step) from None


def read_envelope(source: Readable) -> Envelope:
    with _as_rejection():
        binary = armour.binary_envelope(source)
        return Envelope(*read(binary), binary)


def open_payload(
    envelope: Envelope, file_key: bytes, sender: segments.Sender | None, target: Writable
) -> None:
    """Write the content, given the file key for which the header's MAC has been checked."""
    header, mac, payload = envelope
    key = _payload_key(file_key, mac)
    with _as_rejection():  # Armour is decoded as the payload is read.
        if header.version == SIGNED_VERSION:
            checker = segments.Checker(encode(header) + mac, sender, target)
            chunks.decrypt(key, payload, checker)
            checker.finish()
        elif sender is None:
            chunks.decrypt(key, payload, target)
        else:
            raise DecryptionError(
                "the envelope is not signed, so anyone could have written it; ask the sender to "
                "sign it"
            )


def _header_mac(file_key: bytes, header: Header) -> bytes:
    return hmac.new(file_key, b"\x01" + encode(header), sm3).digest()


def _payload_key(file_key: bytes, mac: bytes) -> bytes:
    return hmac.new(file_key, b"\x02" + mac, sm3).digest()[:16]


def capsule_for(key: EncryptKey, header: Header) -> bytes:
    """Return the capsule that a header holds for this key."""
    if header.scheme != "SM9":
        raise DecryptionError(
            "the envelope is for SM2 keys, and this is an SM9 key; use a recipient's key"
        )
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
    return header.recipients[key.identity][:-FILE_KEY_BYTES]


def unmask(key: EncryptKey, envelope: Envelope, mask: bytes) -> bytes:
    """Return the file key, given the content of this key's capsule, and check the header's MAC."""
    header = envelope.header
    file_key = xor(header.recipients[key.identity or b""][-FILE_KEY_BYTES:], mask)
    if not hmac.compare_digest(envelope.mac, _header_mac(file_key, header)):
        raise DecryptionError(_explain(key, header))
    return file_key


def _unwrap_sm9(key: EncryptKey, envelope: Envelope) -> bytes:
    capsule = capsule_for(key, envelope.header)
    try:
        mask = key.decapsulate(capsule, FILE_KEY_BYTES)
    except DecryptionError:
        raise DecryptionError(_FAILED) from None
    return unmask(key, envelope, mask)


def _explain(key: EncryptKey, header: Header) -> str:
    """Say what the header's public fields show about a file key that came out wrong."""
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


def _unwrap_sm2(key: PrivateKey, header: Header, mac: bytes) -> bytes:
    if header.scheme != "SM2":
        raise DecryptionError(
            "the envelope is for SM9 identities, and this is an SM2 key; use a recipient's key"
        )
    name = bytes.fromhex(key.fingerprint())
    if name not in header.recipients:
        raise DecryptionError(
            f"the envelope is for the keys with fingerprint {_show_recipients(header)}, "
            f"not for {name.hex()}; use a recipient's key"
        )
    try:
        file_key = key.decrypt(header.recipients[name])
    except DecryptionError:
        raise DecryptionError(_FAILED) from None
    # With a compressed C1 the same bytes hold a longer key, and HMAC takes a key of any length.
    is_whole = len(file_key) == FILE_KEY_BYTES
    if not (is_whole and hmac.compare_digest(mac, _header_mac(file_key, header))):
        raise DecryptionError(_FAILED)
    return file_key


def _show_recipients(header: Header) -> str:
    show = show_identity if header.scheme == "SM9" else bytes.hex
    shown = ", ".join(map(show, itertools.islice(header.recipients, _NAMES_SHOWN)))
    more = len(header.recipients) - _NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown


def _as_list(recipients: T | Iterable[T]) -> list[T]:
    """Return one recipient or several as a list, stopping just past the limit."""
    is_one = isinstance(recipients, Identity) or not isinstance(recipients, Iterable)
    several = cast("Iterable[T]", [recipients] if is_one else recipients)
    return list(itertools.islice(several, limits.RECIPIENTS + 1))


def _check_files(source: object, target: object) -> None:
    check_file(source, "source", "read")
    check_file(target, "target", "write")
