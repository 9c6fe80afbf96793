"""Files of JSON lines, to which several processes add whole lines or nothing."""

import contextlib
import datetime
import functools
import json
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt

    # Windows keeps readers out of a locked range, so the range lies beyond any content.
    _LOCKED_BYTE = 1 << 40
    _LOCK_SECONDS = 30

    @contextlib.contextmanager
    def _lock(file: BinaryIO) -> Iterator[None]:
        file.seek(_LOCKED_BYTE)
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:  # LK_LOCK would try only once a second.
            try:
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                break
            except OSError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        try:
            yield
        finally:
            file.seek(_LOCKED_BYTE)
            msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    @contextlib.contextmanager
    def _lock(file: BinaryIO) -> Iterator[None]:
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_EX)
        yield  # Closing the file unlocks it.


def now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")


def encode(records: Iterable[Mapping[str, object]]) -> bytes:
    # json escapes control characters and all that is not ASCII, so no value can end a line.
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def append(path: str, lines: bytes, *, sync: bool) -> None:
    with writing(path, sync=sync) as add:
        add(lines)


@contextlib.contextmanager
def writing(path: str, *, sync: bool = True) -> Iterator[Callable[[bytes], None]]:
    """Lock out other writers, and yield a function that adds lines. An error takes them back.

    The file is created if need be, for its owner alone. It is never replaced, so it keeps its
    owner, its mode and its links.
    """
    with open(path, "ab", buffering=0, opener=functools.partial(os.open, mode=0o600)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            yield functools.partial(_write_all, file, path)  # A pipe or a device.
            return

        def add(lines: bytes) -> None:
            _write_all(file, path, b"\n" + lines if lines and _ends_in_mid_line(path) else lines)
            if sync:
                os.fsync(file.fileno())

        with _lock(file):
            size = os.fstat(file.fileno()).st_size
            try:
                yield add
            except BaseException:
                with contextlib.suppress(OSError):  # The file may be append-only.
                    if os.fstat(file.fileno()).st_size > size:
                        file.truncate(size)
                raise


def _write_all(file: BinaryIO, path: str, data: bytes) -> None:
    try:
        while data:
            data = data[file.write(data) :]
    except OSError as error:
        error.filename = path
        raise


def _ends_in_mid_line(path: str) -> bool:
    """An editor can leave a file so, and so can a writer that was killed."""
    try:
        with open(path, "rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
    except OSError:  # It is empty, or only for writing.
        return False


def blank(path: str, number: int) -> None:
    """Overwrite a line with spaces, inside `writing`. That takes one write, and no free space."""
    with open(path, "r+b") as file:
        lines = file.read().splitlines(keepends=True)
        file.seek(sum(map(len, lines[: number - 1])))
        file.write(b" " * len(lines[number - 1].rstrip(b"\r\n")))
        file.flush()
        os.fsync(file.fileno())
