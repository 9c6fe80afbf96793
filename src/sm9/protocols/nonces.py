"""Secret scalars from the operating system."""

from collections.abc import Callable
from itertools import chain
from os import urandom
from struct import iter_unpack

from sm9.fields.prime import Element

ZERO = bytes(32)

Draw = Callable[[Element, int], list[bytes]]
"""A source of nonces. It is always `random_scalars`, but for the standard's own examples."""


def random_scalars(order: Element, count: int) -> list[bytes]:
    """Return uniform scalars in [1, order - 1], by rejection."""
    limit = order.to_bytes(32, "big")
    while count == 1:  # The same as below, a microsecond sooner.
        if ZERO < (k := urandom(32)) < limit:
            return [k]
    scalars: list[bytes] = []
    while missing := count - len(scalars):
        drawn = chain.from_iterable(iter_unpack("32s", urandom(32 * missing)))
        scalars += [k for k in drawn if ZERO < k < limit]
    return scalars
