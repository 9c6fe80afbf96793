"""Fixed-base tables: Comb tables, and signed windows in three layouts."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from operator import getitem
from typing import TypeVar

from gmpy2 import mpz, pack, unpack

from sm9.curves.group import Entry, GroupLaw, Sum
from sm9.curves.multiplication import build_row, sum_windows
from sm9.curves.recoding import window_bits, window_widths
from sm9.engines.gmp import torus
from sm9.engines.gmp.blinding import MaskPool, RandomCurve, draw_offsets
from sm9.engines.tables import Resumable, Table
from sm9.fields.prime import Element

T = TypeVar("T")

COMB = 1
"""The width that stands for a Comb table, the smallest kind."""
_PIECE_WIDTH = 7
_TEETH, _SPACING = 8, 32


def _row_pieces(
    group: GroupLaw, element: Entry, width: int, store: Callable[[list[Entry]], Sequence[T]]
) -> Resumable[tuple[list[Sequence[T]], Entry]]:
    """Build a row 64 entries at a time. Return its stored pieces in order, and the next element.

    `store` takes positive entries, and returns their negatives in reverse and then themselves.
    """
    piece, stride = build_row(group, element, min(width, _PIECE_WIDTH))
    both = [store(piece)]
    while len(both) * len(piece) < 1 << (width - 1):
        yield
        piece = group.normalise([group.add(group.lift(entry), stride) for entry in piece])
        both.append(store(piece))
    yield
    if len(both) > 1:
        (stride,) = group.normalise([group.add(group.lift(piece[-1]), element)])
    half = len(both[0]) // 2
    return [*(p[:half] for p in reversed(both)), *(p[half:] for p in both)], stride


@dataclass(eq=False, repr=False)
class GmpTable(Table, ABC):
    """A table of one element. Given a random curve, it computes there and maps entries back."""

    _group: GroupLaw
    _order: Element
    width: int
    _curve: RandomCurve | None
    is_of_generator: bool
    _offsets: MaskPool[tuple[Element, Entry]] = field(default_factory=MaskPool)

    def _signed(self, entries: list[Entry]) -> list[Entry]:
        return self._group.signed([*map(self._curve.leave, entries)] if self._curve else entries)

    @abstractmethod
    def fill(self, element: Entry) -> Resumable[None]: ...

    @abstractmethod
    def multiply(self, k: Element) -> Sum: ...

    def multiply_blinded(self, k: Element) -> Sum:
        """Return [k - r]P + [r]P for a random r, so that the entries read do not follow from k."""
        r, offset = self._offsets.take(draw_offsets, self._group, self._order, self.multiply)
        return self._group.add_complete(self.multiply((k - r) % self._order), offset)


def build_comb(group: GroupLaw, element: Element) -> list[Element]:
    """Return the table whose entry b is the product of element^(2^(32j)) over the bits j of b."""
    table = [group.identity, element]
    for _ in range(_TEETH - 1):
        element = group.double_times(element, _SPACING)
        table += [group.add(entry, element) for entry in table]
    return table


def comb_power(group: GroupLaw, table: list[Element], exponent: int) -> Element:
    """Raise to an exponent below 2²⁵⁶ in 31 squares and 31 products, whatever its value."""
    bits = format(exponent, "0256b")
    total = table[int(bits[::_SPACING], 2)]
    for column in range(1, _SPACING):
        total = group.add(group.double(total), table[int(bits[column::_SPACING], 2)])
    return total


class CombTable(GmpTable):
    """The Comb method for GT (Xie et al., Algorithms 5 and 6).

    With only 256 entries, it breaks even within a few powers, long before a window table would.
    """

    def fill(self, element: Entry) -> Resumable[None]:
        yield
        self._entries = build_comb(self._group, element)

    def multiply(self, k: Element) -> Sum:
        return comb_power(self._group, self._entries, k)


class WindowTable(GmpTable):
    """Signed windows. Both signs are stored, so a look-up is one index, with no branch."""

    def fill(self, element: Entry) -> Resumable[None]:
        self._rows: list[tuple[Entry, ...]] = []
        for width in window_widths(self.width):
            pieces, element = yield from _row_pieces(self._group, element, width, self._store)
            self._rows.append(tuple(chain.from_iterable(pieces)))
        # `unpack` drops leading zero digits, unless a bit is set above them.
        self._guard = mpz(1) << (self.width * len(self._rows))

    def _store(self, entries: list[Entry]) -> list[Entry]:
        return self._signed(entries)

    def _add_up(self, entries: list[Entry]) -> Sum:
        return sum_windows(self._group, entries, len(entries))

    def multiply(self, k: Element) -> Sum:
        digits = unpack(window_bits(k, self._order) | self._guard, self.width)
        # Fetching every entry before the first addition lets their cache misses overlap.
        return self._add_up(list(map(getitem, self._rows, digits)))


def point_widths(width: int) -> list[int]:
    """Cut 256 bits into windows. A few that are one bit wider cost less than a last, short one."""
    count, spare = divmod(256, width)
    return [width + (i < spare) for i in range(count)]


class PointTable(GmpTable):
    """Signed windows for points over a prime field, with each row as one string of bytes.

    An entry is then 64 bytes in one place, where Python objects would be 200 in five. That saves
    more in cache misses than it costs to make the numbers, and leaves room for wider windows.
    """

    def fill(self, element: Entry) -> Resumable[None]:
        widths = point_widths(self.width)
        self._rows: list[tuple[int, int, bytes]] = []
        for shift, width in zip(accumulate(widths, initial=0), widths):
            pieces, element = yield from _row_pieces(self._group, element, width, self._store)
            self._rows.append((shift, ((1 << width) - 1) << 6, b"".join(map(bytes, pieces))))

    def _store(self, points: list[Entry]) -> bytes:
        numbers = list(chain.from_iterable(self._signed(points)))
        return pack(numbers, 256).to_bytes(32 * len(numbers), "little")

    def _chosen(self, k: Element) -> list[bytes]:
        offsets = int(window_bits(k, self._order) << 6)
        return [row[(at := (offsets >> shift) & mask) : at + 64] for shift, mask, row in self._rows]

    def _add_up(self, chosen: list[bytes]) -> Sum:
        numbers = unpack(mpz.from_bytes(b"".join(chosen), "little"), 256)
        pairs = iter(numbers)
        total = self._group.add_up(zip(pairs, pairs))
        if total[2]:
            return total
        # Two operands were equal or opposite, which no random scalar brings about.
        first, *others = zip(numbers[::2], numbers[1::2])
        return functools.reduce(self._group.add_complete, others, self._group.lift(first))

    def multiply(self, k: Element) -> Sum:
        return self._add_up(self._chosen(k))

    def multiply_with(self, k: Element, other: "PointTable", other_k: Element) -> Sum:
        """Return the sum of a multiple from this table and one from another, in one run."""
        return self._add_up(self._chosen(k) + other._chosen(other_k))


class TorusTable(WindowTable):
    """A window table in GT of compressed entries, for a width that gives an even number of rows.

    It takes five times as long to build for each entry, and half the memory.
    """

    def _store(self, entries: list[Entry]) -> list[Entry]:
        halved = torus.compress(entries)
        # A result keeps the buffer of whatever longer number it recycled; bulk copies do not.
        both = [*map(torus.negate, reversed(halved)), *halved]
        return unpack(pack(both, torus.ENTRY_BITS), torus.ENTRY_BITS)

    def _add_up(self, entries: list[Entry]) -> Sum:
        return torus.product(entries)


KINDS_IN_GT: dict[int, type[GmpTable]] = {COMB: CombTable} | dict.fromkeys((10, 11, 12), TorusTable)
"""The widths that have no plain windows in GT. On the torus they give 26, 24 and 22 rows."""
