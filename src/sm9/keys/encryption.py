"""The three keys of SM9 encryption, key encapsulation and key exchange."""

import functools
from operator import itemgetter

from sm9.arguments import (
    Bytes,
    Identity,
    as_bytes,
    as_choice,
    as_fields,
    as_gcm_text,
    as_hid,
    as_identity,
    as_integer,
    as_length,
    check_stream_message,
    show_identity,
)
from sm9.choices import CapsuleFormat, CiphertextFormat, Mac, Sm9Mode
from sm9.curves import G1, G2
from sm9.engines import Table
from sm9.errors import FormatError
from sm9.formats.keyfiles.records import Kind
from sm9.formats.messages.sm9_messages import CAPSULE_FORMATS, CIPHERTEXT_FORMATS, IV_MODES, MODES
from sm9.keys.adapter import (
    Adapter,
    all_identities,
    all_messages,
    all_pairs,
    check_bytes,
    check_identity,
)
from sm9.keys.base import Key, PublicPointKey, point_of
from sm9.keys.issued import MasterKey, UserKey, extracting, party_of, receiver_of, signer_of
from sm9.keys.sessions import Exchange, Initiator, Responder, accept_reply, check_reply
from sm9.primitives.sm4 import BLOCK
from sm9.protocols.columns import new_row
from sm9.protocols.exchanges import Agreement, Ephemeral
from sm9.protocols.sm9 import encryption, exchange, identities, kem, sealing
from sm9.protocols.sm9.encryption import EncryptOptions, Pins
from sm9.protocols.sm9.exchange import Terms

_TUPLES = (tuple, list)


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
        return SEAL.one(self, (identity, message, associated_data), hid)

    def encrypt(
        self,
        identity: Identity,
        message: Bytes,
        *,
        hid: int = 3,
        mode: Sm9Mode | None = None,
        format: CiphertextFormat = "der",
        mac: Mac = "standard",
    ) -> bytes:
        """Encrypt a message that fits in memory; `sm9.encrypt_stream` takes files of any size.

        `format="raw"` gives C1 + C3 + C2, and `mac="gmssl"` writes the C3 that GmSSL reads. `mode`
        is "xor", "sm4-ecb", "sm4-cbc", "sm4-ofb" or "sm4-cfb". By default it is "sm4-cbc" in DER
        with the standard's MAC, and else "xor", in which known plaintext allows a forgery.
        """
        return ENCRYPT.one(self, (identity, message), hid, mode, format, mac)

    def encapsulate(
        self, identity: Identity, length: int, *, hid: int = 3, format: CapsuleFormat = "raw"
    ) -> tuple[bytes, bytes]:
        """Return a fresh key of `length` bytes, and the capsule from which `identity` gets it."""
        return ENCAPSULATE.one(self, identity, length, hid, format)

    def _precompute(self) -> list[Table]:
        return encryption.ENCRYPT.precompute(self._point)


class EncryptKey(UserKey[EncryptMasterPublicKey]):
    """Decrypts, decapsulates and agrees keys as one identity."""

    __slots__ = ()
    _KIND = Kind.ENCRYPT_USER
    _CURVE = G2
    _PUBLIC = EncryptMasterPublicKey
    _DEFAULT_HID = 3

    def unseal(self, sealed: Bytes, associated_data: Bytes = b"") -> bytes:
        """Return the message of a sealed value, or raise DecryptionError."""
        return UNSEAL.one(self, (sealed, associated_data))

    def decrypt(
        self,
        ciphertext: Bytes,
        *,
        mode: Sm9Mode | None = None,
        length: int | None = None,
        iv: Bytes | None = None,
    ) -> bytes:
        """Return the authenticated plaintext, or raise DecryptionError.

        The standard's MAC covers neither the `mode` nor the message's `length` in bytes. With
        neither, only "sm4-cbc" in DER is opened; with a length alone, "xor" is too. `iv` is for a
        sender that leaves the IV out of C2.
        """
        return DECRYPT.one(self, as_bytes(ciphertext, "ciphertext"), mode, length, iv)

    def decapsulate(self, capsule: Bytes, length: int) -> bytes:
        """Return the key in a capsule. One meant for someone else yields an unrelated key."""
        return DECAPSULATE.one(self, capsule, length)

    def initiate(self, peer: Identity, length: int = 16) -> Initiator:
        """Start agreeing a key of `length` bytes with a peer whose key has the same hid."""
        return INITIATE.one(self, peer, length)

    def respond(self, message: Bytes, peer: Identity, length: int = 16) -> Responder:
        """Answer the `message` of a peer's `initiate`."""
        return RESPOND.one(self, (message, peer), length)

    def _precompute(self) -> list[Table]:
        if self._public is None:
            return encryption.DECRYPT.precompute(self._private)
        return exchange.RESPOND.precompute(signer_of(self))


