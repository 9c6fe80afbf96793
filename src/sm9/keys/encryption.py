"""The three keys of SM9 encryption, key encapsulation and key exchange."""

from collections.abc import Sequence

from sm9 import engines
from sm9.arguments import (
    Bytes,
    Identity,
    as_bytes,
    as_choice,
    as_hid,
    as_identity,
    as_length,
    show_identity,
)
from sm9.curves.parameters import G1, G2
from sm9.engines.interface import GENERATOR, Column, Engine
from sm9.errors import DecryptionError, Error
from sm9.formats.keyfiles.records import Kind
from sm9.formats.messages.sm9_messages import (
    CAPSULE_FORMATS,
    CIPHERTEXT_FORMATS,
    MODES,
    encode_capsule,
)
from sm9.keys.base import PublicPointKey
from sm9.keys.issued import MasterKey, UserKey
from sm9.protocols.columns import only
from sm9.protocols.sessions import Agreement, Initiator, Opening, Responder
from sm9.protocols.sm9 import encryption, exchange, kem
from sm9.protocols.sm9.exchange import Terms


def encrypt_options(hid: int, mode: str, format: str, mac: str) -> tuple[int, str, str, str]:
    return (
        as_hid(hid),
        as_choice(mode, "mode", MODES),
        as_choice(format, "format", CIPHERTEXT_FORMATS),
        as_choice(mac, "mac", encryption.MACS),
    )


def as_pinned_mode(mode: str | None) -> str | None:
    return None if mode is None else as_choice(mode, "mode", MODES)


class EncryptMasterPublicKey(PublicPointKey):
    """Encrypts to every identity under one key centre."""

    __slots__ = ()
    _KIND = Kind.ENCRYPT_PUBLIC
    _CURVE = G1

    def encrypt(
        self,
        identity: Identity,
        message: Bytes,
        *,
        hid: int = 3,
        mode: str = "xor",
        format: str = "der",
        mac: str = "standard",
    ) -> bytes:
        """Encrypt a message that fits in memory; `sm9.encrypt_stream` takes files of any size.

        `mode` is "xor", "sm4-ecb", "sm4-cbc", "sm4-ofb" or "sm4-cfb". `format="raw"` gives
        C1 + C3 + C2. `mac="gmssl"` writes the C3 that GmSSL reads in place of the standard's.
        """
        item = as_identity(identity), as_bytes(message, "message")
        options = encrypt_options(hid, mode, format, mac)
        return only(self._encrypt(engines.current(), [item], *options))

    def _encrypt(
        self,
        engine: Engine,
        items: Sequence[tuple[bytes, bytes]],
        hid: int,
        mode: str,
        format: str,
        mac: str,
    ) -> list[bytes | Error]:
        return encryption.encrypt(engine, self._point, items, hid, mode, format, mac)

    def encapsulate(
        self, identity: Identity, length: int, *, hid: int = 3, format: str = "raw"
    ) -> tuple[bytes, bytes]:
        """Return a fresh key of `length` bytes, and the capsule from which `identity` gets it."""
        options = as_length(length), as_hid(hid), as_choice(format, "format", CAPSULE_FORMATS)
        return only(self._encapsulate(engines.current(), [as_identity(identity)], *options))

    def _encapsulate(
        self, engine: Engine, identities: Column, length: int, hid: int, format: str
    ) -> list[tuple[bytes, bytes] | Error]:
        results = kem.encapsulate(engine, self._point, [(i, length) for i in identities], hid)
        return [
            r if isinstance(r, Error) else (r[0], encode_capsule(r[1], format)) for r in results
        ]

    def _precompute(self, engine: Engine) -> None:
        for base in (engine.master_pairing(self._point), self._point, GENERATOR[G1]):
            engine.precompute(base)


