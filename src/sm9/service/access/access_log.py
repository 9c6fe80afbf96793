"""The record of who used which identity's key, and of who was turned away."""

import collections
import logging
import threading
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sm9.service import limits
from sm9.service.access import line_files
from sm9.service.values import write_identity

_log = logging.getLogger("sm9.service")


class Event(NamedTuple):
    """What is not known, or does not apply, is None."""

    status: int
    token: str | None
    client: str | None = None
    operation: str | None = None
    identity: bytes | None = None
    master: str | None = None
    reason: str | None = None


def _lines(counts: Mapping[Event, int]) -> list[bytes]:
    now = line_files.now()
    records = (
        {
            "time": now,
            **event._asdict(),
            "identity": None if event.identity is None else write_identity(event.identity),
            "count": count,
        }
        for event, count in counts.items()
    )
    return [line_files.encode([record]) for record in records]


class AccessLog:
    """A file of JSON lines. It is opened for each write, so it can be rotated by renaming.

    Refusals cost a client nothing, so each token has an hourly allowance of bytes for them, and
    all who have no token share one. Beyond it they are only counted, until `summarise`.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._hour_start = time.monotonic()
        self._spent: collections.Counter[str | None] = collections.Counter()
        self._counted: collections.Counter[Event] = collections.Counter()
        line_files.append(path, b"", sync=False)

    def used(self, events: Iterable[Event]) -> None:
        """Record uses of private keys, or raise OSError."""
        line_files.append(self._path, b"".join(_lines(collections.Counter(events))), sync=False)

    def refused(self, events: Iterable[Event]) -> None:
        counts = collections.Counter(events)
        with self._lock:
            if time.monotonic() - self._hour_start >= 3600:
                self._hour_start, self._spent = time.monotonic(), collections.Counter()
            detailed, rest = {}, {}
            for (event, count), line in zip(counts.items(), _lines(counts)):
                if self._spent[event.token] + len(line) <= limits.REFUSAL_BYTES_PER_HOUR:
                    self._spent[event.token] += len(line)
                    detailed[event] = count
                else:
                    rest[event] = count
            self._count(rest)
            self._write_or_count(detailed)

    def summarise(self) -> None:
        """Write one line for each token and status whose refusals were only counted."""
        with self._lock:
            counted, self._counted = self._counted, collections.Counter()
            if error := self._write_or_count(counted):
                _log.error("cannot write refusals to the access log: %s", error)

    def _count(self, counts: Mapping[Event, int]) -> None:
        for event, count in counts.items():
            self._counted[Event(event.status, event.token)] += count

    def _write_or_count(self, counts: Mapping[Event, int]) -> OSError | None:
        try:
            if counts:
                line_files.append(self._path, b"".join(_lines(counts)), sync=False)
        except OSError as error:
            self._count(counts)
            return error
        return None
