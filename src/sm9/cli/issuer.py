"""Issuing keys, or a member's answers, as files. Each is on record before it is written."""

import contextlib
import getpass
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing.process import BaseProcess
from typing import TypeVar, cast

import sm9
from sm9.batch.cores import cores
from sm9.choices import Dialect, EngineName
from sm9.cli.files import key_list, overwrite_guard
from sm9.cli.files.identity_list import SpooledList
from sm9.cli.files.outputs import Output
from sm9.cli.progress import progress
from sm9.errors import Error
from sm9.formats.joint import answers
from sm9.joint.group import hid_for, record_of
from sm9.joint.member import Member
from sm9.keys.encryption import EncryptKey, EncryptMasterKey
from sm9.keys.signing import SignKey, SignMasterKey
from sm9.keys.sm2 import PublicKey
from sm9.service.access.audit import AuditLog, IssuedKey

T = TypeVar("T")

_POOL_THRESHOLD = 5000  # Keys. Fewer take less time than processes need to start.


def _succeeded(results: Iterable[T | Error]) -> list[T]:
    values = []
    for result in results:
        if isinstance(result, Error):
            raise result
        values.append(result)
    return values


def _login() -> str | None:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # A container's account may have no name.
        return None


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it with the master key, however it ends."""

    def watch() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _workers(keys: int) -> contextlib.AbstractContextManager[Executor | None]:
    """Return processes for a long list on gmp, which cannot use several threads."""
    if keys < _POOL_THRESHOLD or cores() == 1 or sm9.current_engine() != "gmp":
        return contextlib.nullcontext()
    count = min(cores(), 61)  # Windows allows no more.
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _follow_parent)


@contextlib.contextmanager
def _working(
    verb: str, count: int
) -> Iterator[tuple[Callable[[int], object], EngineName, Executor | None]]:
    """Yield what advances a list's progress bar, and the engine and executor for its batches."""
    with progress(verb, count) as advance, _workers(count) as pool:
        advance(0)
        yield advance, "auto" if pool is None else "gmp", pool


def open_audit_log(path: str | None, output: str) -> AuditLog | None:
    if path is None:
        return None
    overwrite_guard.check_log("--audit-log", path, output)
    return AuditLog(path)


def answer_all(
    member: Member, hid: int | None, listed: SpooledList, audit: AuditLog | None, target: Output
) -> None:
    """Write an answer list, holding one chunk of it at a time."""
    group, user = member.group, _login()
    hid, operation = hid_for(group, hid), f"answer-{record_of(group).committee.scheme}"
    with target.open() as file, _working("Answering", listed.count) as (advance, engine, pool):
        for chunk in listed.chunks():
            rows = list(zip(*chunk))
            made = _succeeded(member.answer_many(rows, hid=hid, engine=engine, executor=pool))
            if audit is not None:
                issues = (IssuedKey(name, to=to.fingerprint(), user=user) for name, to in rows)
                audit.issued(operation, group.public_key().fingerprint(), hid, issues)
            requests = (answers.Request(name, hid, to.to_bytes()) for name, to in rows)
            file.write(b"".join(map(answers.write_line, requests, zip(made))))
            advance(len(rows))


class Issuer:
    def __init__(
        self,
        master: SignMasterKey | EncryptMasterKey,
        hid: int | None,
        password: str | None,
        dialect: Dialect | None,
        audit_log: str | None,
        output: str,
    ) -> None:
        self._master, self._password, self._dialect = master, password, dialect
        self._hid = hid
        self._audit = open_audit_log(audit_log, output)

    def _record(self, keys: Sequence[SignKey | EncryptKey], wrapped_to: Iterable[str]) -> None:
        """Return once keys of one master key and hid are on record. Only then may they leave."""
        if self._audit is None:
            return
        operation = "extract-sign" if isinstance(keys[0], SignKey) else "extract-encrypt"
        user = _login()
        issues = (
            IssuedKey(key.identity or b"", to=recipient, user=user)
            for key, recipient in itertools.zip_longest(keys, wrapped_to)
        )
        self._audit.issued(operation, keys[0].fingerprint(), keys[0].hid, issues)

    def one(self, identity: bytes, recipient: PublicKey | None) -> bytes:
        key = self._master.extract(identity, **({} if self._hid is None else {"hid": self._hid}))
        if recipient is None:
            file, wrapped_to = key.to_pem(self._password, dialect=self._dialect), []
        else:
            file, wrapped_to = key.wrap(recipient), [recipient.fingerprint()]
        self._record([key], wrapped_to)
        return file

    def many(self, listed: SpooledList, recipient: PublicKey | None, target: Output) -> None:
        """Write a key list, holding one chunk of it at a time."""
        to_pem = None
        with target.open() as file, _working("Extracting", listed.count) as (advance, engine, pool):
            for identities, recipients in listed.chunks():
                keys = _succeeded(
                    sm9.batch.extract(
                        self._master, identities, hid=self._hid, engine=engine, executor=pool
                    )
                )
                if recipient is not None:
                    recipients = [recipient] * len(keys)
                if recipients:
                    files = _succeeded(
                        sm9.batch.wrap(recipients, keys, engine=engine, executor=pool)
                    )
                else:
                    to_pem = to_pem or key_list.pem_writer(keys[0], self._password, self._dialect)
                    files = [to_pem(key) for key in keys]
                self._record(keys, (public.fingerprint() for public in recipients))
                file.write(b"".join(map(key_list.line, keys, files)))
                advance(len(keys))
