"""The one pairing on which both SM9 papers' loops and chains are compared."""

from benchmarks.algorithms import miller, tower
from benchmarks.papers.inputs import element
from sm9.curves.parameters import G1, G2
from sm9.fields.towers import Fq12
from sm9.pairing import rate

TOWER = tower.Tower()
P, Q = G1.read(element(G1)), G2.read(element(G2))
LINES = miller.store_lines(TOWER, Q)
MILLER_VALUE = miller.on_lines(TOWER, LINES, P)
EASY_VALUE = rate.easy_part(TOWER, MILLER_VALUE)


def completed(f: Fq12) -> bytes:
    """Return the pairing. Miller values of different loops agree only after this."""
    return tower.to_bytes(rate.final_exponentiation(TOWER, f))
