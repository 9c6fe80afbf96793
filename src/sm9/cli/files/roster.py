"""Whom `sm9 extract` issues many keys to: read and checked whole, then given out in chunks."""

import contextlib
import itertools
import marshal
import tempfile
from collections.abc import Iterator
from typing import IO

from sm9.arguments import show_identity
from sm9.cli import errors, options
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import inputs
from sm9.cli.terminal import note
from sm9.errors import FormatError
from sm9.formats import text
from sm9.formats.centre import devices, identities
from sm9.keys.base import public_key_of
from sm9.keys.sm2 import PublicKey

# The first chunk is short, so that the progress bar starts early.
_FIRST_CHUNK, _CHUNK = 2_000, 20_000
_IN_MEMORY_BYTES = 1 << 20
_DENIALS_SHOWN = 10

_Order = tuple[bytes, bytes]
"""An identity, and the bare SM2 point to wrap its key to. A list of identities has no points."""


def _listed(file: text.File) -> Iterator[devices.Device]:
    return (devices.Device(number, name, b"") for number, name in identities.read_list(file))


class Roster:
    """Orders that wait in a temporary file, so that neither memory nor a pipe limits them."""

    def __init__(self, orders: Iterator[_Order], spool: IO[bytes]) -> None:
        self._spool = spool
        self._sizes: list[int] = []
        self.count = 0
        while chunk := list(itertools.islice(orders, _CHUNK if self.count else _FIRST_CHUNK)):
            self._sizes.append(spool.write(marshal.dumps(chunk)))
            self.count += len(chunk)

    def chunks(self) -> Iterator[tuple[list[bytes], list[PublicKey]]]:
        """Yield identities, with their devices' keys if they are from a table."""
        self._spool.seek(0)
        for size in self._sizes:
            chunk: list[_Order] = marshal.loads(self._spool.read(size))
            recipients = [public_key_of(PublicKey, point) for _, point in chunk if point]
            yield [identity for identity, _ in chunk], recipients


@contextlib.contextmanager
def read(
    path: str, is_table: bool, period: str | None, denied: identities.DenyList
) -> Iterator[Roster]:
    """Read to the end, so that a bad row is found before any key is made."""
    denials = 0

    def orders(source: inputs.Source) -> Iterator[_Order]:
        nonlocal denials
        for number, name, point in (devices.read if is_table else _listed)(source):
            try:
                identity = options.dated(name, period)
            except FormatError as error:
                raise text.LineError(number, str(error), "row" if is_table else "line") from None
            if identity not in denied:
                yield identity, point
            elif (denials := denials + 1) <= _DENIALS_SHOWN:
                note(f"Warning: {show_identity(identity)} is on the deny list, and gets no key.")

    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
        with errors.about(path), inputs.about_lines(path), inputs.source(path, "Checking") as file:
            roster = Roster(orders(file), spool)
        if denials > _DENIALS_SHOWN:
            note(f"Warning: so are {denials - _DENIALS_SHOWN} more.")
        if not roster.count:
            advice = " that is not on the deny list" if denials else "; put one on each line"
            raise Failure(f"{show_path(path)} holds no identity{advice}")
        yield roster
