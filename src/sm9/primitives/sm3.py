"""SM3 (GB/T 32905): OpenSSL's where `hashlib` has it, and otherwise Python's."""

import hashlib
from typing import Protocol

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
        from sm9.primitives.sm3_python import PythonSM3

        return PythonSM3()


# Copying a state skips OpenSSL's look-up by name, which costs more than hashing a block.
_EMPTY = _empty_hash()


def new(data: bytes | bytearray | memoryview = b"") -> Hash:
    """Start a hash, optionally with its first bytes."""
    state = _EMPTY.copy()
    state.update(data)
    return state
