"""The papers' algorithms as engines, so that the library's own protocols run on them.

They take no identity element and no zero scalar, which honest inputs never produce.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

from benchmarks.algorithms import fixed_base, miller, tower
from benchmarks.algorithms.hard_part import xie_chain
from benchmarks.algorithms.multiplication import binary, triple_naf
from benchmarks.algorithms.qiao import field_with
from sm9.curves.group import Entry, GroupLaw, Sum
from sm9.curves.jacobian import JacobianGroup
from sm9.curves.parameters import G1, G2, SM2
from sm9.curves.twist import TwistGroup
from sm9.engines.columns import Column
from sm9.engines.elements import GT, Base, Fixed, Space
from sm9.engines.gmp.engine import GmpEngine
from sm9.engines.gmp.tables import build_comb, comb_power
from sm9.pairing.rate import easy_part

_TOWER = tower.Tower()


class Codec(NamedTuple):
    """The arithmetic that the papers' algorithms run on in one group, and its bytes."""

    group: GroupLaw
    read: Callable[[bytes], Entry]
    write: Callable[[Entry], bytes]

    def finish(self, total: Sum) -> bytes:
        return self.write(self.group.normalise([total])[0])


CODECS: dict[Space, Codec] = {
    G1: Codec(JacobianGroup(G1), G1.read, G1.write),
    G2: Codec(TwistGroup(), G2.read, G2.write),
    SM2: Codec(JacobianGroup(SM2), SM2.read, SM2.write),
    GT: Codec(tower.Tower(), tower.from_bytes, tower.to_bytes),
}


def sm2_reduced_by(reduce: Callable[[int], int]) -> Codec:
    """Return the library's SM2 formulas with this reduction after every product."""
    residue = field_with(reduce)

    class Points(JacobianGroup):
        def lift(self, entry: Entry) -> Sum:
            return tuple(map(residue, super().lift(entry)))

    return Codec(Points(SM2), lambda data: tuple(map(residue, SM2.read(data))), SM2.write)


def _numbers(scalars: Column) -> list[int]:
    return [int.from_bytes(k, "big") for k in scalars]


def _only(bases: Fixed) -> Base:
    """Return the fixed element of a column of one item."""
    (base,) = [bases] if isinstance(bases, Base) else bases
    return base


class XieEngine(GmpEngine):
    """SM9 as Xie et al. compute it. Only the `fixed` elements get their precomputations."""

    def __init__(self, fixed: Iterable[Base] = (), paired: Iterable[Base] = ()) -> None:
        """`fixed` get byte tables, or Comb tables in GT, and `paired` get stored lines."""
        self._tables = {base: self._table(base) for base in fixed}
        self._lines = {base: miller.store_lines(_TOWER, G2.read(base.value)) for base in paired}

    @staticmethod
    def _table(base: Base) -> Any:
        group, read, _ = CODECS[base.space]
        return (build_comb if base.space is GT else fixed_base.build_table)(group, read(base.value))

    def multiply(self, space: Space, elements: Column, scalars: Column) -> Column:
        codec, method = CODECS[space], triple_naf if space is GT else binary
        terms = zip(map(codec.read, elements), _numbers(scalars))
        return [codec.finish(method(codec.group, *term)) for term in terms]

    def multiply_fixed(self, bases: Fixed, scalars: Column) -> Column:
        if (base := _only(bases)) not in self._tables:
            return self.multiply(base.space, [base.value] * len(scalars), scalars)
        codec, method = CODECS[base.space], comb_power if base.space is GT else fixed_base.multiply
        return [codec.finish(method(codec.group, self._tables[base], k)) for k in _numbers(scalars)]

    def multiply_sum(self, p: Base, a: Column, q: Fixed, b: Column, public: bool = False) -> Column:
        return self.add(p.space, self.multiply_fixed(p, a), self.multiply_fixed(q, b))

    def _miller(self, p: bytes, q: Base) -> Any:
        if q in self._lines:
            return miller.on_lines(_TOWER, self._lines[q], G1.read(p))
        return miller.signed_sparse(_TOWER, G2.read(q.value), G1.read(p))

    def pair(self, *terms: tuple[Column, Fixed]) -> Column:
        rows = zip(*([self._miller(p, _only(q)) for p in ps] for ps, q in terms))
        products = (reduce(_TOWER.add, row) for row in rows)
        return [tower.to_bytes(xie_chain(_TOWER, easy_part(_TOWER, f))) for f in products]


class QiaoEngine(GmpEngine):
    """SM2 signing as in GmSSL, where the generator has no table."""

    def __init__(self, codec: Codec, method: Callable[..., Any]) -> None:
        self._codec = codec
        self._method = method

    def multiply_fixed(self, base: Base, scalars: Column) -> Column:
        codec, point = self._codec, self._codec.read(base.value)
        return [codec.finish(self._method(codec.group, point, k)) for k in _numbers(scalars)]
