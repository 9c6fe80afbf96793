"""Wrapping keys in batches."""

from collections.abc import Iterable
from concurrent.futures import Executor

from sm9.batch.dispatch import Plan
from sm9.batch.rows import Keyed, Keys
from sm9.errors import Error
from sm9.keys.base import point_of
from sm9.keys.encryption import EncryptKey
from sm9.keys.issued import proven_record
from sm9.keys.signing import SignKey
from sm9.keys.sm2 import PublicKey
from sm9.protocols.wrapping import WRAP


def wrap(
    public: Keys[PublicKey],
    user_keys: Iterable[SignKey | EncryptKey],
    *,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Return the file of each user key, wrapped to an SM2 public key."""
    rows = Keyed(PublicKey, public, user_keys).rows(point_of, proven_record)
    return Plan(engine, executor).run(WRAP, rows, None)
