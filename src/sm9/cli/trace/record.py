"""The values of a computation, in the order and under the labels of the standard's steps."""

from typing import NamedTuple, TypeVar

from sm9.groups import G1, G2, GT

Value = int | bytes | G1 | G2 | GT
V = TypeVar("V", bound=Value)


def bare(value: Value) -> bytes:
    """Return a value as the standard joins it to others: a number in 32 bytes, a point as x ‖ y."""
    if isinstance(value, int):
        return value.to_bytes(32, "big")
    if isinstance(value, bytes):
        return value
    return value.to_bytes() if isinstance(value, GT) else value.to_bytes()[1:]


def join(*values: Value) -> bytes:
    return b"".join(map(bare, values))


class TracedValue(NamedTuple):
    label: str
    """Such as A3, or empty where the standard has none."""
    name: str
    formula: str
    value: Value


class Section(NamedTuple):
    title: str
    steps: list[TracedValue]

    def __call__(self, label: str, definition: str, value: V) -> V:
        """Record a value under its "name" or "name = formula", and return it."""
        name, _, formula = definition.partition(" = ")
        self.steps.append(TracedValue(label, name, formula, value))
        return value


class Record(list[Section]):
    def section(self, title: str) -> Section:
        self.append(Section(title, []))
        return self[-1]
