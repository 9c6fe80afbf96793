"""What the library runs in place of each of the papers' building blocks."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.papers.inputs import K_BYTES, element
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines import load_engine
from sm9.engines.gmp import merged, packed
from sm9.engines.gmp.packed_target import PackedTarget
from sm9.engines.interface import GT, Base, Engine, Space
from sm9.pairing import rate
from sm9.pairing.lines import lines_of


class Shipped(NamedTuple):
    call: Callable[[], Any]
    outcome: Callable[[Any], bytes] = lambda column: column[0]
    """Turn the call's result into the multiple by K, or the pairing, that it leads to."""


def _multiples(engine: Engine, space: Space) -> dict[str, Shipped]:
    latest = None

    def build() -> Base:
        nonlocal latest
        latest = Base(space, element(space))
        engine.precompute(latest)
        return latest

    def from_table(base: Base) -> bytes:
        return engine.multiply_fixed(base, [K_BYTES])[0]

    return {
        f"{space.name} table": Shipped(build, from_table),
        f"{space.name} fixed": Shipped(lambda: from_table(latest or build()), bytes),
        f"{space.name} any": Shipped(lambda: engine.multiply(space, [element(space)], [K_BYTES])),
    }


def _pairings(engine: Engine) -> dict[str, Shipped]:
    def with_lines() -> Base:
        base = Base(G2, element(G2))
        engine.precompute_lines(base)
        return base

    return {
        "lines": Shipped(with_lines, lambda base: engine.pair(([element(G1)], base))[0]),
        "pairing": Shipped(lambda: engine.pair(([element(G1)], Base(G2, element(G2))))),
    }


def _packed_steps() -> dict[str, Shipped]:
    """Return the parts of a pairing. A compiled engine runs them all in one call."""
    target, p, q = PackedTarget(), G1.read(element(G1)), G2.read(element(G2))
    lines = merged.MergedLines(q)
    f = merged.miller([(p, lines)])
    easy = rate.easy_part(target, f)

    def complete(value: packed.Packed) -> bytes:
        return packed.to_bytes(rate.final_exponentiation(target, value))

    return {
        "Miller stored": Shipped(lambda: merged.miller([(p, lines)]), complete),
        "Miller": Shipped(lambda: rate.miller(target, [(p, lines_of(q))]), complete),
        "hard part": Shipped(lambda: rate.hard_part(target, easy), packed.to_bytes),
        "final": Shipped(lambda: rate.final_exponentiation(target, f), packed.to_bytes),
    }


@functools.cache
def building_blocks(name: str) -> dict[str, Shipped]:
    engine = load_engine(name)
    blocks = _pairings(engine) | (_packed_steps() if name == "gmp" else {})
    for space in (G1, G2, GT, SM2):
        blocks |= _multiples(engine, space)
    return blocks
