"""Where the keys of SM9 and SM2 meet: wrapping the one to the other, and unwrapping."""

from typing import TypeVar

from sm9 import engines
from sm9.errors import FormatError
from sm9.formats.centre import wrapped
from sm9.formats.keyfiles.kinds import wrong_kind
from sm9.formats.keyfiles.records import KeyRecord, Kind
from sm9.keys.base import Key, KeyData, Password, kind_of, point_of
from sm9.keys.sm2 import PrivateKey, PublicKey
from sm9.protocols import wrapping

K = TypeVar("K", PrivateKey, PublicKey)


def _as_key(cls: type[K], given: Key | KeyData, password: Password = None) -> K:
    key = given if isinstance(given, Key) else cls.load(given, password)
    if not isinstance(key, cls):
        raise wrong_kind(kind_of(key), kind_of(cls))
    return key


def wrap(key: KeyRecord, recipient: Key | KeyData) -> bytes:
    return wrapping.WRAP.call(point_of(_as_key(PublicKey, recipient)), key, None)


def unwrap(
    data: KeyData, kind: Kind | None, holder: Key | KeyData, password: Password
) -> KeyRecord | None:
    """Return None if the file is not a wrapped key."""
    private = _as_key(PrivateKey, holder, password)
    if (file := wrapped.read(data)) is None:
        return None
    if kind is not None and file.kind is not kind:
        raise wrong_kind(file.kind, kind)
    if file.recipient != private.fingerprint():
        raise FormatError(
            f"the key is wrapped to the SM2 key {file.recipient[:16]!r}, but the one given is "
            f"{private.fingerprint()[:16]!r}; check which files were given"
        )
    return engines.run(lambda engine: wrapping.unwrap(engine, private.to_bytes(), file))
