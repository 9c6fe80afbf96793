"""What SM9's signing and encryption keys share: a master key issues them to an identity."""

import hmac
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Generic, TypeVar

from sm9 import engines
from sm9.arguments import Identity, as_hid, as_identity, show_identity
from sm9.engines import GENERATOR, Base, Table
from sm9.errors import Error, FormatError, Step
from sm9.fields.prime import N
from sm9.formats.keyfiles import wrapped
from sm9.formats.keyfiles.records import KeyRecord
from sm9.keys import shares, sm2, wrapping
from sm9.keys.adapter import Adapter, all_identities, check_identity
from sm9.keys.base import (
    Key,
    KeyData,
    P_co,
    Password,
    PointKey,
    PublicPointKey,
    ScalarKey,
    public_key_of,
    scalar_of,
)
from sm9.protocols.columns import all_or_raise
from sm9.protocols.sm9 import identities
from sm9.protocols.sm9.identities import Extraction, ImplicitPoint, PrivatePoint

U = TypeVar("U", bound="UserKey[PublicPointKey]")
U_co = TypeVar("U_co", bound="UserKey[PublicPointKey]", covariant=True)

_ORDER = int(N)


class UserKey(PointKey, Generic[P_co]):
    """A user's private point. A foreign file may lack the identity and the master public key."""

    __slots__ = ("_issued", "_private", "_public")

    _PUBLIC: type[P_co]
    _DEFAULT_HID: ClassVar[int]
    _private: PrivatePoint
    _public: P_co | None
    _issued: bool | None
    """Whether the key was issued to its identity, or None until that has been checked."""

    @classmethod
    def _create(
        cls: type[U], private: PrivatePoint, public: PublicPointKey | None, issued: bool | None
    ) -> U:
        key = cls.__new__(cls)
        key._private, key._public, key._issued = private, public, issued
        return key

    @classmethod
    def _from_record(
        cls: type[U],
        record: KeyRecord,
        identity: Identity | None = None,
        hid: int | None = None,
        master_public: PublicPointKey | KeyData | None = None,
        check: bool = False,
    ) -> U:
        name = record.identity if identity is None else as_identity(identity)
        hid = record.hid if hid is None else as_hid(hid)
        public = cls._choose_public(record.public, master_public)
        known_hid = cls._DEFAULT_HID if hid is None else hid
        private = PrivatePoint(Base(cls._CURVE, record.value), None, name or b"", known_hid)
        key = cls._create(private, public, None)
        # If the caller changed the file's identity or hid, check that the caller is right.
        if check or (public and record.identity and (name, hid) != (record.identity, record.hid)):
            key.check_identity()
        return key

    @classmethod
    def _choose_public(
        cls, stored: bytes | None, given: PublicPointKey | KeyData | None
    ) -> P_co | None:
        if given is None:
            return public_key_of(cls._PUBLIC, stored) if stored else None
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
        unwrap: Key | KeyData | None = None,
    ) -> U:
        """Read a key in any known layout. The keywords supply what a foreign file lacks.

        `unwrap` is the SM2 private key that opens a wrapped key, and `password` opens the SM2 key.
        Anyone can wrap a key, so it needs `master_public`, against which the key is checked.
        """
        record = wrapping.read_or_unwrap(data, password, cls._KIND, unwrap, master_public)
        return cls._from_record(record, identity, hid, master_public, check=unwrap is not None)

    def wrap(self, sm2_public: PublicPointKey | KeyData) -> bytes:
        """Return a text file that only the holder of this SM2 key can load, with `unwrap=`."""
        return WRAP.one(wrapping.as_key(sm2.PublicKey, sm2_public), self)

    def _record(self) -> KeyRecord:
        public = self._public._point.value if self._public else None
        return KeyRecord(self._KIND, self._private.point(), public, self.identity, self.hid)

    @property
    def identity(self) -> bytes | None:
        """The identity that the key was issued to, or None if its file did not say."""
        return self._private.identity or None

    @property
    def hid(self) -> int:
        """The byte that was hashed with the identity to issue the key."""
        return self._private.hid

    def master_public_key(self) -> P_co:
        """Return the key with which others verify this identity's signatures, or encrypt to it."""
        if self._public is None:
            raise FormatError(
                "this key's file does not hold the master public key", step=Step.GIVE_MASTER_PUBLIC
            )
        return self._public

    def fingerprint(self) -> str:
        return self.master_public_key().fingerprint()

    def check_identity(self) -> None:
        """Raise FormatError unless the master key issued this key to its identity and hid."""
        party_of(self)
        if problem := misissued(self):
            raise FormatError(problem)

    def _identity_problem(self, engine: str | None) -> str | None:
        return misissued(self, engine)

    def __repr__(self) -> str:
        owner = "an unknown identity" if self.identity is None else show_identity(self.identity)
        return f"<{type(self).__name__} of {owner}, hid {self.hid}>"