class EncryptKey(UserKey):
    """Decrypts, decapsulates and agrees keys as one identity."""

    __slots__ = ()
    _KIND = Kind.ENCRYPT_USER
    _CURVE = G2
    _EXCHANGE_CURVE = G1
    _PUBLIC = EncryptMasterPublicKey
    _DEFAULT_HID = 3

    def master_public_key(self) -> EncryptMasterPublicKey:
        """Return the key with which others encrypt to this identity."""
        return self._known_public()

    def decrypt(self, ciphertext: Bytes, *, mode: str | None = None) -> bytes:
        """Return the authenticated plaintext, or raise DecryptionError.

        `mode` names the mode of a raw ciphertext (by default "xor"). For a DER ciphertext it pins
        the mode, which is stored there but not covered by the MAC. Under the wrong mode, a C2 of
        exactly 16 bytes passes the MAC and yields other bytes than were sent.
        """
        data = as_bytes(ciphertext, "ciphertext")
        return only(self._decrypt(engines.current(), [data], as_pinned_mode(mode)))

    def _decrypt(
        self, engine: Engine, ciphertexts: Column, mode: str | None
    ) -> list[bytes | Error]:
        results = encryption.decrypt(engine, self._point, self._known_identity(), ciphertexts, mode)
        if any(isinstance(r, Error) for r in results) and (problem := self._misissued(engine)):
            return [DecryptionError(problem) if isinstance(r, Error) else r for r in results]
        return results

    def decapsulate(self, capsule: Bytes, length: int) -> bytes:
        """Return the key in a capsule. One meant for someone else yields an unrelated key."""
        data = as_bytes(capsule, "capsule")
        return only(self._decapsulate(engines.current(), [data], as_length(length)))

    def _decapsulate(self, engine: Engine, capsules: Column, length: int) -> list[bytes | Error]:
        return kem.decapsulate(engine, self._point, self._known_identity(), capsules, length)

    def initiate(self, peer: Identity, length: int = 16) -> Initiator:
        """Start agreeing a key of `length` bytes with a peer whose key has the same hid."""
        terms = Terms(as_identity(peer), as_length(length))
        opening = only(self._initiate(engines.current(), [terms]))
        return Initiator(self, terms, opening.point, opening)

    def respond(self, message: Bytes, peer: Identity, length: int = 16) -> Responder:
        """Answer the `message` of a peer's `initiate`."""
        terms = Terms(as_identity(peer), as_length(length))
        item = terms, as_bytes(message, "message")
        return Responder(self, terms, *only(self._respond(engines.current(), [item])))

    def _party(self) -> exchange.Party:
        public = self._known_public()._point
        return exchange.Party(public, self._point, self._known_identity(), self._hid)

    def _initiate(self, engine: Engine, items: Sequence[Terms]) -> list[Opening | Error]:
        return exchange.open_exchanges(engine, self._party(), [terms.peer for terms in items])

    def _respond(
        self, engine: Engine, items: Sequence[tuple[Terms, bytes]]
    ) -> list[tuple[bytes, Agreement] | Error]:
        return exchange.respond(engine, self._party(), items)

    def _conclude(
        self, engine: Engine, items: Sequence[tuple[Terms, Opening, bytes]]
    ) -> list[Agreement | Error]:
        return exchange.agree(engine, self._party(), items, True)

    def _exchange_advice(self, terms: Terms) -> str:
        if terms.peer == self._identity:
            return f"the peer was given as {show_identity(terms.peer)}, this key's own identity"
        return self._misissued() or (
            "check that each side names the other as its peer, that both keys have the same hid "
            "and master key, and that the messages arrived unchanged"
        )

    def _precompute(self, engine: Engine) -> None:
        engine.precompute_lines(self._point)
        if self._public is not None:
            self._public._precompute(engine)


class EncryptMasterKey(MasterKey):
    """A key centre's secret, which issues encryption keys and so can read for anyone."""

    __slots__ = ()
    _KIND = Kind.ENCRYPT_MASTER
    _PUBLIC = EncryptMasterPublicKey
    _USER = EncryptKey

    def public_key(self) -> EncryptMasterPublicKey:
        """Return the master public key, to give to every sender."""
        return self._public

    def extract(self, identity: Identity, *, hid: int = 3) -> EncryptKey:
        """Issue the key of an identity. GmSSL's key exchange expects `hid=2`."""
        return self._extract_one(identity, hid)
