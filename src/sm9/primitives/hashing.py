"""The functions that SM2 and SM9 build on SM3: the KDF, and the hashes H1 and H2."""

import itertools
from collections.abc import Iterator
from hmac import compare_digest

from sm9.arguments import Readable, check_not_at_end
from sm9.errors import Error
from sm9.primitives import sm3

Prefix = bytes | sm3.Hash
"""The start of a hash's input: the bytes themselves or, if they are many, the state after them."""

HASH_BYTES = 40
"""H1 and H2 reduce this much KDF output, so that their bias is below 2⁻⁶⁴."""

SHORT = 1024
"""Up to so many bytes, joining a message to its head costs less than hashing them apart."""
_READ_SIZE = 1 << 18
_number = int.from_bytes  # Looking a class method up costs a third of the call.


def absorb(head: bytes, message: bytes | Readable) -> Prefix:
    """Return head + message as a prefix: bytes if it is short, even if it came from a file."""
    pieces = iter([message]) if isinstance(message, bytes) else _blocks(message)
    short = b""
    for piece in pieces:
        if len(short) + len(piece) > SHORT:
            state = sm3.new(head + short)
            for rest in itertools.chain([piece], pieces):
                state.update(rest)
            return state
        short += piece
    return head + short


def _blocks(file: Readable) -> Iterator[bytes]:
    """Read a file from its current position."""
    if (block := file.read(_READ_SIZE)) == b"":
        check_not_at_end(file)
    while block != b"":
        if block is None:
            raise Error("the message file is non-blocking and has no data ready")
        if isinstance(block, str):
            raise TypeError("the message file must be opened in binary mode")
        yield block
        block = file.read(_READ_SIZE)


def resume(prefix: Prefix, suffix: bytes = b"") -> sm3.Hash:
    """Return a fresh state after prefix + suffix."""
    if isinstance(prefix, bytes):
        return sm3.new(prefix + suffix)
    state = prefix.copy()
    state.update(suffix)
    return state


def kdf(z: bytes, length: int) -> bytes:
    """Return SM3(z + 1) + SM3(z + 2) + …, cut to `length` bytes; counters take 32 bits."""
    start, stream = sm3.new(z), bytearray()
    blocks = (length + 31) // 32
    for counter in range(1, blocks + 1):
        state = start.copy() if counter < blocks else start
        state.update(counter.to_bytes(4, "big"))
        stream += state.digest()
    del stream[length:]
    return bytes(stream)


def hash_to_scalar(prefix: Prefix, suffix: bytes, order: int) -> bytes:
    """Return (KDF(prefix + suffix, 40) mod (order - 1)) + 1: H1 and H2, bar their first byte."""
    first = sm3.new(prefix + suffix) if isinstance(prefix, bytes) else resume(prefix, suffix)
    second = first.copy()
    first.update(b"\0\0\0\1")
    second.update(b"\0\0\0\2")
    number = _number((first.digest() + second.digest())[:HASH_BYTES], "big")
    return (number % (order - 1) + 1).to_bytes(32, "big")


def xor(message: bytes, stream: bytes) -> bytes:
    """Combine a message with a key stream of the same length."""
    mixed = _number(message, "little") ^ _number(stream, "little")
    return mixed.to_bytes(len(message), "little")


def is_zero(data: bytes) -> bool:
    """Say whether every byte is zero. The time shows at most whether the first 1,024 are."""
    head = data[:SHORT]
    return compare_digest(head, bytes(len(head))) and data.count(0) == len(data)