class MasterKey(ScalarKey[P_co], Generic[P_co, U_co]):
    __slots__ = ()

    _USER: type[U_co]
    _EXTRACTION: ClassVar[Extraction]

    def split(
        self, threshold: int, count: int, *, passwords: Sequence[Password] | None = None
    ) -> list[bytes]:
        """Return `count` text files, of which any `threshold` restore the key in `sm9.combine`.

        `passwords` has a password, or None, for each share.
        """
        return shares.split(self._record(), threshold, count, passwords)

    def _precompute(self) -> list[Table]:
        return self._EXTRACTION.precompute(self._scalar)


AnyUserKey = UserKey[PublicPointKey]
AnyMasterKey = MasterKey[PublicPointKey, AnyUserKey]


def user_key_of(cls: type[U], point: bytes, identity: bytes, hid: int, public: PublicPointKey) -> U:
    """Return the key of a bare point that has been validated, without checking its identity."""
    return cls._from_record(KeyRecord(cls._KIND, point), identity, hid, public)


def signer_of(key: AnyUserKey) -> PrivatePoint:
    """Return a key's point with its Ppub, or raise if it lacks the master public key."""
    # Equal master keys share Ppub, so setting it at extraction would let the CPU's cache show
    # whether a master key was used before.
    if key._private.public is None:
        key._private.public = key.master_public_key()._point
    return key._private


def receiver_of(key: AnyUserKey) -> PrivatePoint:
    """Return a key's point, or raise if it lacks its identity."""
    if not key._private.identity:
        raise FormatError("this key's file does not hold its identity", step=Step.GIVE_IDENTITY)
    return key._private


def party_of(key: AnyUserKey) -> PrivatePoint:
    """Return a key's point, or raise if it lacks its identity or the master public key."""
    receiver_of(key)
    return signer_of(key)


def extracting(cls: type[MasterKey[PublicPointKey, U]]) -> Adapter[U]:
    """Return the adapter with which a class of master key issues keys."""
    create, curve = cls._USER._create, cls._USER._CURVE

    def issue(master: AnyMasterKey, given: object, identity: bytes, hid: int, point: bytes) -> U:
        return create(PrivatePoint(Base(curve, point), None, identity, hid), master._public, True)

    return Adapter(
        cls._EXTRACTION,
        cls,
        scalar_of,
        check_identity,
        as_hid,
        make_result=issue,
        check_column=all_identities,
    )


def _point_to_wrap(recipient: sm2.PublicKey, key: object, options: object) -> bytes:
    if not isinstance(key, UserKey):
        raise TypeError(f"only a SignKey or an EncryptKey is wrapped, not {type(key).__name__}")
    key.check_identity()
    return key.to_bytes()


def _wrapped_file(
    recipient: sm2.PublicKey, key: AnyUserKey, point: bytes, format: str, ciphertext: bytes
) -> bytes:
    return wrapped.write(key._record(), ciphertext, recipient.fingerprint())


WRAP = replace(
    sm2.ENCRYPT,
    check_item=_point_to_wrap,
    check_column=None,
    check_options=lambda: "der",
    make_result=_wrapped_file,
)


def _negated(h1: bytes) -> bytes:
    return (_ORDER - int.from_bytes(h1, "big")).to_bytes(32, "big")


def implicit_keys(
    master: MasterKey[PublicPointKey, U], names: Sequence[bytes], hid: int, engine: str | None
) -> list[U | Error]:
    """Return keys that work as `master.extract`'s would, but cost a hash each and need no table."""
    public, secret, generator = master._public, master._scalar, GENERATOR[master._USER._CURVE]

    def key_of(name: bytes, h1: bytes) -> U | Error:
        if hmac.compare_digest(_negated(h1), secret):  # t1 = 0
            return identities.no_key_exists(name)
        private = ImplicitPoint(generator, public._point, name, hid, secret, h1)
        return master._USER._create(private, public, True)

    return [*map(key_of, names, engines.run(identities.hash_identities, names, hid, named=engine))]


def implicit_key(master: MasterKey[PublicPointKey, U], identity: bytes, hid: int) -> U:
    return all_or_raise(implicit_keys(master, [identity], hid, None))[0]


def misissued(key: AnyUserKey, engine: str | None = None) -> str | None:
    """Return an error's text if a pairing shows that the key was not issued to its identity."""
    private = key._private
    if key._issued is None and private.identity and key._public:
        key._issued = engines.run(identities.was_issued, private, key._public._point, named=engine)
    if key._issued is not False:
        return None
    return (
        f"this key was not issued to {show_identity(private.identity)} with hid {key.hid} "
        "by its master key; check the identity's spelling and case, and the hid"
    )
