"""A ceremony's plan and messages, and the checks that need no secret. Everyone makes them all."""

import contextlib
import functools
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sm9 import engines, limits
from sm9.curves import SM2, check_point
from sm9.engines import Engine
from sm9.errors import Error, FormatError
from sm9.joint import container
from sm9.joint.committee import Committee, GroupRecord, check_names, read_committee, read_names
from sm9.joint.group import Group
from sm9.protocols import is_zero, sharing

RoundFiles = Mapping[str, bytes]
"""One round's messages, by the name of the participant that each should be from."""

# A relay chooses keys for both sides of a comparison, so it needs only a collision: 2⁸⁰ steps.
CODE_BYTES = 20

_FOLLOWS_ANOTHER = {
    1: "it belongs to another plan",
    2: "its sender saw other round 1 messages than these, so a relay may have swapped keys",
    3: "its sender saw other round 2 messages than these, so someone has sent two versions",
}


@dataclass(frozen=True)
class Plan:
    """Who deals to which members. The defaults are those of a new key."""

    committee: Committee
    dealers: tuple[str, ...]
    share_numbers: bytes = b""
    """The number of each dealer's old share, or 0 for the whole key."""
    source: tuple[bytes, ...] = ()
    """The commitments to the old shares, or the master public key alone."""
    previous: bytes = b""
    """The epoch that a refresh replaces."""
    nonce: bytes = field(default_factory=lambda: secrets.token_bytes(16))

    def __post_init__(self) -> None:
        numbers = self.share_numbers
        if len(self.dealers) > limits.SHARES or len(self.previous) not in (0, 32):
            raise FormatError("one of the plan's fields has the wrong length")
        check_names(self.dealers)
        if not self.source:
            if self.dealers != self.committee.names or numbers or self.previous:
                raise FormatError("every member deals a new key, and nobody else")
        elif len(self.source) == 1:
            if len(self.dealers) != 1 or numbers != b"\0" or self.previous:
                raise FormatError("a whole key has one dealer, its holder")
        elif len(self.dealers) < len(self.source):
            raise FormatError(
                f"the key needs {len(self.source)} of its old holders as dealers, "
                f"not {len(self.dealers)}"
            )
        elif not len(self.dealers) == len(numbers) == len({*numbers} - {0}):
            raise FormatError("each dealer needs a share of its own, numbered from 1")

    @property
    def participants(self) -> list[str]:
        return list(dict.fromkeys([*self.committee.names, *self.dealers]))

    def others(self, name: str) -> list[str]:
        return [other for other in self.participants if other != name]

    def index_of(self, name: str) -> int:
        """Return a member's number, or 0 for a participant that only deals."""
        return self.committee.names.index(name) + 1 if name in self.committee.names else 0

    def weight_of(self, dealer: str) -> tuple[int, int]:
        """Return the number j of a dealer's old share, and Lagrange's λj among the dealers."""
        place = self.dealers.index(dealer)
        return self.share_numbers[place], sharing.weights(self.share_numbers)[place]

    def promise_of(self, dealer: str, commitments: Sequence[bytes]) -> bytes:
        """Return the digest that binds a dealer to its commitments before it sees anyone else's."""
        if not commitments:
            return b""
        index = bytes([self.dealers.index(dealer) + 1])
        return container.digest("commitments", self.digest(), index, *commitments)

    def encode(self) -> bytes:
        dealers, source = ",".join(self.dealers).encode(), b"".join(self.source)
        rest = dealers, self.share_numbers, source, self.previous, self.nonce
        return container.pack(*self.committee.fields(), *rest)

    def digest(self) -> bytes:
        return container.digest("plan", self.encode())


def read_plan(body: bytes) -> Plan:
    *head, dealers, numbers, source, previous, nonce = container.unpack(body, 8)
    committee = read_committee(*head)
    points = container.points(committee.curve, source)
    return Plan(committee, read_names(dealers), numbers, points, previous, nonce)


@contextlib.contextmanager
def blaming(number: int, sender: str) -> Iterator[None]:
    """Name a message's sender in an error about it, though its carrier may be at fault."""
    try:
        yield
    except FormatError as error:
        raise Error(f"the round {number} message from {sender} is refused: {error}") from None


def read_message_header(body: bytes) -> tuple[str, bytes]:
    """Return the sender of any message, and the digest of the step that it follows."""
    if len(fields := container.unpack(body)) < 2:
        raise FormatError("it has the wrong number of fields")
    check_names([sender := fields[0].decode(errors="replace")])
    return sender, container.pieces(fields[1], 32, 1)[0]


@contextlib.contextmanager
def _reading(number: int, name: str, files: RoundFiles, follows: bytes) -> Iterator[bytes]:
    """Yield the body of a participant's message, which must follow the step with this digest."""
    with blaming(number, name):
        _, body = container.from_pem(files.get(name, b""), container.ROUNDS[number])
        sender, digest = read_message_header(body)
        if sender != name:
            raise FormatError(f"it says that it is from {sender}")
        if digest != follows:
            raise FormatError(_FOLLOWS_ANOTHER[number])
        yield body


class Announcement(NamedTuple):
    """The message of round 1, with a participant's fresh public keys."""

    body: bytes
    signing_key: bytes
    encryption_key: bytes
    promise: bytes
    """A dealer's digest of the commitments that it will publish, or else empty."""


def old_member_digest(announcement: bytes) -> bytes:
    """Return what an old member signs in a refresh. The message names the plan and the sender."""
    return container.digest("old member", announcement)


