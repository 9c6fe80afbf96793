"""The CPU feature levels that code is compiled for, and the fallback from one to the next.

LLVM may use exactly the features that a level lists, and a CPU must report every one of them. So
cached code is the same for all CPUs of a level, and runs on any of them.
"""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.limbs.ifma import Ifma
from sm9.engines.compiler.limbs.lanes import Lanes
from sm9.engines.compiler.limbs.words import Words
from sm9.engines.compiler.limbs.x86 import X86Words
from sm9.engines.compiler.sliced import SlicedTarget
from sm9.engines.compiler.vector_ir import Instructions
from sm9.engines.llvm import TRIPLE, host_features
from sm9.errors import EngineError


class Level(NamedTuple):
    """A level for the arithmetic kernels, with its backends for single calls and for batches."""

    name: str
    features: tuple[str, ...]
    """In LLVM's names, with all that they imply. LLVM aborts if an implied one is missing."""
    tuning: str
    """The CPU for which instructions are ordered. It enables none."""
    single: Backend
    batches: Backend | None = None


class BulkLevel(NamedTuple):
    """A level for SM4 and SM3, whose instructions come and go apart from those for arithmetic."""

    name: str
    features: tuple[str, ...]
    tuning: str
    instructions: Instructions


L = TypeVar("L", Level, BulkLevel)
T = TypeVar("T")

# Levels with the same backend share it, so that each program is traced only once.
PORTABLE, X86 = Backend("words", Words), Backend("x86", X86Words)
# On lanes, one reading of a table's row serves them all.
LANES_4 = Backend("lanes4", functools.partial(Lanes, lanes=4), widths=(7, 7), chain_threshold=64)
LANES_8 = Backend("lanes8", functools.partial(Lanes, lanes=8), widths=(7, 7), chain_threshold=512)
# IFMA's additions are the cheapest. Its single calls have larger entries in GT.
IFMA_LANES = Backend("ifma", Ifma, widths=(6, 6), chain_threshold=math.inf)
SLICED = Backend("sliced", X86Words, widths=(7, 5), target=SlicedTarget)

_ADX = "bmi", "bmi2", "adx"
_AVX2 = "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "bmi", "bmi2", "movbe"
_AVX512 = *_AVX2, "adx", "fma", "f16c", "avx512f", "avx512bw", "avx512dq", "avx512vl"

IFMA = Level("avx512-ifma", (*_AVX512, "avx512ifma"), "icelake-server", SLICED, IFMA_LANES)
_X86_64 = (
    IFMA,
    Level("avx512", _AVX512, "skylake-avx512", X86, LANES_8),
    Level("avx2-adx", (*_AVX2, "adx"), "znver3", X86, LANES_4),
    Level("avx2", _AVX2, "haswell", PORTABLE, LANES_4),
    Level("adx", _ADX, "generic", X86),
    Level("x86-64", (), "generic", PORTABLE),
)
# NEON's two lanes of 32-bit products do less than the same core's 64-bit multiplier.
_AARCH64 = (Level("aarch64", (), "generic", PORTABLE),)

_AES = "aes", "pclmul"
_VAES = *_AES, "vaes", "vpclmulqdq"
_GFNI = *_AVX512, *_VAES, "gfni"
_BULK_X86_64 = (
    BulkLevel("avx512-gfni", _GFNI, "icelake-server", Instructions("x86-64", 4, 4, gfni=True)),
    BulkLevel("vaes", (*_AVX2, *_VAES), "znver3", Instructions("x86-64", 2, 2)),
    BulkLevel("avx2-aes", (*_AVX2, *_AES), "haswell", Instructions("x86-64", 2, 1)),
    BulkLevel("ssse3-aes", ("sse3", "ssse3", *_AES), "generic", Instructions("x86-64", 1, 1)),
)
_BULK_AARCH64 = (BulkLevel("neon-aes", ("aes",), "generic", Instructions("aarch64", 1, 1)),)

if not TRIPLE.startswith(("x86_64", "aarch64", "arm64")):
    raise EngineError(f"the native engine runs on x86-64 and AArch64, not {TRIPLE}")

_IS_X86 = TRIPLE.startswith("x86_64")
BASELINE_CPU = "x86-64" if _IS_X86 else "generic"
"""LLVM's name for a CPU with no optional feature."""
LEVELS, BULK_LEVELS = (_X86_64, _BULK_X86_64) if _IS_X86 else (_AARCH64, _BULK_AARCH64)
"""This architecture's levels, best first."""


def supported(levels: Sequence[L]) -> list[L]:
    """Return those of the levels that this CPU can run."""
    present = host_features()
    return [level for level in levels if present.issuperset(level.features)]


def scalar_backend(level: Level) -> Backend:
    """Return the fastest backend for a level that uses no vector arithmetic."""
    return X86 if "adx" in level.features else PORTABLE


class Ladder(Generic[L]):
    """Levels to try in turn, best first. The first fallback from one to another warns."""

    def __init__(self, levels: Sequence[L]) -> None:
        self.levels: Sequence[L] = levels
        self._has_warned = False

    def descend(self, load: Callable[[L], T], start: L) -> T:
        """Return `load(level)` for the first level from `start` on that raises no EngineError."""
        failures: list[EngineError] = []
        for level in self.levels[self.levels.index(start) :]:
            try:
                loaded = load(level)
            except EngineError as error:
                failures.append(error)
                continue
            if failures and not self._has_warned:
                self._has_warned = True
                message = f"sm9 cannot use its {start.name} code, and runs {level.name} code"
                warnings.warn(f"{message} instead: {failures[0]}", RuntimeWarning, stacklevel=1)
            return loaded
        raise failures[0]
