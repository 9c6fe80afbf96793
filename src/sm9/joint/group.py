"""What is public of a joint centre, and how a device or a relay checks and combines answers."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

from sm9 import EncryptKey, EncryptMasterPublicKey, SignKey, SignMasterPublicKey, engines, keys
from sm9.arguments import Bytes, Identity, as_bytes, as_fields, as_hid, as_identity, show_identity
from sm9.batch import Runner
from sm9.choices import EngineName
from sm9.errors import Error, FormatError
from sm9.joint import container, protocol
from sm9.joint.committee import GroupRecord, read_group
from sm9.keys import KeyData
from sm9.protocols import (
    all_or_raise,
    each,
    hash_identities,
    on_valid,
    sm2_encryption,
    sm2_signature,
)
from sm9.sm2 import PrivateKey, PublicKey

_BAD_SIGNATURE = "it is for another identity, hid or SM2 key, or it was changed"


class Assembly(NamedTuple):
    """A key, and what was noticed in assembling it."""

    key: SignKey | EncryptKey
    wrong: tuple[str, ...]
    """The members that signed a wrong answer. It is empty if the group tolerates two."""
    ignored: tuple[str, ...]
    """Why each answer that no member had signed for this request was left out."""


class PendingKey:
    """One identity's answers, each with its title in messages, and what is known of them so far."""

    def __init__(
        self, identity: bytes, given: Sequence[tuple[str, bytes]], recipient: PrivateKey | PublicKey
    ) -> None:
        self.identity, self.given, self.h = identity, given, b""
        self.d = recipient.to_bytes() if isinstance(recipient, PrivateKey) else b""
        self.to = recipient.public_key() if isinstance(recipient, PrivateKey) else recipient
        self.signed: list[protocol.SignedAnswer] = []
        self.ignored: list[str] = []
        self.parts: dict[int, protocol.Part] = {}
        self.key: SignKey | EncryptKey | None = None
        self.point = b""
        self.agreeing: list[int] = []


def _check_item(item: object, kind: type[PrivateKey | PublicKey] = PrivateKey) -> PendingKey:
    last_field = "sm2_private" if kind is PrivateKey else "sm2_public"
    identity, answers, recipient = as_fields(item, "identity", "answers", last_field)
    if isinstance(answers, str | Bytes) or not isinstance(answers, Iterable):
        raise TypeError("answers must be a list, with the bytes of each member's answer")
    titled = [(f"answer {i}", as_bytes(answer, "an answer")) for i, answer in enumerate(answers, 1)]
    return PendingKey(as_identity(identity), titled, keys.as_key(kind, recipient))  # type: ignore[arg-type, type-var]


