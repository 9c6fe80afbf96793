"""The three keys of SM9 signatures."""

from collections.abc import Sequence

from sm9 import engines
from sm9.arguments import (
    Bytes,
    Identity,
    Readable,
    as_bytes,
    as_choice,
    as_hid,
    as_identity,
    as_message,
)
from sm9.curves.parameters import G1, G2
from sm9.engines.interface import GENERATOR, Engine
from sm9.errors import Error
from sm9.formats.keyfiles.records import Kind
from sm9.formats.messages.sm9_messages import SIGNATURE_FORMATS
from sm9.keys.base import PublicPointKey
from sm9.keys.issued import MasterKey, UserKey
from sm9.protocols.columns import only
from sm9.protocols.sm9 import signature as protocol


class SignMasterPublicKey(PublicPointKey):
    """Verifies the signatures of every identity under one key centre."""

    __slots__ = ()
    _KIND = Kind.SIGN_PUBLIC
    _CURVE = G2

    def verify(
        self, identity: Identity, message: Bytes | Readable, signature: Bytes, *, hid: int = 1
    ) -> None:
        """Raise InvalidSignature unless `identity` signed `message`, bytes or a binary file."""
        item = as_identity(identity), as_message(message), as_bytes(signature, "signature")
        only(self._verify(engines.current(), [item], as_hid(hid)))

    def _verify(
        self, engine: Engine, items: Sequence[tuple[bytes, protocol.Message, bytes]], hid: int
    ) -> list[bool | Error]:
        return protocol.verify(engine, self._point, items, hid)

    def _precompute(self, engine: Engine) -> None:
        engine.precompute(engine.master_pairing(self._point))
        engine.precompute(GENERATOR[G1])
        engine.precompute_lines(self._point)
        engine.precompute_lines(GENERATOR[G2])


class SignKey(UserKey):
    """Signs as one identity."""

    __slots__ = ()
    _KIND = Kind.SIGN_USER
    _CURVE = G1
    _PUBLIC = SignMasterPublicKey
    _DEFAULT_HID = 1

    def master_public_key(self) -> SignMasterPublicKey:
        """Return the key that verifies this key's signatures."""
        return self._known_public()

    def sign(self, message: Bytes | Readable, *, format: str = "der") -> bytes:
        """Sign bytes, or an open binary file as a stream. `format="raw"` gives h + S."""
        format = as_choice(format, "format", SIGNATURE_FORMATS)
        return self._sign(engines.current(), [as_message(message)], format)[0]

    def _sign(
        self, engine: Engine, messages: Sequence[protocol.Message], format: str
    ) -> list[bytes]:
        return protocol.sign(engine, self._known_public()._point, self._point, messages, format)

    def _precompute(self, engine: Engine) -> None:
        engine.precompute(engine.master_pairing(self._known_public()._point))
        engine.precompute(self._point)


class SignMasterKey(MasterKey):
    """A key centre's secret, which issues signing keys and so can sign as anyone."""

    __slots__ = ()
    _KIND = Kind.SIGN_MASTER
    _PUBLIC = SignMasterPublicKey
    _USER = SignKey

    def public_key(self) -> SignMasterPublicKey:
        """Return the master public key, to give to every verifier."""
        return self._public

    def extract(self, identity: Identity, *, hid: int = 1) -> SignKey:
        """Issue the signing key of an identity."""
        return self._extract_one(identity, hid)
