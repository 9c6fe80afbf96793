"""The keys that the server holds, and the tasks for them. Nothing is kept for an identity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import sm9
from sm9.joint import Member
from sm9.keys import implicit_key
from sm9.service.access.policy import Caller
from sm9.service.wire import Refusal

I_co = TypeVar("I_co", covariant=True)

_SMALL_BATCH = 8  # Enough items for the kernels that only batches use.


class ServedKey:
    """A master key, or a member's share of one, with the hid that it serves.

    Clients never choose the hid, so no scope reaches the keys of another scheme.
    """

    def __init__(self, secret: sm9.SignMasterKey | sm9.EncryptMasterKey | Member, hid: int) -> None:
        self.secret, self.hid = secret, hid
        self.public = (secret.group if isinstance(secret, Member) else secret).public_key()
        self.fingerprint = self.public.fingerprint()
        self.is_precomputed = False

    @property
    def master(self) -> sm9.SignMasterKey | sm9.EncryptMasterKey:
        assert not isinstance(self.secret, Member)
        return self.secret

    def precompute(self) -> None:
        """Build the tables, and compile the kernels, for every operation."""
        self.secret.precompute()
        if isinstance(self.secret, Member):  # Nobody can read these answers.
            request = b"anyone", sm9.sm2.PrivateKey.generate().public_key()
            self.secret.answer(*request)
            self.secret.answer_many([request] * _SMALL_BATCH)
        else:  # The tables of one implicit key serve all identities.
            self.public.precompute()
            self._any_user = implicit_key(self.secret, b"anyone", self.hid).precompute()
        self.is_precomputed = True


ServedKeys = Mapping[str, Sequence[ServedKey]]
"""For each scheme, the current master key and then the earlier ones."""


def choose(keys: Sequence[ServedKey], fingerprint: str | None, only_reads: bool) -> ServedKey:
    """Return the master key that an item names, or else the current one."""
    if fingerprint is None:
        return keys[0]
    named = next((key for key in keys if key.fingerprint == fingerprint.lower()), None)
    if named is None:
        raise Refusal(400, "master: no master key has this fingerprint; /v1/keys lists them")
    if named is not keys[0] and not only_reads:
        raise Refusal(403, "an earlier master key only verifies and opens; omit the `master` field")
    return named


@dataclass(slots=True)
class Task(Generic[I_co]):
    """A valid item that its caller may ask for, and the key that serves it."""

    item: I_co
    caller: Caller
    key: ServedKey
