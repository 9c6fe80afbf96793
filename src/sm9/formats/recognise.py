"""Finding out, without a key, whether bytes are a signature, a ciphertext or a capsule."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from sm9 import limits
from sm9.errors import FormatError
from sm9.formats.keyfiles import armour
from sm9.formats.messages import sm2_messages, sm9_messages

LONGEST = limits.KDF_BYTES + 256
"""The longest message in the standard's layouts, with C1, C3, an IV and DER around it."""


class Reading(NamedTuple):
    """One thing that some bytes could be. `value` is what that thing's decoder returns."""

    scheme: str
    type: str
    format: str
    value: Any

    @property
    def is_certain(self) -> bool:
        """Any 64 bytes pass for r + s, and half of all strings for a compressed point."""
        return self.format != "r-s" and "compressed" not in self.format


def _sm9_signature(data: bytes) -> dict[str, Any]:
    format = {97: "h-04s", 65: "h-compressed-s"}.get(len(data), "der")
    return {format: sm9_messages.decode_signature(data)}


def _sm2_signature(data: bytes) -> dict[str, Any]:
    formats = ["r-s", "der"] if len(data) == 64 else ["der"]
    return dict(zip(formats, sm2_messages.decode_signature(data)))


def _sm9_capsule(data: bytes) -> dict[str, Any]:
    if data[:1] == b"\x30" and data[2:4] == b"\x04\x20" and len(data) != 64:
        return {}  # A key package with a 32-byte key is just like the far more common signature.
    container = "der-keypackage" if data[:1] == b"\x30" else "der"
    format = {65: "raw-04", 64: "raw-xy", 33: "raw-compressed"}.get(len(data), container)
    return {format: sm9_messages.decode_capsule(data)}


_DECODERS: dict[tuple[str, str], Callable[[bytes], dict[str, Any]]] = {
    ("SM9", "signature"): _sm9_signature,
    ("SM9", "ciphertext"): lambda data: dict([sm9_messages.read_ciphertext(data)]),
    ("SM9", "capsule"): _sm9_capsule,
    ("SM2", "signature"): _sm2_signature,
    ("SM2", "ciphertext"): sm2_messages.ciphertext_readings,
}


def unwrap(data: bytes) -> armour.Block:
    """Undo the hex or base64 of a small input. Anything else comes back as it is."""
    if len(data) <= limits.KEY_FILE_BYTES:
        with suppress(FormatError):
            return armour.decode(data)[0]
    return armour.Block("binary", data)


def readings(data: bytes) -> list[Reading]:
    """Return all that `data` could be, leaving out chance matches if there is a certain one."""
    found = []
    for (scheme, type), decode in _DECODERS.items():
        with suppress(FormatError):
            found += [Reading(scheme, type, *item) for item in decode(data).items()]
    return [reading for reading in found if reading.is_certain] or found
