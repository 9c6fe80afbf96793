"""Running a protocol over a column of items, of which any may fail."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from sm9.errors import Error

A = TypeVar("A")
B = TypeVar("B")

_KINDS_OF_ERROR_SHARED = 1024


def each(function: Callable[[A], B], items: Iterable[A]) -> list[B | Error]:
    """Apply a function to each item, with its error in the place of an item that fails.

    An error keeps no frames, and equal ones are one object, so junk costs no more than good items.
    """
    results: list[B | Error] = []
    seen: dict[tuple[type, str], Error] = {}
    for item in items:
        try:
            results.append(function(item))
        except Error as error:
            error.__traceback__ = error.__context__ = error.__cause__ = None
            if len(seen) == _KINDS_OF_ERROR_SHARED:
                seen.clear()
            results.append(seen.setdefault((type(error), str(error)), error))
    return results


def on_valid(
    function: Callable[[list[A]], Sequence[B | Error]], items: Sequence[A | Error]
) -> list[B | Error]:
    """Apply a column function to the items that have not failed yet."""
    valid = [item for item in items if not isinstance(item, Error)]
    if len(valid) == len(items) > 0:
        return list(function(valid))
    results = iter(function(valid) if valid else ())
    return [item if isinstance(item, Error) else next(results) for item in items]
