"""Running a protocol over a column of items, where one may fail or need another try."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from sm9.errors import Error

A = TypeVar("A")
B = TypeVar("B")


def only(results: Sequence[A | Error]) -> A:
    """Return the result of a single call, or raise its error."""
    (result,) = results
    if isinstance(result, Error):
        raise result
    return result


def each(function: Callable[[A], B], items: Iterable[A]) -> list[B | Error]:
    """Apply a function to each item, with its error in the place of an item that fails."""
    results: list[B | Error] = []
    for item in items:
        try:
            results.append(function(item))
        except Error as error:
            results.append(error)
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


def until_done(attempt: Callable[[Sequence[A]], Sequence[B | None]], items: Sequence[A]) -> list[B]:
    """Run a randomised column function, and again on each item for which it gave None."""
    results: list[Any] = list(attempt(items))
    if None not in results:
        return results
    again = iter(until_done(attempt, [item for item, r in zip(items, results) if r is None]))
    return [next(again) if result is None else result for result in results]
