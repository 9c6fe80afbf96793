"""The files that `--each` works on, each with its output or its signature.

They are reached through no link, even one that appears while the command runs.
"""

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

from sm9.cli.errors import Failure, naming, show_path
from sm9.cli.files.drafts import is_draft
from sm9.cli.files.tally import Tally
from sm9.cli.terminal import note

# Windows has none of these. There a link is only looked for just before each step.
_OPENS_FOLDERS = os.open in os.supports_dir_fd
_NO_LINK = getattr(os, "O_NOFOLLOW", 0)
_NO_WAITING = getattr(os, "O_NONBLOCK", 0)

Inode = tuple[int, int]


def inode_of(status: os.stat_result) -> Inode:
    """Identify a file. Its name would not do, since a disk may ignore letter case."""
    return status.st_dev, status.st_ino


def _is_link(status: os.stat_result) -> bool:
    """Say whether this is a symbolic link or, on Windows, a junction."""
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == 0xA0000003


class FilePlace(NamedTuple):
    """The path `below` in the folder `top`. Links are followed only in `top`, which was named."""

    top: str
    below: str
    may_be_link: bool = False
    """The last name of the path is followed too, as that of a file which the user named."""

    @property
    def path(self) -> str:
        return os.path.join(self.top, self.below)

    def __fspath__(self) -> str:
        return self.path

    @contextlib.contextmanager
    def entered(self, *, create: bool = False) -> Iterator[tuple[int | None, str]]:
        """Yield the `dir_fd` and the name by which to find the file, at any depth.

        With `create`, missing folders are made on the way.
        """
        *parts, last = self.below.split(os.sep)
        folder, name = None, self.top
        try:
            with naming(self):
                if create and self.top:
                    os.makedirs(self.top, exist_ok=True)
                for part in parts:
                    name = os.path.join(name, part)
                    if create:
                        with contextlib.suppress(FileExistsError):
                            os.mkdir(name, dir_fd=folder)
                    outer, folder = folder, _open_folder(name, folder, self)
                    if folder is not None:
                        name = ""
                    if outer is not None:
                        os.close(outer)
            yield folder, os.path.join(name, last)
        finally:
            if folder is not None:
                os.close(folder)

    def open(self) -> BinaryIO:
        """Open a regular file for reading, and refuse anything else without waiting for it."""
        flags = os.O_RDONLY | _NO_WAITING | getattr(os, "O_BINARY", 0)
        flags |= 0 if self.may_be_link else _NO_LINK
        with self.entered() as (folder, name), naming(self):
            if stat.S_ISREG(os.stat(name, dir_fd=folder, follow_symlinks=self.may_be_link).st_mode):
                descriptor = os.open(name, flags, dir_fd=folder)
                if stat.S_ISREG(os.fstat(descriptor).st_mode):
                    return os.fdopen(descriptor, "rb")
                os.close(descriptor)
        raise Failure(f"{show_path(self.path)} is not a regular file, so it is not read")


def _open_folder(name: str, folder: int | None, wanted: FilePlace) -> int | None:
    """Open a folder on the way to `wanted`, unless it is a link. On Windows, only look for one."""
    try:
        if _OPENS_FOLDERS:
            return os.open(name, os.O_RDONLY | os.O_DIRECTORY | _NO_LINK, dir_fd=folder)
        if not _is_link(os.lstat(name)):
            return None
    except OSError:
        if not _is_link(os.lstat(name, dir_fd=folder)):
            raise
    raise Failure(f"{show_path(wanted.path)} is under a link, which is not followed")


class FoundFile(NamedTuple):
    place: FilePlace
    size: int
    inode: Inode
    real: str
    """A path that is the same for every way to name the file."""

    @property
    def is_named(self) -> bool:
        """Whether the user named the file itself, and not a folder above it."""
        return self.place.may_be_link


Partners = dict[FoundFile, FilePlace]
"""The output or the signature of each file."""


