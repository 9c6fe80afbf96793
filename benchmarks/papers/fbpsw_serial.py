"""FBPSW's Table 1: the serial methods."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.algorithms.codecs import CODECS
from benchmarks.algorithms.multiplication import (
    WINDOW,
    binary,
    recoded_naf,
    sliding_window,
    triple_naf,
)
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Quoted, Table
from benchmarks.harness.timing import Timings
from benchmarks.papers.counting import count
from benchmarks.papers.gains import by_operations, shortfall
from benchmarks.papers.inputs import K, element, random_scalars
from sm9.curves.multiplication import multiply_public
from sm9.curves.parameters import SM2
from sm9.engines import load_engine

Multiply = Callable[[int], bytes]

RUNS = (10, 100)
CODEC = CODECS[SM2]
POINT = CODEC.read(element(SM2))

_BASELINE = "Binary"
# Each method, with the paper's milliseconds over 10 and over 100 runs.
_METHODS = {
    _BASELINE: (binary, 314, 316.5),
    "NAF1": (recoded_naf, 219.8, 207),
    "NAF2": (triple_naf, 223.8, 203.4),
    "NAF3": (lambda group, point, k: multiply_public(group, [(point, k)]), 236.1, 216.8),
    "Sliding window": (sliding_window, 164, 154.6),
}
_NOTE = (
    "Times are for one multiple of an SM2 point, over that many random scalars. The paper timed "
    "compiled code on a Core i7-9750H, and does not define its three NAF methods. Here NAF1 is its "
    "Algorithm 2, NAF2 reads the digits off 3k, and NAF3 is the library's interleaved NAF at width "
    f"2. The window has {WINDOW} bits. An engine's row is its multiple by a secret, with no table."
)


def written(method: Callable[..., Any]) -> Multiply:
    return lambda k: CODEC.finish(method(CODEC.group, POINT, k))


def shipped(engine: str) -> Multiply:
    multiply = load_engine(engine).multiply
    return lambda k: multiply(SM2, [element(SM2)], [k.to_bytes(32, "big")])[0]


def race(run: Run, methods: dict[str, Multiply], runs: int) -> Timings:
    """Check and time methods on the same scalars. A time is for one multiple."""
    scalars = random_scalars(runs)
    calls = {name: lambda m=method: list(map(m, scalars)) for name, method in methods.items()}
    run.agree("SM2 multiples", {name: call() for name, call in calls.items()})
    return run.compare(calls).per(runs)


def _reason(run: Run, method: Callable[..., Any]) -> str:
    def counted(method: Callable[..., Any]) -> Any:
        return count(CODEC.group, lambda group: method(group, POINT, K))

    return by_operations(run, counted(binary), counted(method))


def table_1(run: Run) -> Table:
    methods = {name: written(method) for name, (method, *_) in _METHODS.items()}
    methods |= {f"{engine} engine": shipped(engine) for engine in run.cpu_engines}
    table, counts = Table("FBPSW, Table 1: serial methods", [], [_NOTE]), run.size(RUNS, RUNS[:1])
    for place, runs in enumerate(counts, 1):
        timings = race(run, methods, runs)
        for name in methods:
            row = {"Runs": runs, "Method": name, "Paper ms": None, "Paper's gain": None}
            gain = timings.ratio(_BASELINE, name) if name != _BASELINE else None
            if name in _METHODS:
                row["Paper ms"] = Quoted(_METHODS[name][place])
            if name in _METHODS and gain:
                row["Paper's gain"] = claim = _METHODS[_BASELINE][place] / row["Paper ms"]
                if runs == counts[-1]:
                    table.notes += shortfall(
                        name, claim, gain, partial(_reason, run, _METHODS[name][0])
                    )
            table.rows.append(row | {"ms": timings.ms(name), "Gain": gain})
    return table
