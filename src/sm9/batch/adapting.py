"""The steps of `Adapter.one` on many items, with an error in the place of each that fails."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from itertools import repeat
from typing import TypeVar, cast

from sm9.arguments import Bytes, as_fields, as_identity
from sm9.batch.dispatch import Runner
from sm9.errors import DecryptionError, Error, FormatError
from sm9.keys.adapter import Adapter
from sm9.keys.base import Key
from sm9.keys.encryption import EXTRACT, UNSEAL, EncryptMasterKey
from sm9.keys.issued import AnyMasterKey, implicit_keys
from sm9.keys.ring import KeyRing, masters_of, no_key_opens
from sm9.protocols.columns import drop_failed, each, reinsert_errors, without_errors

T = TypeVar("T")

_ITEMS_TO_EXTRACT = 128
"""From this many items of one identity, extracting de costs less than [t2]C for each item."""


def _is_many(keys: object) -> bool:
    return isinstance(keys, Sequence) and not isinstance(keys, str | Bytes)


def class_of(keys: object, *classes: type[Key]) -> type[Key] | None:
    """Return which of `classes` the key has, or the first of a list; None for an empty list."""
    for key in keys if _is_many(keys) else [keys]:  # type: ignore[attr-defined]
        for cls in classes:
            if isinstance(key, cls):
                return cls
        wanted = " or ".join(cls.__name__ for cls in classes)
        raise TypeError(f"this batch call takes a {wanted}, not {type(key).__name__}")
    return None


def _key_for_each(cls: type[Key], keys: object, count: int) -> list[Key]:
    class_of(keys, cls)  # This refuses a single key of another class.
    if isinstance(keys, cls):
        return [keys] * count
    listed: list[Key] = list(keys)  # type: ignore[call-overload]
    for kind in set(map(type, listed)):
        if not issubclass(kind, cls):
            raise TypeError(f"each key of this batch must be a {cls.__name__}, not {kind.__name__}")
    if len(listed) != count:
        raise FormatError(
            f"there are {len(listed)} keys for {count} items; give one key, or one for each item"
        )
    return listed


def _as_list(items: Iterable[object]) -> list[object]:
    if isinstance(items, str | Bytes):
        raise TypeError(f"a batch is a list of items, not one {type(items).__name__}")
    return list(items)


def run(
    adapter: Adapter[T],
    keys: object,
    items: Iterable[object],
    keywords: Sequence[object] = (),
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[T | Error]:
    """Run an operation with one key, or with one for each item.

    A fault in a key or a keyword raises, before any item is looked at.
    """
    runner = Runner(engine, executor)
    given = _as_list(items)
    owners = _key_for_each(adapter.key_class, keys, len(given))
    if isinstance(keys, Key):
        parts = [adapter.prepare(keys, runner.local_engine)] * len(given)
    elif not (parts := [*map(adapter.prepare, owners, repeat(runner.local_engine))]):
        return []  # With no key, nothing says which standard's keywords these are.
    options = adapter.check_options and adapter.check_options(*keywords)
    checked = adapter.check_column and adapter.check_column(given, owners, runner.local_engine)
    checked = checked or each(adapter.check_item, owners, given, repeat(options), wrong_types=True)
    results = runner.run(adapter.operation, parts, checked, options)
    make = adapter.make_result
    if without_errors(results) is results:
        return each(make, owners, given, checked, repeat(options), results) if make else results

    def finish(key: Key, original: object, item: object, result: T | Error) -> T:
        if isinstance(result, Error):
            has_run = result is not item  # Otherwise `check_item` made the error.
            raise adapter.explain(key, item, result, runner.local_engine) if has_run else result
        return make(key, original, item, options, result) if make else result

    return each(finish, owners, given, checked, results)


def run_as(
    adapter: Adapter[T],
    master: AnyMasterKey,
    hid: int,
    identities: Sequence[bytes],
    items: Sequence[object],
    keywords: Sequence[object] = (),
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[T | Error]:
    """Run an operation of user keys as each identity, with only the master key."""
    names = list(dict.fromkeys(identities))  # Items of one identity share its key.
    made: Sequence[Key | Error]
    if len(names) == 1 and len(items) >= _ITEMS_TO_EXTRACT and isinstance(master, EncryptMasterKey):
        made = run(EXTRACT, master, names, [hid], engine, executor)
    else:
        made = implicit_keys(master, names, hid, Runner(engine, executor).local_engine)
    keys = [*map(dict(zip(names, made)).__getitem__, identities)]
    items, usable = drop_failed(items, keys)
    return reinsert_errors(run(adapter, usable, items, keywords, engine, executor), keys)


def _check_ring_item(item: object) -> tuple[bytes, object]:
    identity, *value = as_fields(item, "identity", "sealed", "associated_data", default=b"")
    return as_identity(identity), value


def unseal_with_ring(
    ring: KeyRing, items: Iterable[object], hid: int, engine: str, executor: Executor | None
) -> list[bytes | Error]:
    """Try each master key in turn on the values that are still unopened."""
    checked = each(_check_ring_item, _as_list(items), wrong_types=True)
    pending = dict(enumerate(without_errors(checked)))
    results: dict[int, bytes | Error] = {}
    for master in masters_of(ring):
        names = [name for name, _ in pending.values()]
        values = [value for _, value in pending.values()]
        results |= zip(pending, run_as(UNSEAL, master, hid, names, values, [], engine, executor))
        pending = {i: row for i, row in pending.items() if isinstance(results[i], DecryptionError)}
    results |= {i: no_key_opens(cast(Error, results[i])) for i in pending}
    return reinsert_errors([*results.values()], checked)
