"""What the protocols ask of an engine.

Every operation takes *columns*, with one value per item, and returns one. A single call is
a column of length one, so each protocol is written once for single calls and batches alike.
Values are canonical bytes: a scalar has 32, a point is bare, an element of GT has 384. Callers
validate them first, and pass scalars below the order of the group they multiply in.
"""

import functools
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from sm9.curves.parameters import G1, G2
from sm9.engines.columns import Column
from sm9.engines.elements import GENERATOR, GT, Base, Fixed, Space
from sm9.engines.symmetric import Symmetric
from sm9.engines.tables import Resumable, Slot, Table, Tier
from sm9.fields.prime import Element

Formula = Callable[..., Element]
"""A module-level function of scalars that uses only `+`, `-` and `*`."""
_SlotOf = Callable[[Base], Slot]
_Operand = tuple[Column, Fixed]


@dataclass(slots=True, repr=False)
class Term:
    """A column of scalars or of points of G1, with the fixed element that each goes with."""

    column: Column
    elements: Column
    table: Table | None
    """The table or the lines of the element, if all items share one that has them."""


class Engine(Symmetric, ABC):
    """The group operations of SM9 and SM2. An engine supplies the abstract ones.

    Its `multiply` and `add` serve GT too, where the protocols call them `power` and `product`.
    """

    name: str
    shortest_run = 1
    """In a column of different fixed elements, one's table is used if this many items share it."""
    signer_sightings: int | None = None
    """The number of signatures after which a signer gets its own point of G2, or None for never."""
    line_tiers: Sequence[Tier]
    """The forms of stored lines that a point of G2 can get, slowest first."""

    def for_batch(self, count: int) -> "Engine":
        """Return the form of this engine that is fastest on columns of this length."""
        return self

    def forms(self) -> list["Engine"]:
        """Return the forms for single calls and for large batches. Each has its own tables."""
        return list(dict.fromkeys([self, self.for_batch(1 << 20)]))

    # Scalars.

    @abstractmethod
    def evaluate(self, formula: Formula, order: Element, *columns: Column) -> Column:
        """Apply a formula to any 32-byte numbers, modulo `order`. Several results are joined."""

    @abstractmethod
    def evaluate_quotient(self, formula: Formula, order: Element, *columns: Column) -> Column:
        """Divide the two values that a formula returns. A zero divisor yields zero."""

    # Elements that have no table.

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

    def multi_multiply(self, space: Space, elements: Column, scalars: Column) -> bytes:
        """Return Σ k·P for public k, and one or more P of G1, G2 or GT but not the identity."""
        sums = self.multiply_public(space, elements, scalars)
        while half := len(sums) // 2:
            sums = [*self.add(space, sums[:half], sums[half : 2 * half]), *sums[2 * half :]]
        return sums[0]

    def product(self, left: Column, right: Column) -> Column:
        return self.add(GT, left, right)

    def power(self, elements: Column, exponents: Column) -> Column:
        return self.multiply(GT, elements, exponents)

    @abstractmethod
    def in_gt(self, value: bytes) -> bool:
        """Say whether a non-zero element of Fq12, with coefficients below q, has order N or 1."""

    @abstractmethod
    def in_g2(self, point: bytes) -> bool:
        """Say whether 128 bytes are a point of the twist, of order N, with coordinates below q."""

    @abstractmethod
    def clear_cofactor(self, points: Column) -> Column:
        """Multiply any points of the twist by its cofactor, which takes them into G2."""

    # Tables and lines. An engine is handed only those that it built.

    @abstractmethod
    def table_tiers(self, space: Space) -> Sequence[Tier]:
        """Return the tables that an element can get, narrowest first."""

    def widest(self, space: Space) -> int:
        """Return the width of table for a key that needs only this one, and so can afford more."""
        return self.table_tiers(space)[-1].width

    @abstractmethod
    def build_table(self, space: Space, element: bytes, width: int) -> Resumable[Table]: ...

    @abstractmethod
    def build_lines(self, point: bytes, width: int) -> Resumable[Table]: ...

    @abstractmethod
    def multiply_term(self, space: Space, term: Term) -> Column:
        """Multiply fixed elements by secret scalars, with their table if they have one."""

    def sum_by_tables(
        self, space: Space, left: Table, a: Column, right: Table, b: Column, public: bool
    ) -> Column:
        """Return [a]P + [b]Q from the tables of two points."""
        return self.sum_terms(space, Term(a, [], left), Term(b, [], right), public)

    @abstractmethod
    def sum_terms(self, space: Space, left: Term, right: Term, public: bool) -> Column:
        """Return the sum of two multiples of points, of which either may lack a table."""

    @abstractmethod
    def pair_terms(self, *terms: Term) -> Column:
        """Return the product of the pairings of one or more terms. A G1 point may be infinity."""

    # Fixed elements, which get tables once they are used often.

    def multiply_fixed(self, bases: Fixed, scalars: Column) -> Column:
        """Multiply by secret scalars."""
        if (base := bases if type(bases) is Base else _common(bases)) is None:
            compute = functools.partial(self.multiply_term, cast("Sequence[Base]", bases)[0].space)
            return self._in_runs(self._table_slot, [(scalars, bases)], compute)
        table = (base.tables.get(self) or self._table_slot(base)).use(len(scalars))
        if table and table.run:
            return table.run(scalars)
        return self.multiply_term(base.space, Term(scalars, [base.value] * len(scalars), table))

    def power_fixed(self, bases: Fixed, scalars: Column) -> Column:
        return self.multiply_fixed(bases, scalars)

    def multiply_blinded(self, base: Base, scalars: Column) -> Column:
        """Multiply by secret scalars that may be long-term keys, and so be timed many times."""
        return self.multiply_fixed(base, scalars)

    def multiply_sum(self, p: Base, a: Column, q: Fixed, b: Column, public: bool = False) -> Column:
        """Return [a]P + [b]Q on a curve. The scalars are secret unless said to be public."""
        if (base := _common(q)) is None:
            compute = functools.partial(self.sum_terms, p.space, public=public)
            return self._in_runs(self._table_slot, [(a, p), (b, q)], compute)
        count = len(a)
        left = (p.tables.get(self) or self._table_slot(p)).use(count)
        right = (base.tables.get(self) or self._table_slot(base)).use(count)
        if left and right:
            return self.sum_by_tables(p.space, left, a, right, b, public)
        terms = Term(a, [p.value] * count, left), Term(b, [base.value] * count, right)
        return self.sum_terms(p.space, *terms, public)

    def pair(self, *terms: _Operand) -> Column:
        """Return the product of e(P, Q) over one or more terms. P may be infinity."""
        points, bases = terms[0]
        if len(terms) > 1 or (base := _common(bases)) is None:
            return self._in_runs(self._line_slot, terms, self.pair_terms)
        lines = (base.lines.get(self) or self._line_slot(base)).use(len(points))
        if lines and lines.run:
            return lines.run(points)
        return self.pair_terms(Term(points, [base.value] * len(points), lines))

    def master_pairing(self, publics: Sequence[Base]) -> Sequence[Base]:
        """Return the standard's g for master public keys: e(Ppub, P2), or e(P1, Ppub)."""
        if (g := publics[0].g) is not None and publics.count(publics[0]) == len(publics):
            return [g] * len(publics)
        if new := {public: None for public in publics if public.g is None}:
            for public, value in zip(new, self._pair_masters([*new])):
                public.g = public.g or Base(GT, value)
        return cast("list[Base]", [public.g for public in publics])

    def _pair_masters(self, publics: Sequence[Base]) -> Column:
        if publics[0].space is G1:
            return self.pair(([public.value for public in publics], GENERATOR[G2]))
        return self.pair(([G1.generator] * len(publics), publics))

    def precompute(self, base: Base, width: int | None = None) -> Table:
        """Build a table outside the budget. It serves for as long as the caller keeps it."""
        return self._table_slot(base).pin(width or self.table_tiers(base.space)[-1].width)

    def precompute_lines(self, base: Base) -> Table:
        """Store a G2 point's lines outside the budget, for as long as the caller keeps them."""
        return self._line_slot(base).pin(self.line_tiers[-1].width)

    def _table_slot(self, base: Base) -> Slot:
        if slot := base.tables.get(self):
            return slot
        build = functools.partial(self.build_table, base.space, base.value)
        return base.tables.setdefault(self, Slot(self.table_tiers(base.space), build))

    def _line_slot(self, base: Base) -> Slot:
        if slot := base.lines.get(self):
            return slot
        build = functools.partial(self.build_lines, base.value)
        return base.lines.setdefault(self, Slot(self.line_tiers, build))

    def _in_runs(
        self, slot_of: _SlotOf, terms: Sequence[_Operand], compute: Callable[..., Column]
    ) -> Column:
        """Split the items into runs that share their tables, and `compute` each run's terms."""
        count, whole, found = len(terms[0][0]), [], []
        if not count:
            return []
        for column, bases in terms:
            elements, tables = self._look_up(slot_of, bases, count)
            whole.append(Term(column, elements, tables[0]))
            found.append(tables)
        if count == 1 or all(tables.count(tables[0]) == count for tables in found):
            return compute(*whole)
        runs: dict[tuple[Table | None, ...], list[int]] = defaultdict(list)
        for i, key in enumerate(zip(*found)):
            runs[key].append(i)
        results = [b""] * count
        for key, rows in runs.items():
            run = [
                Term([term.column[i] for i in rows], [term.elements[i] for i in rows], table)
                for term, table in zip(whole, key)
            ]
            for i, value in zip(rows, compute(*run)):
                results[i] = value
        return results

    def _look_up(
        self, slot_of: _SlotOf, bases: Fixed, count: int
    ) -> tuple[Column, list[Table | None]]:
        """Count the uses of fixed elements, and return each item's element and its table."""
        if base := _common(bases):
            return [base.value] * count, [slot_of(base).use(count)] * count
        assert not isinstance(bases, Base)
        uses = Counter(bases).items()
        tables = {base: slot_of(base).use(n) for base, n in uses if n >= self.shortest_run}
        return [base.value for base in bases], [*map(tables.get, bases)]


def _common(bases: Fixed) -> Base | None:
    """Return the fixed element that all items share, if there is one."""
    if isinstance(bases, Base):
        return bases
    return bases[0] if bases.count(bases[0]) == len(bases) else None
