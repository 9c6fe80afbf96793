"""The two keys of SM2."""

from dataclasses import dataclass
from typing import ClassVar

from sm9.arguments import (
    Bytes,
    Identity,
    Readable,
    as_bytes,
    as_choice,
    as_identity,
    as_length,
    as_message,
)
from sm9.choices import Sm2CiphertextFormat, Sm2SignatureFormat
from sm9.curves.parameters import SM2, Curve
from sm9.engines.tables import Table
from sm9.errors import DecryptionError, FormatError, InvalidSignature, KeyExchangeError
from sm9.formats.keyfiles.records import Kind
from sm9.formats.messages import sm2_messages
from sm9.formats.refusals import with_format_hint
from sm9.keys.base import PublicPointKey, ScalarKey
from sm9.keys.sessions import Initiator, Responder
from sm9.primitives import sm3
from sm9.primitives.hashing import SHORT, absorb, resume
from sm9.protocols.exchanges import Agreement, Ephemeral
from sm9.protocols.sm2.encryption import DECRYPT, ENCRYPT
from sm9.protocols.sm2.exchange import AGREE, START, ExchangeParams, Party
from sm9.protocols.sm2.signature import SIGN, VERIFY, Signer, identity_hash

DEFAULT_IDENTITY = b"1234567812345678"
"""The identity that GB/T 35276 prescribes when the parties have agreed on no other."""


def as_signature_format(format: str) -> str:
    return as_choice(format, "format", sm2_messages.SIGNATURE_FORMATS)


def as_ciphertext_format(format: str) -> str:
    return as_choice(format, "format", sm2_messages.CIPHERTEXT_FORMATS)


def _as_digest(value: Bytes) -> bytes:
    try:
        return SIGN.check(value)
    except FormatError as error:
        raise with_format_hint(error, bytes(value)) from None


class PublicKey(PublicPointKey):
    """Verifies the signatures of one SM2 private key, and encrypts to it."""

    __slots__ = ("_z",)

    _KIND = Kind.SM2_PUBLIC
    _CURVE = SM2
    _z: tuple[bytes, bytes]
    """The latest identity, and its Z."""

    def digest(self, message: Bytes | Readable, *, identity: Identity = DEFAULT_IDENTITY) -> bytes:
        """Return SM3(Z + message), the value that `sign_digest` and `verify_digest` take."""
        kept = getattr(self, "_z", None)
        if kept is None or kept[0] is not identity:
            name = as_identity(identity, may_be_empty=True)
            if kept is None or kept[0] != name:
                kept = self._z = name, identity_hash(name, self._point.value)
        if type(message) is bytes and len(message) <= SHORT:
            return sm3.new(kept[1] + message).digest()
        return resume(absorb(kept[1], as_message(message))).digest()

    def verify(
        self,
        message: Bytes | Readable,
        signature: Bytes,
        *,
        identity: Identity = DEFAULT_IDENTITY,
        lenient: bool = False,
    ) -> None:
        """Raise InvalidSignature unless the signature, in DER or r + s, is valid.

        `lenient` also reads integers that are padded, unsigned, or short of a leading zero.
        """
        self._verify(self.digest(message, identity=identity), signature, lenient)

    def verify_digest(self, digest: Bytes, signature: Bytes, *, lenient: bool = False) -> None:
        """Verify a signature over a ready 32-byte digest."""
        self._verify(_as_digest(digest), signature, lenient)

    def _verify(self, digest: bytes, signature: Bytes, lenient: bool) -> None:
        item = digest, as_bytes(signature, "signature")
        try:
            VERIFY.call(self._point, item, bool(lenient))
        except InvalidSignature as error:
            raise with_format_hint(error, item[1]) from None

    def encrypt(self, message: Bytes, *, format: Sm2CiphertextFormat = "der") -> bytes:
        """Encrypt a non-empty message. `format` names the layout, such as "04-c1c3c2"."""
        return ENCRYPT.call(self._point, ENCRYPT.check(message), as_ciphertext_format(format))

    def _precompute(self) -> list[Table]:
        return VERIFY.precompute(self._point)