class FolderSearch:
    """Finds each file that is named or lies in a named folder, except in the folder `output`.

    A file's partner has `suffix` added or removed, and lies beside the file or under `output`.
    """

    def __init__(self, names: Sequence[str], suffix: str, output: str | None) -> None:
        self.tally = Tally()
        self.suffix, self._output = suffix, None if output == "-" else output
        self._real_output = self._output and os.path.realpath(self._output)
        self._files: dict[str, FoundFile] = {}
        for name in names:
            with self.tally.attempt(name):
                for file in self._walk(name) if os.path.isdir(name) else [_named_file(name)]:
                    self._files.setdefault(file.real, file)

    def _walk(self, top: str) -> Iterator[FoundFile]:
        real_top, waiting = os.path.realpath(top), [FilePlace(top, "")]
        while waiting:
            for place, status in self._listing(waiting.pop()):
                real = os.path.join(real_top, place.below)
                if _is_link(status):
                    _pass_over(place, "a link")
                elif stat.S_ISDIR(status.st_mode):
                    if real != self._real_output:
                        waiting.append(FilePlace(top, place.below + os.sep))
                elif not stat.S_ISREG(status.st_mode):
                    _pass_over(place, "not a regular file")
                elif is_draft(os.path.basename(real)):
                    _pass_over(place, "an unfinished output")
                else:
                    yield FoundFile(place, status.st_size, inode_of(status), real)

    def _listing(self, folder: FilePlace) -> Iterator[tuple[FilePlace, os.stat_result]]:
        """Yield what lies in a folder, whose `below` is empty or ends in a separator."""
        with self.tally.attempt(folder.path), folder.entered() as (opened, path):
            with naming(folder):
                names = os.listdir(path if opened is None else opened)
            for name in sorted(names):
                place = FilePlace(folder.top, folder.below + name)
                with self.tally.attempt(place.path), naming(place):
                    yield place, os.lstat(os.path.join(path, name), dir_fd=opened)

    def _has_suffix(self, file: FoundFile) -> bool:
        name = os.path.basename(file.real)
        return name.lower().endswith(self.suffix) and len(name) > len(self.suffix)

    def _cut(self, path: str) -> str:
        return path[: -len(self.suffix)]

    def _partner(self, file: FoundFile, *, removing: bool = False) -> FilePlace:
        below = self._cut(file.place.below) if removing else file.place.below + self.suffix
        return FilePlace(self._output or file.place.top, below)

    def _is_among_partners(self, file: FoundFile) -> bool:
        """Say whether a file lies in the folder where its own partner would."""
        top = self._real_output
        return top is None or file.real == os.path.join(top, file.place.below)

    def _is_earlier_output(self, file: FoundFile) -> bool:
        """An output has the suffix, and lies beside its original or was found where outputs go."""
        return self._has_suffix(file) and (
            self._cut(file.real) in self._files
            or (self._is_among_partners(file) and not file.is_named)
        )

    def with_suffix(self) -> Partners:
        """Pair each file with its name plus the suffix, but pass over an earlier run's outputs."""
        return {f: self._partner(f) for f in self._files.values() if not self._is_earlier_output(f)}

    def without_suffix(self) -> Partners:
        """Pair each file that ends in the suffix with its name without it."""
        chosen = [file for file in self._files.values() if self._has_suffix(file)]
        originals = {self._cut(file.real) for file in chosen}
        for file in self._files.values():
            if file.is_named and not self._has_suffix(file) and file.real not in originals:
                problem = f"the name does not end in {self.suffix}; rename it, or leave out --each"
                self.tally.fail(file.place.path, Failure(problem))
        return {file: self._partner(file, removing=True) for file in chosen}

    def with_signatures(self) -> Partners:
        """Pair each file with its signature, and report a signature whose file is lost."""
        if self._output is None:
            return dict(self._with_signatures_beside())
        signatures = self.with_suffix()
        for file in self._files.values():
            if file not in signatures and not self._is_among_partners(file):
                _pass_over(file.place, "named like a signature")
        if os.path.isdir(self._output) and not any(f.is_named for f in self._files.values()):
            wanted = set(signatures.values())
            for file in self._walk(self._output):
                if self._has_suffix(file) and file.place not in wanted:
                    problem = "the file of this signature is missing"
                    self.tally.fail(file.place.path, Failure(problem))
        return signatures

    def _with_signatures_beside(self) -> Iterator[tuple[FoundFile, FilePlace]]:
        for file in self._files.values():
            if not self._has_suffix(file) or file.real + self.suffix in self._files:
                yield file, self._partner(file)
                continue
            signed = self._cut(path := file.place.path)
            if self._cut(file.real) not in self._files:
                # A signature that is named alone stands for its file.
                with self.tally.attempt(signed):
                    if not (file.is_named and os.path.isfile(signed)):
                        raise Failure(f"this file is missing, but {show_path(path)} is there")
                    # A file may have two, as NAME.sig and NAME.SIG, so each keeps its own `real`.
                    yield _named_file(signed)._replace(real=file.real), file.place
            elif not _is_same(path, signed + self.suffix):
                # Where case counts, NAME.SIG is not the signature of NAME, but a file of its own.
                yield file, self._partner(file)


def _named_file(path: str) -> FoundFile:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise Failure("this is neither a regular file nor a folder; leave out --each")
    folder, name = os.path.split(path)
    place, real = FilePlace(folder, name, may_be_link=True), os.path.realpath(folder)
    return FoundFile(place, status.st_size, inode_of(status), os.path.join(real, name))


def _pass_over(place: FilePlace, what: str) -> None:
    note(f"Passed over {show_path(place.path)}, which is {what}.")


def _is_same(path: str, other: str) -> bool:
    return path == other or (os.path.exists(other) and os.path.samefile(path, other))
