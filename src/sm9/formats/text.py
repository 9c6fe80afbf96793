"""Reading the lines of a text file, in bounded memory."""

import io
import itertools
from collections.abc import Callable, Iterator
from typing import BinaryIO, TypeVar

from sm9.errors import FormatError

T = TypeVar("T")

_LINE_CHARACTERS = 1 << 17
_CHARSET_ADVICE = (
    "name its encoding, as in --charset gbk for CSV from Chinese Excel or --charset utf-16 for "
    "Unicode text, and save an .xlsx workbook as CSV first"
)

TextFile = BinaryIO | io.RawIOBase


class LineError(FormatError):
    """An error whose message starts with a line number, so that a file's name can go in front."""

    def __init__(self, number: int, problem: str, unit: str = "line") -> None:
        super().__init__(f"{unit} {number}: {problem}")


def text_lines(
    file: TextFile, errors: str = "strict", charset: str | None = None
) -> Iterator[tuple[int, str]]:
    """Number the lines of a text and yield them without their ends, whichever kind those are.

    `errors="surrogateescape"` lets other bytes through, as file names need. Leave `charset` out
    for a file that must be UTF-8, so that the error does not advise naming another.
    """
    text = io.TextIOWrapper(file, charset or "utf-8", "surrogateescape")  # type: ignore[type-var]
    for number in itertools.count(1):
        try:
            line = text.readline(_LINE_CHARACTERS + 1)
            # UTF-16 of plain English is valid UTF-8, but for the zero bytes.
            is_text = b"\0" not in line.encode(errors=errors)
        except UnicodeError:
            is_text = False
        if not is_text:
            advice = "save the file as UTF-8" if charset is None else _CHARSET_ADVICE
            raise LineError(number, f"this is not {charset or 'UTF-8'} text; {advice}")
        if not line:
            return
        if len(line) > _LINE_CHARACTERS:
            problem = f"the line is over {_LINE_CHARACTERS} characters; check which file was given"
            raise LineError(number, problem)
        yield number, line.removesuffix("\n").removeprefix("\ufeff" if number == 1 else "")


def parsed_lines(
    file: TextFile, read: Callable[[str], T], on_error: Callable[[LineError], None] | None = None
) -> Iterator[tuple[int, T]]:
    """Number what `read` makes of each line that is not blank. With `on_error`, skip bad lines."""
    for number, line in text_lines(file):
        try:
            # Files that were joined may each have begun with a byte order mark.
            if (text := line.removeprefix("\ufeff")).strip():
                yield number, read(text)
        except FormatError as error:
            if on_error is None:
                raise LineError(number, str(error)) from None
            on_error(LineError(number, str(error)))
