"""An SM9 signature as PEM, with its signer noted below it. The notes prove nothing."""

import re
from contextlib import suppress
from typing import NamedTuple

from sm9 import limits
from sm9.arguments import show_identity
from sm9.errors import FormatError
from sm9.formats.keyfiles import armour

LABEL = "SM9 SIGNATURE"

_BEGIN, _END = (f"-----{word} {LABEL}-----".encode() for word in ("BEGIN", "END"))
_CENTRE = re.compile(rb"SM9-Key-Centre:[ \t]*([0-9a-f]{64})\b", re.IGNORECASE)


class SignerInfo(NamedTuple):
    """A signer's identity, hid and key centre, each None if it is unknown."""

    identity: bytes | None = None
    hid: int | None = None
    centre: str | None = None
    """The fingerprint of the master public key."""


def write(signature: bytes, signer: SignerInfo) -> bytes:
    """Return the file for a signature in DER."""
    pem = armour.encode_pem(LABEL, signature, signer.identity, signer.hid)
    return pem + f"SM9-Key-Centre: {signer.centre}\n".encode()


def is_signature_file(data: bytes) -> bool:
    return len(data) <= limits.SIGNATURE_FILE_BYTES and _BEGIN in data


def signature_in(data: bytes) -> bytes:
    """Return the DER of a signature file, whatever its notes say."""
    if data.count(_BEGIN) > 1:
        raise FormatError("the file holds more than one signature; give each a file of its own")
    block, end, _ = data[data.index(_BEGIN) :].partition(_END)
    return armour.decode(block + end)[0].body


def signer_in(data: bytes) -> SignerInfo:
    """Return what a file notes of its signer. Notes that cannot be read count as missing."""
    if is_signature_file(data):
        with suppress(FormatError):
            block = armour.decode(data[data.index(_BEGIN) :])[0]
            centres = {found.decode().lower() for found in _CENTRE.findall(data.partition(_END)[2])}
            centre = centres.pop() if len(centres) == 1 else None
            return SignerInfo(block.identity, block.hid, centre)
    return SignerInfo()


def difference(noted: SignerInfo, expected: SignerInfo) -> str | None:
    """Say how a noted signer differs from the expected one, in words that follow "the file"."""
    if noted.identity is not None and noted.identity != expected.identity:
        return (
            f"was signed by {show_identity(noted.identity)}, not by "
            f"{show_identity(expected.identity or b'')}; check who should have signed it"
        )
    if noted.centre not in (None, expected.centre):
        return (
            f"was signed under the key centre with fingerprint {noted.centre}, not under "
            f"{expected.centre}; check the master public key"
        )
    if noted.hid not in (None, expected.hid):
        return f"was signed with a key of hid {noted.hid}, not {expected.hid}; check the hid"
    return None
