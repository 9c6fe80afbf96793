"""The three keys of SM9 signatures."""

from sm9.arguments import Bytes, Identity, Readable, as_bytes, as_choice, as_hid, as_identity
from sm9.choices import SignatureFormat
from sm9.curves.parameters import G1, G2
from sm9.engines.tables import Table
from sm9.errors import InvalidSignature
from sm9.formats.keyfiles.records import Kind
from sm9.formats.messages.sm9_messages import SIGNATURE_FORMATS
from sm9.formats.refusals import with_format_hint
from sm9.keys.base import PublicPointKey
from sm9.keys.issued import MasterKey, UserKey
from sm9.protocols.sm9.identities import EXTRACT_SIGN
from sm9.protocols.sm9.signature import SIGN, VERIFY, Signer, streamed


def as_signature_format(format: str) -> str:
    return as_choice(format, "format", SIGNATURE_FORMATS)


class SignMasterPublicKey(PublicPointKey):
    """Verifies the signatures of every identity under one key centre."""

    __slots__ = ()
    _KIND = Kind.SIGN_PUBLIC
    _CURVE = G2

    def verify(
        self, identity: Identity, message: Bytes | Readable, signature: Bytes, *, hid: int = 1
    ) -> None:
        """Raise InvalidSignature unless `identity` signed `message`, bytes or a binary file."""
        name, data, hid = as_identity(identity), as_bytes(signature, "signature"), as_hid(hid)
        try:
            VERIFY.call(self._point, (name, streamed(message), data), hid)
        except InvalidSignature as error:
            raise with_format_hint(error, data) from None

    def _precompute(self) -> list[Table]:
        return VERIFY.precompute(self._point)


class SignKey(UserKey[SignMasterPublicKey]):
    """Signs as one identity."""

    __slots__ = ("_signer",)
    _signer: Signer
    _KIND = Kind.SIGN_USER
    _CURVE = G1
    _PUBLIC = SignMasterPublicKey
    _DEFAULT_HID = 1

    def master_public_key(self) -> SignMasterPublicKey:
        """Return the key that verifies this key's signatures."""
        return self._known_public()

    def sign(self, message: Bytes | Readable, *, format: SignatureFormat = "der") -> bytes:
        """Sign bytes, or an open binary file as a stream. `format="raw"` gives h + S."""
        signer, layout = signer_of(self), as_signature_format(format)
        return SIGN.call(signer, streamed(message), layout)

    def _precompute(self) -> list[Table]:
        return SIGN.precompute(signer_of(self))


def signer_of(key: SignKey) -> Signer:
    try:
        return key._signer
    except AttributeError:
        key._signer = Signer(key._known_public()._point, key._private)
        return key._signer


class SignMasterKey(MasterKey[SignMasterPublicKey, SignKey]):
    """A key centre's secret, which issues signing keys and so can sign as anyone."""

    __slots__ = ()
    _KIND = Kind.SIGN_MASTER
    _PUBLIC = SignMasterPublicKey
    _USER = SignKey
    _EXTRACT = EXTRACT_SIGN

    def public_key(self) -> SignMasterPublicKey:
        """Return the master public key, to give to every verifier."""
        return self._public

    def extract(self, identity: Identity, *, hid: int = 1) -> SignKey:
        """Issue the signing key of an identity."""
        return self._extract(identity, hid)
