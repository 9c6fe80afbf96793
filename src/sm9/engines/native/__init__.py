"""The native engine: the library's formulas, compiled for this CPU on first use."""

import functools
import os

from sm9.curves.parameters import G1, G2, SM2
from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.limbs.ifma import Ifma
from sm9.engines.compiler.limbs.lanes import Lanes
from sm9.engines.compiler.limbs.words import Words
from sm9.engines.compiler.limbs.x86 import X86Words
from sm9.engines.compiler.sliced import SlicedTarget
from sm9.engines.elements import GT, Space
from sm9.engines.interface import Engine
from sm9.engines.native.jit import HostLoader, host

# A look-up reads a whole row, so these widths balance that against the additions.
WIDTHS: dict[Space, int] = {G1: 7, SM2: 7, G2: 7, GT: 6}
_LANES_THRESHOLD = 8


def portable_backend() -> Backend:
    return Backend("words", Words)


def _words() -> type[Words]:
    features = host().features
    return X86Words if features.get("adx") and features.get("bmi2") else Words


def scalar_backend() -> Backend:
    return Backend("x86", X86Words) if _words() is X86Words else portable_backend()


def lanes_backend(lanes: int) -> Backend:
    return Backend(f"lanes{lanes}", functools.partial(Lanes, lanes=lanes))


def ifma_backends(emulated: bool = False) -> tuple[Backend, Backend]:
    """Return IFMA's forms for single calls and for batches. Any CPU can run them `emulated`."""
    name = "ifma-emulated" if emulated else "ifma"
    sliced = functools.partial(SlicedTarget, emulated=emulated)
    return (
        Backend(f"{name}-sliced", _words(), target=sliced),
        Backend(name, functools.partial(Ifma, emulated=emulated)),
    )


def choose_backends() -> tuple[Backend, Backend | None]:
    """Return this CPU's fastest form for single calls and, if its vectors pay, for batches."""
    features = host().features
    if features.get("avx512f"):
        if features.get("avx512ifma") and os.environ.get("SM9_IFMA") != "0":
            return ifma_backends()
        return scalar_backend(), lanes_backend(8)
    # NEON's two lanes of 32-bit products do less than the same core's 64-bit multiplier.
    return scalar_backend(), lanes_backend(4) if features.get("avx2") else None


class NativeEngine(CompiledEngine):
    def __init__(self, single: Backend, batches: Backend | None) -> None:
        super().__init__("native", HostLoader(single), WIDTHS)
        self._batches = CompiledEngine("native", HostLoader(batches), WIDTHS) if batches else self

    def for_batch(self, count: int) -> Engine:
        return self._batches if count >= _LANES_THRESHOLD else self


def create() -> NativeEngine:
    return NativeEngine(*choose_backends())
