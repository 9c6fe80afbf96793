"""A participant's two folders: its private state, and its copy of the ceremony's messages."""

import contextlib
import os
from pathlib import Path

from sm9.cli import errors
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import keys
from sm9.cli.files.outputs import Output, write_together
from sm9.cli.files.passwords import Passwords
from sm9.formats.joint import container, messages
from sm9.formats.joint.messages import Plan
from sm9.joint import participant
from sm9.joint.participant import Participant
from sm9.joint.transcript import FirstRound, SecondRound


def _load_plan(data: bytes) -> Plan:
    _, body = container.from_pem(data, container.PLAN)
    with container.reading(container.PLAN):
        return messages.decode_plan(body)


def is_inside(path: str, folder: str) -> bool:
    return Path(path).resolve().is_relative_to(Path(folder).resolve())


class Messages:
    """The public files. Each is named for its sender and its round."""

    def __init__(self, folder: str) -> None:
        self.folder, self.plan_path = folder, os.path.join(folder, "plan.pem")

    def plan(self) -> Plan:
        return keys.load(_load_plan, self.plan_path)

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


class State:
    """The secrets, and a copy of each message that was sent, so that no round gets two."""

    def __init__(self, folder: str, mail: Messages) -> None:
        if is_inside(folder, mail.folder):
            raise Failure("the state is secret, so --state must lie outside the --messages folder")
        self._folder, self._mail = folder, mail
        self.path = os.path.join(folder, "secrets.pem")

    def _copy(self, number: int) -> str:
        return os.path.join(self._folder, f"round-{number}.pem")

    def has_started(self, plan: Plan, name: str) -> bool:
        if not os.path.exists(self.path):
            if any(os.path.exists(self._copy(number)) for number in (2, 3)):
                raise Failure(f"{show_path(self._folder)} has been used; name a new folder")
            return False
        with errors.about(self.path):
            _, body = container.from_pem(keys.load(bytes, self.path), container.STATE)
            if participant.read_header(body)[:2] != (plan, name):
                raise Failure(
                    f"{show_path(self._folder)} is the state of another plan or participant; "
                    "name a new folder"
                )
        return True

    def start(self, own: Participant, password: str | None) -> None:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        secrets = Output(self.path, private=True), own.to_pem(password)
        write_together([(Output(self._copy(1)), own.announce()), secrets])

    def load(self, passwords: Passwords) -> Participant:
        if not os.path.exists(self.path):
            raise Failure(
                f"{show_path(self._folder)} holds no ceremony's state; `sm9 joint start` makes it, "
                "and `sm9 joint finish` deletes it once it has written its files"
            )
        return keys.load(Participant.load, self.path, passwords)

    def first_round(self, own: Participant) -> FirstRound:
        first = FirstRound(own.plan, self._mail.of_round(own.plan, 1))
        own.recognise(first)
        return first

    def second_round(self, own: Participant) -> SecondRound:
        """A valid round 2 message of its own shows that the operator confirmed this round 1."""
        return SecondRound(self.first_round(own), self._mail.of_round(own.plan, 2))

    def keep(self, number: int, message: bytes) -> None:
        """Record a round's message, unless an earlier run did so for the same earlier messages."""
        if not os.path.exists(path := self._copy(number)):
            Output(path, key=True).write(message)
        kept, new = (container.from_pem(data)[1] for data in (keys.load(bytes, path), message))
        if messages.header(kept) != messages.header(new):
            raise Failure(
                f"a round {number} message has been made here already, from other round "
                f"{number - 1} messages than these; put those back, or begin again with a new plan"
            )

    def send(self, name: str, number: int) -> str:
        """Put the recorded message among the public ones, and return its path."""
        Output(path := self._mail.path(name, number)).write(keys.load(bytes, self._copy(number)))
        return path

    def delete(self) -> None:
        os.unlink(self.path)
        with contextlib.suppress(OSError):  # The rest is public, and the folder may hold more.
            for path in filter(os.path.exists, map(self._copy, container.ROUNDS)):
                os.unlink(path)
            os.rmdir(self._folder)
