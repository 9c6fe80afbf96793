"""The curve operations of GAPS's Table 4, on columns as an engine takes them."""

import functools
from collections.abc import Callable, Sequence

from benchmarks.harness.run import Run
from benchmarks.harness.timing import clock
from benchmarks.papers.inputs import element, random_scalars
from sm9 import groups
from sm9.curves.parameters import G1, G2
from sm9.engines import load_engine
from sm9.engines.columns import Column
from sm9.engines.elements import GT, Base
from sm9.engines.interface import Engine

_SPACES = {"G1 multiple": G1, "G2 multiple": G2, "GT power": GT}


def g1_multiples(
    name: str, points: Sequence[groups.G1], scalars: Sequence[int]
) -> Callable[[], Column]:
    """Return Table 4's “G1 multiple” of these terms: one call of an engine, on lanes if it can."""
    columns = [p.to_bytes()[1:] for p in points], [k.to_bytes(32, "big") for k in scalars]
    return functools.partial(load_engine(name).for_batch(len(points)).multiply, G1, *columns)


class CurveOperations:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._bases = {label: Base(space, element(space)) for label, space in _SPACES.items()}
        self._prepare = functools.cache(self._tables)

    def _tables(self, engine: Engine) -> list[object]:
        lines = engine.precompute_lines(self._bases["G2 multiple"])
        return [lines, *map(engine.precompute, self._bases.values())]

    def _compute(self, label: str, engine: Engine, scalars: Column) -> Column:
        if label == "Pairing":
            return engine.pair(([element(G1)] * len(scalars), self._bases["G2 multiple"]))
        if base := self._bases.get(label):
            return engine.multiply(base.space, [base.value] * len(scalars), scalars)
        return engine.multiply_fixed(self._bases[label.removesuffix(", fixed")], scalars)

    def time_all(self, name: str, size: int) -> dict[str, float]:
        engine, seconds = load_engine(name).for_batch(size), {}
        self._prepare(engine)
        scalars = [k.to_bytes(32, "big") for k in random_scalars(size)]
        for label in "Pairing", *_SPACES, *(f"{label}, fixed" for label in _SPACES):
            seconds[label], results = clock(self._compute, label, engine, scalars)
            plain = self._compute(label.removesuffix(", fixed"), load_engine("gmp"), scalars[-1:])
            self._run.agree(f"{label} in a batch of {size}", {"gmp": plain, name: results[-1:]})
        return seconds
