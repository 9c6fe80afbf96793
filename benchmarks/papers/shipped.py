"""What `sm9.groups` offers in place of each of the papers' building blocks."""

import functools
from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

from benchmarks.harness.settings import choose
from benchmarks.papers.inputs import K, element
from sm9 import groups
from sm9.curves.parameters import G1, G2
from sm9.engines.elements import GT


def _bare(value: Any) -> bytes:
    return value.to_bytes()[0 if isinstance(value, groups.GT) else 1 :]


class Shipped(NamedTuple):
    call: Callable[[], Any]
    outcome: Callable[[Any], bytes] = _bare
    """Turn the call's result into the multiple by K, or the pairing, that it leads to."""


def _times_k(value: Any) -> Any:
    return value**K if isinstance(value, groups.GT) else value * K


def _multiples(name: str, value: Any) -> dict[str, Shipped]:
    # A copy has no table, and is not used often enough to earn one.
    fixed = functools.cache(lambda: copy(value).precompute())
    return {
        f"{name} table": Shipped(lambda: copy(value).precompute(), lambda v: _bare(_times_k(v))),
        f"{name} fixed": Shipped(lambda: _times_k(fixed())),
        f"{name} any": Shipped(lambda: _times_k(copy(value))),
    }


@functools.cache
def building_blocks(engine: str) -> dict[str, Shipped]:
    """Return the blocks for one engine, which must be the one in use when they are called."""
    choose(engine)
    p, q = groups.G1.from_bytes(b"\4" + element(G1)), groups.G2.from_bytes(b"\4" + element(G2))
    return {
        "pairing": Shipped(lambda: groups.pairing(p, copy(q))),
        **_multiples("G1", p),
        **_multiples("G2", q),
        **_multiples("GT", groups.GT.from_bytes(element(GT))),
    }
