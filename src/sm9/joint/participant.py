"""A participant's secrets during a ceremony, the messages that it makes with them, and `deal`.

A participant must send only one message in each round, so its caller keeps what it has sent.
"""

import contextlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from sm9 import EncryptMasterKey, SignMasterKey, engines
from sm9.arguments import as_integer
from sm9.errors import DecryptionError, FormatError
from sm9.joint import container, transcript
from sm9.joint.committee import MOST_MEMBERS, MOST_TOLERATED, Committee
from sm9.joint.group import Group
from sm9.joint.member import Member
from sm9.joint.transcript import FirstRound, Plan, SecondRound, blaming
from sm9.keys import KeyData, Password, point_of, public_key_of
from sm9.protocols import N, nonces, sharing
from sm9.sm2 import PrivateKey, PublicKey

_OTHER_KEY = "the plan was made from another key, split or epoch than this one"


@dataclass(repr=False)
class OldShare:
    """What a dealer has of an existing key: a share, or as number 0 the whole of it."""

    commitments: tuple[bytes, ...]
    number: int
    value: bytes
    epoch: bytes = b""


def whole_key(master: SignMasterKey | EncryptMasterKey) -> OldShare:
    return OldShare((point_of(master.public_key()).value,), 0, master.to_bytes())


def share_of(member: Member, plan: Plan, name: str) -> OldShare | None:
    """Check that this is the old member `name` of a refresh, and return its share if it deals."""
    own = member._secrets
    if own.epoch != plan.previous:
        raise FormatError(_OTHER_KEY)
    if member.name != name:
        raise FormatError(f"this is the member file of {member.name}, not of {name}")
    share = OldShare(member.group._record.commitments, own.index, own.share, own.epoch)
    return share if name in plan.dealers else None


def sign_as_old_member(member: Member, announcement: bytes) -> bytes:
    """Return the file of a round 1 message in a refresh, with its sender's signature added."""
    digest = transcript.old_member_digest(container.from_pem(announcement)[1])
    signature = member._signing_key.sign(digest, format="raw")
    return announcement + container.to_pem(container.OLD_SIGNATURE, container.pack(signature))


def _constant(plan: Plan, name: str, held: OldShare | None) -> bytes:
    """Return the constant term of a dealer's polynomial: random, or else λj·sj."""
    if held is None:
        return nonces.random_scalars(N, 1)[0]
    number, weight = plan.weight_of(name)
    if (held.commitments, held.epoch) != (plan.source, plan.previous):
        raise FormatError(_OTHER_KEY)
    if held.number != number:
        raise FormatError(f"this is share {held.number}, but the plan gives {name} share {number}")
    return engines.run(sharing.weighted_sum, [weight], [held.value])


def _seed_digest(seed: bytes) -> bytes:
    return container.digest("seed", seed)


def read_state_header(body: bytes) -> tuple[Plan, str]:
    """Return what a state file shows without its password: the plan, and whose state it is."""
    fields = container.unpack(body, 3)
    plan, name = transcript.read_plan(fields[0]), fields[1].decode(errors="replace")
    if name not in plan.participants:
        raise FormatError("its name is not in its plan")
    return plan, name


