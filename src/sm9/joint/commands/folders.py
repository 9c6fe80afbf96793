"""A participant's two folders: its private state, and its copy of the ceremony's messages."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from sm9 import limits
from sm9.cli import toolkit
from sm9.cli.toolkit import Failure, Output, Passwords, about, keys, note, show_path
from sm9.errors import FormatError
from sm9.joint import Group, Member, container, record_of
from sm9.joint.committee import read_group
from sm9.joint.member import read_member_header
from sm9.joint.participant import Participant, read_state_header, sign_as_old_member
from sm9.joint.transcript import FirstRound, Plan, SecondRound, read_message_header, read_plan


def _drafts(folder: str) -> list[Path]:
    """Return the drafts in a folder: the hidden files to which outputs are first written."""
    paths = Path(folder).iterdir() if os.path.isdir(folder) else ()
    return [path for path in paths if toolkit.is_draft(path.name) and path.is_file()]


def may_be_file_of(path: str | Path, own: Member) -> bool:
    """Say whether a file is this member's file, or any member file that was cut short."""
    try:
        with open(path, "rb") as file:
            data = file.read(limits.KEY_FILE_BYTES)
    except OSError:  # It is another user's, or is gone.
        return False
    try:
        body = container.from_pem(data, container.MEMBER)[1]
        return read_member_header(body) == (own.group, own.name)
    except FormatError:
        return data.startswith(container.MARK + container.MEMBER.encode())


def is_inside(path: str, folder: str) -> bool:
    return Path(path).resolve().is_relative_to(Path(folder).resolve())


class MessageFolder:
    """The public files. Each is named for its sender and its round."""

    def __init__(self, folder: str) -> None:
        self.folder, self.plan_path = folder, os.path.join(folder, "plan.pem")

    def plan(self) -> Plan:
        data = keys.load(bytes, self.plan_path)
        with about(self.plan_path), container.reading(data, container.PLAN) as body:
            return read_plan(body)

    def write_plan(self, plan: Plan, old: Group | None) -> None:
        text = container.to_pem(container.PLAN, plan.encode())
        if old is not None:
            text += container.to_pem(container.OLD_GROUP, record_of(old).encode())
        os.makedirs(self.folder, exist_ok=True)
        Output(self.plan_path, key=True).write(text)

    def old_group(self, plan: Plan) -> Group | None:
        """Return the group that a refresh replaces. The epoch in the plan vouches for it."""
        if not plan.previous:
            return None
        with about(self.plan_path):
            body = container.second_block(keys.load(bytes, self.plan_path), container.OLD_GROUP)
            old = None if body is None else Group(read_group(body))
            if old is None or old.epoch != plan.previous.hex() or {*plan.dealers} - {*old.names}:
                raise FormatError(
                    "the plan of a refresh must come with the old group of its dealers; "
                    "copy the whole file, or begin again with a new plan and new folders"
                )
        return old

    def path(self, name: str, number: int) -> str:
        return os.path.join(self.folder, f"{name}-{number}.pem")

    def of_round(self, plan: Plan, number: int) -> dict[str, bytes]:
        senders = plan.committee.names if number == 3 else plan.participants
        paths = {name: self.path(name, number) for name in senders}
        if missing := [os.path.basename(p) for p in paths.values() if not os.path.exists(p)]:
            raise Failure(
                f"{show_path(self.folder)} still lacks {', '.join(missing)}; put every message of "
                f"round {number} there, and run this again"
            )
        return {name: keys.load(bytes, path) for name, path in paths.items()}


