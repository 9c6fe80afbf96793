"""Reading files and standard input."""

import contextlib
import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from typing import BinaryIO

import click

from sm9 import limits
from sm9.arguments import check_not_at_end
from sm9.cli.errors import Failure, about, show_path
from sm9.cli.terminal import is_terminal, note, progress
from sm9.formats import magic

FILE = click.Path(allow_dash=True, readable=False)
"""The type of a parameter that names a file to read. No output may replace such a file."""


def paths(context: click.Context) -> list[str]:
    """Return the names of all the files that a command was given to read."""
    values = [context.params.get(p.name or "") for p in context.command.params if p.type is FILE]
    return [path for v in values if v for path in ([v] if isinstance(v, str) else v)]


def is_stream(status: os.stat_result | None, stream: object) -> bool:
    """Say whether a file is the one that a standard stream is connected to."""
    try:
        own = os.fstat(stream.fileno())  # type: ignore[attr-defined]
    except (AttributeError, OSError):
        return False
    # Windows gives every pipe and device the number 0.
    return status is not None and status.st_ino != 0 and os.path.samestat(status, own)


def stream_of(path: str) -> object:
    """Identify standard input or a pipe, whatever its name. Give None for any other file."""
    if path == "-":
        return "-"
    with contextlib.suppress(OSError):  # Opening the file will say what is wrong.
        status = os.stat(path)
        if is_stream(status, sys.stdin) and not stat.S_ISCHR(status.st_mode):
            return "-"
        if stat.S_ISFIFO(status.st_mode) and status.st_ino:
            return status.st_dev, status.st_ino
    return None


def claim(path: str) -> None:
    """Refuse a second use of standard input or of a pipe, which would get only what was left."""
    claimed = click.get_current_context().meta.setdefault("sm9.streams", set())
    if (stream := stream_of(path)) in claimed:
        name = "standard input" if stream == "-" else f"the pipe {show_path(path)}"
        raise click.UsageError(f"{name} can stand for only one file; name the others.")
    if stream is not None:
        claimed.add(stream)


def opened(path: str) -> contextlib.AbstractContextManager[BinaryIO]:
    """Open a file, or standard input for "-"."""
    if path != "-":
        return open(path, "rb")
    if sys.stdin is None:
        raise Failure("standard input is closed; name a file")
    if is_terminal(sys.stdin):
        note(f"Reading from the terminal; end with Ctrl-{'Z' if os.name == 'nt' else 'D'}.")
    elif (size := size_of(sys.stdin.buffer)) and sys.stdin.buffer.tell() >= size:
        check_not_at_end(sys.stdin.buffer)  # An earlier command of the same script has read it.
    return contextlib.nullcontext(sys.stdin.buffer)


def size_of(file: BinaryIO) -> int | None:
    """Return the size of a regular file, or None for a pipe or a device."""
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


class Source(io.RawIOBase):
    """An input that reports its progress, and whose start can be looked at without using it up."""

    def __init__(self, file: BinaryIO, advance: Callable[[int], None] = lambda _: None) -> None:
        self.size = size_of(file)
        self._file = file
        self._advance = advance
        self._ahead = b""
        self._ended = False

    def _pull(self, size: int) -> bytes:
        # A terminal would wait for a second Ctrl-D if it were read again after its end.
        data = b"" if self._ended else self._file.read(size)
        self._ended = len(data) < size or self._ended
        return data

    def peek(self, size: int) -> bytes:
        self._ahead += self._pull(max(size - len(self._ahead), 0))
        return self._ahead[:size]

    def is_envelope(self) -> bool:
        """Say whether an envelope comes, in binary or as text."""
        if magic.is_envelope(self.peek(len(magic.ENVELOPE))):
            return True
        return magic.is_any_envelope(self.peek(limits.TEXT_BEFORE_ARMOUR))

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return self.readall()
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        data += self._pull(size - len(data))
        self._advance(len(data))
        return data

    def read_within(self, limit: int, refusal: Exception) -> bytes:
        """Return the whole input, or raise `refusal` if it is longer than `limit`."""
        if (self.size or 0) > limit or len(data := self.read(limit + 1)) > limit:
            raise refusal
        return data


@contextlib.contextmanager
def source(path: str, label: str | None = "Reading") -> Iterator[Source]:
    """Open a file of any size, with a progress bar under `label` if reading it takes long."""
    with opened(path) as file, progress(label, size_of(file)) as advance:
        yield Source(file, advance)


@contextlib.contextmanager
def parsing(path: str, label: str | None = "Reading") -> Iterator[Source]:
    """Open a file as `source` does, and name it in any error about its content."""
    with about(path), source(path, label) as file:
        yield file
