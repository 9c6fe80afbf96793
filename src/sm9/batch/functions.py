"""The public functions. Each gives one adapter of `keys` to `run`."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import TypeAlias, TypeVar, cast

from sm9.arguments import Bytes, Identity, Readable, as_hid
from sm9.batch.adapting import class_of, run, unseal_with_ring
from sm9.choices import (
    CapsuleFormat,
    CiphertextFormat,
    EngineName,
    Mac,
    SignatureFormat,
    Sm2CiphertextFormat,
    Sm2SignatureFormat,
    Sm9Mode,
)
from sm9.errors import Error
from sm9.keys import encryption, signing, sm2
from sm9.keys.adapter import Adapter
from sm9.keys.base import Key, PublicPointKey
from sm9.keys.encryption import EncryptKey, EncryptMasterKey, EncryptMasterPublicKey
from sm9.keys.issued import WRAP, MasterKey
from sm9.keys.ring import KeyRing, masters_of
from sm9.keys.sessions import Initiator, Responder
from sm9.keys.signing import SignKey, SignMasterKey, SignMasterPublicKey

C = TypeVar("C", bound=Key)
U = TypeVar("U", bound=SignKey | EncryptKey)

Keys: TypeAlias = C | Sequence[C]
"""One key for all items, or one for each."""
Message = Bytes | Readable
Pinned = (
    tuple[Bytes, Sm9Mode | None, int | None]
    | tuple[Bytes, Sm9Mode | None, int | None, Bytes | None]
)


def _refuse(**given: bool) -> None:
    """Refuse an SM2 option with an SM9 key, or the reverse, instead of ignoring it."""
    for name, is_given in given.items():
        if is_given:
            raise TypeError(f"{name}= does not apply to this kind of key")


def extract(
    master: Keys[MasterKey[PublicPointKey, U]],
    identities: Iterable[Identity],
    *,
    hid: int | None = None,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[U | Error]:
    """Issue a key to each identity. `hid` defaults to 1 for signing and 3 for encryption."""
    if class_of(master, SignMasterKey, EncryptMasterKey) is SignMasterKey:
        adapter, usual = cast("Adapter[U]", signing.EXTRACT), 1
    else:
        adapter, usual = cast("Adapter[U]", encryption.EXTRACT), 3
    return run(adapter, master, identities, [usual if hid is None else hid], engine, executor)


def wrap(
    public: Keys[sm2.PublicKey],
    user_keys: Iterable[SignKey | EncryptKey],
    *,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Return the file of each user key, wrapped to an SM2 public key."""
    return run(WRAP, public, user_keys, [], engine, executor)


def sign(
    key: Keys[SignKey] | Keys[sm2.PrivateKey],
    messages: Iterable[Message],
    *,
    format: SignatureFormat | Sm2SignatureFormat = "der",
    engine: EngineName = "auto",
    executor: Executor | None = None,
    identity: Identity | None = None,
) -> list[bytes | Error]:
    """Sign each message. `identity` is for SM2 keys."""
    if class_of(key, SignKey, sm2.PrivateKey) is not SignKey:
        return run(sm2.signing_as(identity), key, messages, [format], engine, executor)
    _refuse(identity=identity is not None)
    return run(signing.SIGN, key, messages, [format], engine, executor)


def verify(
    public: Keys[SignMasterPublicKey] | Keys[sm2.PublicKey],
    triples: Iterable[tuple[Identity, Message, Bytes]] | Iterable[tuple[Message, Bytes]],
    *,
    hid: int = 1,
    engine: EngineName = "auto",
    executor: Executor | None = None,
    identity: Identity | None = None,
    lenient: bool = False,
) -> list[bool]:
    """Say for each (identity, message, signature), in SM2 (message, signature), if it is valid.

    A malformed item gives False, because an error object would count as true in an `if`.
    """
    if class_of(public, SignMasterPublicKey, sm2.PublicKey) is SignMasterPublicKey:
        _refuse(identity=identity is not None, lenient=lenient)
        results = run(signing.VERIFY, public, triples, [hid], engine, executor)
    else:
        _refuse(hid=hid != 1)
        results = run(sm2.verifying_as(identity), public, triples, [lenient], engine, executor)
    return [result is True for result in results]


