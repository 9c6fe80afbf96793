"""Reading identities from a plain list, or from a table as a spreadsheet saves it."""

import codecs
import csv
import itertools
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from sm9 import periods
from sm9.arguments import as_identity, show_identity
from sm9.errors import FormatError
from sm9.formats import Kind, LineError, TextFile, read_key, text_lines

_HEADER_LINES = 100

# What a spreadsheet leaves of a long number, or of a formula that failed.
DESTROYED = re.compile(
    r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+|[0-9][.,][0-9]+[eE]-?[0-9]+"
    r"|#N/[AD]|#NV|#¡?[A-Z/0]+[!?]|#{3,}|Err:[0-9]{3}"
)
# Those, and the numbers that a spreadsheet has only reformatted.
MANGLED = re.compile(DESTROYED.pattern + r'|[0-9]{5,}\.0+|[0-9]{1,3}(?:,[0-9]{3}){2,}|=".*"')
# A spreadsheet keeps 15 digits of a number, and writes zeros for the rest.
_OVER_15_DIGITS = re.compile(r"[1-9][0-9]{14}([0-9]+)")
# An identity is never trimmed, and one with a stray space would get a key that opens nothing.
# Address books and web pages add direction marks and soft hyphens. Only scripts beyond ASCII
# need the joiners.
_INVISIBLE = re.compile(
    r"\A\s|\s\Z|(?<![^\x00-\x7f])[\u200c\u200d]"
    r"|[\x00-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
)
_LOOKS_LIKE_ROW = re.compile(r'[,;\t，；]|\A".*"\Z')
_KEY_LIKE = re.compile(r"[0-9A-Za-z+/:]{44}")
_NORMALISED_AT_ONCE = 32
_LONG_RUN_OF_MARKS = re.compile(rf"[^\w\x00-\x7f]{{{_NORMALISED_AT_ONCE},}}")

Row = tuple[int, list[str]]
"""A row's number and its cells."""


class Rows(NamedTuple):
    """A file's rows, numbered as a spreadsheet does. A plain list has no columns, and one cell."""

    above_header: list[Row]
    columns: list[str]
    body: Iterator[Row]
    charset: str
    delimiter: str = ""

    @property
    def unit(self) -> str:
        return "row" if self.columns else "line"

    def cell(self, cells: list[str], column: str) -> str:
        place = self.columns.index(column) if self.columns else 0
        return cells[place] if place < len(cells) else ""


class ListEntry(NamedTuple):
    """One identity of a list or a table."""

    row: int
    identity: bytes
    point: bytes
    """A device's SM2 public key, validated and bare, or else empty."""


def read_rows(file: TextFile, charset: str, with_keys: bool = False) -> Rows:
    """Read a file as a table if one of its first rows is a header, or else as a plain list."""
    required = ["identity", "public_key"] if with_keys else ["identity"]
    try:
        "".encode(charset)
    except (LookupError, ValueError):
        raise FormatError(f"{charset!r} is not a text encoding, such as gbk") from None
    if codecs.lookup(charset).name in ("gb2312", "gbk"):
        charset = "gb18030"  # It extends both, and Python's gb2312 changes the dot in a name.
    rest = (line + "\n" for _, line in text_lines(file, charset=charset))
    start = list(itertools.islice(rest, _HEADER_LINES))
    lines = itertools.chain(start, rest)
    for delimiter in ",;\t":
        with suppress(csv.Error):  # In a plain list, a quote need not be closed.
            for count, cells in enumerate(csv.reader(start, delimiter=delimiter)):
                columns = list(map(_column_name, cells))
                if not all(name in columns for name in required):
                    continue
                if any(columns.count(name) > 1 for name in required):
                    raise LineError(count + 1, "two columns have one name; rename one", "row")
                rows = _strict_csv(lines, delimiter, columns.index("identity"), with_keys)
                above_header = list(itertools.islice(rows, count + 1))[:-1]
                return Rows(above_header, columns, rows, charset, delimiter)
    if with_keys:
        raise FormatError(
            f"none of the first {_HEADER_LINES} lines names the columns identity and public_key; "
            "add that header, and save the table with commas, semicolons or tabs"
        )
    return Rows([], [], ((number, [line[:-1]]) for number, line in enumerate(lines, 1)), charset)


def _column_name(cell: str) -> str:
    return cell.strip().lower().replace(" ", "_").replace("-", "_")


def _strict_csv(
    lines: Iterator[str], delimiter: str, identity_column: int, with_keys: bool
) -> Iterator[Row]:
    """Yield a table's rows, and refuse a stray quote that could swallow some of them."""

    def could_hold_row(column: int, cell: str) -> bool:
        if "\n" not in cell or (with_keys and not _KEY_LIKE.search(cell)):
            return False
        # To the left of the identity, even the cell's first line can hide a name.
        hidden = cell if column < identity_column else cell.partition("\n")[2]
        return delimiter in hidden or cell.isspace()

    row = 0
    try:
        for row, cells in enumerate(csv.reader(lines, delimiter=delimiter, strict=True), 1):
            if any(itertools.starmap(could_hold_row, enumerate(cells))):
                problem = (
                    "a quoted cell runs over a line that could be a row of its own; replace ditto "
                    'marks (") with words, or write the note on one line'
                )
                raise LineError(row, problem, "row")
            yield row, cells
    except csv.Error:
        problem = "a quote is out of place or never closed, or a cell is far too long"
        raise LineError(row + 1, problem, "row") from None


