"""Reading a text file line by line, in bounded memory."""

import io
import itertools
from collections.abc import Iterator
from typing import BinaryIO

from sm9.errors import FormatError

LINE_CHARACTERS = 1 << 17

File = BinaryIO | io.RawIOBase


class LineError(FormatError):
    """A fault whose message starts with its place, so that a file's name can go in front."""

    def __init__(self, number: int, problem: str, unit: str = "line") -> None:
        super().__init__(f"{unit} {number}: {problem}")


def lines(file: File, errors: str = "strict") -> Iterator[tuple[int, str]]:
    """Number the lines of UTF-8 text and yield them without their ends, whichever kind those are.

    `errors="surrogateescape"` lets other bytes through, as file names need.
    """
    text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")  # type: ignore[type-var]
    for number in itertools.count(1):
        if not (line := text.readline(LINE_CHARACTERS + 1)):
            return
        try:
            # UTF-16 of plain English is valid UTF-8, but for the zero bytes.
            is_text = b"\0" not in line.encode(errors=errors)
        except UnicodeEncodeError:
            is_text = False
        if not is_text:
            raise LineError(number, "this is not UTF-8 text; save the file as UTF-8")
        if len(line) > LINE_CHARACTERS:
            problem = f"the line is over {LINE_CHARACTERS} characters; check which file was given"
            raise LineError(number, problem)
        yield number, line.removesuffix("\n")
