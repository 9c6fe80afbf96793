"""From a call's keys and items to checked rows, with an error in the place of a bad item."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Generic, TypeAlias, TypeVar

from sm9.arguments import Bytes
from sm9.errors import Error, FormatError
from sm9.keys.base import Key
from sm9.protocols.columns import each, without_errors
from sm9.protocols.operation import I, K, R

C = TypeVar("C", bound=Key)
E = TypeVar("E", bound=Error)
T = TypeVar("T")

Keys: TypeAlias = C | Sequence[C]
"""One key for all items, or one for each."""


def class_of(keys: object, items: Iterable[object], *classes: type[C]) -> type[C] | None:
    """Return which of these classes the first key has, or None if there is no key and no item."""
    for key in keys if isinstance(keys, Sequence) and not isinstance(keys, str | Bytes) else [keys]:
        for cls in classes:
            if isinstance(key, cls):
                return cls
        wanted = " or ".join(cls.__name__ for cls in classes)
        raise TypeError(f"this batch call takes a {wanted}, not {type(key).__name__}")
    _require_as_many([], list(items))
    return None


def _require_as_many(keys: Sequence[object], items: Sequence[object]) -> None:
    if len(keys) != len(items):
        raise FormatError(
            f"there are {len(keys)} keys for {len(items)} items; give one key, or one for each item"
        )


class Keyed(Generic[C]):
    """A call's items, each with its key. A fault in a key raises."""

    def __init__(self, cls: type[C], keys: object, items: Iterable[object]) -> None:
        class_of(keys, items, cls)
        if isinstance(items, str | Bytes):
            raise TypeError(f"a batch is a list of items, not one {type(items).__name__}")
        self._items = list(items)
        self._single = keys if isinstance(keys, cls) else None
        self._many: list[C] = []
        if isinstance(keys, Sequence):
            self._many = list(keys)
            for key in self._many:
                if not isinstance(key, cls):
                    raise TypeError(
                        f"each key of this batch must be a {cls.__name__}, not {type(key).__name__}"
                    )
            _require_as_many(self._many, self._items)

    def keys(self) -> Iterable[C]:
        return self._many if self._single is None else itertools.repeat(self._single)

    def rows(
        self, part: Callable[[C], K], check: Callable[[object], I]
    ) -> list[tuple[K, I] | Error]:
        """Pair the part of its key that a protocol needs with each checked item."""
        return self._rows(part, check, self._items)

    def rows_by_key(
        self, part: Callable[[C], K], check: Callable[..., I]
    ) -> list[tuple[K, I] | Error]:
        return self._rows(part, check, self.keys(), self._items)

    def _rows(
        self, part: Callable[[C], K], check: Callable[..., I], *columns: Iterable[object]
    ) -> list[tuple[K, I] | Error]:
        single = self._single
        parts = [*map(part, self._many)] if single is None else itertools.repeat(part(single))
        checked = each(check, *columns, wrong_types=True)
        if without_errors(checked) is checked:
            return list(zip(parts, checked))  # type: ignore[arg-type]
        return [i if isinstance(i, Error) else (key, i) for key, i in zip(parts, checked)]

    def finish(
        self,
        rows: Sequence[tuple[K, I] | Error],
        results: Sequence[R | Error],
        make: Callable[[C, I, R], T],
    ) -> list[T | Error]:
        """Turn each result that is no error into what the caller gets."""

        def made(key: C, row: tuple[K, I], result: R | Error) -> T | Error:
            return result if isinstance(result, Error) else make(key, row[1], result)

        if without_errors(results) is results:
            return each(make, self.keys(), map(itemgetter(1), rows), results)  # type: ignore[arg-type]
        return each(made, self.keys(), rows, results)

    def explain(
        self,
        rows: Sequence[tuple[K, I] | Error],
        results: list[R | Error],
        kind: type[E],
        explain: Callable[[C, I, E], Error],
    ) -> list[R | Error]:
        """Put in the place of each error of one kind what a single call would have said."""
        if without_errors(results) is results:
            return results
        shared: dict[str, Error] = {}  # As in `each`, equal errors are one object.
        for i, (key, row, result) in enumerate(zip(self.keys(), rows, results)):
            if isinstance(result, kind) and not isinstance(row, Error):
                error = explain(key, row[1], result)
                results[i] = shared.setdefault(str(error), error)
        return results


def refuse_options(**given: bool) -> None:
    """Refuse an option of the other standard's, which would otherwise be silently ignored."""
    for name, is_given in given.items():
        if is_given:
            raise TypeError(f"{name}= does not apply to this kind of key")
