"""Answer lists: the JSON Lines that members write, and in which their servers reply."""

import base64
import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sm9.arguments import as_hid, as_identity, write_identity
from sm9.errors import FormatError
from sm9.formats import LineError, TextFile, text_lines

_VERSION = 1

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class AnswerLine(NamedTuple):
    """A line of an answer list, or the body with which a member's server replied."""

    identity: bytes
    hid: int
    to: bytes
    """The recipient's SM2 public key, uncompressed. In a line that was read, it is unchecked."""
    answers: list[bytes]

    def as_json(self) -> dict[str, object]:
        identity: object = write_identity(self.identity)
        entry = {"version": _VERSION, "identity": identity, "hid": self.hid, "to": self.to.hex()}
        entry["answers"] = [base64.b64encode(answer).decode() for answer in self.answers]
        return entry

    def encode(self) -> bytes:
        return _to_json(self.as_json()).encode() + b"\n"


def read_line(line: str) -> AnswerLine:
    try:
        entry = json.loads(line)
        if "error" in entry:
            problem = f"it is a server's refusal: {str(entry['error']['message'])[:200]!r}"
        elif entry["version"] != _VERSION:
            problem = f"this release reads answer lists of version {_VERSION} only"
        else:
            name, hid, to = entry["identity"], as_hid(entry["hid"]), bytes.fromhex(entry["to"])
            if not isinstance(name, str):
                name = base64.b64decode(name["base64"], validate=True)
            answers = [base64.b64decode(text, validate=True) for text in entry["answers"]]
            return AnswerLine(as_identity(name), hid, to, answers)
    except (ValueError, LookupError, TypeError, RecursionError):
        problem = "this is not a whole entry of an answer list; each takes one line, unchanged"
    raise FormatError(problem)


def read_lines(file: TextFile, on_error: Callable[[LineError], None]) -> Iterator[AnswerLine]:
    """Yield a list's entries. Go on after a bad line, so that it cannot spoil the others."""
    try:
        for number, line in text_lines(file):
            try:
                if line.strip():
                    yield read_line(line.removeprefix("\N{BYTE ORDER MARK}"))
            except FormatError as error:
                on_error(LineError(number, str(error)))
    except LineError as error:  # The rest of the file is not text.
        on_error(error)
