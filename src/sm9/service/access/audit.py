"""The record of who was issued which identity's key."""

import datetime
import functools
import json
import logging
import os
import stat
import threading
from collections.abc import Iterable
from typing import Any

from sm9.service.refusal import Refusal

_log = logging.getLogger("sm9.service")


class AuditLog:
    """A file of JSON lines. It is opened for each write, so it can be rotated by renaming."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._torn = False
        self._append(b"")

    def _append(self, data: bytes) -> None:
        with open(self._path, "ab", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(data)
            file.flush()
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fsync(file.fileno())

    def record(self, events: Iterable[dict[str, Any]]) -> None:
        """Return once the events are on disk, or raise a Refusal."""
        now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")
        # json escapes control characters and all that is not ASCII, so no value can end a line.
        lines = "".join(json.dumps({"time": now, **event}) + "\n" for event in events).encode()
        with self._lock:
            try:
                self._append(b"\n" + lines if self._torn else lines)
            except OSError as error:
                self._torn = True  # Part of a line may have been written.
                _log.error("cannot write the audit log, so keys are withheld: %s", error)
                raise Refusal(503, "the audit log cannot be written, so no key is issued") from None
            self._torn = False
