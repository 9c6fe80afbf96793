"""The merged lines of [h1]P2 + Ppub for signers that a verifier keeps meeting.

They replace two Miller loops and a multiple in G1 by one loop. Encryption keeps nothing per
identity, since two fixed-base multiples already cost less than one of a cached point.
"""

from collections.abc import Callable

from sm9.engines.gmp.lru import ByteBoundedLru
from sm9.engines.gmp.merged import MergedLines

SIGHTINGS_TO_PAY = 24
_COUNTER_BYTES = 300  # The key, the dictionary's slot and link, and object headers.
_LINES_BYTES = 100_000


class SignerCache:
    """At most 3.2 MB a master key. Rare signers cannot push out the lines of regular ones."""

    def __init__(self) -> None:
        self._sightings: ByteBoundedLru[int] = ByteBoundedLru(200_000, _COUNTER_BYTES)
        self._lines: ByteBoundedLru[MergedLines] = ByteBoundedLru(3_000_000, _LINES_BYTES)

    def lines(self, h1: bytes, make: Callable[[bytes], MergedLines | None]) -> MergedLines | None:
        """Return the signer's lines, unless it has been seen too seldom to pay for them."""
        lines = self._lines.get(h1)
        if lines is None:
            sightings = (self._sightings.get(h1) or 0) + 1
            self._sightings.put(h1, sightings % SIGHTINGS_TO_PAY)
            if sightings == SIGHTINGS_TO_PAY and (lines := make(h1)) is not None:
                self._lines.put(h1, lines)
        return lines
