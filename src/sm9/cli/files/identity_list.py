"""Lists of identities: UTF-8 text, one identity a line."""

import re
from collections.abc import Iterator

from sm9.arguments import as_identity, show_identity
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import inputs
from sm9.errors import FormatError

# An identity is never trimmed, and one with a stray space would get a key that opens nothing.
# Address books and web pages add direction marks and soft hyphens. Some scripts need the joiners.
_UNSEEN = re.compile(
    r"\A\s|\s\Z|[\x00-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
)


def read(source: inputs.Source, path: str) -> Iterator[bytes]:
    """Yield the identities of a list, passing over blank lines."""
    identity = None
    for number, line in inputs.lines(source, path):
        if not line.strip():
            continue
        try:
            identity = as_identity(line)
        except FormatError as error:
            raise inputs.line_failure(path, number, f"{error}; put one on each line") from None
        if _UNSEEN.search(line):
            problem = (
                f"{show_identity(identity)} has white space at one end or an invisible character; "
                "remove it, or use --id if it belongs to the identity"
            )
            raise inputs.line_failure(path, number, problem)
        yield identity
    if identity is None:
        raise Failure(f"{show_path(path)} holds no identity; put one on each line")
