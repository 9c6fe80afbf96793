"""The point P = [h1]P2 + Ppub-s of each signer whom a verifier keeps meeting.

With the lines of P, a verification takes one Miller loop for two. Here are only a count and the
point; its lines are earned, and fall under the budget, like any others.
"""

import functools
from dataclasses import dataclass

from sm9.curves.parameters import G2
from sm9.engines import tables
from sm9.engines.elements import GENERATOR, IDENTITY, Base
from sm9.engines.interface import Engine


@dataclass(slots=True)
class _Signer:
    sightings: int = 0
    point: Base | None = None


@functools.lru_cache(maxsize=1024)
def _signer(public: Base, h1: bytes) -> _Signer:
    return _Signer()


def regular_point(engine: Engine, public: Base, h1: bytes, count: int) -> Base | None:
    """Count more signatures of one signer, and return P once it pays on this engine."""
    if engine.signer_sightings is None or not tables.auto_tables_enabled():
        return None
    signer = _signer(public, h1)
    signer.sightings += count
    if signer.point is None and signer.sightings >= engine.signer_sightings:
        (point,) = engine.add(G2, engine.multiply_fixed(GENERATOR[G2], [h1]), [public.value])
        signer.point = None if point == IDENTITY[G2] else Base(G2, point)
    return signer.point
