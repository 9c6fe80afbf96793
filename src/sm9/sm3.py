"""The SM3 hash (GB/T 32905), in the style of `hashlib`.

The module also serves as a `digestmod`: `hmac.new(key, message, sm9.sm3)`.
"""

from sm9.primitives.sm3 import Hash, block_size, digest_size, new

__all__ = ["Hash", "block_size", "digest_size", "new"]
