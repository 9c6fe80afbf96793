"""The three keys of SM9 signatures."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import itemgetter

from sm9.arguments import (
    Bytes,
    Identity,
    Readable,
    as_bytes,
    as_fields,
    as_hid,
    as_identity,
    as_message,
    check_not_at_end,
)
from sm9.choices import SignatureFormat
from sm9.curves import G1, G2
from sm9.engines import Table
from sm9.errors import FormatError
from sm9.formats.keyfiles.records import Kind
from sm9.formats.messages.sm9_messages import SIGNATURE_FORMATS
from sm9.keys.adapter import Adapter, all_bytes, check_format
from sm9.keys.base import Key, PublicPointKey, point_of
from sm9.keys.issued import MasterKey, UserKey, extracting, signer_of
from sm9.primitives.hashing import SHORT, Prefix, absorb
from sm9.protocols.sm9 import identities, signature
from sm9.protocols.sm9.signature import Signed


class SignMasterPublicKey(PublicPointKey):
    """Verifies the signatures of every identity under one key centre."""

    __slots__ = ()
    _KIND = Kind.SIGN_PUBLIC
    _CURVE = G2

    def verify(
        self, identity: Identity, message: Bytes | Readable, signature: Bytes, *, hid: int = 1
    ) -> None:
        """Raise InvalidSignature unless `identity` signed `message`, bytes or a binary file."""
        _VERIFY_STREAM.one(self, (identity, message, signature), hid)

    def _precompute(self) -> list[Table]:
        return VERIFY.operation.precompute(self._point)


class SignKey(UserKey[SignMasterPublicKey]):
    """Signs as one identity."""

    __slots__ = ()
    _KIND = Kind.SIGN_USER
    _CURVE = G1
    _PUBLIC = SignMasterPublicKey
    _DEFAULT_HID = 1

    def sign(self, message: Bytes | Readable, *, format: SignatureFormat = "der") -> bytes:
        """Sign bytes, or an open binary file as a stream. `format="raw"` gives h + S."""
        return _SIGN_STREAM.one(self, message, format)

    def _precompute(self) -> list[Table]:
        return SIGN.operation.precompute(signer_of(self))


class SignMasterKey(MasterKey[SignMasterPublicKey, SignKey]):
    """A key centre's secret, which issues signing keys and so can sign as anyone."""

    __slots__ = ()
    _KIND = Kind.SIGN_MASTER
    _PUBLIC = SignMasterPublicKey
    _USER = SignKey
    _EXTRACTION = identities.EXTRACT_SIGN

    def extract(self, identity: Identity, *, hid: int = 1) -> SignKey:
        """Issue the signing key of an identity."""
        return EXTRACT.one(self, identity, hid)


STATEMENT_LABEL = b"sm9 signed envelope\x02"
"""The start of a statement, which is the message that the sender of an envelope signs."""
_STATEMENT_BYTES = 93


def _read_as_stream(message: object) -> Prefix:
    """Return 02 ‖ M, the start of H2's input, having hashed a long message or a file already."""
    if type(message) is bytes and len(message) <= SHORT:
        return b"\2" + message
    return absorb(b"\2", as_message(message))


def _read_whole(message: object) -> bytes:
    """Return 02 ‖ M as bytes, which a batch can send to a worker. A file is read whole."""
    found = message if type(message) is bytes else as_message(message)
    if isinstance(found, bytes):
        return b"\2" + found
    if not (content := as_bytes(found.read(-1), "a file's data")):
        check_not_at_end(found)
    return b"\2" + content


def refuse_statement(message: bytes) -> None:
    """Refuse an envelope's statement, which a forger could present as a "challenge" to sign."""
    if len(message) == _STATEMENT_BYTES and message.startswith(STATEMENT_LABEL):
        raise FormatError(
            "this message is a signed envelope's statement, and its signature would let others "
            "forge an envelope in your name; sign envelopes only by encrypting them"
        )


def _check_message(read: Callable[[object], Prefix], key: Key, given: object, _: str) -> Prefix:
    if isinstance(prefix := read(given), bytes) and len(prefix) == 1 + _STATEMENT_BYTES:
        refuse_statement(prefix[1:])
    return prefix


def _all_messages(messages: list[bytes], *_: object) -> list[bytes] | None:
    if all_bytes(messages) and _STATEMENT_BYTES not in map(len, messages):
        return [b"\2" + message for message in messages]
    return None


def _check_signed(read: Callable[[object], Prefix], key: Key, given: object, hid: int) -> Signed:
    identity, message, claimed = as_fields(given, "identity", "message", "signature")
    name, data = as_identity(identity), as_bytes(claimed, "signature")
    return name, read(message), data


EXTRACT = extracting(SignMasterKey)
SIGN = Adapter[bytes](
    signature.SIGN,
    SignKey,
    signer_of,
    partial(_check_message, _read_whole),
    check_format(SIGNATURE_FORMATS),
    check_column=_all_messages,
)
VERIFY = Adapter[bool](
    signature.VERIFY,
    SignMasterPublicKey,
    point_of,
    partial(_check_signed, _read_whole),
    as_hid,
    received=itemgetter(2),
)
# A single call hashes a file as it reads it, while a batch needs each message whole.
_SIGN_STREAM = replace(SIGN, check_item=partial(_check_message, _read_as_stream))
_VERIFY_STREAM = replace(VERIFY, check_item=partial(_check_signed, _read_as_stream))


def sign_statement(key: SignKey, statement: bytes) -> bytes:
    """Sign an envelope's statement. Every public call refuses to do so."""
    return signature.SIGN.call(signer_of(key), _read_whole(statement), "raw")
