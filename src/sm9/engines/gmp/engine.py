"""The group operations on GMP integers, and which of them mask what.

The protocols multiply only two things by a long-term scalar: a curve's generator, and a point that
goes to `multiply`. There the scalar is blinded. Other fixed elements, and all of GT, meet only
nonces, which are spared that cost. `multiply_blinded`, which `sm9.groups` uses, always blinds.

Any point of G1 or G2 may be a private key, so it is multiplied, paired, validated and tabulated on
a random curve.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from operator import mul
from typing import NamedTuple, cast

from gmpy2 import mpz

from sm9.curves import twist
from sm9.curves.encoding import is_on_twist
from sm9.curves.group import Entry, GroupLaw, Sum
from sm9.curves.multiplication import multiply_by_buckets, multiply_public, multiply_secret
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines.columns import Column
from sm9.engines.elements import GT, RECODING, Base, Space
from sm9.engines.gmp import packed, pairings, tables
from sm9.engines.gmp.blinding import RandomCurve, random_unit, split_factor
from sm9.engines.gmp.pairings import TARGET, StoredLines
from sm9.engines.gmp.points import GmpPoints
from sm9.engines.gmp.tables import COMB, GmpTable, PointTable
from sm9.engines.interface import Engine, Formula, Term
from sm9.engines.tables import Resumable, Table, Tier
from sm9.fields.prime import Element, invert_or_zero
from sm9.pairing import rate


class _Arithmetic(NamedTuple):
    group: GroupLaw
    read: Callable[[bytes], Entry]
    write: Callable[[Entry], bytes]
    tiers: Sequence[Tier]

    def finish(self, totals: Sequence[Sum], random_z: bool = False) -> Column:
        """Encode results. They share one inversion, which is blinded unless they already are."""
        if not random_z and isinstance(self.group, GmpPoints):
            return list(map(self.write, self.group.normalise_blinded(totals)))
        return list(map(self.write, self.group.normalise(totals)))


# A tier's threshold is its build time over the time that one use saves on the tier before. The
# widest keep an encryption master public key, with one table in GT and two in G1, within 40 MB.
_POINT_TIERS = (Tier(20, 6, 225_000), Tier(1200, 10, 2_200_000), Tier(12_000, 12, 7_000_000))
_TWIST_TIERS = (Tier(16, 6, 1_500_000), Tier(800, 10, 14_500_000))
_TARGET_TIERS = (Tier(6, COMB, 490_000), Tier(120, 7, 5_000_000), Tier(8000, 11, 24_000_000))
_ARITHMETIC: dict[Space, _Arithmetic] = {
    G1: _Arithmetic(GmpPoints(G1), G1.read, G1.write, _POINT_TIERS),
    SM2: _Arithmetic(GmpPoints(SM2), SM2.read, SM2.write, _POINT_TIERS),
    G2: _Arithmetic(twist.TwistGroup(), G2.read, G2.write, _TWIST_TIERS),
    GT: _Arithmetic(TARGET, packed.from_bytes, packed.to_bytes, _TARGET_TIERS),
}
_WIDEST_POINT_TABLE = 14  # 23 MB
_NAF_WIDTH = 5
_BUCKETS_THRESHOLD = 100

_GENERATORS = {curve.generator for curve in (G1, G2, SM2)}

_number = mpz.from_bytes  # Big-endian by default.
_numbers = functools.partial(map, _number)


@functools.cache
def _padding(order: Element) -> Element:
    """Return a multiple of the order that gives any scalar, or sum of two, the same length."""
    return mpz(order) << 8


def _apply(formula: Formula, order: Element, columns: Sequence[Column]) -> Iterable[Element]:
    # Unpadded, h1 + s would be one word longer just when it passes 2²⁵⁶, for an h1 that is public.
    pad = _padding(order).__add__
    return map(formula, *[map(pad, map(_number, column)) for column in columns])


def _secret_multiple(space: Space, element: bytes, scalar: bytes, blind: bool = False) -> Sum:
    (group, read, _, _), columns = _ARITHMETIC[space], RECODING[space]
    curve = RandomCurve() if space in (G1, G2) else None
    base, k = curve.enter(read(element)) if curve else read(element), _number(scalar)
    if blind:
        base, k = split_factor(group, base, columns, k + _padding(space.order))
    total = multiply_secret(group, base, columns, columns.digits(int(k)))
    return curve.leave(total) if curve else total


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


def _multiples(space: Space, term: Term, public: bool) -> list[Sum]:
    if term.table is not None:
        return list(map(cast(GmpTable, term.table).multiply, _numbers(term.column)))
    if public:
        return [_public_multiple(space, [pair]) for pair in zip(term.elements, term.column)]
    return [_secret_multiple(space, *pair) for pair in zip(term.elements, term.column)]


class GmpEngine(Engine):
    name = "gmp"
    signer_sightings = 24
    line_tiers = pairings.LINE_TIERS

    def evaluate(self, formula: Formula, order: Element, *columns: Column) -> Column:
        return [
            b"".join([(part % order).to_bytes(32, "big") for part in value])
            if isinstance(value, tuple)
            else (value % order).to_bytes(32, "big")
            for value in _apply(formula, order, columns)
        ]

    def evaluate_quotient(self, formula: Formula, order: Element, *columns: Column) -> Column:
        # GMP's inversion takes time that depends on its input, so a random factor hides that.
        blind = random_unit(order)
        dividends, divisors = [], []
        for dividend, divisor in _apply(formula, order, columns):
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
        return self.multiply_term(space, Term(scalars, elements, None), blind=space is not GT)

    def multiply_blinded(self, base: Base, scalars: Column) -> Column:
        term = Term(scalars, [base.value] * len(scalars), self._table_slot(base).use(len(scalars)))
        return self.multiply_term(base.space, term, blind=True)

    def multiply_term(self, space: Space, term: Term, blind: bool = False) -> Column:
        finish, table = _ARITHMETIC[space].finish, cast("GmpTable | None", term.table)
        if table is None:
            pairs = zip(term.elements, term.column)
            totals = [_secret_multiple(space, p, k, blind or p in _GENERATORS) for p, k in pairs]
            return finish(totals)
        if blind or table.is_of_generator:
            padding = _padding(space.order)
            totals = [table.multiply_blinded(k + padding) for k in _numbers(term.column)]
            return finish(totals, random_z=True)
        return finish(list(map(table.multiply, _numbers(term.column))))

    def multiply_public(self, space: Space, elements: Column, scalars: Column) -> Column:
        totals = [_public_multiple(space, [term]) for term in zip(elements, scalars)]
        return _ARITHMETIC[space].finish(totals)

    def multi_multiply(self, space: Space, elements: Column, scalars: Column) -> bytes:
        group, read, _, _ = arithmetic = _ARITHMETIC[space]
        if len(elements) < _BUCKETS_THRESHOLD:
            total = _public_multiple(space, zip(elements, scalars))
        else:
            numbers = [int.from_bytes(k, "big") for k in scalars]
            total = multiply_by_buckets(group, list(map(read, elements)), numbers)
        return arithmetic.finish([total])[0]

    def sum_terms(self, space: Space, left: Term, right: Term, public: bool) -> Column:
        arithmetic, first, second = _ARITHMETIC[space], left.table, right.table
        if isinstance(first, PointTable) and isinstance(second, PointTable):
            scalars = zip(_numbers(left.column), _numbers(right.column))
            totals = [first.multiply_with(a, second, b) for a, b in scalars]
        elif public and first is None and second is None:
            rows = zip(zip(left.elements, left.column), zip(right.elements, right.column))
            totals = [_public_multiple(space, row) for row in rows]
        else:
            seconds = arithmetic.group.normalise(_multiples(space, right, public))
            totals = [*map(arithmetic.group.add_complete, _multiples(space, left, public), seconds)]
        return arithmetic.finish(totals)

    def pair_terms(self, *terms: Term) -> Column:
        def pairs(term: Term) -> Iterable[tuple[bytes, StoredLines]]:
            if term.table is None:
                return zip(term.column, map(functools.lru_cache(1)(StoredLines), term.elements))
            return zip(term.column, repeat(cast(StoredLines, term.table)))

        return [packed.to_bytes(pairings.pairing(row)) for row in zip(*map(pairs, terms))]

    def in_gt(self, value: bytes) -> bool:
        checks = rate.in_gt(TARGET, packed.from_bytes(value))
        return all(packed.flat(a) == packed.flat(b) for a, b in checks)

    def in_g2(self, point: bytes) -> bool:
        return is_on_twist(point) and twist.in_g2(RandomCurve().enter(G2.read(point)))

    def clear_cofactor(self, points: Column) -> Column:
        group = twist.TwistGroup()
        return [G2.write(twist.clear_cofactor(group, G2.read(point))) for point in points]

    def table_tiers(self, space: Space) -> Sequence[Tier]:
        return _ARITHMETIC[space].tiers

    def widest(self, space: Space) -> int:
        return _WIDEST_POINT_TABLE if space in (G1, SM2) else super().widest(space)

    def build_table(self, space: Space, element: bytes, width: int) -> Resumable[Table]:
        group, read, _, _ = _ARITHMETIC[space]
        kind: type[GmpTable] = PointTable if isinstance(group, GmpPoints) else tables.WindowTable
        if space is GT:
            kind = tables.KINDS_IN_GT.get(width, kind)
        curve = RandomCurve() if space in (G1, G2) and element not in _GENERATORS else None
        table = kind(group, space.order, width, curve, is_of_generator=element in _GENERATORS)
        yield from table.fill(curve.enter(read(element)) if curve else read(element))
        return table

    def build_lines(self, point: bytes, width: int) -> Resumable[Table]:
        return pairings.build_lines(point, width)
