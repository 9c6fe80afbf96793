"""Pairings on packed integers, from plain lines or, once a point has earned them, merged ones."""

from collections.abc import Iterable

from sm9.curves.parameters import G1, G2
from sm9.engines.elements import IDENTITY
from sm9.engines.gmp import merged
from sm9.engines.gmp.packed import Packed
from sm9.engines.gmp.packed_target import PackedTarget
from sm9.engines.tables import Resumable, Table, Tier
from sm9.pairing import rate
from sm9.pairing.lines import lines_of

TARGET = PackedTarget()
# Plain lines cost nothing but memory, as a pairing has to find them anyway.
LINE_TIERS = (Tier(2, 1, 40_000), Tier(30, merged.SPAN, 160_000))


class StoredLines(Table):
    """The lines of one point of G2. Its width is the number of Miller steps to a factor."""

    def __init__(self, point: bytes, steps_merged: merged.MergedLines | None = None) -> None:
        self.width = 1 if steps_merged is None else merged.SPAN
        self.plain = list(lines_of(G2.read(point)))
        self.merged = steps_merged


def build_lines(point: bytes, width: int) -> Resumable[Table]:
    functions = []
    if width == merged.SPAN:
        for function in merged.functions_of(G2.read(point)):
            functions.append(function)
            yield
    return StoredLines(point, merged.MergedLines(functions) if functions else None)


def pairing(pairs: Iterable[tuple[bytes, StoredLines]]) -> Packed:
    finite = [(G1.read(point), lines) for point, lines in pairs if point != IDENTITY[G1]]
    fast = [(point, lines.merged) for point, lines in finite if lines.merged is not None]
    if len(fast) == len(finite) > 0:
        f = merged.miller(fast)
    else:
        f = rate.miller(TARGET, [(point, lines.plain) for point, lines in finite])
    return rate.final_exponentiation(TARGET, f)
