"""Which installed engine will finish a batch first.

As in GAPS's Figure 5, an engine's time is a fixed latency plus a cost per item, and the choice
changes where two such lines cross. The crossover benchmark measures the figures below.
"""

import functools
import importlib.util
from typing import Any, NamedTuple

from sm9 import engines
from sm9.errors import EngineError


class Cost(NamedTuple):
    milliseconds: float
    """The time of one item on one core of the gmp engine."""
    parts: tuple[str, ...]
    """The kinds of kernel that a compiled engine needs."""


_EVERYTHING = ("G1", "GT", "pairing")
COSTS = {
    "extract G1": Cost(0.06, ("G1",)),
    "extract G2": Cost(0.2, ("G2",)),
    "sign": Cost(0.25, _EVERYTHING),
    "verify": Cost(2.2, ("G1", "pairing")),
    "encrypt": Cost(0.3, _EVERYTHING),
    "encapsulate": Cost(0.3, _EVERYTHING),
    "decrypt": Cost(1.5, ("pairing",)),
    "decapsulate": Cost(1.5, ("pairing",)),
    "initiate": Cost(0.12, ("G1",)),
    "respond": Cost(2.6, _EVERYTHING),
    "conclude": Cost(2.4, ("GT", "pairing")),
}
_NATIVE_SPEEDUP = 5
_IMPORT_SECONDS = 0.2
_PACKAGES = {"native": ("llvmlite",), "cuda": ("llvmlite", "cuda.bindings")}

# The time that each engine would have saved so far. Many small batches add up to its start-up.
_forgone = dict.fromkeys(_PACKAGES, 0.0)
_broken: set[str] = set()


def cost_of(key: Any, operation: str) -> Cost:
    return COSTS[f"extract {key._USER._CURVE.name}" if operation == "extract" else operation]


@functools.cache
def _installed(name: str) -> bool:
    try:
        return all(map(importlib.util.find_spec, _PACKAGES[name]))
    except ModuleNotFoundError:
        return False


def _pays(name: str, cost: Cost, count: int, seconds: float, own_seconds: float) -> bool:
    """Say whether an engine beats `seconds`, counting what is left of its start-up."""
    if name in _broken or not _installed(name):
        return False
    _forgone[name] += seconds - own_seconds
    if not engines.is_loaded(name) and _forgone[name] < _IMPORT_SECONDS:
        return False
    try:
        engine = engines.load_engine(name).for_batch(count)
        if _forgone[name] < engine.startup_seconds(cost.parts):
            return False
        return own_seconds + engine.latency_seconds(cost.parts) < seconds
    except EngineError:
        _broken.add(name)
        return False


def fastest(cost: Cost, count: int, cores: int) -> str:
    """Name the engine for a batch of `count` items, which may use this many cores."""
    name, seconds = "gmp", count * cost.milliseconds / 1000 / cores
    if _pays("native", cost, count, seconds, seconds / _NATIVE_SPEEDUP):
        name, seconds = "native", seconds / _NATIVE_SPEEDUP
    # A GPU's cost per item is small beside its latency, which is measured on the device.
    return "cuda" if _pays("cuda", cost, count, seconds, 0) else name
