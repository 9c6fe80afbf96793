"""Issuing keys, and the audit log that records each one before it leaves."""

import getpass
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import NamedTuple

import sm9
from sm9.arguments import Identity, as_identity
from sm9.centre.line_files import Log
from sm9.choices import EngineName
from sm9.errors import Error
from sm9.formats import write_identity


class KeyRequest(NamedTuple):
    """Whose key is wanted, where it goes, and who asked."""

    identity: Identity
    to: sm9.sm2.PublicKey | None = None
    """The device's key, to which the new key is wrapped."""
    token: str | None = None
    """The name of the caller's token. Without one, the audit log names this process's account."""
    client: str | None = None
    """The caller's address."""


class IssuedKey(NamedTuple):
    """A user's key, and its wrapped file if the request named a device's key."""

    key: sm9.SignKey | sm9.EncryptKey
    wrapped: bytes | None


class AuditLog:
    """The record of who was issued which identity's key. See docs/service-access.md."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._log = Log(os.fspath(path), "audit log", own_field="hid")
        self._user = _account()

    def record(self, operation: str, master: str, hid: int, requests: Iterable[KeyRequest]) -> None:
        """Return once a line for every request is on disk, or raise OSError and record none."""
        time, lines = Log.now(), []
        for request in requests:
            fields = {
                "time": time,
                "token": request.token,
                "client": request.client,
                "operation": operation,
                "identity": write_identity(as_identity(request.identity)),
                "hid": hid,
                "master": master,
            }
            if request.to is not None:
                fields["to"] = request.to.fingerprint()
            if request.token is None and self._user is not None:
                fields["user"] = self._user
            lines.append(Log.line(fields))
        self._log.append(b"".join(lines), sync=True)


def _account() -> str | None:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # A container's account may have no name.
        return None


def issue(
    master: sm9.SignMasterKey | sm9.EncryptMasterKey,
    requests: Iterable[KeyRequest],
    *,
    audit: AuditLog | None,
    hid: int | None = None,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[IssuedKey | Error]:
    """Extract and wrap a key for each request, and return them once they are in the audit log.

    As in `sm9.batch`, a request that fails has its error in its place.
    """
    requests = list(requests)
    if not all(isinstance(request, KeyRequest) for request in requests):
        raise TypeError("each request must be a KeyRequest")
    identities = [request.identity for request in requests]
    keys = sm9.batch.extract(master, identities, hid=hid, engine=engine, executor=executor)
    results = [key if isinstance(key, Error) else IssuedKey(key, None) for key in keys]

    to_wrap = [
        (place, request.to, key)
        for place, (request, key) in enumerate(zip(requests, keys))
        if request.to is not None and not isinstance(key, Error)
    ]
    if to_wrap:
        places, devices, user_keys = zip(*to_wrap)
        files = sm9.batch.wrap(devices, user_keys, engine=engine, executor=executor)
        for place, key, file in zip(places, user_keys, files):
            results[place] = file if isinstance(file, Error) else IssuedKey(key, file)

    sample = next((result.key for result in results if isinstance(result, IssuedKey)), None)
    if audit is not None and sample is not None:
        operation = "extract-sign" if isinstance(sample, sm9.SignKey) else "extract-encrypt"
        served = (r for r, result in zip(requests, results) if isinstance(result, IssuedKey))
        audit.record(operation, sample.fingerprint(), sample.hid, served)
    return results
