"""The record of who was issued which identity's key."""

from collections.abc import Iterable
from typing import NamedTuple

from sm9.service.access import line_files
from sm9.service.wire import write_identity


class IssuedKey(NamedTuple):
    """One key. The command line issues it with no token and to no client."""

    identity: bytes
    token: str | None = None
    client: str | None = None
    to: str | None = None
    """The fingerprint of the SM2 key to which it was wrapped."""
    user: str | None = None
    """The account that ran the command."""


class AuditLog:
    """A file of JSON lines. It is opened for each write, so it can be rotated by renaming."""

    def __init__(self, path: str) -> None:
        self._path = path
        line_files.start_log(path, "audit log", "hid")

    def issued(self, operation: str, master: str, hid: int, issues: Iterable[IssuedKey]) -> None:
        """Return once every issue is on disk, or raise OSError and record none."""
        time = line_files.now()
        lines = line_files.encode(
            {
                "time": time,
                "token": issue.token,
                "client": issue.client,
                "operation": operation,
                "identity": write_identity(issue.identity),
                "hid": hid,
                "master": master,
                **({} if issue.to is None else {"to": issue.to}),
                **({} if issue.user is None else {"user": issue.user}),
            }
            for issue in issues
        )
        line_files.append(self._path, lines, sync=True)