@dataclass(frozen=True, repr=False)
class Participant:
    plan: Plan
    name: str
    signing_key: PrivateKey
    encryption_key: PrivateKey
    commitments: Sequence[bytes]
    values: Sequence[bytes]
    """A dealer's value for each member."""

    @classmethod
    def start(cls, plan: Plan, name: str, held: OldShare | None) -> "Participant":
        if name not in plan.participants:
            raise FormatError(f"the plan names {', '.join(plan.participants)}, and not {name!r}")
        if (held is not None) != (bool(plan.source) and name in plan.dealers):
            raise FormatError("a dealer of an existing key must give its part, and nobody else")
        committee, keys = plan.committee, (PrivateKey.generate(), PrivateKey.generate())
        if name not in plan.dealers:
            return cls(plan, name, *keys, (), ())
        shape = committee.tolerate + 1, len(committee.names)
        dealt = engines.run(sharing.deal, committee.curve, _constant(plan, name, held), *shape)
        return cls(plan, name, *keys, *dealt)

    @classmethod
    def load(cls, data: KeyData, password: Password = None) -> "Participant":
        with container.reading(data, container.STATE) as body:
            plan, name = read_state_header(body)
            signing, encryption, commitments, values = container.unlock(body, 4, password)
            keys = PrivateKey.load(signing.hex()), PrivateKey.load(encryption.hex())
            committee, deals = plan.committee, name in plan.dealers
            terms, members = (committee.tolerate + 1, len(committee.names)) if deals else (0, 0)
            points = container.points(committee.curve, commitments, terms)
            return cls(plan, name, *keys, points, container.pieces(values, 32, members))

    def to_pem(self, password: Password = None) -> bytes:
        public = self.plan.encode(), self.name.encode()
        keys = self.signing_key.to_bytes(), self.encryption_key.to_bytes()
        dealt = b"".join(self.commitments), b"".join(self.values)
        return container.lock(container.STATE, public, (*keys, *dealt), password)

    def _announcement(self) -> bytes:
        keys = [point_of(key.public_key()).value for key in (self.signing_key, self.encryption_key)]
        promise = self.plan.promise_of(self.name, self.commitments)
        return container.pack(self.name.encode(), self.plan.digest(), *keys, promise)

    def announce(self) -> bytes:
        """Return the message of round 1."""
        return container.to_pem(container.ROUNDS[1], self._announcement())

    def check_own_message(self, first: FirstRound) -> None:
        """Refuse a swapped message of one's own. If everyone got the swap, no code shows it."""
        with blaming(1, self.name):
            if first.messages[self.name].body != self._announcement():
                raise FormatError("it is not the one that was made here")

    def deal(self, first: FirstRound) -> bytes:
        """Return the message of round 2. Call it only once round 1 is authenticated."""
        self.check_own_message(first)
        committee, index = self.plan.committee, self.plan.index_of(self.name)
        seeds = {absent: secrets.token_bytes(32) for absent in committee.seeds_drawn_by(index)}
        digests = b"".join(map(_seed_digest, seeds.values()))
        fields = [self.name.encode(), first.digest, b"".join(self.commitments), digests]
        for i, name in enumerate(committee.names, 1):
            held = [seed for absent, seed in seeds.items() if i not in absent]
            parcel = b"".join([first.address(self.name, name), *self.values[i - 1 : i], *held])
            recipient = public_key_of(PublicKey, first.messages[name].encryption_key)
            fields.append(recipient.encrypt(parcel))
        signature = self.signing_key.sign(transcript.dealing_digest(fields), format="raw")
        return container.to_pem(container.ROUNDS[2], container.pack(*fields, signature))

    def _open(self, second: SecondRound, sender: str, count: int) -> Sequence[bytes]:
        """Return the `count` secrets in a sender's parcel for this member."""
        parcel = second.messages[sender].parcels[self.plan.index_of(self.name) - 1]
        with contextlib.suppress(DecryptionError, FormatError):
            address, *content = container.pieces(self.encryption_key.decrypt(parcel), 32, count + 1)
            if address == second.first.address(sender, self.name):
                return content
        raise FormatError(f"what it encrypted to {self.name} cannot be read")

    def _receive(self, second: SecondRound) -> tuple[bytes, bytes]:
        """Check what was sent to this member, and return its share and its seeds."""
        self.check_own_message(second.first)
        plan, committee, index = self.plan, self.plan.committee, self.plan.index_of(self.name)
        values: list[bytes] = []
        seeds: dict[tuple[int, ...], bytes] = {}
        for sender, message in second.messages.items():
            drawn = committee.seeds_drawn_by(plan.index_of(sender))
            due = {t: digest for t, digest in zip(drawn, message.seed_digests) if index not in t}
            deals = int(sender in plan.dealers)
            with blaming(2, sender):
                content = self._open(second, sender, deals + len(due))
                if deals:
                    claim = committee.curve, message.commitments, {index: content[0]}
                    if not engines.run(sharing.are_consistent, *claim):
                        raise FormatError(f"its value for {self.name} fails its commitments")
                    values.append(content[0])
                if [*map(_seed_digest, content[deals:])] != [*due.values()]:
                    raise FormatError(f"a seed for {self.name} does not match its published digest")
            seeds.update(zip(due, content[deals:]))
        share = engines.run(sharing.weighted_sum, [1] * len(values), values)
        return share, b"".join(seeds[absent] for absent in committee.seeds_of(index))

    def confirm(self, second: SecondRound) -> bytes:
        """Return a member's message of round 3, if all that it was sent is right."""
        self._receive(second)
        epoch = second.record.epoch
        fields = self.name.encode(), epoch, self.signing_key.sign(epoch, format="raw")
        return container.to_pem(container.ROUNDS[3], container.pack(*fields))

    def activate(self, second: SecondRound, group: Group) -> Member:
        """Return this participant as a member of the group that the ceremony has made."""
        share, seeds = self._receive(second)
        return Member(group, self.name, share, self.signing_key, seeds)


def deal(
    master: SignMasterKey | EncryptMasterKey, count: int, *, tolerate: int = 1
) -> tuple[Group, list[Member]]:
    """Share a master key among `count` members, of which any 2·tolerate + 1 issue its keys.

    This process sees every secret. The ceremony of `sm9 joint` does without such a dealer.
    """
    if not isinstance(master, SignMasterKey | EncryptMasterKey):
        raise TypeError(f"master must be an SM9 master key, not {type(master).__name__}")
    tolerate = as_integer(tolerate, "tolerate", 1, MOST_TOLERATED)
    count = as_integer(count, "the count of members", 2 * tolerate + 1, MOST_MEMBERS)
    names = tuple(f"member-{i}" for i in range(1, count + 1))
    scheme, whole = "sign" if isinstance(master, SignMasterKey) else "encrypt", whole_key(master)
    plan = Plan(Committee(scheme, tolerate, names), ("dealer",), b"\0", whole.commitments)
    members = [Participant.start(plan, name, None) for name in names]
    everyone = [*members, Participant.start(plan, "dealer", whole)]
    first = FirstRound(plan, {p.name: p.announce() for p in everyone})
    second = SecondRound(first, {p.name: p.deal(first) for p in everyone})
    group = second.conclude({p.name: p.confirm(second) for p in members})
    return group, [p.activate(second, group) for p in members]
