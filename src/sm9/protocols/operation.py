"""An operation: one protocol in three parts, which runs on one item or on a column of them."""

import functools
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Generic, NamedTuple, TypeVar

from sm9 import engines
from sm9.engines import Base, Engine, Table
from sm9.errors import Error, FormatError, InvalidSignature
from sm9.protocols import nonces
from sm9.protocols.columns import drop_failed, each, reinsert_errors
from sm9.protocols.nonces import Draw

K = TypeVar("K")
"""What the protocol needs of a key."""
I = TypeVar("I")  # noqa: E741
"""An item whose types have been checked."""
O = TypeVar("O")  # noqa: E741
"""The options that all items of a call share."""
V = TypeVar("V")
"""A row: the decoded and validated values of one item."""
W = TypeVar("W")
"""What the engine computed for one item."""
R = TypeVar("R")


class Bases(NamedTuple):
    """The fixed elements that an operation uses with one key, for `precompute`."""

    multiplied: Sequence[Base] = ()
    paired: Sequence[Base] = ()
    wide_table: Sequence[Base] = ()
    """Elements that are multiplied and get the widest table, as the key needs few others."""


class Cost(NamedTuple):
    """The microseconds of one item of a batch, on one core of each engine for the CPU."""

    gmp: int
    native: int


def malformed_signature(cause: str) -> InvalidSignature:
    return InvalidSignature(f"the signature is malformed: {cause}")


class Operation(Generic[K, I, O, R]):
    """A protocol in its three parts.

    - `read` decodes and validates one item into a row. If it is None, the item is the row. A
      FormatError of its decoder becomes the protocol's own error, which `malformed` makes.
    - `compute` is a straight line of engine calls on the columns of the keys and those rows.
    - `write` gives one row's result, or None where the standard says to draw again. It returns
      an error instead of raising it, so that no traceback holds an unauthenticated plaintext.
    """

    def __init__(
        self,
        read: Callable[[I, O], V] | None,
        compute: Callable[[Engine, Sequence[K], Sequence[V], O, Draw], Iterable[W]],
        write: Callable[[V, W, O], R | Error | None],
        cost: Cost,
        bases: Callable[[Engine, K], Bases] | None = None,
        malformed: Callable[[str], Error] | None = None,
    ) -> None:
        self.cost, self._bases, self._malformed = cost, bases, malformed
        self._read: Callable[..., object] | None = read
        self._compute: Callable[..., Iterable[object]] = compute
        self._write: Callable[..., R | Error | None] = write

    def _reworded(self, error: Error) -> Error:
        """Turn a decoder's FormatError into the protocol's own error."""
        if self._malformed is None or not isinstance(error, FormatError):
            return error
        failure = self._malformed(error.cause)
        # An error with a `step` names a wrong format and not damage, so keep its text.
        return type(failure)(error.cause, step=error.step) if error.step else failure

    def call(self, key: K, item: I, options: O) -> R:
        """Run one item on the engine in use, and return its result or raise its error."""
        try:
            row = item if self._read is None else self._read(item, options)
        except FormatError as error:
            raise self._reworded(error) from None
        result = None
        while result is None:
            (computed,) = engines.run(self._compute, [key], [row], options, nonces.random_scalars)
            result = self._write(row, computed, options)
        if isinstance(result, Error):
            del computed  # It may hold plaintext, which the traceback must not.
            raise result
        return result

    def run(
        self,
        engine: Engine,
        keys: Sequence[K],
        items: Sequence[I],
        options: O,
        draw: Draw | None = None,
    ) -> list[R | Error]:
        """Run a column of items on one engine. An item that fails gets an error as its result."""
        draw = draw or nonces.random_scalars
        if self._read is None:
            return self._compute_and_write(engine, keys, items, options, draw)
        rows = each(self._read, items, repeat(options))
        keys, valid = drop_failed(keys, rows)
        if valid is not rows:
            reworded = functools.cache(self._reworded)  # Equal errors stay one object.
            rows = [reworded(row) if isinstance(row, Error) else row for row in rows]
        return reinsert_errors(self._compute_and_write(engine, keys, valid, options, draw), rows)

    def _compute_and_write(
        self, engine: Engine, keys: Sequence[K], rows: Sequence[object], options: O, draw: Draw
    ) -> list[R | Error]:
        computed = self._compute(engine, keys, rows, options, draw) if rows else ()
        results = [*map(self._write, rows, computed, repeat(options))]
        if None not in results:
            return results  # type: ignore[return-value]
        redraw = [i for i, result in enumerate(results) if result is None]
        keys, rows = [keys[i] for i in redraw], [rows[i] for i in redraw]
        again = iter(self._compute_and_write(engine, keys, rows, options, draw))
        return [next(again) if result is None else result for result in results]

    def precompute(self, key: K) -> list[Table]:
        """Build a key's tables for single calls and batches. The caller must keep them alive."""
        return engines.run(self._build_tables, key)

    def _build_tables(self, engine: Engine, key: K) -> list[Table]:
        bases, tables = self._bases(engine, key) if self._bases else Bases(), []
        for form in engine.forms():
            tables += [form.precompute(base) for base in bases.multiplied]
            tables += [form.precompute_lines(base) for base in bases.paired]
            tables += [form.precompute(b, form.widest(b.space)) for b in bases.wide_table]
        return tables
