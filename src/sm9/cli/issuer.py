"""Issuing keys as files, each of which is on record before it is written."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

import sm9
from sm9.cli.files.outputs import Output
from sm9.cli.progress import progress
from sm9.errors import Error

if TYPE_CHECKING:
    from sm9.cli.files.key_list import UserKey
    from sm9.cli.files.keys import Master
    from sm9.cli.files.roster import Roster
    from sm9.sm2 import PublicKey

T = TypeVar("T")


def _succeeded(results: Iterable[T | Error]) -> list[T]:
    values = []
    for result in results:
        if isinstance(result, Error):
            raise result
        values.append(result)
    return values


class Issuer:
    def __init__(
        self,
        master: "Master",
        hid: int | None,
        password: str | None,
        dialect: str | None,
        audit_log: str | None,
        output: str,
    ) -> None:
        self._master, self._password, self._dialect = master, password, dialect
        self._hid = hid
        self._audit = None
        if audit_log is not None:
            from sm9.cli.files.audit import Audit

            self._audit = Audit(audit_log, output)

    def _record(self, keys: Sequence["UserKey"], wrapped_to: Iterable[str]) -> None:
        if self._audit is not None:
            self._audit.record(keys, wrapped_to)

    def one(self, identity: bytes, recipient: "PublicKey | None") -> bytes:
        key = self._master.extract(identity, **({} if self._hid is None else {"hid": self._hid}))
        if recipient is None:
            file, wrapped_to = key.to_pem(self._password, dialect=self._dialect), []
        else:
            file, wrapped_to = key.wrap(recipient), [recipient.fingerprint()]
        self._record([key], wrapped_to)
        return file

    def many(self, roster: "Roster", recipient: "PublicKey | None", target: Output) -> None:
        """Write a key list, holding one chunk of it at a time."""
        from sm9.cli.files import key_list

        to_pem = None
        with target.open() as file, progress("Extracting", roster.count) as advance:
            advance(0)
            for identities, recipients in roster.chunks():
                keys = _succeeded(sm9.batch.extract(self._master, identities, hid=self._hid))
                if recipient is not None:
                    recipients = [recipient] * len(keys)
                if recipients:
                    files = _succeeded(sm9.batch.wrap(recipients, keys))
                else:
                    to_pem = to_pem or key_list.pem_writer(keys[0], self._password, self._dialect)
                    files = [to_pem(key) for key in keys]
                self._record(keys, (public.fingerprint() for public in recipients))
                file.write(b"".join(map(key_list.line, keys, files)))
                advance(len(keys))
