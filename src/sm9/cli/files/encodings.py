"""Signatures and short ciphertexts as text, for a terminal or an e-mail."""

import base64

from sm9 import limits
from sm9.cli.errors import Failure


def encode(data: bytes, encoding: str) -> bytes:
    """Return `data` itself, or one line of hex or base64."""
    if encoding == "binary":
        return data
    text = data.hex().encode() if encoding == "hex" else base64.b64encode(data)
    # Text is read back up to KEY_FILE_BYTES; the other half is room for line breaks and spaces.
    if len(text) > (limit := limits.KEY_FILE_BYTES // 2):
        raise Failure(f"{encoding} output is limited to {limit} characters; leave out --encoding")
    return text + b"\n"
