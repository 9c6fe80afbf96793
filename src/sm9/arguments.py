"""Checks on the arguments that many public calls share."""

from collections.abc import Collection, Sequence
from typing import Protocol

from sm9 import limits
from sm9.errors import DecryptionError, FormatError, Step

Bytes = bytes | bytearray | memoryview
Identity = str | Bytes

_SEQUENCES = (tuple, list)
_REQUIRED = object()


class Readable(Protocol):
    """An open binary file."""

    def read(self, size: int, /) -> bytes: ...


def as_bytes(value: object, name: str) -> bytes:
    """Return the content of any bytes-like object."""
    return value if type(value) is bytes else _as_view(value, name).tobytes()


def as_gcm_text(value: object, name: str, overhead: int = 0) -> bytes:
    """Like `as_bytes`, but refuse more than GCM can take before any of it is copied."""
    size = len(value) if type(value) is bytes else _as_view(value, name).nbytes
    if size - overhead > limits.GCM_BYTES:
        raise FormatError(
            f"GCM takes a message of at most {limits.GCM_BYTES} bytes", step=Step.USE_ENVELOPE
        )
    return value if type(value) is bytes else as_bytes(value, name)


def _as_view(value: object, name: str) -> memoryview:
    try:
        return memoryview(value)  # type: ignore[arg-type]
    except TypeError:
        step = "; encode text, or decode hex or base64, first" if isinstance(value, str) else ""
        raise TypeError(f"{name} must be bytes-like, not {type(value).__name__}{step}") from None
    except ValueError:
        raise FormatError(f"{name} is a buffer that has been released or closed") from None


def as_message(value: object) -> bytes | Readable:
    """Return a message to sign or verify: its bytes, or the open file that holds them."""
    if type(value) is bytes:
        return value
    # An mmap has `read` too, but it is bytes-like, and reading would move its position.
    try:
        return as_bytes(value, "message")
    except TypeError:
        if hasattr(value, "read"):
            return value
        raise


def check_not_at_end(file: Readable) -> None:
    """Refuse a file that gave no data because it had been read already. An empty one passes."""
    try:
        position = file.tell()  # type: ignore[attr-defined]
    except (AttributeError, OSError):  # A pipe has no position.
        return
    if position:
        raise FormatError(
            f"the file stands at its end, after {position} bytes, so nothing of it would be read",
            step=Step.REWIND,
        )


def as_text_or_bytes(value: object) -> bytes:
    """Return an identity's bytes: UTF-8 for text, and never trimmed or case-folded."""
    if isinstance(value, str):
        try:
            return value.encode()
        except UnicodeEncodeError:
            raise FormatError("the identity is not valid Unicode text; pass it as bytes") from None
    if not isinstance(value, Bytes):
        raise TypeError(f"an identity must be str or bytes, not {type(value).__name__}")
    return as_bytes(value, "the identity")


def as_identity(value: object, *, may_be_empty: bool = False) -> bytes:
    """Return the bytes of an identity that is within the limits."""
    if type(value) is str and value.isascii():
        value = value.encode()
    data = value if type(value) is bytes else as_text_or_bytes(value)
    if len(data) > limits.IDENTITY_BYTES:
        raise FormatError(
            f"the identity is {len(data)} bytes long; the limit is {limits.IDENTITY_BYTES}"
        )
    if not data and not may_be_empty:
        raise FormatError("the identity is empty")
    return data


def show_identity(identity: bytes) -> str:
    """Quote an identity for a message, with control characters escaped."""
    try:
        return repr(identity.decode())
    except UnicodeDecodeError:
        return repr(identity)


def as_integer(value: object, name: str, low: int, high: int) -> int:
    """Return an integer argument that must lie in [low, high]."""
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if not low <= value <= high:
        raise FormatError(f"{name} must be between {low} and {high}")
    return value


def as_hid(value: object) -> int:
    """Return the one-byte identifier of a private key's purpose."""
    return value if type(value) is int and 0 <= value <= 255 else as_integer(value, "hid", 0, 255)


def as_length(value: object) -> int:
    """Return the length in bytes of a key to derive."""
    return as_integer(value, "length", 1, limits.KDF_BYTES)


def as_choice(value: object, name: str, choices: Collection[str]) -> str:
    """Return an option that must be one of a few words."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    if value not in choices:
        raise FormatError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return value


def as_fields(item: object, *names: str, default: object = _REQUIRED) -> Sequence[object]:
    """Return the parts of a batch's item. The last may be left out if it has a `default`."""
    if isinstance(item, _SEQUENCES):
        if len(item) == len(names):
            return item
        if len(item) == len(names) - 1 and default is not _REQUIRED:
            return (*item, default)
    optional = "" if default is _REQUIRED else f", of which {names[-1]} is optional"
    raise TypeError(f"each item must be a tuple ({', '.join(names)}){optional}")


def check_stream_message(message: bytes) -> None:
    """Refuse a message for which SM2 and SM9's `xor` mode cannot make a key stream."""
    if not message:
        raise FormatError(
            "an empty message cannot be encrypted with a key stream, as the standard requires a "
            "non-zero one, though SM9's sealed values and SM4 modes take it",
            step=Step.USE_ENVELOPE,
        )
    if len(message) > limits.KDF_BYTES:
        raise FormatError(
            f"a key stream covers at most {limits.KDF_BYTES} bytes", step=Step.USE_ENVELOPE
        )


def check_stream_c2(c2: bytes) -> None:
    if len(c2) > limits.KDF_BYTES:
        raise DecryptionError(
            f"a ciphertext with a key stream holds at most {limits.KDF_BYTES} bytes"
        )
