"""Recognising the files that no output may replace: its own inputs, and private keys."""

import os
import re
import sys

import click

from sm9 import limits
from sm9.cli.files import inputs
from sm9.errors import FormatError

_PRIVATE_PEM = rb"-----BEGIN [A-Z0-9 ]{0,64}(PRIVATE|MASTER) KEY( SHARE)?-----"
_LOG_LINE = rb'(?m)^\{"time": .*'


def is_stream(status: os.stat_result | None, stream: object) -> bool:
    """Say whether a file is the one that a standard stream is connected to."""
    try:
        own = os.fstat(stream.fileno())  # type: ignore[attr-defined]
    except (AttributeError, OSError):
        return False
    # Windows gives every pipe and device the number 0.
    return status is not None and status.st_ino != 0 and os.path.samestat(status, own)


def is_input(status: os.stat_result) -> bool:
    """Say whether the running command was given this file to read, under any name."""
    return any(
        is_stream(status, sys.stdin) if path == "-" else os.path.samestat(status, os.stat(path))
        for path in inputs.paths(click.get_current_context())
    )


def _start_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(limits.KEY_FILE_BYTES)


def holds_private_key(path: str) -> bool:
    return _is_private_key(_start_of(path))


def _is_private_key(start: bytes) -> bool:
    """Recognise PEM, and DER in any encoding. Nothing tells a raw key from any other 32 bytes."""
    from sm9.formats.describe import describe

    if re.search(_PRIVATE_PEM, start):
        return True
    try:
        return any(found.get("private") and found["format"] != "bare" for found in describe(start))
    except FormatError:
        return False


def _holds_key(log: str) -> bool:
    """Look only outside the records, whose identities are any text that a client chose."""
    rest = re.sub(_LOG_LINE, b"", _start_of(log))
    return b"-----BEGIN " in rest or _is_private_key(rest)


def check_log(flag: str, path: str, other: str | None) -> None:
    """Refuse a log whose lines would go into an input, a key or the `other` output."""
    is_taken = os.path.isfile(path) and (
        is_input(os.stat(path))
        or (os.access(path, os.R_OK) and _holds_key(path))
        or (other is not None and os.path.exists(other) and os.path.samefile(path, other))
    )
    if path == "-" or is_taken or (other and os.path.realpath(path) == os.path.realpath(other)):
        raise click.UsageError(f"{flag} must name a file of its own.")