class EncryptMasterKey(MasterKey[EncryptMasterPublicKey, EncryptKey]):
    """A key centre's secret, which issues encryption keys and so can read for anyone."""

    __slots__ = ()
    _KIND = Kind.ENCRYPT_MASTER
    _PUBLIC = EncryptMasterPublicKey
    _USER = EncryptKey
    _EXTRACTION = identities.EXTRACT_ENCRYPT

    def extract(self, identity: Identity, *, hid: int = 3) -> EncryptKey:
        """Issue the key of an identity. GmSSL's key exchange expects `hid=2`."""
        return EXTRACT.one(self, identity, hid)


EXTRACT = extracting(EncryptMasterKey)


# Sealed values.


def _check_plain(key: Key, given: object, options: object) -> sealing.Plain:
    identity, message, associated = as_fields(
        given, "identity", "message", "associated_data", default=b""
    )
    text = as_gcm_text(message, "message")
    return as_identity(identity), text, as_bytes(associated, "associated_data")


def _check_sealed(key: Key, given: object, options: object) -> sealing.Sealed:
    is_pair = isinstance(given, _TUPLES)
    sealed, associated = as_fields(given, "sealed", "associated_data") if is_pair else (given, b"")
    value = as_gcm_text(sealed, "sealed", sealing.OVERHEAD_BYTES)
    return value, as_bytes(associated, "associated_data")


def _seal_options(hid: object, label: bytes = sealing.VALUE_LABEL) -> sealing.SealOptions:
    return new_row(sealing.SealOptions, (as_hid(hid), label))


def _unseal_options(label: bytes = sealing.VALUE_LABEL) -> bytes:
    return label


SEAL = Adapter[bytes](sealing.SEAL, EncryptMasterPublicKey, point_of, _check_plain, _seal_options)
UNSEAL = Adapter[bytes](
    sealing.UNSEAL, EncryptKey, receiver_of, _check_sealed, _unseal_options, received=itemgetter(0)
)


# The standard's encryption.


def _check_addressed(key: Key, given: object, options: EncryptOptions) -> encryption.Addressed:
    identity, message = as_fields(given, "identity", "message")
    name, text = as_identity(identity), as_bytes(message, "message")
    if options.mode == "xor":
        check_stream_message(text)
    return name, text


def _all_addressed(column: list[object], *_: object) -> list[encryption.Addressed] | None:
    identities, messages = all_pairs(column) or ([], [])
    if (names := all_identities(identities)) and all_messages(messages):
        return [*zip(names, messages)]
    return None


@functools.lru_cache(64, typed=True)
def _encrypt_options(hid: int, mode: str | None, format: str, mac: str) -> EncryptOptions:
    if mode is None:
        # A raw layout records no mode, so its reader expects `xor`. GmSSL reads only `xor`.
        mode = "sm4-cbc" if (format, mac) == ("der", "standard") else "xor"
    return EncryptOptions(
        as_hid(hid),
        as_choice(mode, "mode", MODES),
        as_choice(format, "format", CIPHERTEXT_FORMATS),
        as_choice(mac, "mac", encryption.MACS),
    )


_NO_PINS = Pins()


