"""A cache that is bounded in bytes."""

from collections import OrderedDict
from contextlib import suppress
from typing import Generic, TypeVar

V = TypeVar("V")


class ByteBoundedLru(Generic[V]):
    """Holds entries of one known size, and drops the least recently used.

    Each step is one dictionary call, so it needs no lock: a race costs at most a missed entry.
    """

    def __init__(self, limit_bytes: int, entry_bytes: int) -> None:
        self._capacity = limit_bytes // entry_bytes
        self._entries: OrderedDict[bytes, V] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: bytes) -> V | None:
        value = self._entries.pop(key, None)
        if value is not None:
            self._entries[key] = value
        return value

    def put(self, key: bytes, value: V) -> None:
        self._entries[key] = value
        with suppress(KeyError):
            while len(self._entries) > self._capacity:
                self._entries.popitem(last=False)
