"""JSON as the key centre's files and the service hold it: objects, bytes and identities."""

import base64
import binascii
import json
from collections import Counter

from sm9.arguments import as_identity
from sm9.errors import FormatError


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise FormatError(f"the field {name[:40]!r} appears twice; merge the two into one")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def read_fields(text: str) -> dict[str, object]:
    """Return the fields of a JSON object, or no fields if the text is anything else."""
    try:
        value = _DECODER.decode(text)
    except FormatError:
        raise
    except (ValueError, RecursionError):
        return {}  # The parser's error holds the text, which may be secret.
    return value if isinstance(value, dict) else {}


def write_bytes(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def read_bytes(value: object) -> bytes:
    try:
        return base64.b64decode(value, validate=True)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise FormatError("expected standard base64, padded and on one line") from None


def write_identity(identity: bytes) -> str | dict[str, str]:
    """Return an identity as text, or in base64 if it is not UTF-8."""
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
