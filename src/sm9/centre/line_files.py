"""Logs and other files of JSON lines, to which several processes add whole lines or nothing."""

import codecs
import contextlib
import datetime
import errno
import functools
import json
import os
import stat
import time
from collections.abc import Iterator, Mapping
from typing import BinaryIO, cast

import filelock

from sm9 import disk
from sm9.errors import FormatError
from sm9.formats import write_all

_LOCK_SECONDS = 10
_RECORD_START = b'{"time": "'
_CHECKED_BYTES = 1 << 20


class Log:
    """A file of JSON lines. It is opened for each write, so it can be rotated by renaming."""

    def __init__(self, path: str, name: str, own_field: str) -> None:
        """Create the file, or check that its first record has a field that only this log has."""
        self._path = path
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open_locked(path, "a+b") as file:
                file.seek(0)
                start = file.read(_CHECKED_BYTES).removeprefix(codecs.BOM_UTF8)
            if not _is_log(start, own_field):
                raise FormatError(
                    f"'{path}' is not an {name}, and adding to it could ruin it; "
                    f"give the {name} a file of its own"
                )
        self.append(b"", sync=False)

    @staticmethod
    def now() -> str:
        return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")

    @staticmethod
    def line(fields: Mapping[str, object]) -> bytes:
        # json escapes control characters and all that is not ASCII, so no value can end a line.
        return json.dumps(fields).encode() + b"\n"

    def append(self, lines: bytes, *, sync: bool) -> None:
        """Add all of these lines, or raise OSError and add none."""
        with open_locked(self._path, "ab") as file, appending(file, lines, sync=sync):
            pass


def _is_log(start: bytes, field: str) -> bool:
    """Say whether a file's first whole record, if it has one, has a time and this field."""
    for line in start.splitlines():
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            if not _RECORD_START.startswith(line[: len(_RECORD_START)]):
                return False  # It is neither empty nor a record that a crash cut short.
        else:
            return isinstance(record, dict) and {"time", field} <= record.keys()
    return True


@contextlib.contextmanager
def open_locked(path: str, mode: str) -> Iterator[BinaryIO]:
    """Open a file, and lock out other writers. On Windows, only this handle can read its start.

    To append, the file is created if need be, for its owner alone. It is never replaced, so it
    keeps its owner, its mode and its links.
    """
    with open(path, mode, buffering=0, opener=functools.partial(os.open, mode=0o600)) as file:
        deadline = time.monotonic() + _LOCK_SECONDS
        while not _try_lock(file.fileno()):
            if time.monotonic() > deadline:
                problem = f"another process has held the file's lock for {_LOCK_SECONDS} seconds"
                raise OSError(errno.ETIMEDOUT, problem, path)
            time.sleep(0.001)
        try:
            yield cast(BinaryIO, file)
        finally:
            with contextlib.suppress(OSError):
                filelock.unlock_descriptor(file.fileno())


def _try_lock(descriptor: int) -> bool:
    try:
        return filelock.lock_descriptor(descriptor, blocking=False)
    except OSError:  # Some pipes, devices and network file systems have no locks.
        return True


@contextlib.contextmanager
def appending(file: BinaryIO, lines: bytes, *, sync: bool = True) -> Iterator[None]:
    """Add lines to a locked file. An error, here or in the block, takes them back."""
    before = os.fstat(file.fileno())
    is_regular = stat.S_ISREG(before.st_mode)
    try:
        is_torn = lines and is_regular and _ends_in_mid_line(file.name)
        _write_all(file, b"\n" + lines if is_torn else lines)
        if sync and is_regular:
            disk.sync(file.fileno())
        yield
    except BaseException:
        with contextlib.suppress(OSError):  # The file may be append-only.
            if is_regular and os.fstat(file.fileno()).st_size > before.st_size:
                file.truncate(before.st_size)
        raise


def _write_all(file: BinaryIO, data: bytes) -> None:
    try:
        write_all(file, data)
    except OSError as error:
        error.filename = file.name
        raise


def _ends_in_mid_line(path: str) -> bool:
    """Say whether the last line lacks its end, as after an editor or a killed writer."""
    try:
        with open(path, "rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
    except OSError:  # It is empty, or only for writing.
        return False


def blank_line(file: BinaryIO, number: int) -> None:
    """Overwrite a line of a locked file with spaces. That takes one write, and no free space."""
    file.seek(0)
    lines = file.read().splitlines(keepends=True)
    file.seek(sum(map(len, lines[: number - 1])))
    _write_all(file, b" " * len(lines[number - 1].rstrip(b"\r\n")))
    disk.sync(file.fileno())
