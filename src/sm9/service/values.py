"""Bytes and identities as JSON values."""

import base64

from sm9.arguments import as_identity
from sm9.errors import FormatError


def write_bytes(data: bytes) -> str:
    return base64.b64encode(data).decode()


def read_bytes(value: object) -> bytes:
    try:
        return base64.b64decode(value, validate=True)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise FormatError("expected standard base64, padded and on one line") from None


def write_identity(identity: bytes) -> str | dict[str, str]:
    try:
        return identity.decode()
    except UnicodeDecodeError:
        return {"base64": write_bytes(identity)}


def read_identity(value: object) -> bytes:
    if isinstance(value, str):
        return as_identity(value)
    if isinstance(value, dict) and value.keys() == {"base64"}:
        return as_identity(read_bytes(value["base64"]))
    raise FormatError('expected text, or {"base64": "..."} for bytes')
