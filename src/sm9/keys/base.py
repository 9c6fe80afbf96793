"""What all eight kinds of key share: saving, loading, comparing and pickling.

A key has no public attribute to set, and its tables change no result, so threads can share it.
"""

import hmac
from collections.abc import Callable
from operator import attrgetter
from typing import ClassVar, Generic, TypeVar

from sm9.arguments import Bytes
from sm9.choices import Dialect
from sm9.curves import Curve, encode_point
from sm9.engines import Base, Table, centre
from sm9.formats.keyfiles.keys import read_key, write_der, write_pem
from sm9.formats.keyfiles.records import SCALAR_LIMITS, KeyRecord, Kind, fingerprint_of, public_of
from sm9.protocols import nonces

KeyData = Bytes | str
Password = str | bytes | None

K = TypeVar("K", bound="Key")
P = TypeVar("P", bound="PublicPointKey")
S = TypeVar("S", bound="ScalarKey[PublicPointKey]")
P_co = TypeVar("P_co", bound="PublicPointKey", covariant=True)


def read_record(data: KeyData, password: Password, kind: Kind | None) -> KeyRecord:
    if not isinstance(data, KeyData):
        raise TypeError(f"key data must be the content of a key file, not {type(data).__name__}")
    return read_key(data if isinstance(data, str) else bytes(data), password, kind)


class Key:
    __slots__ = ("__weakref__", "_tables")

    _KIND: ClassVar[Kind]
    _tables: set[Table]
    """What `precompute` built, for any engine. The tables last only while something holds them."""

    def __init__(self, *arguments: object) -> None:
        raise TypeError(f"get a {type(self).__name__} from generate, extract, public_key or load")

    @classmethod
    def _from_record(cls: type[K], record: KeyRecord) -> K:
        raise NotImplementedError

    def _record(self) -> KeyRecord:
        raise NotImplementedError

    def _precompute(self) -> list[Table]:
        raise NotImplementedError

    def _identity_problem(self, engine: str | None) -> str | None:
        """Return an error's text if this is a user key that was not issued to its identity."""
        return None

    @classmethod
    def load(cls: type[K], data: KeyData, password: Password = None) -> K:
        """Read a key from PEM, DER, raw bytes, hex or base64, as any known writer lays it out.

        With a `password`, the key must be encrypted.
        """
        return cls._from_record(read_record(data, password, cls._KIND))

    def to_pem(self, password: Password = None, *, dialect: Dialect | None = None) -> bytes:
        """Return a PEM file, encrypted if there is a password; by default as GmSSL 3.2 reads it."""
        return write_pem(self._record(), password, dialect)

    def to_der(self, password: Password = None, *, dialect: Dialect | None = None) -> bytes:
        """Return a DER file, encrypted if there is a password. It holds no identity."""
        return write_der(self._record(), password, dialect)

    def fingerprint(self) -> str:
        """Return the SM3 digest, in hex, of the uncompressed (master) public key."""
        raise NotImplementedError

    def precompute(self: K) -> K:
        """Build this key's tables now, for the engine in use, and return the key.

        They serve single calls and batches, lie outside the budget, and last as long as the key.
        """
        self._tables = {*self._precompute(), *getattr(self, "_tables", ())}
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Key) or other._KIND is not self._KIND:
            return NotImplemented
        return hmac.compare_digest(self._record().value, other._record().value)

    def __hash__(self) -> int:
        return hash((self._KIND, self._record().value))

    def __copy__(self: K) -> K:
        return self._from_record(self._record())

    def __reduce__(self) -> tuple[Callable[[bytes], "Key"], tuple[bytes]]:
        """Pickle the key's PEM file. Only Bouncy Castle's dialect can omit the public key."""
        return self.load, (self.to_pem(dialect=None if self._record().public else "bouncycastle"),)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.fingerprint()[:16]}>"


class PointKey(Key):
    """A key whose value is a point."""

    __slots__ = ()

    _CURVE: ClassVar[Curve]

    def to_bytes(self, compressed: bool = False) -> bytes:
        """Return the raw point: 04 + x + y, or 02 or 03 + x."""
        return encode_point(self._CURVE, self._record().value, compressed)


class PublicPointKey(PointKey):
    __slots__ = ("_point",)

    _point: Base

    @classmethod
    def _from_record(cls: type[P], record: KeyRecord) -> P:
        key = cls.__new__(cls)
        # Equal master public keys share one Base, and so its tables.
        make_base = Base if cls._KIND is Kind.SM2_PUBLIC else centre
        key._point = make_base(cls._CURVE, record.value)
        return key

    def _record(self) -> KeyRecord:
        return KeyRecord(self._KIND, self._point.value)

    def fingerprint(self) -> str:
        return fingerprint_of(self._point.value)


class ScalarKey(Key, Generic[P_co]):
    """A private scalar, with its multiple of a generator as the public key."""

    __slots__ = ("_public", "_scalar")

    _PUBLIC: type[P_co]
    _public: P_co
    _scalar: bytes

    @classmethod
    def generate(cls: type[S]) -> S:
        """Return a new random key."""
        (scalar,) = nonces.random_scalars(SCALAR_LIMITS[cls._KIND], 1)
        if scalar.startswith(b"\x02\x1e"):  # Its raw bytes would also read as a DER INTEGER.
            return cls.generate()
        return cls._from_record(KeyRecord(cls._KIND, scalar))

    @classmethod
    def _from_record(cls: type[S], record: KeyRecord) -> S:
        key = cls.__new__(cls)
        key._scalar = record.value
        key._public = public_key_of(cls._PUBLIC, public_of(record))
        return key

    def _record(self) -> KeyRecord:
        return KeyRecord(self._KIND, self._scalar, self._public._point.value)

    def public_key(self) -> P_co:
        """Return the (master) public key, to give to every sender or verifier."""
        return self._public

    def to_bytes(self) -> bytes:
        """Return the raw 32-byte secret."""
        return self._scalar

    def fingerprint(self) -> str:
        return self._public.fingerprint()


# Other packages reach a key's private parts through these, which users do not see as methods.


def kind_of(key: Key | type[Key]) -> Kind:
    return key._KIND


def record_of(key: Key) -> KeyRecord:
    return key._record()


point_of: Callable[[PublicPointKey], Base] = attrgetter("_point")
scalar_of: Callable[[Key], bytes] = attrgetter("_scalar")


def public_key_of(cls: type[P], point: bytes) -> P:
    """Return the key of a bare point that has been validated."""
    return cls._from_record(KeyRecord(cls._KIND, point))