def read_list(
    file: TextFile, charset: str, period: str | None = None, with_keys: bool = False
) -> Iterator[ListEntry]:
    """Yield each identity, dated if there is a period. A fault may be raised after the last one."""
    rows = read_rows(file, charset, with_keys)
    _check_above_header(rows)
    first_long_row, late_digits, any_intact = 0, 0, False
    for row, cells in rows.body:
        if not "".join(cells).strip():
            continue
        try:
            written = _identity_cell(rows, cells)
            identity = _read_identity(written, period)
            point = _read_point(rows.cell(cells, "public_key")) if with_keys else b""
        except FormatError as error:
            raise LineError(row, str(error), rows.unit) from None
        if not any_intact and (number := _OVER_15_DIGITS.fullmatch(written)):
            any_intact = bool(number[1].strip("0"))
            first_long_row = first_long_row or row
            late_digits += len(number[1])
        yield ListEntry(row, identity, point)
    if late_digits >= 3 and not any_intact:  # Fewer zeros could well be chance.
        problem = (
            "this and every other long number has only zeros after its 15th digit, as when a "
            "spreadsheet has rounded them; enter them again in a column formatted as text, or "
            "give a true one with --id"
        )
        raise LineError(first_long_row, problem, rows.unit)


def _check_above_header(rows: Rows) -> None:
    """Allow a title, but not the rows that sorting has moved above the header."""
    if "public_key" in rows.columns:
        strays = [row for row, cells in rows.above_header if any(map(_KEY_LIKE.search, cells))]
        advice = ""
    else:  # Sorting leaves no empty row between a header and its data.
        strays, advice = [], ", or put an empty row below a title"
        for row, cells in rows.above_header:
            if not "".join(cells).strip():
                strays.clear()
            elif rows.cell(cells, "identity").strip() and not cells[0].startswith("sep="):
                strays.append(row)
    if strays:
        problem = f"this row is above the header, as after sorting; move the header up{advice}"
        raise LineError(strays[0], problem, "row")


def _identity_cell(rows: Rows, cells: list[str]) -> str:
    """Return the text of a row's identity, unless the file has mangled or misplaced it."""
    written = rows.cell(cells, "identity")
    if rows.columns and "".join(cells[len(rows.columns) :]).strip():
        raise FormatError("it has more cells than the header; quote a value that holds a delimiter")
    if _column_name(written) == "identity":
        raise FormatError("this is a header among the identities; keep one header, at the top")
    if MANGLED.fullmatch(written):
        raise FormatError(
            f"{written[:40]!r} is a number that a spreadsheet has rounded or reformatted, or a "
            "formula; enter the identity again in a column formatted as text, or give it with --id"
        )
    if not rows.columns and _LOOKS_LIKE_ROW.search(written):
        raise FormatError(
            "this looks like a row of a table; add a header that names the identity column, and "
            "quote any identity that holds a comma or a semicolon"
        )
    return written


def _read_identity(written: str, period: str | None) -> bytes:
    """Return an identity, unless it differs invisibly from what a sender would type."""
    identity = as_identity(written)
    name = periods.split(identity)[0].decode() if "|" in written else written
    if _INVISIBLE.search(name):
        raise FormatError(
            f"{show_identity(identity)} has white space at one end of its name, or an invisible "
            "character; remove it"
        )
    if not name.isascii() and len(unicodedata.normalize("NFC", decompose("NFD", name))) < len(name):
        raise FormatError(
            f"{show_identity(identity)} has an accent or a syllable stored in parts (NFD), so it "
            "is not the identity that a sender would type; type it again, or give it with --id"
        )
    return identity if period is None else periods.dated(identity, period)


def decompose(form: Literal["NFD", "NFKD"], name: str) -> str:
    """Normalise a name from outside.

    `unicodedata` orders a run of combining marks in quadratic time. So it gets short pieces first,
    and sees the whole name only once the long runs have been sorted.
    """
    size = _NORMALISED_AT_ONCE
    pieces = (name[start : start + size] for start in range(0, len(name), size))
    name = "".join(unicodedata.normalize(form, piece) for piece in pieces)
    name = _LONG_RUN_OF_MARKS.sub(
        lambda run: "".join(sorted(run[0], key=unicodedata.combining)), name
    )
    return unicodedata.normalize(form, name)


def _read_point(cell: str) -> bytes:
    try:
        return read_key(cell, None, Kind.SM2_PUBLIC).value
    except FormatError as error:
        raise FormatError(f"its public_key cannot be used: {error}") from None
