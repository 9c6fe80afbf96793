"""Writing results: whole or not at all, never over a key or an input, never binary to a screen."""

import base64
import codecs
import contextlib
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from sm9 import limits
from sm9.cli.errors import Failure, naming, termination_as_interrupt
from sm9.cli.files import drafts, inputs, overwrite_guard, passwords
from sm9.cli.terminal import is_terminal, note
from sm9.formats import Writable

# Control characters, and the surrogates that stand for bytes which are not UTF-8.
_NOT_TEXT = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\udc80-\udcff]|\r(?!\n|\Z)"
_ANOTHER_NAME = "give the output another name"

WriteOne = Callable[[inputs.Source, Writable], object]
"""Reads a file of any size, and writes its output."""

WriteMany = Callable[[list[bytes]], Sequence[object]]
"""Returns the outputs of small files. A result that is not bytes leaves its file to `WriteOne`."""


class Output:
    """A file to write, or standard output for "-". Making one refuses a bad place before any work.

    With `key`, an existing file is refused. `private` implies that, and gives mode 0600. `binary`
    says that the content is known not to be text, so that a terminal is refused at once.
    """

    def __init__(
        self, path: str, *, key: bool = False, private: bool = False, binary: bool = False
    ) -> None:
        self._path, self._private, self._exclusive = path, private, key or private
        # A symbolic link is written through, except by a key, for which it counts as existing.
        self._final = path if self._exclusive else os.path.realpath(path)
        self._written: os.stat_result | None = None
        self._existing = os.stat(path) if path != "-" and os.path.exists(path) else None
        self._is_stdout = path == "-" or inputs.is_stream(self._existing, sys.stdout)
        if self._is_stdout:
            _check_stdout(binary)
        elif not os.path.basename(path) or os.path.isdir(path):
            raise Failure(f"'{path}' does not name a file; give the output a file's name")
        elif self._existing is None:
            if not os.path.isdir(os.path.dirname(path) or "."):
                raise Failure(f"the folder of '{path}' does not exist; create it or check the path")
        elif stat.S_ISREG(self._existing.st_mode):
            with open(path, "rb") as file:
                is_writable = os.access(path, os.W_OK)
                overwrite_guard.check_replaceable(path, file, is_writable, self._exclusive)
            if overwrite_guard.is_input(self._existing):
                raise Failure(f"'{path}' is also an input of this command; {_ANOTHER_NAME}")

    def write(self, data: bytes) -> None:
        with self.open() as file:
            file.write(data)

    def retract(self) -> None:
        """Remove a key's file again, if this run has made one."""
        with contextlib.suppress(FileNotFoundError):
            # `_written` is set before the file gets its name, so an interrupt cannot lose it.
            written = self._written if self._exclusive else None
            if written is not None and os.path.samestat(written, os.lstat(self._path)):
                os.unlink(self._path)

    @contextlib.contextmanager
    def open(self) -> Iterator[Writable]:
        """Yield the file to write. A regular one appears only if the block ends without error."""
        with self._open() as file:
            yield _Screen(file) if is_terminal(file) else file
            file.flush()

    def _open(self) -> contextlib.AbstractContextManager[BinaryIO]:
        passwords.refuse_unused_file()
        if self._is_stdout:
            if self._private:
                _restrict_stdout()
            return contextlib.nullcontext(sys.stdout.buffer)
        if self._existing is not None and not stat.S_ISREG(self._existing.st_mode):
            return open(self._path, "wb")  # A device or a named pipe.
        return self._atomic()

    @contextlib.contextmanager
    def _atomic(self) -> Iterator[BinaryIO]:
        with termination_as_interrupt(), contextlib.closing(drafts.Draft(self._final)) as draft:
            with naming(self._path):
                if self._existing is None:
                    draft.create(drafts.OWNER_ONLY if self._private else drafts.ANYONE)
                else:
                    with open(self._final, "rb") as replaced:
                        draft.create(replaced=replaced)
            self._written = os.fstat(draft.file.fileno())
            if self._private:
                _warn_if_open_to_others(self._written, f"'{self._path}'")
            yield draft.file
            draft.sync()
            with naming(self._path):
                draft.publish()
            drafts.sync_folder(os.path.dirname(self._final))


def write_together(files: Sequence[tuple[Output, bytes]]) -> None:
    """Write several keys: all of them or none.

    They appear in order and are removed in reverse, so even after `kill -9` or a power cut, the
    last is never there without the others.
    """
    with termination_as_interrupt():
        try:
            with contextlib.ExitStack() as stack:
                for target, data in reversed(files):
                    stack.enter_context(target.open()).write(data)
        except BaseException:
            for target, _ in reversed(files):
                target.retract()
            raise


class _Screen:
    """A terminal, which is given nothing but text."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")

    def write(self, data: bytes, /) -> int:
        if re.search(_NOT_TEXT, self._decoder.decode(data)):
            raise _not_text()
        return self._file.write(data)


def _not_text() -> Failure:
    return Failure("the output is binary, so not for a terminal; name a file with -o, or pipe it")


def _check_stdout(binary: bool) -> None:
    if sys.stdout is None:
        raise Failure("standard output is closed; name a file with -o")
    if binary and is_terminal(sys.stdout):
        raise _not_text()
    with contextlib.suppress(OSError):
        status = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(status.st_mode) and overwrite_guard.is_input(status):
            raise Failure(f"the output is redirected to an input of this command; {_ANOTHER_NAME}")


def _restrict_stdout() -> None:
    """Give mode 0600 to the empty file that a shell has just made for `>`."""
    with contextlib.suppress(AttributeError, OSError):  # Windows has no such modes.
        status = os.fstat(descriptor := sys.stdout.fileno())
        if stat.S_ISREG(status.st_mode):
            if not status.st_size:
                with contextlib.suppress(OSError):
                    os.fchmod(descriptor, drafts.OWNER_ONLY)
            _warn_if_open_to_others(os.fstat(descriptor), "the file on standard output")


def _warn_if_open_to_others(status: os.stat_result, name: str) -> None:
    """Warn of a private key on a disk that has no modes, such as a memory stick or a share."""
    if os.name == "posix" and status.st_mode & 0o077:
        note(
            f"Warning: {name} could not be given mode 0600, and has {status.st_mode & 0o777:04o}, "
            "so other users may be able to read the key. Keep it on a disk that has permissions."
        )


def encode(data: bytes, encoding: str) -> bytes:
    """Return `data` itself, or one line of hex or base64."""
    if encoding == "binary":
        return data
    text = data.hex().encode() if encoding == "hex" else base64.b64encode(data)
    # Text is read back up to KEY_FILE_BYTES; the other half is room for line breaks and spaces.
    if len(text) > (limit := limits.KEY_FILE_BYTES // 2):
        raise Failure(f"{encoding} output is limited to {limit} characters; leave out --encoding")
    return text + b"\n"
