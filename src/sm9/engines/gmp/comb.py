"""Comb tables for a fixed element of GT (Xie et al., Algorithms 5 and 6).

At 256 entries the table pays for itself within a few powers, long before a window table would.
"""

from sm9.curves.group import Group
from sm9.fields.prime import Element

_TEETH, _SPACING = 8, 32


def build_comb(group: Group, element: Element) -> list[Element]:
    """Return the table whose entry b is the product of element^(2^(32j)) over the bits j of b."""
    table = [group.identity, element]
    for _ in range(_TEETH - 1):
        element = group.double_times(element, _SPACING)
        table += [group.add(entry, element) for entry in table]
    return table


def comb_power(group: Group, table: list[Element], exponent: int) -> Element:
    """Raise to an exponent below 2²⁵⁶ in 31 squares and 31 products, whatever its value."""
    bits = format(exponent, "0256b")
    total = table[int(bits[::_SPACING], 2)]
    for column in range(1, _SPACING):
        total = group.add(group.double(total), table[int(bits[column::_SPACING], 2)])
    return total
