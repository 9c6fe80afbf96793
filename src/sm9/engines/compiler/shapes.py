"""Nested tuples of field elements, such as points and tower elements, as flat lists and back."""

from collections.abc import Iterator
from typing import Any


def leaves(tree: Any) -> list[Any]:
    """Return the field elements in nested tuples, in order."""
    return [x for part in tree for x in leaves(part)] if isinstance(tree, tuple) else [tree]


def shape_of(tree: Any) -> Any:
    return (type(tree), *map(shape_of, tree)) if isinstance(tree, tuple) else None


def build(shape: Any, values: Iterator[Any]) -> Any:
    """Put values into nested tuples: the reverse of `leaves`."""
    return next(values) if shape is None else shape[0]([build(s, values) for s in shape[1:]])


def leaf_count(shape: Any) -> int:
    return 1 if shape is None else sum(map(leaf_count, shape[1:]))
