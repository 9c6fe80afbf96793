"""The key classes, and the adapter of each operation that they offer.

The classes are public as `sm9.…`. This module adds what the applications need beyond them.
"""

from sm9.keys import encryption, shares, signing
from sm9.keys.adapter import Adapter
from sm9.keys.base import (
    Key,
    KeyData,
    Password,
    PublicPointKey,
    kind_of,
    point_of,
    public_key_of,
    record_of,
)
from sm9.keys.issued import AnyUserKey, MasterKey, UserKey, implicit_key, misissued, user_key_of
from sm9.keys.loading import KEY_CLASSES, AnyKey, combine_named
from sm9.keys.sessions import take
from sm9.keys.sm2 import DEFAULT_IDENTITY as SM2_DEFAULT_IDENTITY
from sm9.keys.sm2 import signer_of as sm2_signer_of
from sm9.keys.wrapping import as_key
