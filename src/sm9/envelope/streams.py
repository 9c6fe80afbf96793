"""Files of any size for one or more recipients, in bounded memory. See docs/formats.md.

A random file key is wrapped for each recipient. It keys the header's MAC, so every recipient is
bound to the same file key, and with that MAC it yields the key of the payload.
"""

import hmac
import itertools
import secrets
from collections.abc import Iterable
from typing import TypeVar, cast

from sm9 import limits
from sm9.arguments import Identity, Readable, as_hid, as_identity, show_identity
from sm9.envelope import chunks
from sm9.envelope.header import Header, check_size, encode, read
from sm9.errors import DecryptionError, FormatError, Step
from sm9.formats.streams import Writable, check_file
from sm9.keys.base import record_of
from sm9.keys.encryption import EncryptKey, EncryptMasterPublicKey
from sm9.keys.issued import misissued
from sm9.keys.sm2 import PrivateKey, PublicKey
from sm9.primitives import sm3
from sm9.primitives.hashing import xor

T = TypeVar("T")

_FILE_KEY_BYTES = 32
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
) -> None:
    """Encrypt the binary file `source` into `target`, for one identity or for each of several.

    The identities can be read from the envelope without a key.
    """
    if not isinstance(public, EncryptMasterPublicKey):
        raise TypeError(f"public must be an EncryptMasterPublicKey, not {type(public).__name__}")
    _check_files(source, target)
    hid = as_hid(hid)
    listed: list[object] = _as_list(identities)
    names = [as_identity(identity) for identity in listed]
    check_size("SM9", names)
    file_key = secrets.token_bytes(_FILE_KEY_BYTES)
    recipients = {}
    for name in dict.fromkeys(names):
        mask, capsule = public.encapsulate(name, _FILE_KEY_BYTES, hid=hid, format="raw-xy")
        recipients[name] = capsule + xor(file_key, mask)
    header = Header("SM9", recipients, hid, bytes.fromhex(public.fingerprint()))
    _seal(header, file_key, source, target)


def encrypt_stream_sm2(
    recipients: PublicKey | Iterable[PublicKey], source: Readable, target: Writable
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
    file_key = secrets.token_bytes(_FILE_KEY_BYTES)
    wrapped = {name: key.encrypt(file_key, format="c1c3c2") for name, key in zip(names, keys)}
    _seal(Header("SM2", wrapped), file_key, source, target)


def decrypt_stream(key: EncryptKey | PrivateKey, source: Readable, target: Writable) -> None:
    """Decrypt the envelope in the binary file `source` into `target`, or raise DecryptionError.

    Nothing is written before it is authenticated, but damage late in a file is found only after
    the chunks before it were written: after an error, discard `target`.
    """
    if not isinstance(key, EncryptKey | PrivateKey):
        raise TypeError(f"key must be an EncryptKey or an SM2 PrivateKey, not {type(key).__name__}")
    _check_files(source, target)
    try:
        header, mac = read(source)
    except FormatError as error:
        raise DecryptionError(*error.args, step=error.step) from None
    if isinstance(key, EncryptKey):
        file_key = _unwrap_sm9(key, header, mac)
    else:
        file_key = _unwrap_sm2(key, header, mac)
    chunks.decrypt(_payload_key(file_key, mac), source, target)


def _seal(header: Header, file_key: bytes, source: Readable, target: Writable) -> None:
    mac = _header_mac(file_key, header)
    chunks.encrypt(_payload_key(file_key, mac), encode(header) + mac, source, target)


def _header_mac(file_key: bytes, header: Header) -> bytes:
    return hmac.new(file_key, b"\x01" + encode(header), sm3).digest()


def _payload_key(file_key: bytes, mac: bytes) -> bytes:
    return hmac.new(file_key, b"\x02" + mac, sm3).digest()[:16]


def _unwrap_sm9(key: EncryptKey, header: Header, mac: bytes) -> bytes:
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
    wrapped = header.recipients[key.identity]
    try:
        file_key = xor(wrapped[64:], key.decapsulate(wrapped[:64], _FILE_KEY_BYTES))
    except DecryptionError:
        raise DecryptionError(_FAILED) from None
    if not hmac.compare_digest(mac, _header_mac(file_key, header)):
        raise DecryptionError(_explain(key, header))
    return file_key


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
    is_whole = len(file_key) == _FILE_KEY_BYTES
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
