"""Secret scalars from the operating system."""

from collections.abc import Callable
from os import urandom

from sm9.engines import split
from sm9.fields.prime import Element

ZERO = bytes(32)

Draw = Callable[[Element, int], list[bytes]]
"""A source of nonces. It is always `random_scalars`, except in the standard's own examples."""


def random_scalars(order: Element, count: int) -> list[bytes]:
    """Return uniform scalars in [1, order - 1], by rejection."""
    limit = order.to_bytes(32, "big")
    while count == 1:  # A shortcut that saves a single call a microsecond.
        if ZERO < (k := urandom(32)) < limit:
            return [k]
    scalars: list[bytes] = []
    while missing := count - len(scalars):
        # Draw enough to cover the expected rejections and a few more, so one pass is usual.
        drawn = urandom(32 * (missing * 256 // limit[0] + 8))
        scalars += [k for k in split(drawn, 32) if ZERO < k < limit][:missing]
    return scalars
