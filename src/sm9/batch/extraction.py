"""Issuing keys in batches."""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import TypeVar, cast

from sm9.arguments import Identity, as_hid
from sm9.batch.dispatch import Plan
from sm9.batch.rows import Keyed, Keys, class_of
from sm9.errors import Error
from sm9.keys.base import PublicPointKey
from sm9.keys.encryption import EncryptKey, EncryptMasterKey
from sm9.keys.issued import MasterKey, extraction_of, issue
from sm9.keys.signing import SignKey, SignMasterKey

U = TypeVar("U", bound=SignKey | EncryptKey)


def extract(
    master: Keys[MasterKey[PublicPointKey, U]],
    identities: Iterable[Identity],
    *,
    hid: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[U | Error]:
    """Issue a key to each identity. `hid` defaults to 1 for signing and 3 for encryption."""
    if (found := class_of(master, identities, SignMasterKey, EncryptMasterKey)) is None:
        return []
    cls = cast("type[MasterKey[PublicPointKey, U]]", found)
    operation, default_hid = extraction_of(cls)
    purpose = default_hid if hid is None else as_hid(hid)
    keyed = Keyed(cls, master, identities)
    rows = keyed.rows(MasterKey.to_bytes, operation.check)
    points = Plan(engine, executor).run(operation, rows, purpose)
    return keyed.finish(rows, points, lambda key, name, point: issue(key, point, name, purpose))
