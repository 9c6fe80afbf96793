"""Stand-ins for the values of a protocol, which write what is done to them as lines of Python.

Their own attributes start with an underscore, as other names belong to the value itself.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from types import MethodType
from typing import Any

from sm9.engines.elements import Base, Space


class UnusualRow(Exception):
    """The row holds a list of several cases, such as the readings of an ambiguous signature."""


class Source:
    """The lines of a plan, and the constants that they name."""

    def __init__(self, **scope: object) -> None:
        self.scope = scope
        self.recorder = object()
        """What stands for the engine while the plan is written."""
        self.head: list[str] = []
        """The lines that take the row apart and check it, which run before any work."""
        self.body: list[str] = []
        self._numbers = itertools.count()

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def write(self, thing: object) -> str:
        """Return the expression for a value, a constant, or a list or tuple of them."""
        if isinstance(thing, Value):
            return thing._name
        if thing is self.recorder:
            return "engine"
        if type(thing) in (list, tuple):
            items = "".join(f"{self.write(item)}, " for item in thing)  # type: ignore[attr-defined]
            return f"[{items}]" if type(thing) is list else f"({items})"
        self.scope[name := self.new_name()] = thing
        return name

    def call(self, function: str, arguments: Iterable[object]) -> str:
        return f"{function}({', '.join(map(self.write, arguments))})"

    def add(self, line: str) -> None:
        self.body.append(line)

    def assign(self, expression: str) -> Value:
        self.add(f"{(name := self.new_name())} = {expression}")
        return Value(self, name)

    def assume(self, condition: str) -> None:
        self.head.append(f"if not ({condition}): return unplanned(row, draw)")


class Value:
    """Stands for bytes that are not known yet. They can be cut and joined, but not looked at."""

    __slots__ = ("_name", "_size", "_source", "_space")

    def __init__(self, source: Source, name: str) -> None:
        self._source, self._name = source, name
        self._size: int | None = None
        self._space: Space | None = None

    def __getitem__(self, part: slice) -> Value:
        return self._source.assign(f"{self._name}[{part.start!r}:{part.stop!r}:{part.step!r}]")

    def __add__(self, other: object) -> Value:
        return self._source.assign(f"{self._name} + {self._source.write(other)}")

    def __radd__(self, other: object) -> Value:
        return self._source.assign(f"{self._source.write(other)} + {self._name}")

    def __bool__(self) -> bool:
        raise TypeError("a planned protocol may look at a value only inside `engine.each`")

    def __eq__(self, other: object) -> bool:
        return Value.__bool__(self)

    def __iter__(self) -> Iterator[Any]:
        return iter([Value.__bool__(self)])


class Given(Value):
    """Stands for a part of the row. An example shows its shape, which the plan checks each time."""

    __slots__ = ("_example",)

    def __init__(self, source: Source, name: str, example: Any) -> None:
        super().__init__(source, name)
        self._example, self._space = example, example.space if type(example) is Base else None

    def __iter__(self) -> Iterator[Any]:
        if not isinstance(self._example, tuple | list):
            return super().__iter__()
        if isinstance(self._example, list) and len(self._example) != 1:
            raise UnusualRow
        source = self._source
        parts = [Given(source, source.new_name(), part) for part in self._example]
        source.assume(f"len({self._name}) == {len(parts)}")
        source.head.append(f"{source.write(tuple(parts))} = {self._name}")
        return iter(parts)

    def __getattr__(self, name: str) -> Any:
        source, found = self._source, getattr(self._example, name)
        source.assume(f"type({self._name}) is {source.write(type(self._example))}")
        if isinstance(found, MethodType):
            return MethodType(found.__func__, self)
        source.head.append(f"{(part := source.new_name())} = {self._name}.{name}")
        return Given(source, part, found)

    def __bool__(self) -> bool:
        self._source.assume(self._name if self._example else f"not {self._name}")
        return bool(self._example)
