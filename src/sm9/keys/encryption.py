"""The three keys of SM9 encryption, key encapsulation and key exchange."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from sm9.arguments import Bytes, Identity, as_choice, as_hid, as_integer, as_length, show_identity
from sm9.curves.parameters import G1, G2, Curve
from sm9.engines.tables import Table
from sm9.errors import DecryptionError
from sm9.formats.keyfiles.records import Kind
from sm9.formats.messages import sm9_messages
from sm9.formats.messages.sm9_messages import CAPSULE_FORMATS, CIPHERTEXT_FORMATS, MODES
from sm9.keys.base import PublicPointKey
from sm9.keys.issued import MasterKey, UserKey, misissued
from sm9.protocols.operation import I, O, Operation
from sm9.protocols.sessions import Agreement, Initiator, Opening, Responder
from sm9.protocols.sm9 import encryption, kem
from sm9.protocols.sm9.encryption import DECRYPT, ENCRYPT
from sm9.protocols.sm9.exchange import CONCLUDE, INITIATE, RESPOND, Meeting, Party, Terms
from sm9.protocols.sm9.identities import EXTRACT_ENCRYPT
from sm9.protocols.sm9.kem import DECAPSULATE, ENCAPSULATE, Receiver
from sm9.protocols.sm9.sealing import SEAL, UNSEAL


def encrypt_options(hid: int, mode: str, format: str, mac: str) -> encryption.Options:
    return encryption.Options(
        as_hid(hid),
        as_choice(mode, "mode", MODES),
        as_choice(format, "format", CIPHERTEXT_FORMATS),
        as_choice(mac, "mac", encryption.MACS),
    )


def decrypt_options(mode: str | None, length: int | None) -> encryption.Pins:
    return encryption.Pins(
        None if mode is None else as_choice(mode, "mode", MODES),
        None if length is None else as_integer(length, "length", 0, 1 << 63),
    )


def warn_of_guess(decrypted: Iterable[bytes], pins: encryption.Pins) -> None:
    """Warn the caller of `decrypt` if a ciphertext's mode was neither given nor proved."""
    if pins == (None, None) and any(map(sm9_messages.may_be_one_block, decrypted)):
        warnings.warn(f"{sm9_messages.ONE_BLOCK}; say which with mode=", stacklevel=3)


def encapsulate_options(length: int, hid: int, format: str) -> kem.Options:
    return kem.Options(as_length(length), as_hid(hid), as_choice(format, "format", CAPSULE_FORMATS))


class EncryptMasterPublicKey(PublicPointKey):
    """Encrypts to every identity under one key centre."""

    __slots__ = ()
    _KIND = Kind.ENCRYPT_PUBLIC
    _CURVE = G1

    def seal(
        self, identity: Identity, message: Bytes, associated_data: Bytes = b"", *, hid: int = 3
    ) -> bytes:
        """Encrypt a value of any length, adding 50 bytes, and bind it to `associated_data`.

        Prefer this to `encrypt`, unless another implementation must read the result.
        """
        return SEAL.call(self._point, SEAL.check((identity, message, associated_data)), as_hid(hid))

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
        options = encrypt_options(hid, mode, format, mac)
        return ENCRYPT.call(self._point, ENCRYPT.check((identity, message)), options)

    def encapsulate(
        self, identity: Identity, length: int, *, hid: int = 3, format: str = "raw"
    ) -> tuple[bytes, bytes]:
        """Return a fresh key of `length` bytes, and the capsule from which `identity` gets it."""
        options = encapsulate_options(length, hid, format)
        return ENCAPSULATE.call(self._point, ENCAPSULATE.check(identity), options)

    def _precompute(self) -> list[Table]:
        return ENCRYPT.precompute(self._point)


