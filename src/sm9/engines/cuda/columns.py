"""A GPU's columns, whose items are made only if Python reads them.

What one kernel writes, the next most often reads whole, so it need never leave the device.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TypeGuard

from sm9.engines.columns import Column, split
from sm9.engines.loader import Buffer, Kernel, Loader


class _Lazy(Sequence[bytes]):
    _length: int
    _made: list[bytes] | None = None

    @abstractmethod
    def _make(self) -> list[bytes]: ...

    def _items(self) -> list[bytes]:
        self._made = self._made or self._make()
        return self._made

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._items())

    def __getitem__(self, index: int) -> bytes:  # type: ignore[override]  # Slices work too.
        return self._items()[index]

    def __eq__(self, other: object) -> bool:
        return self._items() == other

    def count(self, value: bytes) -> int:
        return self._items().count(value)


class Results(_Lazy):
    """A kernel's results, in one buffer that the kernels of the same loader can read."""

    def __init__(self, loader: Loader, buffer: Buffer, size: int) -> None:
        self.loader, self.buffer, self.size = loader, buffer, size
        self._length = len(buffer) // size

    def _make(self) -> list[bytes]:
        return split(bytes(self.buffer), self.size)


def is_held_by(column: Column, loader: Loader) -> TypeGuard[Results]:
    return isinstance(column, Results) and column.loader is loader


class LazyKernel(Kernel):
    """A kernel that leaves its results where they are, and reads those of others there."""

    def _join(self, column: Column) -> Buffer:
        return column.buffer if is_held_by(column, self.loader) else b"".join(column)

    def _split(self, buffer: Buffer) -> Column:
        return Results(self.loader, buffer, self._size)


class Concatenation(_Lazy):
    """For each item, its values in several columns, one after another."""

    def __init__(self, *columns: Column) -> None:
        self.parts: list[Column] = []
        for column in columns:
            self.parts += column.parts if isinstance(column, Concatenation) else [column]
        self._length = len(columns[0])

    def _make(self) -> list[bytes]:
        return [*map(b"".join, zip(*self.parts))]
