"""The header of an envelope: who can open it, and the file key wrapped for each of them.

magic (8) | version (1) | scheme (1) | length of the body (4) | body | MAC (32)
body:      SM9 only: hid (1) | master public key's fingerprint (32); then the recipients
recipient: length of the name (2) | name | wrapped file key (SM9: 96, SM2: 128)
"""

import struct
from typing import NamedTuple

from sm9 import limits
from sm9.arguments import Readable
from sm9.errors import FormatError
from sm9.formats import magic
from sm9.formats.streams import read_up_to

UNSIGNED_VERSION, SIGNED_VERSION = 1, 2

_START = struct.Struct(">8sBBI")
_MAC_BYTES = 32
_CENTRE_BYTES = 33
_SCHEMES = {1: "SM9", 2: "SM2"}
_SCHEME_CODES = {name: code for code, name in _SCHEMES.items()}
_KNOWN = {(UNSIGNED_VERSION, "SM9"), (UNSIGNED_VERSION, "SM2"), (SIGNED_VERSION, "SM9")}
_WRAPPED_BYTES = {"SM9": 96, "SM2": 128}
_DAMAGED = "the envelope's header is damaged or cut short; get a fresh copy of the file"


class Header(NamedTuple):
    """What a header says. None of it is authentic until its MAC has been checked."""

    scheme: str
    recipients: dict[bytes, bytes]
    """The wrapped file key for each SM9 identity, or for each SM2 key's fingerprint."""
    hid: int = 0
    fingerprint: bytes = b""
    """Of the master public key. Like the hid, it is stored only for SM9."""
    version: int = UNSIGNED_VERSION


def check_size(scheme: str, names: list[bytes]) -> None:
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
    parts = [bytes([header.hid]), header.fingerprint] if header.scheme == "SM9" else []
    for name, wrapped in header.recipients.items():
        parts += [len(name).to_bytes(2, "big"), name, wrapped]
    body = b"".join(parts)
    code = _SCHEME_CODES[header.scheme]
    return _START.pack(magic.ENVELOPE, header.version, code, len(body)) + body


def read(source: Readable) -> tuple[Header, bytes]:
    """Read the header of a binary envelope, and its MAC."""
    start = read_up_to(source, _START.size)
    if len(start) < _START.size or not magic.is_envelope(start):
        raise FormatError(_DAMAGED)
    _, version, code, length = _START.unpack(start)
    if (version, _SCHEMES.get(code)) not in _KNOWN:
        raise FormatError(
            f"the envelope has version {version} and scheme {code}, which this release cannot "
            "read; upgrade sm9, or get a fresh copy if the file is damaged"
        )
    if length > limits.ENVELOPE_HEADER_BYTES:
        raise FormatError(
            f"the envelope's header is over {limits.ENVELOPE_HEADER_BYTES} bytes; it is damaged"
        )
    body, mac = read_up_to(source, length), read_up_to(source, _MAC_BYTES)
    if len(mac) < _MAC_BYTES:
        raise FormatError(_DAMAGED)
    if _SCHEMES[code] == "SM2":
        return Header("SM2", _decode_recipients(body, "SM2")), mac
    recipients = _decode_recipients(body[_CENTRE_BYTES:], "SM9")
    return Header("SM9", recipients, body[0], body[1:_CENTRE_BYTES], version), mac


def _decode_recipients(data: bytes, scheme: str) -> dict[bytes, bytes]:
    """Decode strictly, so that `encode` gives back the very bytes that were read."""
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
