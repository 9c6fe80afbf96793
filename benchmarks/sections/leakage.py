"""Whether time depends on a secret scalar: one fixed value against random ones, by Welch's t."""

import gc
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence

from benchmarks.harness.run import Run
from benchmarks.harness.tables import Cell, Table
from sm9.curves.parameters import G1, SM2
from sm9.engines import load_engine
from sm9.engines.interface import GENERATOR, GT, Base, Engine
from sm9.protocols.nonces import random_scalars
from sm9.protocols.sm9.identities import _t2

THRESHOLD = 4.5
_KEPT = 0.9
# A fixed scalar that a careless algorithm would find easy: short, and nearly all zeros.
_FIXED = (2**64 + 1).to_bytes(32, "big")
_NOTE = (
    "Calls with the scalar 2⁶⁴ + 1 and with fresh random ones are shuffled together and timed one "
    f"by one, and the slowest {1 - _KEPT:.0%} of all are dropped as interruptions. |t| above "
    f"{THRESHOLD} shows a dependence on the scalar; a smaller one shows only that these samples "
    "found none. The control is NAF, which is meant for public scalars and must be caught."
)

Call = Callable[[list[bytes]], object]


def welch(a: Sequence[float], b: Sequence[float]) -> float:
    spread = math.sqrt(statistics.variance(a) / len(a) + statistics.variance(b) / len(b))
    return (statistics.fmean(a) - statistics.fmean(b)) / spread


def _sample(call: Call, count: int) -> tuple[list[int], list[int]]:
    """Return the nanoseconds of the calls with the fixed scalar, and of those with random ones."""
    classes = random.sample([0, 1], count, counts=[count // 2] * 2)
    # Every input is an object of its own, so that the classes lie alike in memory.
    drawn = zip(classes, random_scalars(G1.order, count))
    joined = b"".join(k if is_random else _FIXED for is_random, k in drawn)
    inputs = [[joined[start : start + 32]] for start in range(0, len(joined), 32)]
    call(inputs[0])
    times = []
    gc.disable()
    try:
        for column in inputs:
            start = time.perf_counter_ns()
            call(column)
            times.append(time.perf_counter_ns() - start)
    finally:
        gc.enable()
    limit = sorted(times)[int(_KEPT * count)]
    fixed, varied = ([t for t, c in zip(times, classes) if c == k and t <= limit] for k in (0, 1))
    return fixed, varied


def _calls(engine: Engine) -> dict[str, Call]:
    g = engine.master_pairing(GENERATOR[G1]).value
    point, power = Base(G1, G1.generator), Base(GT, g)
    for base in (point, power):
        engine.precompute(base)
    h1 = random_scalars(G1.order, 1)
    return {
        "Extraction's quotient": lambda k: engine.evaluate_quotient(_t2, G1.order, k, h1),
        "G1, from a table": lambda k: engine.multiply_fixed(point, k),
        "GT, from a table": lambda k: engine.multiply_fixed(power, k),
        "G1, no table": lambda k: engine.multiply(G1, [G1.generator], k),
        "GT, no table": lambda k: engine.multiply(GT, [g], k),
        "SM2, no table": lambda k: engine.multiply(SM2, [SM2.generator], k),
    }


def _row(engine: str, name: str, call: Call, count: int) -> dict[str, Cell]:
    fixed, varied = _sample(call, count)
    t = welch(fixed, varied)
    return {
        "Engine": engine,
        "Operation": name,
        "Calls": count,
        "Fixed µs": statistics.fmean(fixed) / 1000,
        "Random µs": statistics.fmean(varied) / 1000,
        "t": t,
        "Dependence": "**found**" if abs(t) > THRESHOLD else "none found",
    }


def measure(run: Run) -> Iterator[Table]:
    counts = run.size({"gmp": 4000, "native": 40_000}, {"gmp": 40, "native": 400})
    rows = [
        _row(engine, name, call, counts[engine])
        for engine in run.cpu_engines
        for name, call in _calls(load_engine(engine)).items()
    ]
    naf = load_engine("gmp").multiply_public
    rows.append(
        _row("gmp", "Control: G1 by NAF", lambda k: naf(G1, [G1.generator], k), counts["gmp"])
    )
    yield Table("Timing of secret scalars", rows, [_NOTE])