class Assembler:
    """Checks and combines a group's answers. Each step is one batch for all the identities."""

    def __init__(self, group: "Group", hid: int | None, runner: Runner | None = None) -> None:
        self._record, self._committee = group._record, group._record.committee
        self._runner, self._hid = runner or Runner("auto", None), hid_for(group, hid)
        self._local = self._runner.local_engine

    def check_signatures(self, batch: Sequence[PendingKey]) -> None:
        """Sort each item's answers into `signed` and `ignored`. This needs no secret."""
        record, claims, rows = self._record, [], []
        identities = [item.identity for item in batch]
        hashes = engines.run(hash_identities, identities, self._hid, named=self._local)
        for item, h in zip(batch, hashes):
            item.h, label = h, protocol.label_of(record.epoch, h, keys.point_of(item.to).value)
            for title, data in item.given:
                try:
                    answer = protocol.read_answer(data, record)
                except FormatError as error:
                    item.ignored.append(f"{title} was ignored: {error}")
                    continue
                i = answer.member
                digest = protocol.signed_digest(record.z[i - 1], label, i, answer.ciphertext)
                rows.append((digest, answer.signature))
                claims.append((item, title, answer))
        signers = [record.signers[answer.member - 1] for _, _, answer in claims]
        verdicts = self._runner.run(sm2_signature.VERIFY, signers, rows, False)
        for (item, title, answer), verdict in zip(claims, verdicts):
            if verdict is True:
                item.signed.append(answer)
            else:
                item.ignored.append(f"{title} was ignored: {_BAD_SIGNATURE}")

    def _decrypt(self, batch: Sequence[PendingKey]) -> None:
        """Keep the part of each member whose answers all hold the same valid one."""
        d = [item.d for item in batch for _ in item.signed]
        rows = [answer.ciphertext for item in batch for answer in item.signed]
        opened = iter(self._runner.run(sm2_encryption.DECRYPT, d, rows, None))
        scheme, local = self._committee.scheme, self._local
        for item in batch:
            said: dict[int, set[bytes]] = {answer.member: set() for answer in sorted(item.signed)}
            for answer, plain in zip(item.signed, opened):
                said[answer.member].add(b"" if isinstance(plain, Error) else plain)
            for member, (plain, *others) in said.items():
                if others:
                    continue
                with contextlib.suppress(FormatError):
                    item.parts[member] = engines.run(protocol.read_part, scheme, plain, named=local)

    def _combine(self, trials: Sequence[tuple[PendingKey, Sequence[int]]]) -> list[bytes | Error]:
        rows = [{i: item.parts[i] for i in members} for item, members in trials]
        h = [item.h for item, _ in trials]
        return self._runner.run(protocol.COMBINE, h, rows, self._committee.scheme)

    def _find_keys(self, batch: Sequence[PendingKey]) -> None:
        """Try subsets of 2t + 1 parts, until a pairing shows that one gives the identity's key."""
        cls: type[SignKey | EncryptKey]
        cls = SignKey if self._committee.scheme == "sign" else EncryptKey
        public = self._record.public
        left = {item: itertools.combinations(item.parts, self._committee.needed) for item in batch}
        while trials := [
            (item, members)
            for item in batch
            if item.key is None and (members := next(left[item], None))
        ]:
            for (item, members), point in zip(trials, self._combine(trials)):
                if isinstance(point, Error):
                    continue
                # The point is a sum of validated ones, so it needs none of the checks in `load`.
                key = keys.user_key_of(cls, point, item.identity, self._hid, public)
                if not keys.misissued(key, self._local):
                    item.key, item.point, item.agreeing = key, point, list(members)

    def _check_other_answers(self, batch: Sequence[PendingKey]) -> None:
        """With t = 1, add to `agreeing` each right answer that was not needed for the key.

        Two right answers and the key fix the third, so an answer is right just if it gives the
        same key with two of those that passed.
        """
        trials = [
            (item, [*item.agreeing[:2], member])
            for item in batch
            for member in item.parts
            if item.key is not None and member not in item.agreeing
        ]
        for (item, members), point in zip(trials, self._combine(trials)):
            if point == item.point:
                item.agreeing.append(members[-1])

    def assemble(self, batch: Sequence[PendingKey], blame: bool = True) -> list[Assembly | Error]:
        """Return each item's key. With `blame`, also name the members whose answers are wrong."""
        self.check_signatures(batch)
        self._decrypt(batch)
        self._find_keys(batch)
        if blame := blame and self._committee.tolerate == 1:  # Two liars' errors can cancel.
            self._check_other_answers(batch)
        return [self._result(item, blame) for item in batch]

    def _result(self, item: PendingKey, blame: bool) -> Assembly | Error:
        signers = {a.member: self._committee.names[a.member - 1] for a in sorted(item.signed)}
        if item.key is not None:
            wrong = [name for i, name in signers.items() if blame and i not in item.agreeing]
            return Assembly(item.key, tuple(wrong), tuple(item.ignored))
        names, identity = ", ".join(signers.values()), show_identity(item.identity)
        if len(signers) >= (needed := self._committee.needed):
            return FormatError(
                f"no {needed} of the answers from {names} give the key of {identity}, so at least "
                "one is wrong; ask the other members too"
            )
        found = f"only from {names}" if names else "from none"
        cause = f"the key of {identity} needs answers from {needed} members, but has them {found}"
        return FormatError("; ".join([cause, *dict.fromkeys(item.ignored[:10])]))


