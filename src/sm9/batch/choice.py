"""Which installed engine will finish a batch first.

As in GAPS's Figure 5, an engine's time is a fixed latency plus a cost per item, and the choice
changes where two such lines cross. The crossover benchmark measures the figures below.
"""

import functools
import importlib.util
from typing import Any

from sm9 import engines
from sm9.errors import EngineError

# Milliseconds an item on one core of the gmp engine.
_GMP_MILLISECONDS = {
    "extract G1": 0.06, "extract G2": 0.2, "sign": 0.25, "verify": 2.2, "encrypt": 0.3,
    "encapsulate": 0.3, "decrypt": 1.5, "decapsulate": 1.5, "initiate": 0.12, "respond": 2.6,
    "conclude": 2.4,
}  # fmt: skip
_NATIVE_SPEEDUP = 5
_IMPORT_SECONDS = 0.2
_PACKAGES = {"native": ("llvmlite",), "cuda": ("llvmlite", "cuda.bindings")}

# The time that each engine would have saved so far. Many small batches add up to its start-up.
_forgone = dict.fromkeys(_PACKAGES, 0.0)
_broken: set[str] = set()


def gmp_seconds(key: Any, operation: str) -> float:
    name = f"extract {key._USER._CURVE.name}" if operation == "extract" else operation
    return _GMP_MILLISECONDS[name] / 1000


@functools.cache
def _installed(name: str) -> bool:
    try:
        return all(map(importlib.util.find_spec, _PACKAGES[name]))
    except ModuleNotFoundError:
        return False


def _pays(name: str, seconds: float, own_seconds: float) -> bool:
    """Say whether an engine beats `seconds`, counting what is left of its start-up."""
    if name in _broken or not _installed(name):
        return False
    _forgone[name] += seconds - own_seconds
    if not engines.is_loaded(name) and _forgone[name] < _IMPORT_SECONDS:
        return False
    try:
        engine = engines.load_engine(name)
        if _forgone[name] < engine.startup_seconds():
            return False
        return own_seconds + engine.latency_seconds() < seconds
    except EngineError:
        _broken.add(name)
        return False


def fastest(gmp_core_seconds: float, cores: int) -> str:
    """Name the engine for a batch that would take this long on one core of the gmp engine."""
    name, seconds = "gmp", gmp_core_seconds / cores
    if _pays("native", seconds, seconds / _NATIVE_SPEEDUP):
        name, seconds = "native", seconds / _NATIVE_SPEEDUP
    # A GPU's cost per item is small beside its latency, which is measured on the device.
    return "cuda" if _pays("cuda", seconds, 0) else name
