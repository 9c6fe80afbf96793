"""Which installed engine will finish a batch first.

As in GAPS's Figure 5, an engine's time is a fixed latency plus a cost per item, and the choice
changes where two such lines cross. The crossover benchmark measures the figures below.
"""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from sm9 import engines
from sm9.errors import EngineError

T = TypeVar("T")


class Cost(NamedTuple):
    milliseconds: float
    """The time of one item on one core of the gmp engine."""
    native_milliseconds: float
    kernels: tuple[str, ...]
    """The large kernels that a compiled engine needs, by the names of `startup_seconds`."""


COSTS = {
    "extract G1": Cost(0.055, 0.03, ("G1",)),
    "extract G2": Cost(0.17, 0.043, ("G2",)),
    "sign": Cost(0.2, 0.065, ("G1", "GT")),
    "verify": Cost(2, 0.35, ("G1", "two pairings")),
    "encrypt": Cost(0.28, 0.093, ("G1 sum", "GT")),
    "encapsulate": Cost(0.25, 0.087, ("G1 sum", "GT")),
    "decrypt": Cost(1.55, 0.22, ("pairing",)),
    "decapsulate": Cost(1.55, 0.22, ("pairing",)),
    "initiate": Cost(0.1, 0.04, ("G1 sum",)),
    "respond": Cost(2.6, 0.4, ("G1 sum", "GT", "pairing")),
    "conclude": Cost(2.5, 0.36, ("GT", "pairing")),
}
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
        if _forgone[name] < engine.startup_seconds(cost.kernels):
            return False
        return own_seconds + engine.latency_seconds(cost.kernels) < seconds
    except EngineError:
        _broken.add(name)
        return False


def fastest(cost: Cost, count: int, cores: int) -> str:
    """Name the engine for a batch of `count` items, which may use this many cores."""
    name, seconds = "gmp", count * cost.milliseconds / 1000 / cores
    native_seconds = count * cost.native_milliseconds / 1000 / cores
    if _pays("native", cost, count, seconds, native_seconds):
        name, seconds = "native", native_seconds
    # A GPU's cost per item is small beside its latency, which is measured on the device.
    return "cuda" if _pays("cuda", cost, count, seconds, 0) else name


def run_on(named: str | None, cost: Cost, count: int, cores: int, run: Callable[[str], T]) -> T:
    """Run on the named engine, or else on the fastest one that turns out to work."""
    while True:
        name = named or fastest(cost, count, cores)
        try:
            return run(name)
        except EngineError:
            if name in (named, "gmp"):
                raise
            _broken.add(name)
