"""The hashes and ciphers of an engine, on columns. These defaults are OpenSSL's."""

from collections.abc import Sequence

from sm9.fields.prime import N
from sm9.primitives import hashing

_ORDER = int(N)


class Symmetric:
    def hash_to_scalar(
        self, prefixes: Sequence[hashing.Prefix], suffixes: Sequence[bytes]
    ) -> Sequence[bytes]:
        """Return H1 or H2, as the first byte says, of each prefix + suffix."""
        return [hashing.hash_to_scalar(a, b, _ORDER) for a, b in zip(prefixes, suffixes)]

    def kdf(self, inputs: Sequence[bytes], lengths: Sequence[int]) -> Sequence[bytes]:
        return list(map(hashing.kdf, inputs, lengths))
