"""The two keys of SM2."""

from collections.abc import Sequence

from sm9 import engines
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
from sm9.curves.parameters import SM2
from sm9.engines.interface import GENERATOR, Engine
from sm9.errors import FormatError
from sm9.formats.keyfiles.records import Kind
from sm9.formats.messages import sm2_messages
from sm9.keys.base import PublicPointKey, ScalarKey
from sm9.primitives.hashing import absorb, resume
from sm9.protocols.sessions import Agreement, Initiator, Opening, Responder
from sm9.protocols.sm2 import encryption, exchange
from sm9.protocols.sm2 import signature as protocol
from sm9.protocols.sm2.exchange import Terms

DEFAULT_IDENTITY = b"1234567812345678"
"""The identity that GB/T 35276 prescribes when the parties have agreed on no other."""


def _as_digest(value: object) -> bytes:
    digest = as_bytes(value, "digest")
    if len(digest) != 32:
        raise FormatError(
            f"a digest is the 32 bytes of SM3(Z + message), not {len(digest)}; "
            "for a message, call sign or verify"
        )
    return digest


class PublicKey(PublicPointKey):
    """Verifies the signatures of one SM2 private key, and encrypts to it."""

    __slots__ = ()
    _KIND = Kind.SM2_PUBLIC
    _CURVE = SM2

    def digest(self, message: Bytes | Readable, *, identity: Identity = DEFAULT_IDENTITY) -> bytes:
        """Return SM3(Z + message), the value that `sign_digest` and `verify_digest` take."""
        name = as_identity(identity, may_be_empty=True)
        kept = self._point.derived.get("Z")
        if kept is None or kept[0] != name:
            kept = self._point.derived["Z"] = name, protocol.identity_hash(name, self._point.value)
        return resume(absorb(kept[1], as_message(message))).digest()

    def verify(
        self, message: Bytes | Readable, signature: Bytes, *, identity: Identity = DEFAULT_IDENTITY
    ) -> None:
        """Raise InvalidSignature unless the signature, in DER or r + s, is valid."""
        self.verify_digest(self.digest(message, identity=identity), signature)

    def verify_digest(self, digest: Bytes, signature: Bytes) -> None:
        """Verify a signature over a ready 32-byte digest."""
        data = as_bytes(signature, "signature")
        protocol.verify(engines.current(), self._point, _as_digest(digest), data)

    def encrypt(self, message: Bytes, *, format: str = "der") -> bytes:
        """Encrypt a non-empty message. `format` names the layout, such as "04-c1c3c2"."""
        format = as_choice(format, "format", sm2_messages.CIPHERTEXT_FORMATS)
        sealed = encryption.encrypt(engines.current(), self._point, as_bytes(message, "message"))
        return sm2_messages.encode_ciphertext(sealed, format)

    def _precompute(self, engine: Engine) -> None:
        engine.precompute(GENERATOR[SM2])
        engine.precompute(self._point, engine.widest(self._point))


class PrivateKey(ScalarKey):
    """Signs, decrypts and agrees keys."""

    __slots__ = ("_factor",)
    _KIND = Kind.SM2_PRIVATE
    _PUBLIC = PublicKey
    _EXCHANGE_CURVE = SM2
    _LIMIT = int(SM2.order) - 1  # With d = n - 1, 1 + d would have no inverse.

    def public_key(self) -> PublicKey:
        """Return the matching public key."""
        return self._public

    def sign(
        self,
        message: Bytes | Readable,
        *,
        identity: Identity = DEFAULT_IDENTITY,
        format: str = "der",
    ) -> bytes:
        """Sign bytes, or an open binary file as a stream. `format="raw"` gives r + s."""
        as_choice(format, "format", sm2_messages.SIGNATURE_FORMATS)
        return self._sign(self._public.digest(message, identity=identity), format)

    def sign_digest(self, digest: Bytes, *, format: str = "der") -> bytes:
        """Sign a ready 32-byte digest, as `PublicKey.digest` makes it."""
        as_choice(format, "format", sm2_messages.SIGNATURE_FORMATS)
        return self._sign(_as_digest(digest), format)

    def _sign(self, digest: bytes, format: str) -> bytes:
        engine = engines.current()
        if not hasattr(self, "_factor"):
            self._factor = protocol.signing_factor(engine, self._scalar)
        return sm2_messages.encode_signature(*protocol.sign(engine, self._factor, digest), format)

    def decrypt(self, ciphertext: Bytes) -> bytes:
        """Return the authenticated plaintext of any layout, or raise DecryptionError."""
        data = as_bytes(ciphertext, "ciphertext")
        return encryption.decrypt(engines.current(), self._scalar, data)

    def initiate(
        self,
        peer: PublicKey,
        length: int = 16,
        *,
        identity: Identity = DEFAULT_IDENTITY,
        peer_identity: Identity = DEFAULT_IDENTITY,
    ) -> Initiator:
        """Start agreeing a key of `length` bytes with the holder of `peer`."""
        terms = _terms(identity, peer, peer_identity, length)
        opening = exchange.open_exchange(engines.current())
        return Initiator(self, terms, opening.point, opening)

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
        terms, engine = _terms(identity, peer, peer_identity, length), engines.current()
        opening = exchange.open_exchange(engine)
        (agreement,) = self._conclude(
            engine, [(terms, opening, as_bytes(message, "message"))], False
        )
        return Responder(self, terms, opening.point, agreement)

    def _conclude(
        self, engine: Engine, items: Sequence[tuple[Terms, Opening, bytes]], initiator: bool = True
    ) -> list[Agreement]:
        public = self._public._point.value
        return [exchange.agree(engine, self._scalar, public, *item, initiator) for item in items]

    def _exchange_advice(self, terms: Terms) -> str:
        if terms.peer.value == self._public._point.value:
            return "this key's own public key was given as the peer's"
        if terms.identity == terms.peer_identity != DEFAULT_IDENTITY:
            return "this side's own identity was also given as the peer's"
        return (
            "check that each side gives its own identity as `identity` and the other's as "
            "`peer_identity`, that each has the other's public key, and that the messages "
            "arrived unchanged"
        )

    def _precompute(self, engine: Engine) -> None:
        engine.precompute(GENERATOR[SM2], engine.widest(GENERATOR[SM2]))


def _terms(identity: Identity, peer: PublicKey, peer_identity: Identity, length: int) -> Terms:
    if not isinstance(peer, PublicKey):
        raise TypeError(f"peer must be an SM2 PublicKey, not {type(peer).__name__}")
    own, other = (as_identity(name, may_be_empty=True) for name in (identity, peer_identity))
    return Terms(own, peer._point, other, as_length(length))
