"""Helpers for columns, in which an item that has failed is replaced by its error."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, TypeVar

from sm9.engines import Column, Engine, split
from sm9.errors import Error, FormatError
from sm9.primitives.hashing import SHORT

A = TypeVar("A")
B = TypeVar("B")

_KINDS_OF_ERROR_SHARED = 1024

new_row = tuple.__new__
"""Makes a NamedTuple from its class and a tuple, in a third of its constructor's time."""


def each(
    function: Callable[..., B], *columns: Iterable[object], wrong_types: bool = False
) -> list[B | Error]:
    """Like `map`, but an item that fails gets its error as its result.

    Errors keep no traceback, and equal ones are one object, so bad items take no extra memory.
    With `wrong_types`, a TypeError also fails only its item.
    """
    results: list[B | Error] = []
    seen: dict[tuple[type, str], Error] = {}
    remaining = map(function, *columns)
    while True:
        try:
            results += remaining  # If this raises, it has kept the results so far.
            return results
        except (Error, TypeError) as raised:
            if isinstance(raised, TypeError) and not wrong_types:
                raise
            error = raised if isinstance(raised, Error) else FormatError(str(raised))
            error.__traceback__ = error.__context__ = error.__cause__ = None
            if len(seen) == _KINDS_OF_ERROR_SHARED:
                seen.clear()
            results.append(seen.setdefault((type(error), str(error)), error))


def columns_of(rows: Sequence[Sequence[Any]]) -> Iterable[Sequence[Any]]:
    """Like `zip(*rows)`, but with no iterator for each row, as those slow garbage collection."""
    if len(rows) == 1:
        return zip(rows[0])
    return [[*map(itemgetter(i), rows)] for i in range(len(rows[0]))]


def xor_columns(engine: Engine, texts: Column, streams: Column) -> Column:
    """Combine each text with its key stream: in one step, if all are short and equally long."""
    if (
        len(texts) > 1
        and (size := len(texts[0])) <= SHORT
        and set(map(len, texts)) == {size} != {0}
    ):
        return split(engine.xor(b"".join(texts), b"".join(streams)), size)
    return [*map(engine.xor, texts, streams)]


def without_errors(items: Sequence[A | Error]) -> Sequence[A]:
    """Return the items that have not failed. If none has, return `items` itself."""
    if any(issubclass(kind, Error) for kind in set(map(type, items))):
        return [item for item in items if not isinstance(item, Error)]
    return items  # type: ignore[return-value]


def all_or_raise(results: Sequence[A | Error]) -> Sequence[A]:
    """Return the results of a batch, or raise its first error."""
    if (valid := without_errors(results)) is not results:
        raise next(result for result in results if isinstance(result, Error))
    return valid


def drop_failed(others: Sequence[B], items: Sequence[A | Error]) -> tuple[Sequence[B], Sequence[A]]:
    """Drop the positions at which `items` has an error from both columns, and return them."""
    if (valid := without_errors(items)) is items:
        return others, valid
    return [other for other, item in zip(others, items) if not isinstance(item, Error)], valid


def on_valid(
    function: Callable[[list[A]], Sequence[B | Error]], items: Sequence[A | Error]
) -> list[B | Error]:
    """Apply a column function to the items that have not failed yet."""
    valid = [item for item in items if not isinstance(item, Error)]
    return reinsert_errors(function(valid) if valid else [], items)


def reinsert_errors(results: Sequence[B | Error], items: Sequence[object]) -> list[B | Error]:
    """Return `items` with each one that is not an error replaced by the next of `results`."""
    if len(results) == len(items):
        return list(results)
    remaining = iter(results)
    return [item if isinstance(item, Error) else next(remaining) for item in items]
