"""What the schemes ask of an engine.

Every operation takes *columns*, lists with one value per item, and returns one. A single call is
a column of length one, so each protocol is written once for single calls and batches alike.
Values are canonical bytes: a scalar has 32, a point is bare, an element of GT has 384. Callers
validate them first, and pass scalars below the order of the group they multiply in.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sm9.curves import twist
from sm9.curves.parameters import G1, G2, SM2, Curve
from sm9.curves.recoding import GLS, GLV, Columns
from sm9.fields.prime import Element, N
from sm9.primitives import hashing

Column = Sequence[bytes]
Formula = Callable[..., Any]
"""A module-level function of scalars that uses only `+`, `-` and `*`."""


@dataclass(frozen=True, eq=False)
class TargetSpace:
    """GT, described like a curve."""

    name: str = "GT"
    order: Element = N
    size: int = 384


GT = TargetSpace()
Space = Curve | TargetSpace

IDENTITY: dict[Space, bytes] = {
    G1: bytes(64), G2: bytes(128), SM2: bytes(64), GT: bytes(383) + b"\1",
}  # fmt: skip

RECODING: dict[Space, Columns] = {
    G1: Columns(2, GLV),
    G2: Columns(1, GLS),
    GT: Columns(1, GLS),
    SM2: Columns(4, order=int(SM2.order)),
}
"""How secret scalars are recoded for an element with no table. Each needs eight entries."""

_ORDER = int(N)


class Base:
    """A fixed element other than the identity, with whatever the engines have derived from it.

    What is derived is built in a local and published by one assignment. A thread or a Ctrl-C can
    therefore cost a repeated build, but never exposes half of one.
    """

    __slots__ = ("derived", "space", "value")

    def __init__(self, space: Space, value: bytes) -> None:
        self.space = space
        self.value = value
        self.derived: dict[Any, Any] = {}

    def remember(self, name: object, make: Callable[[], Any]) -> Any:
        value = self.derived.get(name)
        return self.derived.setdefault(name, make()) if value is None else value


GENERATOR = {curve: Base(curve, curve.generator) for curve in (G1, G2, SM2)}


@dataclass(slots=True)
class _Usage:
    uses: int = 0
    due: float = 0
    """The count of uses at which to look again whether a wider table has been earned."""
    table: Any = None


class Engine(ABC):
    """The group operations of SM9 and SM2. GT is written additively here, like the curves."""

    name: str

    def for_batch(self, count: int) -> "Engine":
        """Return the form of this engine that is fastest on columns of this length."""
        return self

    def startup_seconds(self, kernels: Sequence[str]) -> float:
        """Estimate the compile time still to pay for these kinds of kernel, such as "pairing"."""
        return 0.0

    def latency_seconds(self, kernels: Sequence[str]) -> float:
        """Return the time that a batch on these kernels takes, however small it is."""
        return 0.0

    @abstractmethod
    def evaluate(self, formula: Formula, order: Element, *columns: Column) -> Column:
        """Apply a formula to any 32-byte numbers, modulo `order`."""

    @abstractmethod
    def evaluate_quotient(self, formula: Formula, order: Element, *columns: Column) -> Column:
        """Divide the two values that a formula returns. A zero divisor yields zero."""

    @abstractmethod
    def add(self, space: Space, left: Column, right: Column) -> Column:
        """Add any elements, the identity included."""

    @abstractmethod
    def negate(self, space: Space, elements: Column) -> Column: ...

    @abstractmethod
    def multiply(self, space: Space, elements: Column, scalars: Column) -> Column:
        """Multiply elements other than the identity by secret scalars."""

    def multiply_public(self, space: Space, elements: Column, scalars: Column) -> Column:
        """Multiply by public scalars, in time that may depend on them."""
        return self.multiply(space, elements, scalars)

    @abstractmethod
    def multiply_fixed(self, base: Base, scalars: Column) -> Column:
        """Multiply one element by secret scalars, from a table once its use has earned one."""

    @abstractmethod
    def multiply_sum(self, p: Base, a: Column, q: Base, b: Column, public: bool = False) -> Column:
        """Return [a]P + [b]Q. The scalars are secret unless they are said to be public."""

    @abstractmethod
    def pair(self, *terms: tuple[Column, Base]) -> Column:
        """Return the product of e(P, Q) over one or more terms. P may be infinity."""

    @abstractmethod
    def in_gt(self, value: bytes) -> bool:
        """Say whether a non-zero element of Fq12, with coefficients below q, has order N or 1."""

    def in_g2(self, point: bytes) -> bool:
        """Say whether a point of the twist, other than infinity, has order N."""
        return twist.in_g2(G2.read(point))

    def master_pairing(self, public: Base) -> Base:
        """Return the standard's g for a master public key: e(Ppub, P2) or e(P1, Ppub)."""
        if "g" not in public.derived:
            p, q = (public, GENERATOR[G2]) if public.space is G1 else (GENERATOR[G1], public)
            public.derived.setdefault("g", Base(GT, self.pair(([p.value], q))[0]))
        return public.derived["g"]

    def pair_identity(self, public: Base, h1: Column, s: Column, h: Column) -> Column:
        """Return e(S, [h1]P2 + Ppub)·g^h, for public h1 and h.

        By bilinearity that is e([h1]S, P2)·e(S + [h]P1, Ppub), which needs no work in G2 or GT
        and only the stored lines of two fixed points.
        """
        shifted = self.add(G1, s, self.multiply_fixed(GENERATOR[G1], h))
        return self.pair((self.multiply_public(G1, s, h1), GENERATOR[G2]), (shifted, public))

    def hash_to_scalar(self, prefixes: Sequence[hashing.Prefix], suffixes: Column) -> Column:
        """Return H1 or H2, as the first byte says, of each prefix + suffix."""
        return [hashing.hash_to_scalar(a, b, _ORDER) for a, b in zip(prefixes, suffixes)]

    def kdf(self, inputs: Column, lengths: Sequence[int]) -> Column:
        return list(map(hashing.kdf, inputs, lengths))

    @abstractmethod
    def lines(self, base: Base) -> Any:
        """Return the stored lines of a point of G2, computing them on first use."""

    def precompute_lines(self, base: Base) -> None:
        """Prepare a point of G2 for many pairings."""
        self.lines(base)

    @abstractmethod
    def tiers(self, base: Base) -> Sequence[tuple[int, int]]:
        """Return rising pairs (uses, width): by that many uses, that table would have paid."""

    @abstractmethod
    def build_table(self, base: Base, width: int) -> Any:
        """Return a table, which has the attribute `width`."""

    def widest(self, base: Base) -> int:
        """Return the width for a key that needs no other table, and can spend all on this one."""
        return self.tiers(base)[-1][1]

    def precompute(self, base: Base, width: int | None = None) -> None:
        """Build a table now and keep it: by default the last tier's, unless there is a wider."""
        table = base.remember(self, _Usage).table
        if width is None:
            width = max(self.tiers(base)[-1][1], table.width if table else 0)
        if table is None or table.width != width:
            table = self.build_table(base, width)
        base.derived[self] = _Usage(due=math.inf, table=table)

    def earned_table(self, base: Base, count: int) -> Any:
        """Count `count` more uses of an element, and return its table, if it has earned one."""
        usage = base.derived.get(self) or base.remember(self, _Usage)
        usage.uses = uses = usage.uses + count
        if uses >= usage.due:
            # Other threads carry on with the old table, and an interrupted build is tried again.
            usage.due = 2 * uses
            tiers = self.tiers(base)
            earned = [width for needed, width in tiers if needed <= uses]
            if earned and (usage.table is None or usage.table.width < earned[-1]):
                usage.table = self.build_table(base, earned[-1])
            usage.due = min((needed for needed, _ in tiers if needed > uses), default=math.inf)
        return usage.table
