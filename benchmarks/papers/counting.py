"""Counting an algorithm's group operations by running it."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.algorithms.tower import OrdinarySquares
from sm9.curves.group import Group
from sm9.engines.interface import Engine
from sm9.pairing.target import Target

Algorithm = Callable[[Any], Any]
"""A computation, given the group to do it in."""

_POINTS = {"double": "doublings", "add": "additions", "add_complete": "additions"}
_TARGET = {
    "double": "cyclotomic squares", "square": "squares",
    "add": "products", "add_complete": "products", "frobenius": "Frobenius maps",
    "multiply_dense": "dense line products", "multiply_sparse": "sparse line products",
    "multiply_line": "sparse line products", "tangent": "tangents", "chord": "chords",
    "double_point": "doublings", "add_point": "additions", "map_point": "Frobenius maps of points",
}  # fmt: skip
_ENGINE = {
    "pair": "pairings", "pair_identity": "pairings with their multiple and power",
    "multiply": "powers with no table", "multiply_fixed": "multiples of a fixed element",
    "multiply_sum": "multiples of an identity's point",
}  # fmt: skip


def _kinds(group: Group | Engine) -> dict[str, str]:
    if isinstance(group, OrdinarySquares):
        return _TARGET | {"double": "squares"}
    if isinstance(group, Target):
        return _TARGET
    return _ENGINE if isinstance(group, Engine) else _POINTS


class Counted:
    """A group or engine that records the operations asked of it, but not those they make."""

    # Runs of operations are taken apart, so that each one counts.
    double_times, add_up = Group.double_times, Group.add_up

    def __init__(self, group: Group | Engine) -> None:
        self._group = group
        self._kinds = _kinds(group)
        self.calls: dict[str, list[Callable[[], Any]]] = {}

    def __getattr__(self, name: str) -> Any:
        member, kind = getattr(self._group, name), self._kinds.get(name)
        if kind is None:
            return member

        def recording(*arguments: Any) -> Any:
            self.calls.setdefault(kind, []).append(partial(member, *arguments))
            return member(*arguments)

        return recording

    @property
    def counts(self) -> Counter[str]:
        return Counter({kind: len(calls) for kind, calls in self.calls.items()})

    def replay(self, kind: str) -> Callable[[], Any]:
        """Return a function that repeats all the operations of one kind."""
        return lambda: [call() for call in self.calls[kind]]


def count(group: Group | Engine, algorithm: Algorithm) -> Counted:
    counted = Counted(group)
    algorithm(counted)
    return counted
