"""Files of JSON lines, to which several processes add whole lines or nothing."""

import codecs
import contextlib
import datetime
import errno
import functools
import json
import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO, cast

import filelock

from sm9.errors import FormatError

_LOCK_SECONDS = 10
_RECORD_START = b'{"time": "'
_CHECKED_BYTES = 1 << 20


def now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")


def encode(records: Iterable[Mapping[str, object]]) -> bytes:
    # json escapes control characters and all that is not ASCII, so no value can end a line.
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def start_log(path: str, name: str, field: str) -> None:
    """Create a log, or check that its first record has the `field` that only this kind has."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with locked(path, "a+b") as file:
            file.seek(0)
            start = file.read(_CHECKED_BYTES).removeprefix(codecs.BOM_UTF8)
        if not _is_log(start, field):
            raise FormatError(
                f"'{path}' is not an {name}, and adding to it could ruin it; "
                f"give the {name} a file of its own"
            )
    append(path, b"", sync=False)


def _is_log(start: bytes, field: str) -> bool:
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
def locked(path: str, mode: str) -> Iterator[BinaryIO]:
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


def append(path: str, lines: bytes, *, sync: bool) -> None:
    with locked(path, "ab") as file, appended(file, lines, sync=sync):
        pass


@contextlib.contextmanager
def appended(file: BinaryIO, lines: bytes, *, sync: bool = True) -> Iterator[None]:
    """Add lines to a locked file. An error, here or in the block, takes them back."""
    before = os.fstat(file.fileno())
    is_regular = stat.S_ISREG(before.st_mode)
    try:
        is_torn = lines and is_regular and _ends_in_mid_line(file.name)
        _write_all(file, b"\n" + lines if is_torn else lines)
        if sync and is_regular:
            os.fsync(file.fileno())
        yield
    except BaseException:
        with contextlib.suppress(OSError):  # The file may be append-only.
            if is_regular and os.fstat(file.fileno()).st_size > before.st_size:
                file.truncate(before.st_size)
        raise


def _write_all(file: BinaryIO, data: bytes) -> None:
    try:
        while data:
            data = data[file.write(data) :]
    except OSError as error:
        error.filename = file.name
        raise


def _ends_in_mid_line(path: str) -> bool:
    """An editor can leave a file so, and so can a writer that was killed."""
    try:
        with open(path, "rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
    except OSError:  # It is empty, or only for writing.
        return False


def blank(file: BinaryIO, number: int) -> None:
    """Overwrite a line of a locked file with spaces. That takes one write, and no free space."""
    file.seek(0)
    lines = file.read().splitlines(keepends=True)
    file.seek(sum(map(len, lines[: number - 1])))
    _write_all(file, b" " * len(lines[number - 1].rstrip(b"\r\n")))
    os.fsync(file.fileno())
