"""Compiled code, kept in the user's private cache folder.

Loading a file from here runs it, so the folder and the file must be this user's and writable by
no other, and a checksum must match. Any doubt, and any failure to write, costs only a recompile.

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
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent.parent
_SUFFIX = ".sm9-code"
_LARGEST_FOLDER = 64 << 20
"""Every kernel for one CPU takes under a tenth of this. The rest is for other versions and CPUs."""


def _folder() -> Path:
    if named := os.environ.get("SM9_CACHE_DIR"):
        return Path(named)
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home(), "sm9", "cache")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "sm9"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sm9")


@functools.cache
def _source_digest() -> bytes:
    files = sorted(_PACKAGE.rglob("*.py"))
    if not files:
        raise FileNotFoundError("without the source, old code could not be told from new")
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


def _is_private(status: os.stat_result) -> bool:
    if not hasattr(os, "geteuid"):
        return True  # Windows guards the profile folder by its access list.
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _prune(folder: Path) -> None:
    """Remove the entries used longest ago, until the rest fit."""
    entries = [(path.stat(), path) for path in folder.glob(f"*{_SUFFIX}")]
    size = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        size += status.st_size
        if size > _LARGEST_FOLDER:
            path.unlink(missing_ok=True)


class CodeCache:
    def __init__(self, *target: str) -> None:
        """`target` is whatever the code depends on besides the source: LLVM version, CPU, …"""
        self._target = target
        with contextlib.suppress(OSError):
            _source_digest()  # Now, before an upgrade can replace the files that were imported.

    def _locate(self, name: str) -> tuple[Path, bytes]:
        key = hashlib.sha256(_source_digest() + repr((self._target, name)).encode()).digest()
        return _folder() / f"{key.hex()[:32]}{_SUFFIX}", key

    def read(self, name: str | None) -> Any:
        """Return what `write` stored, or None."""
        if name is None:
            return None
        with contextlib.suppress(OSError, RuntimeError):
            path, key = self._locate(name)
            if _is_private(path.parent.stat()) and path.is_file():
                with path.open("rb") as file:
                    if _is_private(os.fstat(file.fileno())):
                        checksum, content = file.read(32), file.read()
                        if hashlib.sha256(key + content).digest() == checksum:
                            with contextlib.suppress(OSError):  # The folder may be read-only.
                                os.utime(path)
                            return marshal.loads(content)
        return None

    def write(self, name: str | None, code: Any) -> None:
        if name is None:
            return
        # Version 2 of marshal is the same in every Python.
        content = marshal.dumps(code, 2)
        with contextlib.suppress(OSError, RuntimeError):
            path, key = self._locate(name)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _is_private(path.parent.stat()):
                return
            descriptor, temporary = tempfile.mkstemp(_SUFFIX, dir=path.parent)
            try:
                with open(descriptor, "wb") as file:
                    file.write(hashlib.sha256(key + content).digest() + content)
                os.replace(temporary, path)
            finally:
                Path(temporary).unlink(missing_ok=True)
            _prune(path.parent)
