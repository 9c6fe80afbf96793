"""SM2 (GB/T 32918): signatures, encryption and key exchange on the recommended curve."""

from sm9.envelope.streams import encrypt_stream_sm2 as encrypt_stream
from sm9.keys.sm2 import DEFAULT_IDENTITY, PrivateKey, PublicKey

__all__ = ["DEFAULT_IDENTITY", "PrivateKey", "PublicKey", "encrypt_stream"]
