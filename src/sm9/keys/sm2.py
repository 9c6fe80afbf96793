"""The two keys of SM2."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import attrgetter, itemgetter

from sm9 import engines
from sm9.arguments import (
    Bytes,
    Identity,
    Readable,
    as_bytes,
    as_fields,
    as_identity,
    as_length,
    as_message,
    check_stream_message,
)
from sm9.choices import Sm2CiphertextFormat, Sm2SignatureFormat
from sm9.curves import SM2
from sm9.engines import Column, Table
from sm9.errors import FormatError
from sm9.formats.keyfiles.records import KeyRecord, Kind
from sm9.formats.messages import sm2_messages
from sm9.formats.refusals import with_format_hint
from sm9.keys.adapter import Adapter, all_bytes, all_messages, all_pairs, check_bytes, check_format
from sm9.keys.base import Key, PublicPointKey, ScalarKey, point_of, scalar_of
from sm9.keys.sessions import Exchange, Initiator, Responder, accept_reply, check_reply
from sm9.primitives import sm3
from sm9.primitives.hashing import SHORT, absorb, resume
from sm9.protocols import nonces
from sm9.protocols.exchanges import Agreement, Ephemeral
from sm9.protocols.sm2 import encryption, exchange, signature
from sm9.protocols.sm2.exchange import Sm2Terms
from sm9.protocols.sm2.signature import Sm2Signed, Sm2Signer, identity_hash

DEFAULT_IDENTITY = b"1234567812345678"
"""The identity that GB/T 35276 prescribes when the parties have agreed on no other."""


class PublicKey(PublicPointKey):
    """Verifies the signatures of one SM2 private key, and encrypts to it."""

    __slots__ = ("_z",)

    _KIND = Kind.SM2_PUBLIC
    _CURVE = SM2
    _z: tuple[bytes, bytes]
    """The identity that `digest` was last given, and its Z."""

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
        digest = self.digest(message, identity=identity)
        _VERIFY.one(self, (digest, as_bytes(signature, "signature")), lenient)

    def verify_digest(self, digest: Bytes, signature: Bytes, *, lenient: bool = False) -> None:
        """Verify a signature over a ready 32-byte digest."""
        _VERIFY.one(self, (_as_digest(digest), as_bytes(signature, "signature")), lenient)

    def encrypt(self, message: Bytes, *, format: Sm2CiphertextFormat = "der") -> bytes:
        """Encrypt a non-empty message. `format` names the layout, such as "04-c1c3c2"."""
        return ENCRYPT.one(self, message, format)

    def _precompute(self) -> list[Table]:
        return _VERIFY.operation.precompute(self._point)


class PrivateKey(ScalarKey[PublicKey]):
    """Signs, decrypts and agrees keys."""

    __slots__ = ("_signer",)

    _KIND = Kind.SM2_PRIVATE
    _PUBLIC = PublicKey
    _signer: Sm2Signer

    @classmethod
    def _from_record(cls, record: KeyRecord) -> "PrivateKey":
        key = super()._from_record(record)
        key._signer = Sm2Signer(key._scalar)
        return key

    def sign(
        self,
        message: Bytes | Readable,
        *,
        identity: Identity = DEFAULT_IDENTITY,
        format: Sm2SignatureFormat = "der",
    ) -> bytes:
        """Sign bytes, or an open binary file as a stream. `format="raw"` gives r + s."""
        _check_signature_format(format)  # Before a file is used up.
        return _SIGN.one(self, self._public.digest(message, identity=identity), format)

    def sign_digest(self, digest: Bytes, *, format: Sm2SignatureFormat = "der") -> bytes:
        """Sign a ready 32-byte digest, as `PublicKey.digest` makes it."""
        return _SIGN.one(self, _as_digest(digest), format)

    def decrypt(self, ciphertext: Bytes) -> bytes:
        """Return the authenticated plaintext of any layout, or raise DecryptionError."""
        return DECRYPT.one(self, ciphertext)

    def initiate(
        self,
        peer: PublicKey,
        length: int = 16,
        *,
        identity: Identity = DEFAULT_IDENTITY,
        peer_identity: Identity = DEFAULT_IDENTITY,
    ) -> Initiator:
        """Start agreeing a key of `length` bytes with the holder of `peer`."""
        side, ours = _start(self, identity, peer, peer_identity, length, is_initiator=True)
        return Initiator(side, ours.point, ours)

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
        side, ours = _start(self, identity, peer, peer_identity, length, is_initiator=False)
        item = side.terms, ours, as_bytes(message, "message")
        return Responder(side, ours.point, _AGREE.one(self, item))

    def _precompute(self) -> list[Table]:
        return _SIGN.operation.precompute(signer_of(self))


# Signatures. The operations take digests.

signer_of: Callable[[PrivateKey], Sm2Signer] = attrgetter("_signer")
_POINT, _PUBLIC = attrgetter("_point.value"), attrgetter("_public")


def _as_digest(given: object) -> bytes:
    if len(digest := as_bytes(given, "digest")) != 32:
        error = FormatError(
            f"a digest is the 32 bytes of SM3(Z + message), not {len(digest)}; "
            "for a message, call sign or verify"
        )
        raise with_format_hint(error, digest)
    return digest


def _as_is(key: Key, item: object, options: object) -> object:
    """The `check_item` of an item that the key's method has checked already."""
    return item


