"""The files that no output may replace: its command's inputs, keys, and a key centre's records."""

import contextlib
import os
import re
import stat
import sys
from typing import BinaryIO

import click

from sm9 import limits
from sm9.cli.errors import Failure
from sm9.cli.files import inputs
from sm9.errors import FormatError
from sm9.formats import armour, containers, der

_PROTECTED_PEM = rb"-----BEGIN [A-Z0-9 ]{0,64}(KEY|CERTIFICATE|SM9 JOINT)"
_FIELDS_OF_RECORDS = [
    {b"time", b"operation", b"identity", b"master"},  # An audit log or an access log.
    {b"name", b"sha256", b"allow"},  # A tokens file.
    {b"identity", b"hid", b"answers"},  # A joint centre's answers.
    {b"kty", b"crv"},  # A JSON Web Key.
]


def is_input(status: os.stat_result) -> bool:
    """Say whether the running command was given this file to read, under any name."""
    return any(
        inputs.is_stream(status, sys.stdin)
        if path == "-"
        else os.path.samestat(status, os.stat(path))
        for path in inputs.paths(click.get_current_context())
    )


def check_replaceable(path: str, file: BinaryIO, is_writable: bool, by_key: bool = False) -> None:
    """Refuse to replace the open `file` if it is read-only or protected, or `by_key` at all."""
    if by_key or _is_protected(file):
        raise Failure(
            f"'{path}' already exists; refusing to overwrite it, since it or the output is a key, "
            "or a key centre's record. Give the output another name, or move that file away first"
        )
    if not is_writable:
        raise Failure(f"'{path}' is read-only; give the output another name")


def _is_protected(file: BinaryIO) -> bool:
    """Say whether a file has the PEM label, DER structure or JSON fields of a key or a record.

    Nothing tells a raw key from any other bytes.
    """
    start = file.read(limits.KEY_FILE_BYTES)
    if re.search(_PROTECTED_PEM, start):
        return True
    fields = set(re.findall(rb'"(\w{1,16})":', start))
    if any(wanted <= fields for wanted in _FIELDS_OF_RECORDS):
        return True
    with contextlib.suppress(FormatError):
        return any(block.label is None and _is_key(block.body) for block in armour.decode(start))
    return False


def _is_key(data: bytes) -> bool:
    """Say whether DER is a key, or a lone point: gmsm's master public key, or else a capsule."""
    if containers.layout_of(data):
        return True
    return len(der.decode_bits(der.decode(data, der.BIT_STRING))) in (65, 129)


def check_chosen_name(path: str, existing: os.stat_result, force: bool) -> None:
    """Refuse a taken name that the command chose, unless it is a regular file and `force`."""
    advice = "move it, or write elsewhere with -o"
    if not stat.S_ISREG(existing.st_mode):
        raise Failure(f"'{path}' is not a regular file; {advice}")
    if not force:
        raise Failure(f"'{path}' already exists; replace it with --force, {advice}")


def check_log(flag: str, path: str, other: str | None) -> None:
    """Refuse a log whose lines would go into an input, or into the `other` output."""
    is_taken = os.path.isfile(path) and (
        is_input(os.stat(path))
        or (other == "-" and inputs.is_stream(os.stat(path), sys.stdout))
        or (other is not None and os.path.exists(other) and os.path.samefile(path, other))
    )
    if path == "-" or is_taken or (other and os.path.realpath(path) == os.path.realpath(other)):
        raise click.UsageError(f"{flag} must name a file of its own.")
