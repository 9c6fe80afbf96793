"""The record of who used which identity's key, and of who was turned away."""

import collections
import logging
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from sm9.centre import Log
from sm9.formats import write_identity
from sm9.service import limits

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


def _line(event: Event, count: int, time: str) -> bytes:
    identity = None if event.identity is None else write_identity(event.identity)
    fields = {"time": time, **event._asdict(), "identity": identity, "count": count}
    return Log.line(fields)


class AccessLog:
    """The access log's file, and the limit on what refusals may add to it.

    Refusals cost a client nothing, so each token has an hourly allowance of bytes for them, and
    all who have no token share one. Beyond it they are only counted, until `summarise`.
    A thread writes them, so that a file that is locked or slow never holds up the event loop.
    """

    def __init__(self, path: str) -> None:
        self._file = Log(path, "access log", own_field="count")
        self._lock = threading.Lock()
        self._hour_start = time.monotonic()
        self._spent: collections.Counter[str | None] = collections.Counter()
        self._counted: collections.Counter[Event] = collections.Counter()
        self._pending: list[tuple[Event, int, bytes]] = []
        self._writer = ThreadPoolExecutor(1, "sm9-access-log")

    def used(self, events: Iterable[Event]) -> None:
        """Record uses of private keys, or raise OSError."""
        self._write(collections.Counter(events))

    def refused(self, events: Iterable[Event]) -> None:
        """Return at once, and have refusals written soon."""
        counts, now = collections.Counter(events), Log.now()
        lines = [(event, count, _line(event, count, now)) for event, count in counts.items()]
        with self._lock:
            if time.monotonic() - self._hour_start >= 3600:
                self._hour_start, self._spent = time.monotonic(), collections.Counter()
            was_idle = not self._pending
            for event, count, line in lines:
                if self._spent[event.token] + len(line) <= limits.REFUSAL_BYTES_PER_HOUR:
                    self._spent[event.token] += len(line)
                    self._pending.append((event, count, line))
                else:
                    self._counted[Event(event.status, event.token)] += count
            if was_idle and self._pending:
                self._writer.submit(self._write_pending)

    def summarise(self) -> Future[None]:
        """Write one line for each token and status whose refusals were only counted."""
        return self._writer.submit(self._write_counted)

    def _write(self, counts: Mapping[Event, int]) -> None:
        now = Log.now()
        lines = b"".join(_line(event, count, now) for event, count in counts.items())
        self._file.append(lines, sync=False)

    def _write_pending(self) -> None:
        with self._lock:
            pending, self._pending = self._pending, []
        try:
            self._file.append(b"".join(line for *_, line in pending), sync=False)
        except OSError:
            with self._lock:
                for event, count, _ in pending:
                    self._counted[Event(event.status, event.token)] += count

    def _write_counted(self) -> None:
        with self._lock:
            counted, self._counted = self._counted, collections.Counter()
        try:
            if counted:
                self._write(counted)
        except OSError as error:
            _log.error("cannot write refusals to the access log: %s", error)
            with self._lock:
                self._counted += counted
