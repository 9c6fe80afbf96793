"""One member of a joint centre: its secrets, their file, and its answers."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor

from sm9 import engines
from sm9.arguments import Identity, as_fields, as_identity
from sm9.batch import Runner
from sm9.choices import EngineName
from sm9.errors import Error, FormatError
from sm9.joint import container
from sm9.joint.committee import read_group
from sm9.joint.group import Group, hid_for
from sm9.joint.protocol import ANSWER, Applicant, MemberSecrets
from sm9.keys import KeyData, Password, as_key, point_of, sm2_signer_of
from sm9.protocols import each, sharing
from sm9.sm2 import PrivateKey, PublicKey


def read_member_header(body: bytes) -> tuple[Group, str]:
    """Return what a member file shows without its password: the group, and the member's name."""
    record, number, _ = container.unpack(body, 3)
    group = Group(read_group(record))
    if len(number) != 1 or not 1 <= number[0] <= len(group.names):
        raise FormatError("its number is not that of a member")
    return group, group.names[number[0] - 1]


def _check_request(request: object) -> Applicant:
    identity, recipient = as_fields(request, "identity", "sm2_public")
    return as_identity(identity), point_of(as_key(PublicKey, recipient)).value  # type: ignore[arg-type]


class Member:
    """A share of the master key, with the seeds and the signing key that go with it.

    Get one from `Member.load` or `sm9.joint.deal`.
    """

    __slots__ = ("_group", "_secrets", "_signing_key", "_tables")

    def __init__(
        self, group: Group, name: str, share: bytes, signing_key: PrivateKey, seeds: bytes
    ) -> None:
        record, index = group._record, group.names.index(name) + 1
        committee, sets = record.committee, record.committee.seeds_of(index)
        # Masks repeat, so answers from a wrong share could reveal secrets.
        claim = committee.curve, record.commitments, {index: container.pieces(share, 32, 1)[0]}
        if not engines.run(sharing.are_consistent, *claim):
            raise FormatError("the share does not match the group's commitments")
        if point_of(signing_key.public_key()).value != record.roster[index - 1]:
            raise FormatError("the signing key is not the one in the group")
        held = dict(zip(sets, container.pieces(seeds, 32, len(sets))))
        signer, z = sm2_signer_of(signing_key), record.z[index - 1]
        self._group, self._signing_key = group, signing_key
        self._secrets = MemberSecrets(committee, record.epoch, index, share, held, signer, z)

    @classmethod
    def load(cls, data: KeyData, password: Password = None) -> "Member":
        """Read a member file, and check its share against the group's commitments."""
        with container.reading(data, container.MEMBER) as body:
            group, name = read_member_header(body)
            share, signing_key, seeds = container.unlock(body, 3, password)
            return cls(group, name, share, PrivateKey.load(signing_key.hex()), seeds)

    def to_pem(self, password: Password = None) -> bytes:
        """Return the member file, encrypted as a master key is if there is a password."""
        own = self._secrets
        public = self._group._record.encode(), bytes([own.index])
        secrets = own.share, self._signing_key.to_bytes(), b"".join(own.seeds.values())
        return container.lock(container.MEMBER, public, secrets, password)

    @property
    def group(self) -> Group:
        """The group that this is a member of."""
        return self._group

    @property
    def name(self) -> str:
        """This member's name in the group."""
        return self._group.names[self._secrets.index - 1]

    def answer(
        self, identity: Identity, sm2_public: PublicKey | KeyData, *, hid: int | None = None
    ) -> bytes:
        """Return this member's part of an identity's key, which only the SM2 key's holder reads.

        Call it only once this member's own records say that the SM2 key is that identity's.
        """
        row = _check_request((identity, sm2_public))
        return ANSWER.call(self._secrets, row, hid_for(self._group, hid))

    def answer_many(
        self,
        requests: Iterable[tuple[Identity, PublicKey | KeyData]],
        *,
        hid: int | None = None,
        engine: EngineName = "auto",
        executor: Executor | None = None,
    ) -> list[bytes | Error]:
        """Answer each (identity, sm2_public), with its error in the place of one that fails."""
        rows = each(_check_request, list(requests), wrong_types=True)
        keys = [self._secrets] * len(rows)
        return Runner(engine, executor).run(ANSWER, keys, rows, hid_for(self._group, hid))

    def precompute(self) -> "Member":
        """Build the tables for answering now, and return the member."""
        self._tables = ANSWER.precompute(self._secrets)
        return self

    def __reduce__(self) -> tuple[Callable[[bytes], "Member"], tuple[bytes]]:
        return self.load, (self.to_pem(),)

    def __repr__(self) -> str:
        return f"<Member {self.name}, epoch {self._group.epoch[:16]}>"
