"""The SM3 hash (GB/T 32905), in the style of `hashlib`.

It runs on OpenSSL where the interpreter's `hashlib` has SM3, and in Python elsewhere.
The module also serves as a `digestmod`: `hmac.new(key, message, sm9.sm3)`.
"""

import hashlib
from typing import Protocol

__all__ = ["Hash", "block_size", "digest_size", "new"]

digest_size = 32
block_size = 64


class Hash(Protocol):
    """What `new` returns."""

    @property
    def name(self) -> str: ...
    @property
    def digest_size(self) -> int: ...
    @property
    def block_size(self) -> int: ...
    def update(self, data: bytes | bytearray | memoryview, /) -> None: ...
    def copy(self) -> "Hash": ...
    def digest(self) -> bytes: ...
    def hexdigest(self) -> str: ...


def _empty_hash() -> Hash:
    try:
        return hashlib.new("sm3")
    except ValueError:
        from sm9._sm3_python import PythonSM3

        return PythonSM3()


# Copying a state skips OpenSSL's look-up by name, which costs more than hashing a block.
_EMPTY = _empty_hash()


def new(data: bytes | bytearray | memoryview = b"") -> Hash:
    """Start a hash, optionally with its first bytes."""
    state = _EMPTY.copy()
    state.update(data)
    return state
