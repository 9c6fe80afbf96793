"""SM2 (GB/T 32918): signatures, encryption and key exchange on the recommended curve."""

from sm9.sm2.keys import DEFAULT_IDENTITY, PrivateKey, PublicKey

__all__ = ["DEFAULT_IDENTITY", "PrivateKey", "PublicKey"]
