"""Fixed-base tables as Python lists."""

from operator import getitem

from gmpy2 import mpz, pack, unpack

from sm9.curves.group import Entry, Group, Sum
from sm9.curves.recoding import window_bits
from sm9.curves.tables import build_rows, sum_windows
from sm9.fields.prime import Element
from sm9.pairing.comb import build_comb, comb_power

COMB = 1
"""The width that stands for a Comb table, the smallest kind."""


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
        self._rows = [self._store(group.signed(row)) for row in build_rows(group, element, width)]
        # `unpack` drops leading zero digits, unless a bit is set above them.
        self._guard = mpz(1) << width * len(self._rows)

    def _store(self, row: list[Entry]) -> Element:
        return row

    def _digits(self, k: Element) -> list[Element]:
        return unpack(window_bits(k, self._order) | self._guard, self.width)

    def multiply(self, k: Element) -> Sum:
        return sum_windows(self._group, map(getitem, self._rows, self._digits(k)), len(self._rows))


class PointTable(WindowTable):
    """A window table of points over a prime field, as lists of x and of y with no tuple each."""

    def __init__(self, group: Group, order: Element, element: Entry, width: int) -> None:
        super().__init__(group, order, element, width)
        self._xs, self._ys = zip(*self._rows)

    def _store(self, row: list[Entry]) -> Element:
        # A result keeps the buffer of whatever longer number it recycled. Copies made in bulk
        # have buffers of their own size, and lie together in memory.
        half = len(row) // 2
        numbers = [x for x, _ in row[half:]] + [y for _, y in row]
        numbers = unpack(pack(numbers, 256), 256)
        return numbers[half - 1 :: -1] + numbers[:half], numbers[half:]

    def multiply(self, k: Element) -> Sum:
        digits = self._digits(k)
        entries = zip(map(getitem, self._xs, digits), map(getitem, self._ys, digits))
        return sum_windows(self._group, entries, len(self._rows))
