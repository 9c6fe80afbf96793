"""Reading and writing open files: exact amounts, and lines of text in bounded memory.

A pipe or a socket may move less than was asked.
"""

import io
import itertools
from collections.abc import Iterator
from typing import BinaryIO, Protocol

from sm9.arguments import Bytes, Readable
from sm9.errors import FormatError

_LINE_CHARACTERS = 1 << 17
_CHARSET_ADVICE = (
    "name its encoding, as in --charset gbk for CSV from Chinese Excel or --charset utf-16 for "
    "Unicode text, and save an .xlsx workbook as CSV first"
)

TextFile = BinaryIO | io.RawIOBase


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


class LineError(FormatError):
    """An error whose message starts with a line number, so that a file's name can go in front."""

    def __init__(self, number: int, problem: str, unit: str = "line") -> None:
        super().__init__(f"{unit} {number}: {problem}")


def text_lines(
    file: TextFile, errors: str = "strict", charset: str | None = None
) -> Iterator[tuple[int, str]]:
    """Number the lines of a text and yield them without their ends, whichever kind those are.

    `errors="surrogateescape"` lets other bytes through, as file names need. Leave `charset` out
    for a file that must be UTF-8, so that the error does not advise naming another.
    """
    text = io.TextIOWrapper(file, charset or "utf-8", "surrogateescape")  # type: ignore[type-var]
    for number in itertools.count(1):
        try:
            line = text.readline(_LINE_CHARACTERS + 1)
            # UTF-16 of plain English is valid UTF-8, but for the zero bytes.
            is_text = b"\0" not in line.encode(errors=errors)
        except UnicodeError:
            is_text = False
        if not is_text:
            advice = "save the file as UTF-8" if charset is None else _CHARSET_ADVICE
            raise LineError(number, f"this is not {charset or 'UTF-8'} text; {advice}")
        if not line:
            return
        if len(line) > _LINE_CHARACTERS:
            problem = f"the line is over {_LINE_CHARACTERS} characters; check which file was given"
            raise LineError(number, problem)
        yield number, line.removesuffix("\n").removeprefix("\ufeff" if number == 1 else "")
