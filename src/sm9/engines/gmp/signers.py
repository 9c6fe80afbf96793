"""The stored lines of [h1]P2 + Ppub for signers that a verifier keeps meeting.

They replace two Miller loops and a multiple in G1 by one loop. Encryption keeps nothing per
identity, since two fixed-base multiples already cost less than one of a cached point.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gmpy2 import mpz, pack, unpack

from sm9.engines.gmp.lru import ByteBoundedLru
from sm9.pairing.lines import LINE_COUNT, Line

_SIGHTINGS_TO_PAY = 3
_ENTRY_OVERHEAD = 300  # The key, the dictionary's slot and link, and object headers.
_GUARD = mpz(1)  # Keeps a last coefficient of zero from being dropped.


class SignerCache:
    """At most 3 MB a master key. Signers seen once cannot push out the lines of regular ones."""

    def __init__(self) -> None:
        self._sightings: ByteBoundedLru[int] = ByteBoundedLru(400_000, _ENTRY_OVERHEAD)
        self._lines: ByteBoundedLru[Any] = ByteBoundedLru(
            2_600_000, 128 * LINE_COUNT + _ENTRY_OVERHEAD
        )

    def lines(self, h1: bytes, make: Callable[[bytes], Iterable[Line]]) -> Iterator[Any] | None:
        """Return the signer's lines, unless it has been seen too seldom to pay for them."""
        stored = self._lines.get(h1)
        if stored is None:
            sightings = (self._sightings.get(h1) or 0) + 1
            self._sightings.put(h1, sightings % _SIGHTINGS_TO_PAY)
            if sightings < _SIGHTINGS_TO_PAY:
                return None
            # One integer takes a quarter of the memory of 308.
            numbers = [c for a, b in make(h1) for c in (*a, *b)]
            if not numbers:
                return None
            stored = pack([*numbers, _GUARD], 256)
            self._lines.put(h1, stored)
        c = iter(unpack(stored, 256))
        return zip(zip(c, c), zip(c, c))