def _check_pins(mode: object = None, length: object = None, iv: object = None) -> Pins:
    known_mode = None if mode is None else as_choice(mode, "mode", MODES)
    known_length = None if length is None else as_integer(length, "length", 0, 1 << 63)
    if iv is None:
        return new_row(Pins, (known_mode, known_length, b""))
    if known_mode not in IV_MODES:
        raise FormatError(f"an IV needs its mode too, one of {', '.join(IV_MODES)}")
    if len(known_iv := as_bytes(iv, "iv")) != BLOCK:
        raise FormatError(f"an IV is {BLOCK} bytes, not {len(known_iv)}")
    return Pins(known_mode, known_length, known_iv)


def _check_ciphertext(key: Key, given: object, pins: Pins) -> tuple[bytes, Pins]:
    if type(given) is bytes:
        return given, pins
    if isinstance(given, _TUPLES) and pins == _NO_PINS:
        given, *item_pins = as_fields(given, "ciphertext", "mode", "length", "iv", default=None)
        pins = _check_pins(*item_pins)
    return as_bytes(given, "ciphertext"), pins


ENCRYPT = Adapter[bytes](
    encryption.ENCRYPT,
    EncryptMasterPublicKey,
    point_of,
    _check_addressed,
    _encrypt_options,
    check_column=_all_addressed,
)
DECRYPT = Adapter[bytes](
    encryption.DECRYPT,
    EncryptKey,
    receiver_of,
    _check_ciphertext,
    _check_pins,
    received=itemgetter(0),
)


# Key encapsulation and key exchange.


@functools.lru_cache(64, typed=True)
def _encapsulate_options(length: int, hid: int, format: str) -> kem.KemOptions:
    return kem.KemOptions(
        as_length(length), as_hid(hid), as_choice(format, "format", CAPSULE_FORMATS)
    )


def _why_unconfirmed(key: EncryptKey, terms: Terms) -> str:
    if terms.peer == key.identity:
        return f"the peer was given as {show_identity(terms.peer)}, this key's own identity"
    return (
        "check that each side names the other as its peer, that both keys have the same hid "
        "and master key, and that the messages arrived unchanged"
    )


def exchange_of(key: EncryptKey, peer: bytes, length: int) -> Exchange:
    return Exchange(key, Terms(peer, length), FINISH, _why_unconfirmed)


def _initiator(key: EncryptKey, _: object, peer: bytes, length: int, ours: Ephemeral) -> Initiator:
    return Initiator(exchange_of(key, peer, length), ours.point, ours)


def _check_request(key: Key, given: object, length: int) -> exchange.Request:
    message, peer = as_fields(given, "message", "peer")
    return as_bytes(message, "message"), as_identity(peer)


def _responder(
    key: EncryptKey,
    _: object,
    request: exchange.Request,
    length: int,
    answer: tuple[bytes, Agreement],
) -> Responder:
    return Responder(exchange_of(key, request[1], length), *answer)


ENCAPSULATE = Adapter[tuple[bytes, bytes]](
    kem.ENCAPSULATE,
    EncryptMasterPublicKey,
    point_of,
    check_identity,
    _encapsulate_options,
    check_column=all_identities,
)
DECAPSULATE = Adapter[bytes](
    kem.DECAPSULATE,
    EncryptKey,
    receiver_of,
    check_bytes("capsule"),
    as_length,
    received=bytes,
    checks_identity=True,
)
INITIATE = Adapter(
    exchange.INITIATE,
    EncryptKey,
    party_of,
    check_identity,
    as_length,
    make_result=_initiator,
    checks_identity=True,
)
RESPOND = Adapter(
    exchange.RESPOND,
    EncryptKey,
    party_of,
    _check_request,
    as_length,
    received=itemgetter(0),
    make_result=_responder,
    checks_identity=True,
)
FINISH = Adapter(
    exchange.CONCLUDE,
    EncryptKey,
    party_of,
    check_reply,
    received=itemgetter(2),
    make_result=accept_reply,
)
