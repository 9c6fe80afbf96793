"""The hashes and ciphers of an engine. These defaults are OpenSSL's.

Hashes take columns. A cipher takes one item, since each has a key of its own.
"""

from collections.abc import Sequence

from sm9.fields.prime import N
from sm9.primitives import hashing, sm3, sm4

_ORDER = int(N)


class Symmetric:
    def concatenate(self, *columns: Sequence[bytes]) -> Sequence[bytes]:
        """Return a ‖ b ‖ … for each item, as the input of a hash."""
        return [*map(b"".join, zip(*columns))]

    def sm3(self, inputs: Sequence[bytes]) -> Sequence[bytes]:
        return [sm3.new(data).digest() for data in inputs]

    def hash_to_scalar(
        self, prefixes: Sequence[hashing.Prefix], suffixes: Sequence[bytes]
    ) -> Sequence[bytes]:
        """Return H1 or H2, as the first byte says, of each prefix + suffix."""
        return [hashing.hash_to_scalar(a, b, _ORDER) for a, b in zip(prefixes, suffixes)]

    def kdf(self, inputs: Sequence[bytes], lengths: Sequence[int]) -> Sequence[bytes]:
        return list(map(hashing.kdf, inputs, lengths))

    def xor(self, text: bytes, stream: bytes) -> bytes:
        """Combine a text with a key stream of the same length."""
        return hashing.xor(text, stream)

    def encrypt_blocks(self, mode: str, key: bytes, iv: bytes, text: bytes) -> bytes:
        """Encrypt in one of `sm4.MODES`, with no padding. `sm4.fits` must hold."""
        return sm4.encrypt_blocks(mode, key, iv, text)

    def decrypt_blocks(self, mode: str, key: bytes, iv: bytes, text: bytes) -> bytes:
        return sm4.decrypt_blocks(mode, key, iv, text)

    def encrypt_gcm(self, key: bytes, nonce: bytes, text: bytes, associated: bytes) -> bytes:
        """Return the ciphertext and then its tag. A key must never meet a nonce twice."""
        return sm4.encrypt_gcm(key, nonce, text, associated)

    def decrypt_gcm(
        self, key: bytes, nonce: bytes, sealed: bytes, associated: bytes
    ) -> bytes | None:
        """Undo `encrypt_gcm`, or return None if the tag is wrong."""
        return sm4.decrypt_gcm(key, nonce, sealed, associated)
