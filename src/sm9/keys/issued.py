"""What SM9's signing and encryption keys share: a master key issues them to an identity."""

from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from sm9 import engines
from sm9.arguments import Identity, as_hid, as_identity, show_identity
from sm9.engines.interface import GENERATOR, Base, Column, Engine
from sm9.errors import Error, FormatError
from sm9.fields.prime import N
from sm9.formats.keyfiles.records import KeyRecord
from sm9.keys.base import KeyData, Password, PointKey, PublicPointKey, ScalarKey, read_record
from sm9.protocols.columns import only
from sm9.protocols.sm9 import identities

U = TypeVar("U", bound="UserKey")


class UserKey(PointKey):
    """A user's private point. A foreign file may lack the identity and the master public key."""

    __slots__ = ("_hid", "_identity", "_issued", "_public")

    _PUBLIC: ClassVar[type[PublicPointKey]]
    _DEFAULT_HID: ClassVar[int]
    _public: Any
    _identity: bytes | None
    _hid: int
    _issued: bool | None
    """Whether the key belongs to the identity, once that is known."""

    @classmethod
    def _create(
        cls: type[U], point: bytes, public: Any, identity: bytes | None, hid: int, issued: Any
    ) -> U:
        key = cls.__new__(cls)
        key._point = Base(cls._CURVE, point)
        key._public, key._identity, key._hid, key._issued = public, identity, hid, issued
        return key

    @classmethod
    def _from_record(
        cls: type[U],
        record: KeyRecord,
        identity: Identity | None = None,
        hid: int | None = None,
        master_public: PublicPointKey | KeyData | None = None,
    ) -> U:
        stored = record
        if identity is not None:
            record = replace(record, identity=as_identity(identity))
        if hid is not None:
            record = replace(record, hid=as_hid(hid))
        key = cls._create(
            record.value,
            cls._settle_public(record.public, master_public),
            record.identity,
            cls._DEFAULT_HID if record.hid is None else record.hid,
            None,
        )
        if stored.identity is not None and record != stored and key._public is not None:
            key.check_identity()  # The file and the caller disagree, so one of them is wrong.
        return key

    @classmethod
    def _settle_public(cls, stored: bytes | None, given: PublicPointKey | KeyData | None) -> Any:
        if given is None:
            return stored and cls._PUBLIC._from_record(KeyRecord(cls._PUBLIC._KIND, stored))
        public = given if isinstance(given, PublicPointKey) else cls._PUBLIC.load(given)
        if not isinstance(public, cls._PUBLIC):
            raise FormatError(
                f"an {cls._KIND.value} needs an {cls._PUBLIC._KIND.value}, "
                f"not an {public._KIND.value}"
            )
        if stored not in (None, public._point.value):
            raise FormatError("this key was issued under another master key than the one given")
        return public

    @classmethod
    def load(
        cls: type[U],
        data: KeyData,
        password: Password = None,
        *,
        identity: Identity | None = None,
        hid: int | None = None,
        master_public: PublicPointKey | KeyData | None = None,
    ) -> U:
        """Read a key in any known layout. The keywords supply what a foreign file lacks."""
        record = read_record(data, password, cls._KIND)
        return cls._from_record(record, identity, hid, master_public)

    def _record(self) -> KeyRecord:
        public = self._public and self._public._point.value
        return KeyRecord(self._KIND, self._point.value, public, self._identity, self._hid)

    @property
    def identity(self) -> bytes | None:
        """The identity that the key was issued to, or None if its file did not say."""
        return self._identity

    @property
    def hid(self) -> int:
        """The byte that was hashed with the identity to issue the key."""
        return self._hid

    def _known_identity(self) -> bytes:
        if self._identity is None:
            raise FormatError("this key's file does not hold its identity; load it with identity=")
        return self._identity

    def _known_public(self) -> Any:
        if self._public is None:
            raise FormatError(
                "this key's file does not hold the master public key; load it with master_public="
            )
        return self._public

    def fingerprint(self) -> str:
        return self._known_public().fingerprint()

    def _misissued(self, engine: Engine | None = None) -> str | None:
        """Say what is wrong if a pairing shows that the key is not its identity's."""
        if self._identity is None or self._public is None:
            return None
        if self._issued is None:
            self._issued = identities.was_issued(
                engine or engines.current(),
                self._public._point,
                self._point,
                self._identity,
                self._hid,
            )
        if self._issued:
            return None
        return (
            f"this key was not issued to {show_identity(self._identity)} with hid {self._hid} "
            "by its master key; check the identity's spelling and case, and the hid"
        )

    def check_identity(self) -> None:
        """Raise FormatError unless the master key issued this key to its identity and hid."""
        self._known_identity()
        self._known_public()
        if problem := self._misissued():
            raise FormatError(problem)

    def __repr__(self) -> str:
        owner = "an unknown identity" if self._identity is None else show_identity(self._identity)
        return f"<{type(self).__name__} of {owner}, hid {self._hid}>"


class MasterKey(ScalarKey):
    __slots__ = ()

    _LIMIT = int(N)
    _USER: ClassVar[type[UserKey]]

    def _extract(self, engine: Engine, names: Column, hid: int) -> list[bytes | Error]:
        return identities.extract(engine, self._USER._CURVE, self._scalar, names, hid)

    def _issue(self, point: bytes, identity: bytes, hid: int) -> Any:
        return self._USER._create(point, self._public, identity, hid, True)

    def _extract_one(self, identity: Identity, hid: int) -> Any:
        name, hid = as_identity(identity), as_hid(hid)
        return self._issue(only(self._extract(engines.current(), [name], hid)), name, hid)

    def _precompute(self, engine: Engine) -> None:
        generator = GENERATOR[self._USER._CURVE]
        engine.precompute(generator, engine.widest(generator))
