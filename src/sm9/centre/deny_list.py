"""The identities that get no key.

A deny list fails closed. A line that could mean several names denies them all, and a line whose
name was destroyed is an error.
"""

import base64
import contextlib
import csv
import itertools
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

from sm9.arguments import Identity, as_text_or_bytes
from sm9.centre import lists
from sm9.errors import FormatError
from sm9.formats import LineError, TextFile

# Fillers and variation selectors show nothing, like the control and format characters.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# Read backwards, the periods at the end of a name are found in linear time.
_REVERSED_PERIODS = re.compile(r"(?:\s*(?:[0-9]{2}-){0,2}[0-9]{4}\s*\|)*")
_ANY_PERIOD = re.compile(r"\|\s*[0-9]{4}")  # However the rest of its date is spelt.
# A quoted phrase, or a word. A colon ends a word only before a space, so a URN stays whole.
_WORD = re.compile(r"""["“]([^"”]{1,8191})["”]|((?:[^\s、(#:]|:(?!\s))+)""")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?')
_JSON_BYTES = re.compile(r'"base64"\s*:\s*("[^"]*")')
_ZEROED = re.compile(r"[1-9][0-9]{14}0{3,}")  # A spreadsheet keeps only 15 digits of a number.


class DenyList:
    """The identities that get no key. Test one with `identity in deny_list`."""

    def __init__(self) -> None:
        self._lines: dict[int, str] = {}
        self._line_numbers: dict[str, list[int]] = {}
        """For each name, in its comparable form, the lines that deny it."""

    @classmethod
    def read(cls, path: str | os.PathLike[str], charset: str = "utf-8") -> "DenyList":
        """Read a list or a table, which may be empty. A destroyed name raises FormatError."""
        with open(path, "rb") as file:
            extend_deny_list(deny_list := cls(), file, charset)
        return deny_list

    def __contains__(self, identity: Identity) -> bool:
        return bool(self._lines_denying(as_text_or_bytes(identity)))

    def _lines_denying(self, identity: bytes) -> Sequence[int]:
        if not self._line_numbers:
            return ()
        return self._line_numbers.get(_comparable(identity.decode(errors="surrogateescape")), ())


def extend_deny_list(deny_list: DenyList, file: TextFile, charset: str) -> None:
    """Deny the names in a file. A destroyed name raises only once the others have been added."""
    rows, fault = lists.read_rows(file, charset), None
    for number, cells in itertools.chain(rows.above_header, rows.body):
        if not "".join(cells).strip():
            continue
        # A name that was appended to a table need not be in the identity column.
        identity = rows.cell(cells, "identity")
        written = [identity] if len(cells) == len(rows.columns) and identity.strip() else cells
        deny_list._lines[number] = line = rows.delimiter.join(written)
        decoded = {other for cell in written for other in _decodings(cell, rows.charset)}
        names = {name for cell in decoded for name in _readings(cell) if name}
        names.add(rows.delimiter.join(cells))  # An appended name may hold the delimiter.
        for name in set(map(_comparable, names)):
            deny_list._line_numbers.setdefault(name, []).append(number)
        try:
            reaches_column = "identity" in rows.columns[: len(cells)]
            if number > len(rows.above_header) and reaches_column and not identity.strip():
                raise FormatError("its identity is empty; enter the name, or delete the row")
            _check_intact(line, decoded)
        except FormatError as error:
            fault = fault or LineError(number, str(error), rows.unit)
    if fault:
        raise fault


def _check_intact(written: str, cells: Iterable[str]) -> None:
    """Refuse a line with traces of a name that a spreadsheet or an encoding has destroyed."""
    parts = (part for cell in cells for part in (*_parts(cell), *cell.split()))
    if "?" in written or "\ufffd" in written:
        cause = "saving it in an encoding that lacks one of its characters; save the list as UTF-8"
    elif any(
        lists.DESTROYED.fullmatch(name) or _ZEROED.fullmatch(name)
        for name in (part.partition("|")[0].strip() for part in parts)
    ):
        cause = "a spreadsheet's rounding or error; format the column as text"
    else:
        return
    raise FormatError(
        f"{written[:60]!r} may be a name that was destroyed by {cause}, and enter the name again. "
        'If it is the true name, write it as {"base64": "..."}'
    )


def _decodings(written: str, charset: str) -> Iterator[str]:
    """Yield a cell as it was read, and as it reads if its file has the other usual encoding.

    One charset is given for all of a command's files, and some bytes are valid in both.
    """
    yield written
    for other in "utf-8", "gb18030":
        with contextlib.suppress(UnicodeError):
            yield written.encode(charset).decode(other)


def _readings(line: str) -> list[str]:
    """Return each name that a line could mean."""
    names = [line, *_parts(line), *_logged_identities(line)]
    names += [unquote(name, errors="surrogateescape") for name in names]  # As key files write it.
    return names + [_ANY_PERIOD.split(name, 1)[0] for name in names]


def _parts(line: str) -> Iterator[str]:
    """Yield a line's cells, words and quoted phrases, and numbers without their formatting."""
    plain = unicodedata.normalize("NFC", _visible(re.sub("[\t\n]", ";", line)))
    plain = "|".join(part.strip() for part in plain.split("|"))
    parts = [plain]
    if not lists.MANGLED.fullmatch(plain):  # In 861,234,567 a comma separates no cells.
        parts += [quoted or bare for quoted, bare in _WORD.findall(plain)]
        for delimiter in ",;":
            with contextlib.suppress(csv.Error):
                parts += next(csv.reader([plain], delimiter=delimiter, skipinitialspace=True))
    for part in parts:
        yield (bare := part.strip(" =\"'“”‘’<>"))
        if lists.MANGLED.fullmatch(bare) and not lists.DESTROYED.fullmatch(bare):
            yield bare.partition(".")[0].replace(",", "")


def _logged_identities(line: str) -> Iterator[str]:
    """Yield each JSON value in a line that could be an identity, as the logs write one."""
    for string in _JSON_STRING.findall(line):
        with contextlib.suppress(ValueError):
            yield json.loads(string)
    for string in _JSON_BYTES.findall(line):
        with contextlib.suppress(ValueError):
            yield base64.b64decode(json.loads(string)).decode(errors="surrogateescape")


def _comparable(identity: str) -> str:
    """Return the form in which a deny line and an identity are compared.

    It ignores invisible characters, Unicode's equivalent spellings, letter case, periods, white
    space around the name, and the zeros in front of a number.
    """
    name = _visible(identity).upper().casefold()  # Turkish has a small i without a dot.
    if "|" in name:
        name = _REVERSED_PERIODS.sub("", name[::-1], count=1)[::-1]
    name = "|".join(map(str.strip, name.split("|")))
    return name.lstrip("0") if name.isdecimal() else name


def _visible(name: str) -> str:
    """Drop the characters that show nothing, and give those that look alike one spelling."""
    if name.isascii() and name.isprintable():
        return name
    hidden = {ord(c): None for c in set(name) if unicodedata.category(c) in ("Cc", "Cf")}
    name = lists.decompose("NFKD", _BLANK.sub("", name.translate(hidden) if hidden else name))
    # Decoders of GB 2312 disagree on the middle dot and the dash.
    return name.replace("\u30fb", "\xb7").replace("\u2015", "\u2014")
