"""Reading and writing exact amounts, on pipes and sockets that may move less than was asked."""

import io
from collections.abc import Iterator
from typing import Protocol

from sm9.arguments import Bytes, Readable


class Writable(Protocol):
    """An open binary file."""

    def write(self, data: bytes, /) -> int | None: ...


def check_file(value: object, name: str, method: str) -> None:
    """Raise TypeError unless `value` is a binary file with this method."""
    if not hasattr(value, method) or isinstance(value, io.TextIOBase):
        raise TypeError(f"{name} must be a file open in binary mode, not {type(value).__name__}")


def read_up_to(source: Readable, size: int) -> bytes:
    """Read `size` bytes, or fewer only if the file ends."""
    pieces = bytearray()
    while len(pieces) < size:
        piece = source.read(size - len(pieces))
        if not isinstance(piece, Bytes):
            # A non-blocking file gives None, which must not pass for its end.
            raise TypeError(f"reading gave {type(piece).__name__}; use a blocking binary file")
        if len(piece) == size:
            return bytes(piece)
        if not piece:
            break
        pieces += piece
    return bytes(pieces)


def write_all(target: Writable, data: bytes) -> None:
    """Write all of `data`. Only unbuffered files take part of it, and they say how much."""
    while data:
        written = target.write(data)
        if written is None and isinstance(target, io.RawIOBase):
            raise TypeError("writing would block; use a blocking binary file")
        data = b"" if written is None else data[written:]


class Joined:
    """A file that gives these pieces one after another, and then what `rest` gives."""

    def __init__(self, pieces: Iterator[bytes], rest: Readable | None = None) -> None:
        self._pieces, self._rest = pieces, rest
        self._waiting = b""

    def read(self, size: int, /) -> bytes:
        parts, count = [self._waiting], len(self._waiting)
        while count < size and (piece := next(self._pieces, None)) is not None:
            parts.append(piece)
            count += len(piece)
        if not count and self._rest is not None:
            return self._rest.read(size)
        end = len(parts[-1]) - max(count - size, 0)  # Cutting before joining saves a long copy.
        parts[-1], self._waiting = parts[-1][:end], parts[-1][end:]
        return b"".join(parts)
