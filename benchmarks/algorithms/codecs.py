"""The arithmetic that the papers' algorithms run on in each group, and its bytes."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.algorithms import tower
from benchmarks.algorithms.qiao import field_with
from sm9.curves.group import Entry, Group, Sum
from sm9.curves.jacobian import G1Group, JacobianGroup
from sm9.curves.parameters import G1, G2, SM2
from sm9.curves.twist import TwistGroup
from sm9.engines.elements import GT, Space


class Codec(NamedTuple):
    group: Group
    read: Callable[[bytes], Entry]
    write: Callable[[Entry], bytes]

    def finish(self, total: Sum) -> bytes:
        return self.write(self.group.normalise([total])[0])


CODECS: dict[Space, Codec] = {
    G1: Codec(G1Group(), G1.read, G1.write),
    G2: Codec(TwistGroup(), G2.read, G2.write),
    SM2: Codec(JacobianGroup(SM2), SM2.read, SM2.write),
    GT: Codec(tower.Tower(), tower.from_bytes, tower.to_bytes),
}


def sm2_reduced_by(reduce: Callable[[int], int]) -> Codec:
    """Return the library's SM2 formulas with this reduction after every product."""
    residue = field_with(reduce)

    class Points(JacobianGroup):
        def lift(self, entry: Entry) -> Sum:
            return tuple(map(residue, super().lift(entry)))

    return Codec(Points(SM2), lambda data: tuple(map(residue, SM2.read(data))), SM2.write)
