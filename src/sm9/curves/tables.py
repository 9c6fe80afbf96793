"""Window tables for a fixed element: a multiple is one addition per window and no doubling.

This is Xie et al.'s Algorithm 1, one operation per entry, with signed windows. Those halve the
table, and have no zero digit that would let a secret scalar skip an addition.
"""

from collections.abc import Iterable
from itertools import islice

from sm9.curves.group import Entry, Group, Sum
from sm9.curves.multiplication import digit_values


def build_row(group: Group, element: Entry, width: int) -> tuple[list[Entry], Entry]:
    """Return P, 3P, …, (2^width - 1)·P, and 2^width·P to start the next row from."""
    row = digit_values(group, element, width)
    return row, group.normalise([group.add_complete(group.lift(row[-1]), element)])[0]


def sum_windows(group: Group, entries: Iterable[Entry], count: int) -> Sum:
    """Add up the `count` entries that a scalar's windows chose, lowest first.

    The sum so far is odd and smaller than the next entry, so the two can be equal or opposite only
    modulo the order. That takes a sum of 256 bits, and so the last window.
    """
    remaining = iter(entries)
    total = group.add_up(islice(remaining, count - 1))
    return group.add_complete(total, next(remaining))
