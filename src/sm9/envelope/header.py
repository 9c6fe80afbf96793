"""The header of an envelope: who can open it, and the file key wrapped for each of them.

magic (8) | version (1) | scheme (1) | length of the body (4) | body | MAC (32)
body:      SM9 only: hid (1) | master public key's fingerprint (32); then the recipients
recipient: length of the name (2) | name | wrapped file key (its size is the scheme's)
"""

import enum
import struct
from typing import NamedTuple

from sm9 import limits
from sm9.arguments import Readable
from sm9.envelope.armour import binary_envelope
from sm9.errors import FormatError
from sm9.formats import Description, describe_identity, magic
from sm9.formats.streams import read_up_to

UNSIGNED_VERSION, SIGNED_VERSION = 1, 2

_START = struct.Struct(">8sBBI")
MAC_BYTES = 32
_CENTRE_BYTES = 33
_DAMAGED = "the envelope's header is damaged or cut short; get a fresh copy of the file"


class Scheme(enum.IntEnum):
    """How the file key is wrapped for a recipient."""

    SM9_CAPSULE = 1
    """Read but never written, because anyone who may call `decapsulate` can open it."""
    SM2 = 2
    SM9_SEALED = 3


_WRAPPED_BYTES = {Scheme.SM9_CAPSULE: 96, Scheme.SM2: 128, Scheme.SM9_SEALED: 82}
_KNOWN = {(version, scheme) for version in (UNSIGNED_VERSION, SIGNED_VERSION) for scheme in Scheme}
_KNOWN.remove((SIGNED_VERSION, Scheme.SM2))


class Header(NamedTuple):
    """What a header says. None of it is authentic until its MAC has been checked."""

    scheme: Scheme
    recipients: dict[bytes, bytes]
    """The wrapped file key for each SM9 identity, or for each SM2 key's fingerprint."""
    hid: int = 0
    fingerprint: bytes = b""
    """The master public key's fingerprint. Like the hid, it is stored only for SM9."""
    version: int = UNSIGNED_VERSION
    encoded: bytes = b""
    """Once it has been read, all of the header's bytes, which end in its MAC."""


def check_size(scheme: Scheme, names: list[bytes]) -> None:
    """Refuse recipients that would not fit in a header, before any key is wrapped for them."""
    if not 1 <= len(names) <= limits.RECIPIENTS:
        raise FormatError(f"an envelope needs between 1 and {limits.RECIPIENTS} recipients")
    size = _CENTRE_BYTES + sum(2 + len(name) + _WRAPPED_BYTES[scheme] for name in names)
    if size > limits.ENVELOPE_HEADER_BYTES:
        raise FormatError(
            f"the recipients need a header of over {limits.ENVELOPE_HEADER_BYTES} bytes; "
            "split them between several envelopes"
        )


def encode(header: Header) -> bytes:
    """Write a header up to its MAC. These are the bytes that the MAC covers."""
    parts = [] if header.scheme is Scheme.SM2 else [bytes([header.hid]), header.fingerprint]
    for name, wrapped in header.recipients.items():
        parts += [len(name).to_bytes(2, "big"), name, wrapped]
    body = b"".join(parts)
    return _START.pack(magic.ENVELOPE, header.version, header.scheme, len(body)) + body


def read(source: Readable) -> Header:
    """Read the header of a binary envelope."""
    start = read_up_to(source, _START.size)
    if len(start) < _START.size or not magic.is_envelope(start):
        raise FormatError(_DAMAGED)
    _, version, code, length = _START.unpack(start)
    if (version, code) not in _KNOWN:
        raise FormatError(
            f"the envelope has version {version} and scheme {code}, which this release cannot "
            "read; upgrade sm9, or get a fresh copy if the file is damaged"
        )
    if length > limits.ENVELOPE_HEADER_BYTES:
        raise FormatError(
            f"the envelope's header is over {limits.ENVELOPE_HEADER_BYTES} bytes; it is damaged"
        )
    body, mac = read_up_to(source, length), read_up_to(source, MAC_BYTES)
    if len(mac) < MAC_BYTES:
        raise FormatError(_DAMAGED)
    if (scheme := Scheme(code)) is Scheme.SM2:
        return Header(scheme, _decode_recipients(body, scheme), encoded=start + body + mac)
    recipients = _decode_recipients(body[_CENTRE_BYTES:], scheme)
    return Header(scheme, recipients, body[0], body[1:_CENTRE_BYTES], version, start + body + mac)


def _decode_recipients(data: bytes, scheme: Scheme) -> dict[bytes, bytes]:
    """Decode strictly, so that a header has one reading."""
    recipients: dict[bytes, bytes] = {}
    offset = 0
    while offset < len(data):
        if len(recipients) == limits.RECIPIENTS:
            raise FormatError(f"the envelope has over {limits.RECIPIENTS} recipients")
        name_end = offset + 2 + int.from_bytes(data[offset : offset + 2], "big")
        name, offset = data[offset + 2 : name_end], name_end + _WRAPPED_BYTES[scheme]
        if name in recipients or not 1 <= len(name) <= limits.IDENTITY_BYTES:
            raise FormatError(_DAMAGED)
        recipients[name] = data[name_end:offset]
    if offset != len(data) or not recipients:
        raise FormatError(_DAMAGED)
    return recipients


def describe_envelope(source: Readable) -> Description:
    """Say who an envelope is for, as data that JSON can hold, and read only its header."""
    header = read(binary_envelope(source))
    standard = "SM2" if header.scheme is Scheme.SM2 else "SM9"
    if standard == "SM2":
        details: Description = {"recipients": [{"fingerprint": n.hex()} for n in header.recipients]}
    else:
        details = {
            "fingerprint": header.fingerprint.hex(),
            "hid": header.hid,
            "recipients": [describe_identity(name) for name in header.recipients],
        }
    if header.version == SIGNED_VERSION:
        details["signature"] = "inside the encryption, and not checked here"
    return {
        "type": "envelope",
        "summary": f"{standard} envelope",
        "scheme": standard,
        "version": header.version,
        **details,
    }
