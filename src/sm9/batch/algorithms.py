"""The batch calls: each checks its items one by one, and dispatches the valid ones together."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any, TypeVar, overload

from sm9.arguments import (
    Bytes,
    Identity,
    Readable,
    as_bytes,
    as_choice,
    as_hid,
    as_identity,
    as_length,
    as_message,
)
from sm9.batch.dispatch import Plan
from sm9.errors import Error, FormatError
from sm9.formats.messages.sm9_messages import CAPSULE_FORMATS, SIGNATURE_FORMATS
from sm9.keys.encryption import (
    EncryptKey,
    EncryptMasterKey,
    EncryptMasterPublicKey,
    as_pinned_mode,
    encrypt_options,
)
from sm9.keys.signing import SignKey, SignMasterKey, SignMasterPublicKey
from sm9.protocols.columns import each, on_valid
from sm9.protocols.sessions import Initiator, Responder, as_confirmation
from sm9.protocols.sm9.exchange import Terms

T = TypeVar("T")


def _require(key: object, *classes: type) -> None:
    if not isinstance(key, classes):
        wanted = " or ".join(cls.__name__ for cls in classes)
        raise TypeError(f"this batch call takes a {wanted}, not {type(key).__name__}")


def _checked(check: Callable[[Any], T], items: Iterable[Any]) -> list[T | Error]:
    """Check each item. Here a wrong type, too, fails that item alone."""
    if isinstance(items, str | Bytes):
        raise TypeError(f"a batch is a list of items, not one {type(items).__name__}")

    def guarded(item: Any) -> T:
        try:
            return check(item)
        except TypeError as error:
            raise FormatError(str(error)) from None

    return each(guarded, items)


def _fields(item: Any, *names: str) -> Any:
    if not isinstance(item, tuple | list) or len(item) != len(names):
        raise TypeError(f"each item must be a tuple ({', '.join(names)})")
    return item


def _whole_message(value: object) -> bytes:
    """Return a message to sign or verify. A file is read whole, as it may have to travel."""
    message = as_message(value)
    return message if isinstance(message, bytes) else as_bytes(message.read(-1), "a file's content")


@overload
def extract(
    master: SignMasterKey,
    identities: Iterable[Identity],
    *,
    hid: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[SignKey | Error]: ...
@overload
def extract(
    master: EncryptMasterKey,
    identities: Iterable[Identity],
    *,
    hid: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[EncryptKey | Error]: ...
def extract(
    master: SignMasterKey | EncryptMasterKey,
    identities: Iterable[Identity],
    *,
    hid: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[Any]:
    """Issue a key to each identity. `hid` defaults to 1 for signing and 3 for encryption."""
    _require(master, SignMasterKey, EncryptMasterKey)
    purpose = master._USER._DEFAULT_HID if hid is None else as_hid(hid)
    names: list[Any] = _checked(as_identity, identities)
    points = Plan(engine, executor).run(master, "extract", names, purpose)
    return [
        point if isinstance(point, Error) else master._issue(point, name, purpose)
        for name, point in zip(names, points)
    ]


def sign(
    key: SignKey,
    messages: Iterable[Bytes | Readable],
    *,
    format: str = "der",
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Sign each message."""
    _require(key, SignKey)
    as_choice(format, "format", SIGNATURE_FORMATS)
    items = _checked(_whole_message, messages)
    return Plan(engine, executor).run(key, "sign", items, format)


