"""Multiples of an element of any group, with no table or from a window table, and their sums.

With a table, a multiple is one addition per window and no doubling. That is Xie et al.'s
Algorithm 1, one operation per entry, with signed windows. Those halve the table, and have no zero
digit that would let a secret scalar skip an addition.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import TypeVar

from sm9.curves.group import Entry, GroupLaw, Sum
from sm9.curves.recoding import Columns, Scalar, sparse_naf

T = TypeVar("T")

RISKY_BITS = 8
"""Additions can meet equal or opposite operands only within this many doublings of the end.

Before that, a sum ± an entry is a vector with an odd first coordinate, so not zero, that is too
short to lie in the lattice (or, with no lattice, to reach the group's order).
"""


def digit_values(group: GroupLaw, element: Entry, width: int, dimension: int = 1) -> list[Entry]:
    """Return the value of each positive digit of `Columns`, at one addition per entry.

    With m = 2^width - 1, digit (b, v_1, …) is (2b - m)·P + Σ (v_i + b - m)·λ^i·P. In one
    dimension these are the odd multiples P, 3P, …, m·P.
    """
    images = [element]
    for _ in range(dimension - 1):
        images.append(group.endomorphism(images[-1]))
    half = 1 << (width - 1)
    totals = [group.lift(element)]
    if width > 1:
        first, step = totals[0], group.double(totals[0])
        for image in images[1:]:
            first = group.add_repeatedly(first, group.negate(image), half)[-1]
            step = group.add(step, image)
        totals = group.progression(first, step, half)
    for image in images[1:]:
        totals = [t for total in totals for t in group.add_repeatedly(total, image, 2 * half)]
    return group.normalise(totals)


def multiply_secret(
    group: GroupLaw, element: Entry, columns: Columns, digits: Sequence[Scalar]
) -> Sum:
    """Multiply a non-identity element by a fixed sequence of operations (GAPS, Algorithm 4)."""
    table = group.signed(digit_values(group, element, columns.width, columns.dimension))
    total = group.lift(table[digits[-1]])
    for position in reversed(range(len(digits) - 1)):
        total = group.double_times(total, columns.width)
        add = group.add if position * columns.width >= RISKY_BITS else group.add_complete
        total = add(total, table[digits[position]])
    return total


def multiply_public(group: GroupLaw, terms: Sequence[tuple[Entry, int]], width: int = 2) -> Sum:
    """Return Σ k·P for public k ≥ 0 by interleaved width-w NAF, sharing the doublings.

    In GT with width 2 this is the signed power of Xie et al., Algorithm 4.
    """
    additions = []
    for element, k in terms:
        table = group.signed(digit_values(group, element, width - 1))
        additions += [(at, table[(digit + len(table)) >> 1]) for at, digit in sparse_naf(k, width)]
    if not additions:
        return group.lift(group.identity)
    additions.sort(key=itemgetter(0))
    position, entry = additions.pop()
    total = group.lift(entry)
    for following, entry in reversed(additions):
        total = group.add_complete(group.double_times(total, position - following), entry)
        position = following
    return group.double_times(total, position)


def build_row(group: GroupLaw, element: Entry, width: int) -> tuple[list[Entry], Entry]:
    """Return P, 3P, …, (2^width - 1)·P, and 2^width·P to start the next row from."""
    row = digit_values(group, element, width)
    return row, group.normalise([group.add_complete(group.lift(row[-1]), element)])[0]


def sum_windows(group: GroupLaw, entries: Iterable[Entry], count: int) -> Sum:
    """Add up the `count` entries that a scalar's windows chose, lowest first.

    The sum so far is odd and smaller than the next entry, so the two can be equal or opposite only
    modulo the order. That takes a sum of 256 bits, and so the last window.
    """
    remaining = iter(entries)
    total = group.add_up(islice(remaining, count - 1))
    return group.add_complete(total, next(remaining))


def bucket_width(scalars: Sequence[int]) -> int:
    """Return the width of window that needs the fewest additions."""
    bits = max(scalars).bit_length()
    return min(range(1, 17), key=lambda width: -(-bits // width) * (len(scalars) + 2**width))


def bucket_windows(
    items: Sequence[T], scalars: Sequence[int], width: int
) -> Iterator[list[list[T]]]:
    """Yield each window's buckets, both highest first. The digit 0 has no bucket."""
    mask = 2**width - 1
    for shift in reversed(range(0, max(scalars).bit_length(), width)):
        buckets: list[list[T]] = [[] for _ in range(2**width)]
        for item, k in zip(items, scalars):
            buckets[(k >> shift) & mask].append(item)
        yield buckets[:0:-1]


def multiply_by_buckets(group: GroupLaw, elements: Sequence[Entry], scalars: Sequence[int]) -> Sum:
    """Return Σ k·P over many elements with public scalars, by Pippenger's method.

    Each window of the scalars sorts the elements into buckets by their digit. A running sum takes
    in the buckets from the highest digit down, and joins the total after each, so an element with
    digit d joins it d times. A window thus costs one addition for each element and each digit.
    """
    width = bucket_width(scalars)
    total = nothing = group.lift(group.identity)
    for buckets in bucket_windows(elements, scalars, width):
        running, sums = nothing, []
        for bucket in buckets:
            running = functools.reduce(group.add_complete, bucket, running)
            sums.append(running)
        total = group.double_times(total, width)
        total = functools.reduce(group.add_complete, group.normalise(sums), total)
    return total
