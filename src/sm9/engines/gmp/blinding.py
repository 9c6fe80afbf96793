"""Random masks that keep GMP from computing on the same secret values twice.

The time of a division, and still more of an inversion, depends on the numbers, and that of a table
look-up on what the cache holds. Masked, they differ in each call, so that averaging the times of
many calls does not bring out a long-term secret. No mask changes a result.
"""

import functools
from collections.abc import Callable, Sequence
from itertools import accumulate, product
from os import getpid, urandom
from typing import Generic, TypeVar

from gmpy2 import mpz

from sm9.curves.group import Entry, GroupLaw, Sum
from sm9.curves.multiplication import multiply_secret
from sm9.curves.recoding import Columns
from sm9.fields.prime import Element, Q, invert_or_zero

T = TypeVar("T")

MASKS_PER_DRAW = 64
_FACTOR_DIGITS = 16  # Each has four bits, in every group.


def random_unit(modulus: Element) -> Element:
    """Return a number in [1, modulus - 1]. The 64 spare bits make its bias negligible."""
    return mpz.from_bytes(urandom(40)) % modulus or mpz(1)


def invert_blinded(values: Sequence[Element], p: Element) -> list[Element]:
    """Invert as `invert_or_zero` does, with a random factor in the one number that GMP inverts."""
    factor = random_unit(p)
    if len(values) == 1:
        return [values[0] and pow(values[0] * factor % p, -1, p) * factor % p]
    return invert_or_zero([factor, *values], p)[1:]


class MaskPool(Generic[T]):
    """Masks that are cheaper to make many at a time. Each is handed out once.

    `list.pop` is atomic, so threads and signal handlers need no lock: two that find the pool empty
    each draw their own. A child of `fork` drops the masks that its parent will also use.
    """

    def __init__(self) -> None:
        self._state: tuple[int, list[T]] = getpid(), []

    def take(self, draw: Callable[..., list[T]], *arguments: object) -> T:
        owner, masks = self._state
        if owner == getpid():
            try:
                return masks.pop()
            except IndexError:
                pass
        mask, *others = draw(*arguments)
        self._state = getpid(), others
        return mask


def doubles(double: Callable[[T], T], first: T) -> list[T]:
    """Return the masks of one draw: the first, its double, the double of that, and so on."""
    return list(accumulate(range(1, MASKS_PER_DRAW), lambda mask, _: double(mask), initial=first))


def draw_offsets(
    group: GroupLaw, order: Element, multiply: Callable[[Element], Sum]
) -> list[tuple[Element, Entry]]:
    """Return pairs (r, [r]P), with which [k]P is [k - r]P + [r]P (Coron)."""
    r = random_unit(order)
    points = group.normalise(doubles(lambda total: group.double_times(total, 1), multiply(r)))
    return [((r << i) % order, point) for i, point in enumerate(points)]


@functools.cache
def _digit_scalars(columns: Columns) -> list[Element]:
    """Return the multiple that each digit stands for, by the formula in `digit_values`."""
    m, eigenvalue = 2**columns.width - 1, columns.lattice.eigenvalue if columns.lattice else 0
    return [
        mpz(2 * b - m) + sum((v + b - m) * eigenvalue**i for i, v in enumerate(others, 1))
        for b, *others in product(range(m + 1), repeat=columns.dimension)
    ]


def split_factor(
    group: GroupLaw, element: Entry, columns: Columns, k: Element
) -> tuple[Entry, Element]:
    """Return [r]P and k/r for a random 64-bit r, which costs a quarter of a whole multiple.

    Every digit of k/r is masked, which adding a short multiple of SM2's order would not achieve, as
    that has a run of 96 ones. As a vector, r is too short to lie in the lattice, so it is not zero.
    """
    scalars = _digit_scalars(columns)
    digits = [byte % len(scalars) for byte in urandom(_FACTOR_DIGITS)]
    r = sum(scalars[digit] << (columns.width * i) for i, digit in enumerate(digits))
    (multiple,) = group.normalise([multiply_secret(group, element, columns, digits)])
    return multiple, k * pow(r, -1, columns.order) % columns.order


def _scale(point: Sum, for_x: Element, for_y: Element) -> Sum:
    x, y, *z = point
    if isinstance(x, tuple):
        return (x[0] * for_x % Q, x[1] * for_x % Q), (y[0] * for_y % Q, y[1] * for_y % Q)
    return x * for_x % Q, y * for_y % Q, *z


class RandomCurve:
    """The isomorphism (x, y) → (c²x, c³y) onto y² = x³ + c⁶b, for a random c (Joye and Tymen).

    The formulas of G1 and G2 do not use b, and their endomorphisms commute with the map, as c lies
    in Fq. So they run there unchanged, with a power of c in every coordinate, slope and divisor.
    A pairing has the same value there, as the map multiplies each line by c³.
    """

    def __init__(self) -> None:
        c = random_unit(Q)
        inverse = pow(c, -1, Q)
        self._forward = c * c % Q, c**3 % Q
        self._back = inverse * inverse % Q, inverse**3 % Q

    def enter(self, point: Sum) -> Sum:
        """Map an affine or Jacobian point of G1, or a point of the twist, to this curve."""
        return _scale(point, *self._forward)

    def leave(self, point: Sum) -> Sum:
        return _scale(point, *self._back)