def verify(
    public: SignMasterPublicKey,
    triples: Iterable[tuple[Identity, Bytes | Readable, Bytes]],
    *,
    hid: int = 1,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[bool]:
    """Say for each (identity, message, signature) whether it is valid.

    A malformed item is False. An error in its place would pass an `if`.
    """

    def check(item: Any) -> tuple[bytes, bytes, bytes]:
        identity, message, signature = _fields(item, "identity", "message", "signature")
        return as_identity(identity), _whole_message(message), as_bytes(signature, "signature")

    _require(public, SignMasterPublicKey)
    results = Plan(engine, executor).run(public, "verify", _checked(check, triples), as_hid(hid))
    return [result is True for result in results]


def encrypt(
    public: EncryptMasterPublicKey,
    pairs: Iterable[tuple[Identity, Bytes]],
    *,
    hid: int = 3,
    mode: str = "xor",
    format: str = "der",
    mac: str = "standard",
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Encrypt each (identity, message)."""

    def check(item: Any) -> tuple[bytes, bytes]:
        identity, message = _fields(item, "identity", "message")
        return as_identity(identity), as_bytes(message, "message")

    _require(public, EncryptMasterPublicKey)
    options = encrypt_options(hid, mode, format, mac)
    return Plan(engine, executor).run(public, "encrypt", _checked(check, pairs), *options)


def decrypt(
    key: EncryptKey,
    ciphertexts: Iterable[Bytes],
    *,
    mode: str | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Decrypt each ciphertext."""
    _require(key, EncryptKey)
    items = _checked(lambda ciphertext: as_bytes(ciphertext, "ciphertext"), ciphertexts)
    return Plan(engine, executor).run(key, "decrypt", items, as_pinned_mode(mode))


def encapsulate(
    public: EncryptMasterPublicKey,
    identities: Iterable[Identity],
    length: int,
    *,
    hid: int = 3,
    format: str = "raw",
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[tuple[bytes, bytes] | Error]:
    """Return a fresh (key, capsule) for each identity."""
    _require(public, EncryptMasterPublicKey)
    options = as_length(length), as_hid(hid), as_choice(format, "format", CAPSULE_FORMATS)
    names = _checked(as_identity, identities)
    return Plan(engine, executor).run(public, "encapsulate", names, *options)


def decapsulate(
    key: EncryptKey,
    capsules: Iterable[Bytes],
    length: int,
    *,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Return the key in each capsule."""
    _require(key, EncryptKey)
    items = _checked(lambda capsule: as_bytes(capsule, "capsule"), capsules)
    return Plan(engine, executor).run(key, "decapsulate", items, as_length(length))


def initiate(
    key: EncryptKey,
    peers: Iterable[Identity],
    length: int = 16,
    *,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[Initiator | Error]:
    """Start an exchange with each peer."""
    _require(key, EncryptKey)
    as_length(length)
    items = _checked(lambda peer: Terms(as_identity(peer), length), peers)
    return [
        opening if isinstance(opening, Error) else Initiator(key, terms, opening.point, opening)
        for terms, opening in zip(items, Plan(engine, executor).run(key, "initiate", items))
    ]


def respond(
    key: EncryptKey,
    pairs: Iterable[tuple[Bytes, Identity]],
    length: int = 16,
    *,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[Responder | Error]:
    """Answer each (message, peer). A responder's own `finish` only compares, so has no batch."""

    def check(item: Any) -> tuple[Terms, bytes]:
        message, peer = _fields(item, "message", "peer")
        return Terms(as_identity(peer), length), as_bytes(message, "message")

    _require(key, EncryptKey)
    as_length(length)
    items: list[Any] = _checked(check, pairs)
    return [
        answer if isinstance(answer, Error) else Responder(key, item[0], *answer)
        for item, answer in zip(items, Plan(engine, executor).run(key, "respond", items))
    ]


def finish(
    key: EncryptKey,
    triples: Iterable[tuple[Initiator, Bytes, Bytes | None]],
    *,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Finish each (initiator, message, confirmation) that `key` started; return the shared keys."""

    def check(item: Any) -> Any:
        side, message, confirmation = _fields(item, "initiator", "message", "confirmation")
        if not isinstance(side, Initiator) or side._key._record() != record:
            raise TypeError("an item's initiator must come from this key's initiate")
        reply, claimed = as_bytes(message, "message"), as_confirmation(confirmation)
        return side, claimed, (side._terms, side._take(), reply)

    def conclude(items: list[Any]) -> list[bytes | Error]:
        agreements = plan.run(key, "conclude", [work for _, _, work in items])
        return each(accept, zip(items, agreements))

    def accept(outcome: Any) -> bytes:
        (side, claimed, _), agreement = outcome
        if isinstance(agreement, Error):
            raise agreement
        return side._accept(agreement, claimed)

    _require(key, EncryptKey)
    plan, record = Plan(engine, executor), key._record()
    return on_valid(conclude, _checked(check, triples))