_check_signature_format = check_format(sm2_messages.SIGNATURE_FORMATS)
_SIGN = Adapter[bytes](signature.SIGN, PrivateKey, signer_of, _as_is, _check_signature_format)
_VERIFY = Adapter[bool](signature.VERIFY, PublicKey, point_of, _as_is, bool, received=itemgetter(1))


def _signer_name(identity: Identity | None) -> bytes:
    return DEFAULT_IDENTITY if identity is None else as_identity(identity, may_be_empty=True)


def _digests(
    name: bytes, messages: list[bytes], publics: Iterable[PublicKey], engine: str | None
) -> Column | None:
    """Hash many messages at once, unless one is so long that it would hold up the others' lanes."""
    if not all_bytes(messages) or max(map(len, messages)) > signature.LONGEST_ON_LANES:
        return None
    points = [*map(_POINT, publics)]
    return engines.run(signature.digests, name, points, messages, named=engine)


def signing_as(identity: Identity | None) -> Adapter[bytes]:
    """Return the adapter that signs whole messages under this identity, instead of digests."""
    name = _signer_name(identity)
    return replace(
        _SIGN,
        check_item=lambda key, given, _: key._public.digest(given, identity=name),
        check_column=lambda given, keys, engine: _digests(name, given, map(_PUBLIC, keys), engine),
    )


def verifying_as(identity: Identity | None) -> Adapter[bool]:
    """Return the adapter that verifies each (message, signature) under this signer's identity."""
    name = _signer_name(identity)

    def check(key: PublicKey, given: object, lenient: bool) -> Sm2Signed:
        message, claimed = as_fields(given, "message", "signature")
        return key.digest(as_message(message), identity=name), as_bytes(claimed, "signature")

    def check_all(
        given: list[object], keys: list[PublicKey], engine: str | None
    ) -> list[Sm2Signed] | None:
        messages, claimed = all_pairs(given) or ([], [])
        digests = all_bytes(claimed) and _digests(name, messages, keys, engine)
        return [*zip(digests, claimed)] if digests else None

    return replace(_VERIFY, check_item=check, check_column=check_all)


# Encryption.


def _check_message(key: Key, given: object, format: str) -> bytes:
    check_stream_message(message := as_bytes(given, "message"))
    return message


ENCRYPT = Adapter[bytes](
    encryption.ENCRYPT,
    PublicKey,
    point_of,
    _check_message,
    check_format(sm2_messages.CIPHERTEXT_FORMATS),
    check_column=all_messages,
)
DECRYPT = Adapter[bytes](
    encryption.DECRYPT,
    PrivateKey,
    scalar_of,
    check_bytes("ciphertext"),
    received=bytes,
    check_column=all_bytes,
)


# Key exchange.


def _start(
    key: PrivateKey,
    identity: Identity,
    peer: PublicKey,
    peer_identity: Identity,
    length: int,
    *,
    is_initiator: bool,
) -> tuple[Exchange, Ephemeral]:
    if not isinstance(peer, PublicKey):
        raise TypeError(f"peer must be an SM2 PublicKey, not {type(peer).__name__}")
    own, other = (as_identity(name, may_be_empty=True) for name in (identity, peer_identity))
    terms = Sm2Terms(
        key._public._point.value, own, peer._point.value, other, as_length(length), is_initiator
    )
    ours = engines.run(exchange.start, nonces.random_scalars)
    return Exchange(key, terms, _FINISH, _why_unconfirmed), ours


def _why_unconfirmed(key: PrivateKey, terms: Sm2Terms) -> str:
    if terms.peer == terms.public:
        return "this key's own public key was given as the peer's"
    if terms.identity == terms.peer_identity != DEFAULT_IDENTITY:
        return "this side's own identity was also given as the peer's"
    return (
        "check that each side gives its own identity as `identity` and the other's as "
        "`peer_identity`, that each has the other's public key, and that the messages "
        "arrived unchanged"
    )


_AGREE = Adapter[Agreement](exchange.AGREE, PrivateKey, scalar_of, _as_is, received=itemgetter(2))
_FINISH = Adapter(
    exchange.AGREE,
    PrivateKey,
    scalar_of,
    check_reply,
    received=itemgetter(2),
    make_result=accept_reply,
)