class StateFolder:
    """A participant's secrets, and a copy of each message sent, so that no round gets two."""

    def __init__(self, messages: str, state: str, password_file: str | None) -> None:
        if is_inside(state, messages):
            raise Failure("the state is secret, so --state must lie outside the --messages folder")
        self.folder, self.mail = state, MessageFolder(messages)
        self.passwords = Passwords(password_file)
        self.path = os.path.join(state, "secrets.pem")
        self._signed = os.path.join(state, "round-1-signed.pem")
        self._lock = filelock.FileLock(os.path.join(state, "lock"), mode=0o600)
        self._outputs = os.path.join(state, "outputs")
        """Lists the folders in which `finish` has begun a member file, with zero bytes between."""

    def _copy(self, number: int) -> str:
        return os.path.join(self.folder, f"round-{number}.pem")

    def has_started(self, plan: Plan, name: str) -> bool:
        """Say whether the folder holds this participant's state, and refuse any other state."""
        if not os.path.exists(self.path):
            if any(os.path.exists(self._copy(number)) for number in (2, 3)):
                raise Failure(f"{show_path(self.folder)} has been used; name a new folder")
            return False
        with about(self.path):
            _, body = container.from_pem(keys.load(bytes, self.path), container.STATE)
            if read_state_header(body) != (plan, name):
                raise Failure(
                    f"{show_path(self.folder)} is the state of another plan or participant; "
                    "name a new folder"
                )
        return True

    def start(self, own: Participant, password: str | None) -> None:
        """Save a new state, unless a `start` that runs at the same time has just done so."""
        os.makedirs(self.folder, 0o700, exist_ok=True)
        with self._lock:
            if not self.has_started(own.plan, own.name):
                for unsent in self._copy(1), self._signed:
                    Path(unsent).unlink(missing_ok=True)
                secrets = Output(self.path, private=True), own.to_pem(password)
                toolkit.write_together([(Output(self._copy(1), key=True), own.announce()), secrets])

    def is_signed(self) -> bool:
        """Say whether the round 1 message has its sender's signature as an old member."""
        return os.path.exists(self._signed)

    def sign(self, old: Member) -> None:
        """Sign the round 1 message as an old member. This changes no code, so it can come late."""
        with self._lock:
            if not self.is_signed():
                message = sign_as_old_member(old, keys.load(bytes, self._copy(1)))
                Output(self._signed, key=True).write(message)

    def _require(self) -> None:
        if not os.path.exists(self.path):
            raise Failure(
                f"{show_path(self.folder)} holds no ceremony's state; `sm9 joint start` makes it, "
                "and `sm9 joint finish` deletes it once it has written its files"
            )

    @functools.cached_property
    def own(self) -> Participant:
        self._require()
        return keys.load(Participant.load, self.path, self.passwords)

    def first_round(self) -> FirstRound:
        first = FirstRound(self.own.plan, self.mail.of_round(self.own.plan, 1))
        self.own.check_own_message(first)
        return first

    def second_round(self) -> SecondRound:
        """Check round 2. It needs this participant's message, so `deal` has checked the codes."""
        return SecondRound(self.first_round(), self.mail.of_round(self.own.plan, 2))

    def send_once(self, number: int, message: bytes) -> None:
        """Send a message, or the one made before in this round, which must follow the same step."""
        if not os.path.exists(path := self._copy(number)):
            Output(path, key=True).write(message)
        kept, new = (container.from_pem(data)[1] for data in (keys.load(bytes, path), message))
        if read_message_header(kept) != read_message_header(new):
            raise Failure(
                f"a round {number} message has been made here already, from other round "
                f"{number - 1} messages than these; put those back, or begin again with a new plan"
            )
        self.send(self.own.plan, self.own.name, number)

    def send(self, plan: Plan, name: str, number: int) -> None:
        """Put the recorded message among the public ones, and say who needs it."""
        path = self.mail.path(name, number)
        with self._lock:
            copy = self._signed if number == 1 and self.is_signed() else self._copy(number)
            message = keys.load(bytes, copy)
            there = keys.load(bytes, path) if os.path.exists(path) else b""
            if there != message:
                if container.has_block(there, container.ROUNDS[number]):
                    os.unlink(path)  # It is damaged or unsigned, or is from a state that is gone.
                Output(path).write(message)
        note(f"Send {show_path(path)} to {', '.join(plan.others(name))}.")

    @contextlib.contextmanager
    def finishing(self, own: Member | None, member_file: str | None) -> Iterator[None]:
        """Delete the state after a block that writes the member file, and every draft of either.

        A killed command leaves its draft behind, so the member file's folder is recorded first.
        """
        with self._lock:
            self._require()
            if member_file is not None:
                folder = os.path.realpath(os.path.dirname(member_file))
                folders = [*self._output_folders(), folder]
                Output(self._outputs).write(os.fsencode("\0".join(folders)))
            yield
            for draft in (d for folder in self._output_folders() for d in _drafts(folder)):
                if own is not None and may_be_file_of(draft, own):
                    draft.unlink()
            for draft in _drafts(self.folder):
                draft.unlink()
            os.unlink(self.path)  # It goes last, so that a run which fails can be repeated.
        with contextlib.suppress(OSError):  # The rest is public, and the folder may hold more.
            copies = *map(self._copy, container.ROUNDS), self._signed
            for path in [*copies, self._outputs, self._lock.lock_file]:
                Path(path).unlink(missing_ok=True)
            os.rmdir(self.folder)

    def _output_folders(self) -> list[str]:
        if not os.path.exists(self._outputs):
            return []
        return os.fsdecode(Path(self._outputs).read_bytes()).split("\0")
