"""What a key file holds, whatever its layout."""

import enum
from dataclasses import dataclass, field

from sm9.primitives import sm3


class Kind(enum.Enum):
    """The role of a key. The value is its name in messages."""

    SIGN_MASTER = "SM9 signing master key"
    SIGN_PUBLIC = "SM9 signing master public key"
    SIGN_USER = "SM9 signing user key"
    ENCRYPT_MASTER = "SM9 encryption master key"
    ENCRYPT_PUBLIC = "SM9 encryption master public key"
    ENCRYPT_USER = "SM9 encryption user key"
    SM2_PRIVATE = "SM2 private key"
    SM2_PUBLIC = "SM2 public key"


@dataclass(frozen=True)
class KeyRecord:
    """The content of a key file. Points are validated, and written x + y with no prefix."""

    kind: Kind
    value: bytes = field(repr=False)
    """A 32-byte scalar for a master or SM2 private key, else a point."""
    public: bytes | None = None
    """The (master) public key stored beside a private one, if any."""
    identity: bytes | None = None
    hid: int | None = None


def fingerprint_of(public: bytes) -> str:
    """Return the SM3 digest, in hex, of a public point x + y in its uncompressed encoding."""
    return sm3.new(b"\x04" + public).hexdigest()
