"""The native engine: the library's formulas, compiled for this CPU on first use."""

import functools

from sm9.curves.parameters import G1, G2, SM2
from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler.backend import Backend
from sm9.engines.compiler.limbs.lanes import Lanes
from sm9.engines.compiler.limbs.words import Words
from sm9.engines.compiler.limbs.x86 import X86Words
from sm9.engines.interface import GT, Engine, Space
from sm9.engines.native.jit import HostRunner, host

# A look-up reads a whole row, so these widths balance that against the additions.
WIDTHS: dict[Space, int] = {G1: 7, SM2: 7, G2: 7, GT: 6}
_LANES_PAY = 8


def portable_backend() -> Backend:
    return Backend("words", Words)


def scalar_backend() -> Backend:
    features = host().features
    return (
        Backend("x86", X86Words)
        if features.get("adx") and features.get("bmi2")
        else portable_backend()
    )


def lanes_backend(lanes: int) -> Backend:
    return Backend(f"lanes{lanes}", functools.partial(Lanes, lanes=lanes))


def _lane_count() -> int:
    """Return how many lanes this CPU's vectors have, or 0 if they would not beat its words.

    NEON's two lanes of 32-bit products do less than the same core's 64-bit multiplier.
    """
    features = host().features
    return 8 if features.get("avx512f") else 4 if features.get("avx2") else 0


class NativeEngine(CompiledEngine):
    def __init__(self) -> None:
        super().__init__("native", HostRunner(scalar_backend()), WIDTHS)
        lanes = _lane_count()
        self._batches = (
            CompiledEngine("native", HostRunner(lanes_backend(lanes)), WIDTHS) if lanes else self
        )

    def for_batch(self, count: int) -> Engine:
        return self._batches if count >= _LANES_PAY else self


def create() -> NativeEngine:
    return NativeEngine()