class PrivateKey(ScalarKey[PublicKey]):
    """Signs, decrypts and agrees keys."""

    __slots__ = ("_signer",)

    _KIND = Kind.SM2_PRIVATE
    _PUBLIC = PublicKey
    _signer: Signer

    def public_key(self) -> PublicKey:
        """Return the matching public key."""
        return self._public

    def sign(
        self,
        message: Bytes | Readable,
        *,
        identity: Identity = DEFAULT_IDENTITY,
        format: Sm2SignatureFormat = "der",
    ) -> bytes:
        """Sign bytes, or an open binary file as a stream. `format="raw"` gives r + s."""
        as_signature_format(format)
        return SIGN.call(signer_of(self), self._public.digest(message, identity=identity), format)

    def sign_digest(self, digest: Bytes, *, format: Sm2SignatureFormat = "der") -> bytes:
        """Sign a ready 32-byte digest, as `PublicKey.digest` makes it."""
        return SIGN.call(signer_of(self), _as_digest(digest), as_signature_format(format))

    def decrypt(self, ciphertext: Bytes) -> bytes:
        """Return the authenticated plaintext of any layout, or raise DecryptionError."""
        data = DECRYPT.check(ciphertext)
        try:
            return DECRYPT.call(self._scalar, data, None)
        except DecryptionError as error:
            raise with_format_hint(error, data) from None

    def initiate(
        self,
        peer: PublicKey,
        length: int = 16,
        *,
        identity: Identity = DEFAULT_IDENTITY,
        peer_identity: Identity = DEFAULT_IDENTITY,
    ) -> Initiator:
        """Start agreeing a key of `length` bytes with the holder of `peer`."""
        exchange = self._exchange(identity, peer, peer_identity, length)
        ephemeral = exchange.start()
        return Initiator(exchange, ephemeral.point, ephemeral)

    def respond(
        self,
        message: Bytes,
        peer: PublicKey,
        length: int = 16,
        *,
        identity: Identity = DEFAULT_IDENTITY,
        peer_identity: Identity = DEFAULT_IDENTITY,
    ) -> Responder:
        """Answer the `message` of a peer's `initiate`."""
        exchange = self._exchange(identity, peer, peer_identity, length)
        ephemeral, data = exchange.start(), as_bytes(message, "message")
        try:
            return Responder(exchange, ephemeral.point, exchange.conclude(ephemeral, data, False))
        except KeyExchangeError as error:
            raise with_format_hint(error, data) from None

    def _exchange(
        self, identity: Identity, peer: PublicKey, peer_identity: Identity, length: int
    ) -> "_Exchange":
        if not isinstance(peer, PublicKey):
            raise TypeError(f"peer must be an SM2 PublicKey, not {type(peer).__name__}")
        own, other = (as_identity(name, may_be_empty=True) for name in (identity, peer_identity))
        params = START.check(own, peer._point.value, other, as_length(length))
        return _Exchange(Party(self._scalar, self._public._point.value), params)

    def _precompute(self) -> list[Table]:
        return SIGN.precompute(signer_of(self))


def signer_of(key: PrivateKey) -> Signer:
    try:
        return key._signer
    except AttributeError:
        key._signer = Signer(key._scalar)
        return key._signer


@dataclass(frozen=True)
class _Exchange:
    party: Party
    params: ExchangeParams
    curve: ClassVar[Curve] = SM2

    def start(self) -> Ephemeral:
        return START.call(self.party, self.params, None)

    def conclude(self, ephemeral: Ephemeral, reply: Bytes, initiator: bool = True) -> Agreement:
        return AGREE.call(self.party, AGREE.check(self.params, ephemeral, reply), initiator)

    def advice(self) -> str:
        if self.params.peer == self.party.public:
            return "this key's own public key was given as the peer's"
        if self.params.identity == self.params.peer_identity != DEFAULT_IDENTITY:
            return "this side's own identity was also given as the peer's"
        return (
            "check that each side gives its own identity as `identity` and the other's as "
            "`peer_identity`, that each has the other's public key, and that the messages "
            "arrived unchanged"
        )
