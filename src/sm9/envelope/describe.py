"""Saying who an envelope is for, as data that JSON can hold."""

from sm9.arguments import Readable
from sm9.envelope.armour import binary_envelope
from sm9.envelope.header import SIGNED_VERSION, read
from sm9.formats.describe import Description, describe_identity


def describe_envelope(source: Readable) -> Description:
    """Describe an envelope from its header, and read no further."""
    header, _ = read(binary_envelope(source))
    if header.scheme == "SM2":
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
        "summary": f"{header.scheme} envelope",
        "scheme": header.scheme,
        "version": header.version,
        **details,
    }