def seal(
    public: Keys[EncryptMasterPublicKey] | KeyRing,
    items: Iterable[tuple[Identity, Bytes] | tuple[Identity, Bytes, Bytes]],
    *,
    hid: int = 3,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Seal each (identity, message) or (identity, message, associated_data)."""
    if isinstance(public, KeyRing):
        public = masters_of(public)[0].public_key()
    return run(encryption.SEAL, public, items, [hid], engine, executor)


def unseal(
    key: Keys[EncryptKey] | KeyRing,
    items: Iterable[Bytes | tuple[Identity, Bytes] | tuple[Identity, Bytes, Bytes]],
    *,
    hid: int | None = None,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Open each sealed value or (sealed, associated_data).

    With a ring, each item starts with its identity, and `hid` (by default 3) applies to all.
    """
    if isinstance(key, KeyRing):
        return unseal_with_ring(key, items, as_hid(3 if hid is None else hid), engine, executor)
    _refuse(hid=hid is not None)
    return run(encryption.UNSEAL, key, items, [], engine, executor)


def encrypt(
    public: Keys[EncryptMasterPublicKey] | Keys[sm2.PublicKey],
    pairs: Iterable[tuple[Identity, Bytes]] | Iterable[Bytes],
    *,
    hid: int = 3,
    mode: Sm9Mode | None = None,
    format: CiphertextFormat | Sm2CiphertextFormat = "der",
    mac: Mac = "standard",
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Encrypt each (identity, message), or with SM2 keys each message."""
    if class_of(public, EncryptMasterPublicKey, sm2.PublicKey) is not sm2.PublicKey:
        return run(encryption.ENCRYPT, public, pairs, [hid, mode, format, mac], engine, executor)
    _refuse(hid=hid != 3, mode=mode is not None, mac=mac != "standard")
    return run(sm2.ENCRYPT, public, pairs, [format], engine, executor)


def decrypt(
    key: Keys[EncryptKey] | Keys[sm2.PrivateKey],
    ciphertexts: Iterable[Bytes | Pinned],
    *,
    mode: Sm9Mode | None = None,
    engine: EngineName = "auto",
    executor: Executor | None = None,
    length: int | None = None,
    iv: Bytes | None = None,
) -> list[bytes | Error]:
    """Decrypt each ciphertext.

    With SM9 keys, the keywords hold for every item. Without them, an item may be a tuple
    (ciphertext, mode, length) or (ciphertext, mode, length, iv).
    """
    if class_of(key, EncryptKey, sm2.PrivateKey) is not sm2.PrivateKey:
        return run(encryption.DECRYPT, key, ciphertexts, [mode, length, iv], engine, executor)
    _refuse(mode=mode is not None, length=length is not None, iv=iv is not None)
    return run(sm2.DECRYPT, key, ciphertexts, [], engine, executor)


def encapsulate(
    public: Keys[EncryptMasterPublicKey],
    identities: Iterable[Identity],
    length: int,
    *,
    hid: int = 3,
    format: CapsuleFormat = "raw",
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[tuple[bytes, bytes] | Error]:
    """Return a fresh (key, capsule) for each identity."""
    return run(encryption.ENCAPSULATE, public, identities, [length, hid, format], engine, executor)


def decapsulate(
    key: Keys[EncryptKey],
    capsules: Iterable[Bytes],
    length: int,
    *,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Return the key in each capsule."""
    return run(encryption.DECAPSULATE, key, capsules, [length], engine, executor)


def initiate(
    key: Keys[EncryptKey],
    peers: Iterable[Identity],
    length: int = 16,
    *,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[Initiator | Error]:
    """Start an exchange with each peer."""
    return run(encryption.INITIATE, key, peers, [length], engine, executor)


def respond(
    key: Keys[EncryptKey],
    pairs: Iterable[tuple[Bytes, Identity]],
    length: int = 16,
    *,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[Responder | Error]:
    """Answer each (message, peer). A responder's `finish` is cheap, so it has no batch."""
    return run(encryption.RESPOND, key, pairs, [length], engine, executor)


def finish(
    key: Keys[EncryptKey],
    triples: Iterable[tuple[Initiator, Bytes, Bytes | None]],
    *,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Finish each (initiator, message, confirmation) that `key` started; return the shared keys."""
    return run(encryption.FINISH, key, triples, [], engine, executor)
