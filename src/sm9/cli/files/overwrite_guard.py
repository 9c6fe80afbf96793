"""Recognising the files that no output may replace: its own inputs, and private keys."""

import os
import re
import sys

import click

from sm9 import limits
from sm9.cli.files import inputs
from sm9.errors import FormatError
from sm9.formats.describe import describe

_PRIVATE_PEM = (
    rb"-----BEGIN [A-Z0-9 ]{0,64}((PRIVATE|MASTER) KEY( SHARE)?|JOINT (MEMBER|STATE))-----"
)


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


def holds_private_key(path: str) -> bool:
    """Recognise PEM, and DER in any encoding. Nothing tells a raw key from any other 32 bytes."""
    with open(path, "rb") as file:
        start = file.read(limits.KEY_FILE_BYTES)
    if re.search(_PRIVATE_PEM, start):
        return True
    try:
        return any(found.get("private") and found["format"] != "bare" for found in describe(start))
    except FormatError:
        return False


def check_log(flag: str, path: str, other: str | None) -> None:
    """Refuse a log whose lines would go into an input, or into the `other` output."""
    is_taken = os.path.isfile(path) and (
        is_input(os.stat(path))
        or (other == "-" and is_stream(os.stat(path), sys.stdout))
        or (other is not None and os.path.exists(other) and os.path.samefile(path, other))
    )
    if path == "-" or is_taken or (other and os.path.realpath(path) == os.path.realpath(other)):
        raise click.UsageError(f"{flag} must name a file of its own.")
