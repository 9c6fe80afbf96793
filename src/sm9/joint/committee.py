"""Who the members are, and the public group file."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sm9 import EncryptMasterPublicKey, SignMasterPublicKey
from sm9.arguments import as_choice
from sm9.curves import G1, G2, SM2, Curve
from sm9.errors import FormatError
from sm9.joint import container
from sm9.keys import SM2_DEFAULT_IDENTITY, point_of, public_key_of
from sm9.protocols import sm2_signature
from sm9.sm2 import PublicKey

SCHEMES = {"sign": G2, "encrypt": G1}
"""The curve of each scheme's master public key, and so of its commitments."""
MOST_MEMBERS = 7
MOST_TOLERATED = 2

# A name is part of a file's name on any system, and is read aloud.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,31}")


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if not _NAME.fullmatch(name):
            raise FormatError(
                f"{name[:40]!r} cannot be a participant's name; use up to 32 lower-case ASCII "
                "letters, digits, hyphens and underscores"
            )
        if names.count(name) > 1:
            raise FormatError(f"the name {name!r} is given twice")


def read_names(field: bytes) -> tuple[str, ...]:
    return tuple(field.decode(errors="replace").split(","))


@dataclass(frozen=True)
class Committee:
    """The members, numbered from 1 in this order, and how many of them may cheat."""

    scheme: str
    tolerate: int
    names: tuple[str, ...]

    def __post_init__(self) -> None:
        as_choice(self.scheme, "scheme", SCHEMES)
        if not 1 <= self.tolerate <= MOST_TOLERATED:
            raise FormatError("a joint centre tolerates 1 or 2 cheating members")
        if not self.needed <= len(self.names) <= MOST_MEMBERS:
            raise FormatError(
                f"a joint centre that tolerates {self.tolerate} needs {self.needed} to "
                f"{MOST_MEMBERS} members, not {len(self.names)}"
            )
        check_names(self.names)

    @property
    def curve(self) -> Curve:
        return SCHEMES[self.scheme]

    @property
    def needed(self) -> int:
        return 2 * self.tolerate + 1

    def seeds_of(self, index: int) -> list[tuple[int, ...]]:
        """List the seeds that a member holds, each as the set T of the members that lack it."""
        others = [i for i in range(1, len(self.names) + 1) if i != index]
        return list(itertools.combinations(others, self.tolerate))

    def seeds_drawn_by(self, index: int) -> list[tuple[int, ...]]:
        """List the seeds that a participant draws: those of which it is the first holder."""
        held = self.seeds_of(index) if index else []  # Number 0 only deals, and holds no seed.
        return [absent for absent in held if {*range(1, index)} <= {*absent}]

    def fields(self) -> tuple[bytes, bytes, bytes]:
        return self.scheme.encode(), bytes([self.tolerate]), ",".join(self.names).encode()


def read_committee(scheme: bytes, tolerate: bytes, names: bytes) -> Committee:
    (number,) = container.pieces(tolerate, 1, 1)
    return Committee(scheme[:40].decode(errors="replace"), number[0], read_names(names))


@dataclass
class GroupRecord:
    """The fields of a group file, and what follows from them."""

    committee: Committee
    roster: tuple[bytes, ...]
    """Each member's SM2 signing key."""
    commitments: tuple[bytes, ...]
    """The commitments to the polynomial of the shares. The first is the master public key."""
    transcript: bytes
    """The digest of the ceremony's first two rounds."""
    signatures: tuple[bytes, ...] = ()

    def __post_init__(self) -> None:
        self.epoch = container.digest("epoch", *self._signed_fields())
        """E. It is computed and not stored, so that its signatures cover the whole file."""
        self.public: SignMasterPublicKey | EncryptMasterPublicKey = (
            public_key_of(SignMasterPublicKey, self.commitments[0])
            if self.committee.scheme == "sign"
            else public_key_of(EncryptMasterPublicKey, self.commitments[0])
        )
        self.signers = [point_of(public_key_of(PublicKey, point)) for point in self.roster]
        self.z = [sm2_signature.identity_hash(SM2_DEFAULT_IDENTITY, point) for point in self.roster]

    def _signed_fields(self) -> tuple[bytes, ...]:
        roster, commitments = b"".join(self.roster), b"".join(self.commitments)
        return *self.committee.fields(), roster, commitments, self.transcript

    def encode(self) -> bytes:
        return container.pack(*self._signed_fields(), b"".join(self.signatures))


def read_group(body: bytes) -> GroupRecord:
    """Read a group, validate its fields, and check that every member has signed it."""
    *head, roster, commitments, transcript, signatures = container.unpack(body, 7)
    committee = read_committee(*head)
    record = GroupRecord(
        committee,
        container.points(SM2, roster, len(committee.names)),
        container.points(committee.curve, commitments, committee.tolerate + 1),
        container.pieces(transcript, 32, 1)[0],
        container.pieces(signatures, 64, len(committee.names)),
    )
    for name, point, signature in zip(committee.names, record.roster, record.signatures):
        if not container.is_signed(point, record.epoch, signature):
            raise FormatError(f"the signature of {name} does not match it")
    return record
