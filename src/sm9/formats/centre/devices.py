"""A table of devices, as a spreadsheet saves it: each row has an identity and an SM2 public key."""

import base64
import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from sm9.curves.encoding import check_point
from sm9.curves.parameters import SM2
from sm9.errors import FormatError
from sm9.formats import text
from sm9.formats.centre.identities import read_identity
from sm9.formats.keyfiles.keys import read_key
from sm9.formats.keyfiles.records import Kind

_COLUMNS = ("identity", "public_key")
_HEADER_LINES = 100
# What a spreadsheet leaves of a long serial number.
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+")
_HEX_POINT = re.compile(r"(?:04)?([0-9a-fA-F]{128})")
# The 27 bytes before x + y in a SubjectPublicKeyInfo fill whole groups of base64.
_SPKI = re.compile(r"MFkwEwYHKoZIzj0CAQYIKoEcz1UBgi0DQgAE([0-9A-Za-z+/]{86}==)")
_PEM = re.compile(r"-----BEGIN PUBLIC KEY-----\n(.{64})\n(.{60})\n-----END PUBLIC KEY-----\n?")


class Device(NamedTuple):
    row: int
    identity: bytes
    point: bytes
    """The SM2 public key, validated and bare."""


def read(file: text.File) -> Iterator[Device]:
    """Yield the devices below the header, passing over empty rows."""
    lines = (line + "\n" for _, line in text.lines(file))
    start = list(itertools.islice(lines, _HEADER_LINES))
    delimiter, header_row, header = _find_header(start)
    places = [header.index(name) for name in _COLUMNS]
    # Strictness keeps a stray quote from swallowing the rows below it.
    rows = _numbered(csv.reader(itertools.chain(start, lines), delimiter=delimiter, strict=True))
    for row, cells in itertools.islice(rows, header_row, None):
        if "".join(cells).strip():
            try:
                yield Device(row, *_read_row(cells, places, len(header)))
            except FormatError as error:
                raise text.LineError(row, str(error), "row") from None


def _numbered(rows: Iterator[list[str]]) -> Iterator[tuple[int, list[str]]]:
    """Number rows as a spreadsheet does, where a quoted cell can span lines."""
    row = 0
    try:
        for row, cells in enumerate(rows, 1):
            yield row, cells
    except csv.Error:
        problem = "a quote is out of place or never closed, or a cell is far too long"
        raise text.LineError(row + 1, problem, "row") from None


def _find_header(lines: list[str]) -> tuple[str, int, list[str]]:
    """Return the delimiter under which a row names both columns, with that row and its names."""
    for delimiter in ",;\t":
        for row, cells in _numbered(csv.reader(lines, delimiter=delimiter)):
            names = [re.sub("[ -]", "_", cell.strip().lower()) for cell in cells]
            if all(name in names for name in _COLUMNS):
                if any(names.count(name) > 1 for name in _COLUMNS):
                    raise text.LineError(row, "two columns have one name; rename one", "row")
                return delimiter, row, names
    raise FormatError(
        f"none of the first {_HEADER_LINES} lines names the columns identity and public_key; "
        "add that header, and save the table with commas, semicolons or tabs"
    )


def _read_row(cells: list[str], places: list[int], width: int) -> tuple[bytes, bytes]:
    if "".join(cells[width:]).strip():
        raise FormatError("it has more cells than the header; quote a value that holds a delimiter")
    identity, key = (cells[place] if place < len(cells) else "" for place in places)
    if _ROUNDED.fullmatch(identity):
        raise FormatError(
            f"the identity {identity!r} is a number that a spreadsheet has rounded; "
            "enter it again in a column formatted as text"
        )
    name = read_identity(identity)
    try:
        return name, read_point(key)
    except FormatError as error:
        raise FormatError(f"its public_key cannot be used: {error}") from None


def read_point(cell: str) -> bytes:
    """Read an SM2 public key. The general reader takes as long as wrapping to the key does."""
    if match := _HEX_POINT.fullmatch(cell):
        return check_point(SM2, bytes.fromhex(match[1]))
    pem = _PEM.fullmatch(cell)
    if match := _SPKI.fullmatch(pem[1] + pem[2] if pem else cell):
        return check_point(SM2, base64.b64decode(match[1]))
    return read_key(cell, None, Kind.SM2_PUBLIC).value
