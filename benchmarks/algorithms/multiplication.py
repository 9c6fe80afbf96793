"""Textbook multiples of an element, in any of the library's groups. The scalar k is positive.

GT is written additively, so the same functions are its powers.
"""

from collections.abc import Iterable, Iterator, Mapping

from sm9.curves.group import Entry, Group, Sum
from sm9.curves.multiplication import digit_values
from sm9.curves.recoding import naf

WINDOW = 4


def _scan(group: Group, values: Mapping[int, Entry], digits: Iterable[int]) -> Sum:
    """Double for each digit after the first, which is not zero, and add each non-zero one."""
    remaining = iter(digits)
    total = group.lift(values[next(remaining)])
    for digit in remaining:
        total = group.double(total)
        if digit:
            total = group.add_complete(total, values[digit])
    return total


def binary(group: Group, element: Entry, k: int) -> Sum:
    """Double and add (Qiao et al., Algorithm 2)."""
    return _scan(group, {1: element}, map(int, f"{k:b}"))


def recoded_naf(group: Group, element: Entry, k: int) -> Sum:
    """Recode k, then scan its digits (Qiao et al., Algorithm 8; FBPSW, Algorithm 2)."""
    return _scan(group, {1: element, -1: group.negate(element)}, reversed(naf(k)))


def triple_naf(group: Group, element: Entry, k: int) -> Sum:
    """Read the NAF off the bits of 3k and k, as 2k = 3k - k (Xie et al., Algorithm 4)."""
    triple = f"{3 * k:b}"
    pairs = zip(triple[:-1], f"{k:b}".zfill(len(triple)))
    return _scan(
        group, {1: element, -1: group.negate(element)}, (int(h) - int(u) for h, u in pairs)
    )


def _window_digits(k: int, width: int) -> Iterator[int]:
    """Yield digits, highest first, where a window's odd value stands at its lowest bit."""
    bits, start = f"{k:b}", 0
    while start < len(bits):
        window = bits[start : start + width].rstrip("0") if bits[start] == "1" else "0"
        if start:
            yield from [0] * (len(window) - 1)
        yield int(window, 2)
        start += len(window)


def sliding_window(group: Group, element: Entry, k: int, width: int = WINDOW) -> Sum:
    """Add one odd multiple for each window that starts and ends with a 1 (FBPSW, Algorithm 1)."""
    odd_multiples = dict(zip(range(1, 1 << width, 2), digit_values(group, element, width)))
    return _scan(group, odd_multiples, _window_digits(k, width))
