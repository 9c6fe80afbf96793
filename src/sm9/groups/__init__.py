"""The groups of SM9, for people who design schemes on them.

    >>> from sm9.groups import G1, G2, GT, pairing
    >>> pairing(G1.generator() * 6, G2.generator()) == GT.generator() ** 6
    True

Elements are immutable, hashable and picklable. `*` and `**` treat the scalar as secret. An element
that is multiplied often builds itself a table, and a point of G2 keeps its pairing lines. This is
the low-level layer: nothing here makes a scheme secure.
"""

from sm9.groups.counts import counting
from sm9.groups.elements import G1, G2, GT, ORDER, random_scalar
from sm9.groups.functions import h1, h2, kdf, multi_multiply, pairing, pairing_product

__all__ = [
    "G1", "G2", "GT", "ORDER", "counting", "h1", "h2", "kdf", "multi_multiply", "pairing",
    "pairing_product", "random_scalar",
]  # fmt: skip
