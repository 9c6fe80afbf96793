"""The key centre of one scheme: a master key, its hid, and the user keys in active use."""

import functools
from typing import Any

from sm9 import batch
from sm9.protocols.columns import only
from sm9.service import limits


class Centre:
    """Clients never choose the hid, so no scope reaches the keys of another scheme."""

    def __init__(self, master: Any, hid: int, engine: str) -> None:
        self.master = master
        self.public = master.public_key()
        self.hid = hid

        # GAPS's active ID cache. A key that stays here keeps the tables that it has earned.
        @functools.lru_cache(maxsize=limits.USER_KEYS)
        def user_key(identity: bytes) -> Any:
            return only(batch.extract(master, [identity], hid=hid, engine=engine))

        self.user_key = user_key
