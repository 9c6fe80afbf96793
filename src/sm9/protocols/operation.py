"""One object for each thing that a key can do. Every front end runs it through that object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from sm9 import engines
from sm9.engines.elements import Base
from sm9.engines.interface import Engine
from sm9.engines.tables import Table
from sm9.errors import Error
from sm9.protocols import nonces
from sm9.protocols.nonces import Draw

K = TypeVar("K")
"""What the protocol needs of a key."""
I = TypeVar("I")  # noqa: E741
"""A checked item."""
O = TypeVar("O")  # noqa: E741
"""The options that all items of a call share."""
R = TypeVar("R")

Rows = Sequence[tuple[K, I]]
"""One or more items, each with its key."""


class Bases(NamedTuple):
    """The fixed elements that an operation uses with one key. Their kernels follow from them."""

    multiplied: Sequence[Base] = ()
    paired: Sequence[Base] = ()
    foremost: Sequence[Base] = ()
    """Multiplied, by a key that can spend all of its memory on this one table."""


def no_bases(engine: Engine, key: object) -> Bases:
    return Bases()


@dataclass(frozen=True, eq=False)
class Operation(Generic[K, I, O, R]):
    name: str
    protocol: Callable[[Engine, Rows[K, I], O, Draw], Sequence[R | Error | None]]
    """Gives each row a result, an error, or None where the standard says to draw again."""
    check: Callable[..., I]
    """Makes an item of what the caller gave, or raises TypeError or FormatError."""
    bases: Callable[[Engine, K], Bases]
    milliseconds: float
    """One item's time on one core of the gmp engine, by which a batch is cut and placed."""

    def run(
        self, engine: Engine, rows: Rows[K, I], options: O, draw: Draw | None = None
    ) -> Sequence[R | Error]:
        results = self.protocol(engine, rows, options, draw or nonces.random_scalars)
        if None not in results:
            return results  # type: ignore[return-value]
        unlucky = [row for row, result in zip(rows, results) if result is None]
        again = iter(self.run(engine, unlucky, options, draw))
        return [next(again) if result is None else result for result in results]

    def call(self, key: K, item: I, options: O) -> R:
        """Run one checked item on the engine in use, and return its result or raise its error."""
        (result,) = engines.run(lambda engine: self.run(engine, [(key, item)], options))
        if isinstance(result, Error):
            raise result
        return result

    def precompute(self, key: K) -> list[Table]:
        """Build a key's tables for single calls and for batches. They last while they are kept."""

        def build(engine: Engine) -> list[Table]:
            bases, tables = self.bases(engine, key), []
            for form in engine.forms():
                tables += [form.precompute(base) for base in bases.multiplied]
                tables += [form.precompute_lines(base) for base in bases.paired]
                tables += [form.precompute(b, form.widest(b.space)) for b in bases.foremost]
            return tables

        return engines.run(build)
