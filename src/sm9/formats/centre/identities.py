"""Lists of identities, as UTF-8 text with one on each line, and the deny list, which is one."""

import re
from collections.abc import Iterable, Iterator

from sm9 import periods
from sm9.arguments import as_identity, show_identity
from sm9.errors import FormatError
from sm9.formats import text

# An identity is never trimmed, and one with a stray space would get a key that opens nothing.
# Address books and web pages add direction marks and soft hyphens. Some scripts need the joiners.
_UNSEEN = re.compile(
    r"\A\s|\s\Z|[\x00-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
)


def read_identity(written: str) -> bytes:
    """Return an identity from a list or a table, unless it is not what it looks like."""
    identity = as_identity(written)
    if _UNSEEN.search(written):
        raise FormatError(
            f"{show_identity(identity)} has white space at one end or an invisible character; "
            "remove it"
        )
    return identity


def read_list(file: text.File) -> Iterator[tuple[int, bytes]]:
    """Yield each identity with the number of its line, passing over blank lines."""
    for number, line in text.lines(file):
        if line.strip():
            try:
                yield number, read_identity(line)
            except FormatError as error:
                raise text.LineError(number, str(error)) from None


class DenyList:
    """Says by `identity in deny_list` whether an identity is listed, or is a listed name dated."""

    def __init__(self, identities: Iterable[bytes] = ()) -> None:
        self._identities = frozenset(identities)

    @classmethod
    def read(cls, file: text.File) -> "DenyList":
        """Read a list, which may be empty."""
        return cls(identity for _, identity in read_list(file))

    def __contains__(self, identity: bytes) -> bool:
        return identity in self._identities or periods.split(identity)[0] in self._identities

    def __len__(self) -> int:
        return len(self._identities)