class FirstRound:
    """The checked messages of round 1, which hold the participants' fresh keys.

    Whoever supplies the keys of t + 1 members is dealt the master key. So an operator deals only
    after hearing each other participant's `code`, and in a refresh after `check_old_members`.
    """

    def __init__(self, plan: Plan, files: RoundFiles) -> None:
        self.plan, self._files = plan, files
        self.messages: dict[str, Announcement] = {}
        owners: dict[bytes, str] = {}
        for name in plan.participants:
            with _reading(1, name, files, plan.digest()) as body:
                message = self.messages[name] = Announcement(body, *container.unpack(body, 5)[2:])
                if len(message.promise) != (32 if name in plan.dealers else 0):
                    raise FormatError("a dealer must promise commitments, and nobody else")
                for key in message.signing_key, message.encryption_key:
                    if check_point(SM2, key) in owners:
                        raise FormatError(f"it repeats a key in the message of {owners[key]}")
                    owners[key] = name
        bodies = [message.body for message in self.messages.values()]
        self.digest = container.digest("round 1", plan.encode(), *bodies)

    def code(self, name: str) -> bytes:
        """Return what a participant reads to the others, to show that it has this round 1."""
        return container.digest("code", self.digest, name.encode())[:CODE_BYTES]

    def address(self, sender: str, recipient: str) -> bytes:
        """Return the start of a parcel, which keeps a sender from copying another's parcel."""
        return container.digest("parcel", self.digest, sender.encode(), recipient.encode())

    def check_old_members(self, old: Group, lost: Collection[str]) -> None:
        """Require each old member's signature by its old key, unless its member file is `lost`."""
        for name, point in zip(old.names, old._record.roster):
            if name not in self.messages:
                continue
            with blaming(1, name):
                block = container.second_block(self._files[name], container.OLD_SIGNATURE)
                if block is not None:
                    digest = old_member_digest(self.messages[name].body)
                    if not container.is_signed(point, digest, container.unpack(block, 1)[0]):
                        raise FormatError(f"its signature is not by the old key of {name}")
                elif name not in lost or name in self.plan.dealers:
                    raise FormatError(
                        f"it lacks the signature of the old member {name}, so it may be anyone's. "
                        f"Ask {name} to run `sm9 joint start` again with the old member file as "
                        f"--key. Give --lost {name} only if {name} tells you that this file is "
                        "lost, and is not a dealer"
                    )


class Dealing(NamedTuple):
    """The message of round 2, with the secrets that a participant sends to each member."""

    digest: bytes
    commitments: tuple[bytes, ...]
    seed_digests: tuple[bytes, ...]
    parcels: list[bytes]
    """For each member, the SM2 ciphertext of its value and its seeds."""


def dealing_digest(fields: Sequence[bytes]) -> bytes:
    """Return what a participant signs in round 2, given the fields before the signature."""
    return container.digest("round 2", *fields)


class SecondRound:
    """The checked messages of round 2, and the `record` of the group that they make."""

    def __init__(self, first: FirstRound, files: RoundFiles) -> None:
        self.first, plan = first, first.plan
        self.messages: dict[str, Dealing] = {}
        for name in plan.participants:
            with _reading(2, name, files, first.digest) as body:
                self.messages[name] = self._check(name, body)
        commitments = engines.run(self._add_commitments)
        if any(map(is_zero, commitments)) or plan.source[:1] not in ((), commitments[:1]):
            raise Error("the dealers' commitments do not add up to a sharing of the key")
        digests = [message.digest for message in self.messages.values()]
        roster = tuple(first.messages[name].signing_key for name in plan.committee.names)
        transcript = container.digest("transcript", first.digest, *digests)
        self.record = GroupRecord(plan.committee, roster, commitments, transcript)

    def _check(self, name: str, body: bytes) -> Dealing:
        plan, announced = self.first.plan, self.first.messages[name]
        committee = plan.committee
        *fields, signature = container.unpack(body, 5 + len(committee.names))
        if not container.is_signed(announced.signing_key, dealing_digest(fields), signature):
            raise FormatError("its signature is wrong")
        _, _, points, seeds, *parcels = fields
        commitments = container.points(committee.curve, points)
        if len(commitments) != (committee.tolerate + 1 if name in plan.dealers else 0):
            raise FormatError("its polynomial has the wrong degree")
        if plan.promise_of(name, commitments) != announced.promise:
            raise FormatError("its commitments are not those that it promised in round 1")
        if len(seeds) != 32 * len(committee.seeds_drawn_by(plan.index_of(name))):
            raise FormatError("it has the wrong number of seeds")
        if plan.source and name in plan.dealers:
            old = committee.curve, plan.source, *plan.weight_of(name)
            if commitments[0] != engines.run(sharing.commitment_to, *old):
                raise FormatError("it deals something other than its part of the existing key")
        return Dealing(dealing_digest(fields), commitments, container.pieces(seeds, 32), parcels)

    def _add_commitments(self, engine: Engine) -> tuple[bytes, ...]:
        plan = self.first.plan
        columns: list[Sequence[bytes]] = [self.messages[name].commitments for name in plan.dealers]
        return tuple(functools.reduce(functools.partial(engine.add, plan.committee.curve), columns))

    def conclude(self, files: RoundFiles) -> Group:
        """Return the group, once every member has signed this epoch in round 3."""
        record, signatures = self.record, []
        for name, point in zip(record.committee.names, record.roster):
            with _reading(3, name, files, record.epoch) as body:
                _, _, signature = container.unpack(body, 3)
                if not container.is_signed(point, record.epoch, signature):
                    raise FormatError("its signature is wrong")
            signatures.append(signature)
        return Group(replace(record, signatures=tuple(signatures)))
