"""Recording what `sm9 extract` issues, in the audit log that the service writes too."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import sm9
from sm9.cli.files import precious
from sm9.service.access.audit import AuditLog, Issue

if TYPE_CHECKING:
    from sm9.cli.files.key_list import UserKey


def _login() -> str | None:
    import getpass

    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # A container's account may have no name.
        return None


class Audit:
    def __init__(self, path: str, output: str) -> None:
        precious.check_log("--audit-log", path, output)
        self._log = AuditLog(path)
        self._user = _login()

    def record(self, keys: Sequence["UserKey"], wrapped_to: Iterable[str | None] = ()) -> None:
        """Return once keys of one master key and hid are on record. Only then may they leave."""
        operation = "extract-sign" if isinstance(keys[0], sm9.SignKey) else "extract-encrypt"
        issues = (
            Issue(key.identity or b"", to=recipient, user=self._user)
            for key, recipient in itertools.zip_longest(keys, wrapped_to)
        )
        self._log.issued(operation, keys[0].fingerprint(), keys[0].hid, issues)
