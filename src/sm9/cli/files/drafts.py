"""Writing a file so that it appears whole or not at all."""

import contextlib
import errno
import os
import re
from typing import BinaryIO

from sm9 import disk

OWNER_ONLY = 0o600
ANYONE = 0o666  # The umask narrows it.

_ACCESS_LIST = "system.posix_acl_access"
_OPEN_FILES = "/proc/self/fd"


class Draft:
    """A temporary file, unnamed or hidden, that gets its final name once it is complete.

    `name` is a path, which starts from the open `folder` if there is one. Close the draft whatever
    happens, and give `create` the open file that it is to replace, if any.
    """

    file: BinaryIO

    def __init__(self, name: str, folder: int | None = None) -> None:
        self._name, self._folder = name, folder
        self._hidden = os.path.join(os.path.dirname(name), f".sm9-{os.urandom(8).hex()}.tmp")
        self._is_unnamed = self._replaces = False

    def create(self, mode: int = ANYONE, replaced: BinaryIO | None = None) -> None:
        self._replaces = replaced is not None
        self.file = os.fdopen(self._open(OWNER_ONLY if self._replaces else mode), "wb")
        if replaced is not None and os.name == "posix":
            _copy_access(replaced.fileno(), self.file.fileno())

    def _open(self, mode: int) -> int:
        if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
            # A file without a name vanishes however the process ends. Not every disk offers one.
            with contextlib.suppress(OSError):
                place = os.path.dirname(self._name) or "."
                descriptor = os.open(place, os.O_WRONLY | os.O_TMPFILE, mode, dir_fd=self._folder)
                self._is_unnamed = True
                return descriptor
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        return os.open(self._hidden, flags, mode, dir_fd=self._folder)

    def sync(self) -> None:
        self.file.flush()
        disk.sync(self.file.fileno())

    def publish(self) -> None:
        """Give the file its name, or raise FileExistsError if another file has taken that."""
        folder = self._folder
        if self._is_unnamed:
            # Python follows a link of /proc only if it is given a descriptor, here an unused one.
            own, name = self.file.fileno(), self._hidden if self._replaces else self._name
            os.link(f"{_OPEN_FILES}/{own}", name, src_dir_fd=own, dst_dir_fd=folder)
            if not self._replaces:
                return
        self.file.close()  # Windows cannot rename an open file.
        if not self._replaces:
            # Unlike a rename, a link fails if the name is taken. Some file systems have no links.
            with contextlib.suppress(OSError):
                return os.link(self._hidden, self._name, src_dir_fd=folder, dst_dir_fd=folder)
            with contextlib.suppress(FileNotFoundError):
                os.lstat(self._name, dir_fd=folder)
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        os.replace(self._hidden, self._name, src_dir_fd=folder, dst_dir_fd=folder)

    def close(self) -> None:
        """Leave nothing but the published file, if there is one."""
        with contextlib.suppress(AttributeError, OSError):  # It was never made, or a disk is full.
            self.file.close()
        with contextlib.suppress(OSError):
            os.unlink(self._hidden, dir_fd=self._folder)


def _copy_access(old: int, new: int) -> None:
    """Give a file the owner, the group and the permissions of the one that it replaces."""
    wanted, made = os.fstat(old), os.fstat(new)
    if (wanted.st_uid, wanted.st_gid) != (made.st_uid, made.st_gid):
        try:
            os.fchown(new, wanted.st_uid, wanted.st_gid)
        except OSError:
            problem = "a new file cannot have its owner and group; remove it first, or keep it"
            raise OSError(errno.EPERM, problem) from None
    if hasattr(os, "getxattr"):  # Linux's access lists, of which a mode shows only a summary.
        with contextlib.suppress(OSError):
            os.removexattr(new, _ACCESS_LIST)  # The folder may have handed one down.
        with contextlib.suppress(OSError):
            os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    if wanted.st_mode != os.fstat(new).st_mode:  # A disk without modes refuses any change.
        os.fchmod(new, wanted.st_mode & 0o777)


def is_draft(name: str) -> bool:
    return re.fullmatch(r"\.sm9-[0-9a-f]{16}\.tmp", name) is not None


def sync_folder(path: str, folder: int | None = None) -> None:
    """Make a new name survive a power cut, where folders can be opened and synced."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path or ".", os.O_RDONLY, dir_fd=folder)
        try:
            disk.sync(descriptor)
        finally:
            os.close(descriptor)
