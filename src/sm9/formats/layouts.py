"""A row in a table of layouts, and reading bytes by such a table.

Each type of value has one table, beside its readers. To read a new layout, add a row.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from sm9.errors import FormatError
from sm9.formats import der

T_co = TypeVar("T_co", covariant=True)

Shape = Callable[[bytes, der.Tags], bool]
"""A quick look at some bytes, and at the tags of their fields if they are a SEQUENCE."""


@dataclass(frozen=True)
class Layout(Generic[T_co]):
    """One way to write a value. `read` is strict, and gets only bytes that have the shape."""

    name: str
    fits: Shape
    read: Callable[[bytes], T_co]


def sequence(*fields: int, more: bool = False) -> Shape:
    """Return the shape of a SEQUENCE with these tags, and perhaps `more` after them."""
    if more:
        return lambda _, tags: tags[: len(fields)] == fields
    return lambda _, tags: tags == fields


def sized(length: int) -> Shape:
    """Return the shape of exactly so many bytes."""
    return lambda data, _: len(data) == length


def quickly(read: Callable[[bytes], T_co], data: bytes) -> T_co | None:
    """Try the default layout, DER, to spare most values a search of the table."""
    try:
        return read(data) if data[:1] == b"\x30" else None
    except FormatError:
        return None


def readings(
    table: Iterable[Layout[T_co]], data: bytes, expected: str
) -> Iterator[tuple[str, T_co]]:
    """Yield the name and value of each layout that reads `data`, or raise FormatError if none does.

    `expected` says what would have been read. The error has a step if the input is sound.
    """
    tags: der.Tags = ()
    errors, found = [], False
    if data[:1] == b"\x30":
        try:
            tags = der.field_tags(data)
        except FormatError as error:
            errors.append((error.args, error.step))
    for layout in table:
        if layout.fits(data, tags):
            try:
                value = layout.read(data)
            except FormatError as error:
                errors.append((error.args, error.step))
            else:
                found = True
                yield layout.name, value
    if not found:
        cause, step = errors[0] if errors else ([f"{expected}; this is {len(data)} bytes"], None)
        raise FormatError(*cause, step=step)