class Group:
    """The members of a joint centre in one epoch, and their master public key."""

    __slots__ = ("_record",)

    def __init__(self, record: GroupRecord) -> None:
        if not isinstance(record, GroupRecord):
            raise TypeError("get a Group from Group.load or sm9.joint.deal")
        self._record = record

    @classmethod
    def load(cls, data: KeyData) -> "Group":
        """Read a group file, and check that every member has signed it."""
        with container.reading(data, container.GROUP) as body:
            return cls(read_group(body))

    def to_pem(self) -> bytes:
        """Return the group file, which is public."""
        return container.to_pem(container.GROUP, self._record.encode())

    def public_key(self) -> SignMasterPublicKey | EncryptMasterPublicKey:
        """Return the master public key, an ordinary one, which a refresh keeps."""
        return self._record.public

    @property
    def epoch(self) -> str:
        """The digest, in hex, of the group and of the ceremony that made it."""
        return self._record.epoch.hex()

    @property
    def names(self) -> tuple[str, ...]:
        """The members' names, in the order of their numbers."""
        return self._record.committee.names

    @property
    def tolerate(self) -> int:
        """How many members may cheat. A key needs answers from twice as many, and one more."""
        return self._record.committee.tolerate

    def assemble(
        self,
        identity: Identity,
        answers: Iterable[Bytes],
        sm2_private: PrivateKey | KeyData,
        *,
        hid: int | None = None,
    ) -> SignKey | EncryptKey:
        """Return the identity's key, from the answers in any order, or raise FormatError.

        Bad answers are passed over, and the key is checked against the master public key.
        """
        item = _check_item((identity, answers, sm2_private))
        (result,) = all_or_raise(Assembler(self, hid).assemble([item], blame=False))
        return result.key

    def assemble_many(
        self,
        items: Iterable[tuple[Identity, Iterable[Bytes], PrivateKey | KeyData]],
        *,
        hid: int | None = None,
        engine: EngineName = "auto",
        executor: Executor | None = None,
    ) -> list[Assembly | Error]:
        """Assemble each (identity, answers, sm2_private), and say which members lied."""
        assembler = Assembler(self, hid, Runner(engine, executor))
        return on_valid(assembler.assemble, each(_check_item, list(items), wrong_types=True))

    def signed_answers(
        self,
        items: Iterable[tuple[Identity, Iterable[Bytes], PublicKey | KeyData]],
        *,
        hid: int | None = None,
    ) -> list[dict[str, bytes] | Error]:
        """For each (identity, answers, sm2_public), return the validly signed answers by name.

        This is all that a relay can check. It does not show that what an answer holds is right.
        """
        assembler = Assembler(self, hid)

        def by_name(batch: list[PendingKey]) -> list[dict[str, bytes]]:
            assembler.check_signatures(batch)
            return [{self.names[a.member - 1]: a.encode() for a in sorted(i.signed)} for i in batch]

        checked = each(_check_item, list(items), itertools.repeat(PublicKey), wrong_types=True)
        return on_valid(by_name, checked)

    def __eq__(self, other: object) -> bool:
        return self.epoch == other.epoch if isinstance(other, Group) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.epoch)

    def __reduce__(self) -> tuple[Callable[[bytes], "Group"], tuple[bytes]]:
        return self.load, (self.to_pem(),)

    def __repr__(self) -> str:
        return f"<Group of {', '.join(self.names)}, epoch {self.epoch[:16]}>"


# The commands and the service use these. They are not methods, which users would take as public.


def record_of(group: Group) -> GroupRecord:
    return group._record


def hid_for(group: Group, hid: int | None) -> int:
    default = 1 if group._record.committee.scheme == "sign" else 3
    return default if hid is None else as_hid(hid)
