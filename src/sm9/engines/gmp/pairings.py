"""Pairings on packed integers, from plain lines or, once a point has earned them, merged ones."""

from collections.abc import Iterable, Iterator

from sm9.curves.parameters import G1, G2
from sm9.engines.gmp import merged
from sm9.engines.gmp.merged import MergedLines
from sm9.engines.gmp.packed import Packed
from sm9.engines.gmp.packed_target import PackedTarget
from sm9.engines.interface import IDENTITY
from sm9.pairing import rate
from sm9.pairing.lines import Line, lines_of

TARGET = PackedTarget()
_USES_TO_MERGE = 30


class StoredLines:
    """The lines of one point of G2. It iterates over the plain ones."""

    def __init__(self, point: bytes) -> None:
        self._point = G2.read(point)
        self._plain = list(lines_of(self._point))
        self._uses = 0
        self.merged: MergedLines | None = None

    def __iter__(self) -> Iterator[Line]:
        return iter(self._plain)

    def merge(self) -> None:
        if self.merged is None:
            self.merged = MergedLines(self._point)

    def count_uses(self, count: int) -> None:
        self._uses += count
        if self._uses >= _USES_TO_MERGE:
            self._uses = 0  # Other threads carry on with the plain lines meanwhile.
            self.merge()


def pairing(pairs: Iterable[tuple[bytes, StoredLines]]) -> Packed:
    finite = [(G1.read(point), lines) for point, lines in pairs if point != IDENTITY[G1]]
    fast = [(point, lines.merged) for point, lines in finite if lines.merged is not None]
    f = merged.miller(fast) if len(fast) == len(finite) > 0 else rate.miller(TARGET, finite)
    return rate.final_exponentiation(TARGET, f)


def merged_pairing(point: bytes, lines: MergedLines) -> Packed:
    """Pair a point other than infinity."""
    return rate.final_exponentiation(TARGET, merged.miller([(G1.read(point), lines)]))
