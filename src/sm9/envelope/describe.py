"""Saying who an envelope is for, as data that JSON can hold."""

from sm9.arguments import Readable
from sm9.envelope.header import VERSION, read
from sm9.formats.describe import Description, describe_identity


def describe_envelope(source: Readable) -> Description:
    """Describe an envelope from its header, and read no further."""
    header, _ = read(source)
    if header.scheme == "SM2":
        details: Description = {"recipients": [{"fingerprint": n.hex()} for n in header.recipients]}
    else:
        details = {
            "fingerprint": header.fingerprint.hex(),
            "hid": header.hid,
            "recipients": [describe_identity(name) for name in header.recipients],
        }
    return {
        "type": "envelope",
        "summary": f"{header.scheme} envelope",
        "scheme": header.scheme,
        "version": VERSION,
        **details,
    }
