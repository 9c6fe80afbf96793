"""The four groups as engines know them, and the fixed elements that may get tables."""

import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sm9.curves.parameters import G1, G2, SM2, Curve
from sm9.curves.recoding import GLS, GLV, Columns
from sm9.engines.tables import Slot
from sm9.fields.prime import Element, N


@dataclass(frozen=True, eq=False)
class TargetSpace:
    """GT, described like a curve."""

    name: str = "GT"
    order: Element = N
    size: int = 384

    def __reduce__(self) -> str:
        return self.name  # As for a curve, a pickle names the one object.


GT = TargetSpace()
Space = Curve | TargetSpace

IDENTITY: dict[Space, bytes] = {
    G1: bytes(64), G2: bytes(128), SM2: bytes(64), GT: bytes(383) + b"\1",
}  # fmt: skip

RECODING: dict[Space, Columns] = {
    G1: Columns(2, GLV),
    G2: Columns(1, GLS),
    GT: Columns(1, GLS),
    SM2: Columns(4, order=int(SM2.order)),
}
"""How secret scalars are recoded for an element with no table. Each needs eight entries."""


class Base:
    """A fixed element other than the identity, with the tables that the engines have for it."""

    __slots__ = ("__weakref__", "g", "lines", "space", "tables", "value")

    def __init__(self, space: Space, value: bytes) -> None:
        self.space = space
        self.value = value
        self.tables: dict[object, Slot] = {}
        """Its tables of multiples, by engine."""
        self.lines: dict[object, Slot] = {}
        """For a point of G2, its pairing lines, by engine."""
        self.g: Base | None = None
        """For a master public key, its pairing with the other group's generator."""

    def __reduce__(self) -> tuple[Callable[[Space, bytes], "Base"], tuple[Space, bytes]]:
        return centre if _centres.get(self.value) is self else _unpickle, (self.space, self.value)


Fixed = Base | Sequence[Base]
"""One fixed element for all items, or one for each."""

GENERATOR = {curve: Base(curve, curve.generator) for curve in (G1, G2, SM2)}

_centres: weakref.WeakValueDictionary[bytes, Base] = weakref.WeakValueDictionary()


@functools.lru_cache(maxsize=256)
def centre(space: Space, point: bytes) -> Base:
    """Return the Base that all copies of a master public key share. The latest 256 are kept."""
    return _centres.setdefault(point, Base(space, point))


def forget_shared() -> None:
    """Make later keys start as in a new process: with no known centre and no generator's table."""
    centre.cache_clear()
    _centres.clear()
    for generator in GENERATOR.values():
        generator.tables.clear()
        generator.lines.clear()


@functools.lru_cache(maxsize=8)
def _unpickle(space: Space, value: bytes) -> Base:
    """Unpickle an element. A worker keeps the last few, so that their tables outlive a chunk."""
    return Base(space, value)
