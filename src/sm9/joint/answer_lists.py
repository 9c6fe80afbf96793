"""Answer lists: the JSON Lines that members write, and in which their servers reply."""

import contextlib
import json
from typing import NamedTuple

from sm9 import formats
from sm9.arguments import as_hid
from sm9.errors import FormatError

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
        return {
            "version": _VERSION,
            "identity": formats.write_identity(self.identity),
            "hid": self.hid,
            "to": self.to.hex(),
            "answers": [*map(formats.write_bytes, self.answers)],
        }

    def encode(self) -> bytes:
        return _to_json(self.as_json()).encode() + b"\n"


def read_line(line: str) -> AnswerLine:
    match formats.read_fields(line):
        case {"error": {"message": message}}:
            raise FormatError(f"it is a server's refusal: {str(message)[:200]!r}")
        case {"version": int(version)} if version != _VERSION:
            raise FormatError(f"this release reads answer lists of version {_VERSION} only")
        case {"version": 1, "identity": name, "hid": hid, "to": str(to), "answers": [*texts]}:
            with contextlib.suppress(ValueError, TypeError):
                identity, answers = formats.read_identity(name), [*map(formats.read_bytes, texts)]
                return AnswerLine(identity, as_hid(hid), bytes.fromhex(to), answers)
    raise FormatError("this is not a whole entry of an answer list; each takes one line, unchanged")
