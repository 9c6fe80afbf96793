"""The group operations on GMP integers."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from operator import mul
from typing import Any, NamedTuple

from gmpy2 import mpz

from sm9.curves import twist
from sm9.curves.group import Entry, Group, Sum
from sm9.curves.multiplication import multiply_public, multiply_secret
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines.gmp import packed
from sm9.engines.gmp.merged import MergedLines
from sm9.engines.gmp.pairings import TARGET, StoredLines, merged_pairing, pairing
from sm9.engines.gmp.points import GmpG1, GmpPoints
from sm9.engines.gmp.signers import SignerCache
from sm9.engines.gmp.tables import (
    COMB,
    TORUS_WIDTHS,
    CombTable,
    PointTable,
    TorusTable,
    WindowTable,
)
from sm9.engines.interface import (
    GENERATOR,
    GT,
    IDENTITY,
    RECODING,
    Base,
    Column,
    Engine,
    Formula,
    Space,
)
from sm9.fields.prime import Element, invert_or_zero
from sm9.pairing import rate


class _Arithmetic(NamedTuple):
    group: Group
    read: Callable[[bytes], Entry]
    write: Callable[[Entry], bytes]
    tiers: Sequence[tuple[int, int]]

    def finish(self, totals: Sequence[Sum]) -> Column:
        """Encode results, which share one inversion."""
        return list(map(self.write, self.group.normalise(totals)))


# A tier's uses are its build time over what it saves on the tier before. The widest keep a key
# within 32 MB: 20 MB in GT and 6.5 MB for a point.
_POINT_TIERS = ((20, 6), (1200, 10), (12_000, 12))
_ARITHMETIC: dict[Space, _Arithmetic] = {
    G1: _Arithmetic(GmpG1(), G1.read, G1.write, _POINT_TIERS),
    SM2: _Arithmetic(GmpPoints(SM2), SM2.read, SM2.write, _POINT_TIERS),
    G2: _Arithmetic(twist.TwistGroup(), G2.read, G2.write, ((16, 6), (800, 10))),
    GT: _Arithmetic(TARGET, packed.from_bytes, packed.to_bytes, ((6, COMB), (120, 7), (8000, 11))),
}
_WIDEST_POINT_TABLE = 14  # 23 MB
_NAF_WIDTH = 5


_number = mpz.from_bytes  # Big-endian by default.
_numbers = functools.partial(map, _number)


def _apply(formula: Formula, columns: Sequence[Column]) -> Iterable[Element]:
    return map(formula, *map(_numbers, columns))


def _secret_multiple(space: Space, element: bytes, scalar: bytes) -> Sum:
    arithmetic, columns = _ARITHMETIC[space], RECODING[space]
    digits = columns.digits(int.from_bytes(scalar, "big"))
    return multiply_secret(arithmetic.group, arithmetic.read(element), columns, digits)


def _public_multiple(space: Space, terms: Iterable[tuple[bytes, bytes]]) -> Sum:
    """Return Σ k·P by interleaved NAF, after splitting each k along the endomorphism."""
    group, read, lattice = *_ARITHMETIC[space][:2], RECODING[space].lattice
    short = []
    for value, scalar in terms:
        element, k = read(value), int.from_bytes(scalar, "big")
        if lattice is None or k.bit_length() <= lattice.bits:
            short.append((element, k))
            continue
        for part in lattice.split(k):
            short.append((element, part) if part >= 0 else (group.negate(element), -part))
            element = group.endomorphism(element)
    return multiply_public(group, short, _NAF_WIDTH if lattice is None else _NAF_WIDTH - 1)


def _multiple(base: Base, table: Any, scalar: bytes, public: bool = False) -> Sum:
    if table is not None:
        return table.multiply(_number(scalar))
    if public:
        return _public_multiple(base.space, [(base.value, scalar)])
    return _secret_multiple(base.space, base.value, scalar)


class GmpEngine(Engine):
    name = "gmp"

    def evaluate(self, formula: Formula, order: Element, *columns: Column) -> Column:
        return [(value % order).to_bytes(32, "big") for value in _apply(formula, columns)]

    def evaluate_quotient(self, formula: Formula, order: Element, *columns: Column) -> Column:
        # GMP's inversion takes time that depends on its input, so a random factor hides that.
        blind = _number(os.urandom(32)) % order or 1
        dividends, divisors = [], []
        for dividend, divisor in _apply(formula, columns):
            dividends.append(dividend * blind)
            divisors.append(divisor * blind % order)
        quotients = map(mul, dividends, invert_or_zero(divisors, order))
        return [(quotient % order).to_bytes(32, "big") for quotient in quotients]

    def add(self, space: Space, left: Column, right: Column) -> Column:
        group, read, _, _ = arithmetic = _ARITHMETIC[space]
        return arithmetic.finish(
            [group.add_complete(group.lift(read(a)), read(b)) for a, b in zip(left, right)]
        )

    def negate(self, space: Space, elements: Column) -> Column:
        group, read, write, _ = _ARITHMETIC[space]
        return [write(group.negate(read(element))) for element in elements]

    def multiply(self, space: Space, elements: Column, scalars: Column) -> Column:
        totals = [_secret_multiple(space, *term) for term in zip(elements, scalars)]
        return _ARITHMETIC[space].finish(totals)

    def multiply_public(self, space: Space, elements: Column, scalars: Column) -> Column:
        totals = [_public_multiple(space, [term]) for term in zip(elements, scalars)]
        return _ARITHMETIC[space].finish(totals)

    def multiply_fixed(self, base: Base, scalars: Column) -> Column:
        table = self.earned_table(base, len(scalars))
        return _ARITHMETIC[base.space].finish([_multiple(base, table, k) for k in scalars])

    def multiply_sum(self, p: Base, a: Column, q: Base, b: Column, public: bool = False) -> Column:
        arithmetic = _ARITHMETIC[p.space]
        left, right = self.earned_table(p, len(a)), self.earned_table(q, len(b))
        if isinstance(left, PointTable) and isinstance(right, PointTable):
            totals = [left.multiply_with(_number(i), right, _number(j)) for i, j in zip(a, b)]
        elif public and left is None and right is None:
            totals = [_public_multiple(p.space, [(p.value, i), (q.value, j)]) for i, j in zip(a, b)]
        else:
            firsts = [_multiple(p, left, k, public) for k in a]
            seconds = arithmetic.group.normalise([_multiple(q, right, k, public) for k in b])
            totals = list(map(arithmetic.group.add_complete, firsts, seconds))
        return arithmetic.finish(totals)

    def lines(self, base: Base) -> StoredLines:
        return base.remember((self, "lines"), lambda: StoredLines(base.value))

    def precompute_lines(self, base: Base) -> None:
        self.lines(base).merge()

    def pair(self, *terms: tuple[Column, Base]) -> Column:
        columns, stored = [points for points, _ in terms], [self.lines(base) for _, base in terms]
        for lines in set(stored):
            lines.count_uses(len(columns[0]))
        return [packed.to_bytes(pairing(zip(row, stored))) for row in zip(*columns)]

    def pair_identity(self, public: Base, h1: Column, s: Column, h: Column) -> Column:
        def identity_lines(h1: bytes) -> MergedLines | None:
            point = self.add(G2, self.multiply_fixed(GENERATOR[G2], [h1]), [public.value])[0]
            return None if point == IDENTITY[G2] else MergedLines(G2.read(point))

        signers = public.remember((self, "signers"), SignerCache)
        values: list[bytes] = []
        for one_h1, one_s, one_h in zip(h1, s, h):
            lines = signers.lines(one_h1, identity_lines)
            if lines is None:
                values += super().pair_identity(public, [one_h1], [one_s], [one_h])
            else:
                g = self.master_pairing(public)
                power = _multiple(g, self.earned_table(g, 1), one_h, public=True)
                values.append(packed.to_bytes(TARGET.add(merged_pairing(one_s, lines), power)))
        return values

    def in_gt(self, value: bytes) -> bool:
        checks = rate.in_gt(TARGET, packed.from_bytes(value))
        return all(packed.flat(a) == packed.flat(b) for a, b in checks)

    def tiers(self, base: Base) -> Sequence[tuple[int, int]]:
        return _ARITHMETIC[base.space].tiers

    def widest(self, base: Base) -> int:
        return _WIDEST_POINT_TABLE if base.space in (G1, SM2) else super().widest(base)

    def build_table(self, base: Base, width: int) -> CombTable | PointTable | WindowTable:
        group, read, _, _ = _ARITHMETIC[base.space]
        if width == COMB:
            return CombTable(group, read(base.value))
        kind: Any = PointTable if isinstance(group, GmpPoints) else WindowTable
        if base.space is GT and width in TORUS_WIDTHS:
            kind = TorusTable
        return kind(group, base.space.order, read(base.value), width)