class EncryptKey(UserKey[EncryptMasterPublicKey]):
    """Decrypts, decapsulates and agrees keys as one identity."""

    __slots__ = ()
    _KIND = Kind.ENCRYPT_USER
    _CURVE = G2
    _PUBLIC = EncryptMasterPublicKey
    _DEFAULT_HID = 3

    def master_public_key(self) -> EncryptMasterPublicKey:
        """Return the key with which others encrypt to this identity."""
        return self._known_public()

    def unseal(self, sealed: Bytes, associated_data: Bytes = b"") -> bytes:
        """Return the message of a sealed value, or raise DecryptionError."""
        return self._open(UNSEAL, UNSEAL.check((sealed, associated_data)), None)

    def decrypt(
        self, ciphertext: Bytes, *, mode: str | None = None, length: int | None = None
    ) -> bytes:
        """Return the authenticated plaintext, or raise DecryptionError.

        The standard's MAC covers neither the mode nor the length, so pin both where you can.
        `mode` names the mode of a raw ciphertext (by default "xor"), and pins that of a DER one.
        `length` is the message's, in bytes.
        """
        data, pins = DECRYPT.check(ciphertext), decrypt_options(mode, length)
        message = self._open(DECRYPT, data, pins)
        warn_of_guess([data], pins)
        return message

    def _open(self, operation: Operation[Receiver, I, O, bytes], item: I, options: O) -> bytes:
        try:
            return operation.call(receiver_of(self), item, options)
        except DecryptionError:
            if problem := misissued(self):
                raise DecryptionError(problem) from None
            raise

    def decapsulate(self, capsule: Bytes, length: int) -> bytes:
        """Return the key in a capsule. One meant for someone else yields an unrelated key."""
        return DECAPSULATE.call(receiver_of(self), DECAPSULATE.check(capsule), as_length(length))

    def initiate(self, peer: Identity, length: int = 16) -> Initiator:
        """Start agreeing a key of `length` bytes with a peer whose key has the same hid."""
        terms = Terms(INITIATE.check(peer), as_length(length))
        opening = INITIATE.call(party_of(self), terms.peer, None)
        return Initiator(Exchange(self, terms), opening.point, opening)

    def respond(self, message: Bytes, peer: Identity, length: int = 16) -> Responder:
        """Answer the `message` of a peer's `initiate`."""
        request = RESPOND.check((message, peer))
        answer = RESPOND.call(party_of(self), request, as_length(length))
        return Responder(Exchange(self, Terms(request[1], length)), *answer)

    def _precompute(self) -> list[Table]:
        if self._public is None:
            return DECRYPT.precompute(Receiver(b"", self._private))
        return RESPOND.precompute(Party(self._public._point, self._private, b"", self._hid))


def receiver_of(key: EncryptKey) -> Receiver:
    return Receiver(key._known_identity(), key._private)


def party_of(key: EncryptKey) -> Party:
    return Party(key._known_public()._point, key._private, key._known_identity(), key._hid)


@dataclass(frozen=True)
class Exchange:
    """One party's key, and the terms on which it meets its peer."""

    key: EncryptKey
    terms: Terms
    curve: ClassVar[Curve] = G1

    def conclude(self, opening: Opening, reply: bytes) -> Agreement:
        return CONCLUDE.call(party_of(self.key), Meeting(self.terms, opening, reply), None)

    def advice(self) -> str:
        peer = self.terms.peer
        if peer == self.key.identity:
            return f"the peer was given as {show_identity(peer)}, this key's own identity"
        return misissued(self.key) or (
            "check that each side names the other as its peer, that both keys have the same hid "
            "and master key, and that the messages arrived unchanged"
        )


class EncryptMasterKey(MasterKey[EncryptMasterPublicKey, EncryptKey]):
    """A key centre's secret, which issues encryption keys and so can read for anyone."""

    __slots__ = ()
    _KIND = Kind.ENCRYPT_MASTER
    _PUBLIC = EncryptMasterPublicKey
    _USER = EncryptKey
    _EXTRACT = EXTRACT_ENCRYPT

    def public_key(self) -> EncryptMasterPublicKey:
        """Return the master public key, to give to every sender."""
        return self._public

    def extract(self, identity: Identity, *, hid: int = 3) -> EncryptKey:
        """Issue the key of an identity. GmSSL's key exchange expects `hid=2`."""
        return self._extract(identity, hid)
