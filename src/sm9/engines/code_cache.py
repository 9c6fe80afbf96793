"""Compiled code, kept in a cache folder.

Loading a file from here runs it. So the folder and the file must belong to this user or to root,
nobody else may be able to write them, and a checksum must match. If one of those checks
fails, or writing does, the kernel is compiled again and there is one warning.

An entry's key covers every source file of the package, so it cannot omit one that a kernel was
traced from. Code traced from anything else has no name here, and is never stored.
"""

import contextlib
import functools
import hashlib
import marshal
import os
import stat
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from sm9.engines.compile_thread import announce_compile
from sm9.engines.notices import CacheWarning

T = TypeVar("T")

_PACKAGE = Path(__file__).parent.parent
_SUFFIX = ".sm9-code"
_LARGEST_FOLDER = 128 << 20
"""The cache's limit. One version's kernels for every CPU take under half of it."""

_warned = False


def folder() -> Path:
    named = os.environ.get("SM9_CACHE_DIR")
    # For a user with no home the default still starts with "~", and `expanduser` then raises.
    return Path(named or platformdirs.user_cache_dir("sm9", appauthor=False)).expanduser()


@functools.cache
def _source_digest() -> bytes:
    if getattr(sys, "frozen", False):  # The bytecode is in the executable, or else beside it.
        files = [Path(sys.executable), *sorted(_PACKAGE.rglob("*.pyc"))]
    elif not (files := sorted(_PACKAGE.rglob("*.py"))):
        raise FileNotFoundError("sm9 is installed without its source files, which name its code")
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.digest()


def _check_owner(path: Path, status: os.stat_result) -> None:
    if not hasattr(os, "geteuid"):
        return  # Windows guards the profile folder by its access list.
    if status.st_uid not in (0, os.geteuid()):
        raise PermissionError(f"'{path}' belongs to neither this user nor root")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"other users can write to '{path}'")


@contextlib.contextmanager
def _warning_on_failure(action: str) -> Iterator[None]:
    global _warned
    try:
        yield
    except (OSError, RuntimeError) as error:
        if not _warned:
            advice = "set SM9_CACHE_DIR to a folder that only this user or root can write"
            message = f"sm9 cannot {action} its code cache, so each start must compile: {error}"
            warnings.warn(f"{message}; {advice}", CacheWarning, stacklevel=1)
            _warned = True


def _prune(directory: Path) -> None:
    """Remove the entries used longest ago, until the rest fit."""
    entries = [(path.stat(), path) for path in directory.glob(f"*{_SUFFIX}")]
    size = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        size += status.st_size
        if size > _LARGEST_FOLDER:
            path.unlink(missing_ok=True)


class CodeCache:
    def __init__(self, *target: str) -> None:
        """`target` is whatever the code depends on besides the source: LLVM version, level, …"""
        self._target = target
        with contextlib.suppress(OSError):
            _source_digest()  # Hash the source now, before an upgrade can replace its files.

    def _locate(self, name: str) -> tuple[Path, bytes]:
        key = hashlib.sha256(_source_digest() + repr((self._target, name)).encode()).digest()
        return folder() / f"{key.hex()[:32]}{_SUFFIX}", key

    def fetch(self, name: str | None, compile: Callable[[], T]) -> T:
        """Return cached code, or else compile and store it. Call this from `exclusive` work."""
        code = self.read(name) if name else None
        if code is None:
            announce_compile()
            code = compile()
            if name:
                self.write(name, code)
        return code

    def read(self, name: str) -> Any:
        """Return what `write` stored, or None."""
        with _warning_on_failure("read"):
            path, key = self._locate(name)
            if not path.is_file():
                return None
            _check_owner(path.parent, path.parent.stat())
            with path.open("rb") as file:
                _check_owner(path, os.fstat(file.fileno()))
                checksum, content = file.read(32), file.read()
            if hashlib.sha256(key + content).digest() == checksum:
                with contextlib.suppress(OSError):  # The folder may be read-only.
                    os.utime(path)
                return marshal.loads(content)
        return None

    def write(self, name: str, code: Any) -> None:
        # Version 2 of marshal is the same in every Python.
        content = marshal.dumps(code, 2)
        with _warning_on_failure("write"):
            path, key = self._locate(name)
            path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
            _check_owner(path.parent, path.parent.stat())
            descriptor, temporary = tempfile.mkstemp(_SUFFIX, dir=path.parent)
            try:
                with open(descriptor, "wb") as file:
                    file.write(hashlib.sha256(key + content).digest() + content)
                os.chmod(temporary, 0o644)  # It holds no secret, and root may compile for others.
                os.replace(temporary, path)
            finally:
                Path(temporary).unlink(missing_ok=True)
            with contextlib.suppress(FileNotFoundError):  # Another process is at work here too.
                _prune(path.parent)
