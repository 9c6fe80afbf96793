"""Loading a key whose kind is not known in advance."""

from sm9.arguments import Identity
from sm9.keys.base import KeyData, Password, PublicPointKey, read_record
from sm9.keys.encryption import EncryptKey, EncryptMasterKey, EncryptMasterPublicKey
from sm9.keys.issued import UserKey
from sm9.keys.signing import SignKey, SignMasterKey, SignMasterPublicKey
from sm9.keys.sm2 import PrivateKey, PublicKey

AnyKey = (
    SignMasterKey
    | SignMasterPublicKey
    | SignKey
    | EncryptMasterKey
    | EncryptMasterPublicKey
    | EncryptKey
    | PrivateKey
    | PublicKey
)

KEY_CLASSES = {cls._KIND: cls for cls in AnyKey.__args__}


def load_key(
    data: KeyData,
    password: Password = None,
    *,
    identity: Identity | None = None,
    hid: int | None = None,
    master_public: PublicPointKey | KeyData | None = None,
) -> AnyKey:
    """Read any SM9 or SM2 key, or raise FormatError to say why its kind cannot be told.

    The keywords supply what a foreign file of an SM9 user key lacks; other keys ignore them.
    """
    record = read_record(data, password, None)
    cls = KEY_CLASSES[record.kind]
    if issubclass(cls, UserKey):
        return cls._from_record(record, identity, hid, master_public)
    return cls._from_record(record)
