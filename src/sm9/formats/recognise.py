"""Finding out, without a key, whether bytes are a signature, a ciphertext or a capsule.

What the data says of itself counts most: a PEM label, then an ASN.1 structure, then a length. So
what is labelled or built as a key is nothing else, even if it has the length of a signature.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sm9 import limits
from sm9.errors import FormatError
from sm9.formats import refusals
from sm9.formats.keyfiles import armour, containers
from sm9.formats.messages import layouts, signature_files, sm2_messages, sm9_messages

LONGEST = limits.KDF_BYTES + 256
"""The longest message in the standard's layouts, with C1, C3, an IV and DER around it."""

_UTF16 = re.compile(rb"(?:[\t-~]\0){16}")  # Sixteen ASCII characters, in either byte order.
_STANDARD = ("der", "der-spare-bytes")

MessageParts = sm9_messages.Sm9Ciphertext | sm2_messages.Sm2Ciphertext | tuple[bytes, bytes] | bytes

# The layouts in which each kind of message is read, and the formats in which it is written.
MESSAGES: dict[tuple[str, str], tuple[Sequence[layouts.Layout[MessageParts]], Sequence[str]]] = {
    ("SM9", "signature"): (sm9_messages.SIGNATURES, sm9_messages.SIGNATURE_FORMATS),
    ("SM9", "ciphertext"): (sm9_messages.CIPHERTEXTS, sm9_messages.CIPHERTEXT_FORMATS),
    ("SM9", "capsule"): (sm9_messages.CAPSULES, sm9_messages.CAPSULE_FORMATS),
    ("SM2", "signature"): (sm2_messages.RECOGNISED_SIGNATURES, sm2_messages.SIGNATURE_FORMATS),
    ("SM2", "ciphertext"): (sm2_messages.CIPHERTEXTS, sm2_messages.CIPHERTEXT_FORMATS),
}


class Reading(NamedTuple):
    """A kind of message and a layout that some bytes fit, with the parts that were read."""

    scheme: str
    type: str
    format: str
    value: MessageParts

    @property
    def is_certain(self) -> bool:
        """False if chance may explain the fit: of r + s, or of a point that is compressed."""
        return self.format != "r-s" and "compressed" not in self.format


def unwrap(data: bytes) -> armour.Block:
    """Undo the hex or base64 of a small input. Anything else comes back as it is."""
    if len(data) <= limits.KEY_FILE_BYTES:
        with suppress(FormatError):
            return armour.decode(data)[0]
    return armour.Block("binary", data)


def _is_key_file(block: armour.Block) -> bool:
    if {"KEY", "CERTIFICATE"} & set((block.label or "").split()):
        return True
    return len(block.body) <= limits.KEY_FILE_BYTES and bool(containers.layout_of(block.body))


def is_utf16(data: bytes) -> bool:
    """Say whether this is PEM, hex or base64 in UTF-16, as Windows PowerShell's `>` saves it."""
    return _UTF16.search(data, 0, limits.SIGNATURE_FILE_BYTES) is not None


def message_in(data: bytes) -> bytes:
    """Return the bytes of a signature or ciphertext that may be in PEM, hex or base64."""
    if signature_files.is_signature_file(data):
        return signature_files.signature_in(data)
    if _is_key_file(block := unwrap(data)):
        raise FormatError(
            "this is a key, not a signature or ciphertext; check which file was given"
        )
    return block.body


def readings(block: armour.Block) -> list[Reading]:
    """Return every message that a block could be. A certain reading drops the uncertain ones.

    Raise FormatError if it is known to be something that sm9 does not read.
    """
    if _is_key_file(block):
        return []
    data, found, refusal = block.body, [], None
    for (scheme, type), (table, _) in MESSAGES.items():
        try:
            found += [Reading(scheme, type, *item) for item in layouts.readings(table, data, type)]
        except FormatError as error:
            refusal = error if error.step else refusal
    if not found and (refusal := refusals.named(data) or refusal):
        raise refusal
    # The standard's DER wins: a signature also fits gmsm's key package, and C2 may pass for C3.
    standard = [reading for reading in found if reading.format in _STANDARD]
    return standard or [reading for reading in found if reading.is_certain] or found
