"""The identities that get no key. A line that could mean several denies them all."""

import base64
import contextlib
import csv
import itertools
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from sm9 import periods
from sm9.formats import text
from sm9.formats.centre import identities

# Like the control and format characters, fillers and variation selectors show nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u180b-\u180f\u2800\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_NUMBER = re.compile(r"[0-9]{1,100}")
_WORD = re.compile(r"""["“]([^"”]+)["”]|((?:[^\s、(#:]|:(?!\s))+)""")
_SCIENTIFIC = re.compile(r"([0-9])[.,]?([0-9]{0,20})[eE]\+?([0-9]{1,2})")
_ZEROED = re.compile(r"([1-9][0-9]{14})(0{3,80})")


class DenyList:
    """Says by `identity in deny_list` whether an identity looks like a listed one, dated or not."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names = frozenset(map(_normalise, names))
        self._rounded: dict[int, set[int]] = {}
        """The numbers that a spreadsheet has rounded, as multiples of each power of ten."""
        for unit, multiple in filter(None, map(_read_rounded, self._names)):
            self._rounded.setdefault(unit, set()).update([multiple - 1, multiple])

    def __contains__(self, identity: bytes) -> bool:
        if not self._names:
            return False
        whole = _normalise(identity.decode(errors="surrogateescape"))
        name, _, date = whole.rpartition("|")
        if periods.from_date(date) is None or "|" not in whole:
            name = whole
        unpadded = name.lstrip("0") if _NUMBER.fullmatch(name) else name  # As a spreadsheet has it.
        if not self._names.isdisjoint([whole, name, unpadded]):
            return True
        return bool(_NUMBER.fullmatch(name)) and any(
            int(name) // unit in multiples for unit, multiples in self._rounded.items()
        )


def read(file: text.File, charset: str, warn: Callable[[int, str], None]) -> DenyList:
    """Read a list or a table, which may be empty. `warn` gets each row whose name is lost."""
    rows = identities.read_rows(file, charset)
    names: set[str] = set()
    header_row = len(rows.above_header) + 1
    for row, cells in itertools.chain(rows.above_header, rows.body):
        if not "".join(cells).strip():
            continue
        # A name that was appended to a table need not be in the identity column.
        is_whole, identity = len(cells) == len(rows.columns), rows.cell(cells, "identity")
        written = [identity] if is_whole and identity.strip() else cells
        found = {name for cell in written for name in _readings(cell, charset) if name}
        if any(map(_read_rounded, found)):
            warn(row, "a spreadsheet has rounded this number, so all that round to it are denied")
        elif is_whole and row > header_row and not identity.strip():
            warn(row, "the identity is empty, so the other cells are denied in its place")
        elif any(map(identities.FORMULA_ERROR.fullmatch, found)):
            warn(row, "a spreadsheet's error has replaced the name, so that name is not denied")
        names |= found | {rows.delimiter.join(cells)}
    return DenyList(names)


def _readings(written: str, charset: str) -> Iterator[str]:
    """Yield each name that a line could mean: itself, its cells, its words, or its JSON."""
    lines = {written}
    with contextlib.suppress(UnicodeError):  # One charset is given for all of a command's files.
        lines.add(written.encode(charset).decode())
    with contextlib.suppress(UnicodeError):  # Some names in GBK are valid UTF-8 by chance.
        lines.add(written.encode(charset).decode("gb18030"))
    for line in lines:
        yield line
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            value = json.loads(line)  # As the logs write an identity.
            data = value.encode() if isinstance(value, str) else base64.b64decode(value["base64"])
            yield data.decode(errors="surrogateescape")
        plain = _normalise(re.sub("[\t\n]", ";", line))
        parts = [plain] if identities.MANGLED.fullmatch(plain) else _parts(plain)
        for part in parts:
            yield (bare := part.strip(" =\"'“”‘’"))
            if identities.MANGLED.fullmatch(bare) and not _read_rounded(bare):
                yield bare.partition(".")[0].replace(",", "")


def _parts(line: str) -> Iterator[str]:
    yield from (quoted or bare for quoted, bare in _WORD.findall(line))
    for delimiter in ",;":
        with contextlib.suppress(csv.Error):
            yield from next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _normalise(name: str) -> str:
    """Drop what does not show: invisible characters, and spaces around a name or its period."""
    if not (name.isascii() and name.isprintable()):
        shown = (c for c in name if unicodedata.category(c) not in ("Cc", "Cf"))
        name = _BLANK.sub("", unicodedata.normalize("NFKC", "".join(shown)))
    return "|".join(part.strip() for part in name.split("|"))


def _read_rounded(name: str) -> tuple[int, int] | None:
    """Return the power of ten to which a number was rounded, and its multiple of that."""
    name = name.partition("|")[0]  # With a period, the number is denied in every period.
    if match := _ZEROED.fullmatch(name):
        return 10 ** len(match[2]), int(match[1])
    if identities.MANGLED.fullmatch(name) and (match := _SCIENTIFIC.fullmatch(name)):
        digits, places = int(match[1] + match[2]), int(match[3]) - len(match[2])
        return 10 ** max(places, 0), digits // 10 ** max(-places, 0)
    return None
