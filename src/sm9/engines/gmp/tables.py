"""Fixed-base tables as Python lists."""

import functools
from itertools import accumulate, chain
from operator import getitem

from gmpy2 import mpz, pack, unpack

from sm9.curves.group import Entry, Group, Sum
from sm9.curves.recoding import window_bits, window_widths
from sm9.curves.tables import build_rows, sum_windows
from sm9.engines.gmp import torus
from sm9.engines.gmp.comb import build_comb, comb_power
from sm9.fields.prime import Element

COMB = 1
"""The width that stands for a Comb table, the smallest kind."""

TORUS_WIDTHS = (10, 11, 12)
"""These give 26, 24 and 22 rows."""


class CombTable:
    width = COMB

    def __init__(self, group: Group, element: Entry) -> None:
        self._group = group
        self._entries = build_comb(group, element)

    def multiply(self, k: Element) -> Sum:
        return comb_power(self._group, self._entries, k)


class WindowTable:
    """Signed windows. Both signs are stored, so a look-up is one index, with no branch."""

    def __init__(self, group: Group, order: Element, element: Entry, width: int) -> None:
        self.width = width
        self._group = group
        self._order = order
        self._rows = list(map(self._store, build_rows(group, element, window_widths(width))))
        # `unpack` drops leading zero digits, unless a bit is set above them.
        self._guard = mpz(1) << width * len(self._rows)

    def _store(self, row: list[Entry]) -> list[Entry]:
        return self._group.signed(row)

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


def _row_bytes(points: list[Entry]) -> bytes:
    return pack(list(chain.from_iterable(points)), 256).to_bytes(64 * len(points), "little")


class PointTable:
    """The same for points over a prime field, with each row as one string of bytes.

    An entry is then 64 bytes in one place, where Python objects would be 200 in five. That saves
    more in cache misses than it costs to make the numbers, and leaves room for wider windows.
    """

    def __init__(self, group: Group, order: Element, element: Entry, width: int) -> None:
        self.width = width
        self._group = group
        self._order = order
        widths = point_widths(width)
        rows = (_row_bytes(group.signed(row)) for row in build_rows(group, element, widths))
        masks = [(1 << bits) - 1 << 6 for bits in widths]
        self._rows = list(zip(accumulate(widths, initial=0), masks, rows))

    def _chosen(self, k: Element) -> list[bytes]:
        offsets = int(window_bits(k, self._order) << 6)
        return [row[(at := offsets >> shift & mask) : at + 64] for shift, mask, row in self._rows]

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

    def _store(self, row: list[Entry]) -> list[Entry]:
        entries = torus.compress(row)
        # A result keeps the buffer of whatever longer number it recycled; bulk copies do not.
        both = [*map(torus.negate, reversed(entries)), *entries]
        return unpack(pack(both, torus.ENTRY_BITS), torus.ENTRY_BITS)

    def _add_up(self, entries: list[Entry]) -> Sum:
        return torus.product(entries)
