"""SM2 (GB/T 32918): signatures, encryption and key exchange on the recommended curve."""

from sm9.sm2.keys import DEFAULT_IDENTITY, PrivateKey, PublicKey
from sm9.sm2.streams import encrypt_stream

__all__ = ["DEFAULT_IDENTITY", "PrivateKey", "PublicKey", "encrypt_stream"]
