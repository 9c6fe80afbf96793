"""What a limb layer provides.

Numbers live in memory, in Montgomery form. A *narrow* one holds x·R, and a *wide* one is a sum of
unreduced products, x·R². Each carries proven bounds. An operation checks its operands' bounds
while it is compiled, and raises OverflowError if it cannot show that nothing overflows.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sm9.engines.compiler.ir import Emitter, Function, Place


class Bound(NamedTuple):
    """The proven range of a stored number."""

    wide: bool
    low: int
    high: int
    limbs: tuple[int, ...] = ()
    """The greatest magnitude of each limb, in a layer whose limbs have spare bits."""


@dataclass(frozen=True, eq=False)
class Number:
    place: Place
    bound: Bound


Summands = Sequence[tuple[Number, int]]
"""A sum of numbers, all wide or all narrow, each with a small coefficient."""


def span(terms: Summands) -> tuple[int, int]:
    """Return the least and the greatest value of a sum."""
    ends = [sorted((n.bound.low * c, n.bound.high * c)) for n, c in terms]
    return sum(low for low, _ in ends), sum(high for _, high in ends)


def require(condition: bool, what: str) -> None:
    if not condition:
        raise OverflowError(f"this formula is too large to compile: {what} could overflow")


class Limbs(ABC):
    """Arithmetic modulo one prime. Each operation writes its result to the place `out`."""

    lanes = 1
    """How many independent numbers one operation handles."""
    radix: int
    """Montgomery's R."""
    narrow_size: int
    wide_size: int
    stored_size: int
    """The bytes that one lane's number takes in a table."""
    reduced: Bound
    """The bound of what `reduce` and `normalise` return. Its only multiples of p are 0 and p."""

    def __init__(self, emitter: Emitter, p: int) -> None:
        self.emitter = emitter
        self.p = p

    @property
    def function(self) -> Function:
        return self.emitter.function

    def size(self, wide: bool) -> int:
        return self.wide_size if wide else self.narrow_size

    def allocate(self, wide: bool = False) -> Place:
        return self.function.allocate(self.size(wide))

    def _bias(self, low: int) -> int:
        """Return the least multiple of p that makes a sum of at least `low` non-negative."""
        return -(min(low, 0) // self.p) * self.p

    @abstractmethod
    def multiply(self, out: Place, a: Number, b: Number) -> Number:
        """Return the wide product of two operands."""

    @abstractmethod
    def add_wide(self, out: Place, terms: Summands) -> Number: ...

    @abstractmethod
    def reduce(self, out: Place, wide: Summands, narrow: Summands = ()) -> Number:
        """Divide a wide sum by R modulo p, and add a narrow one, all within the reduced bound."""

    @abstractmethod
    def normalise(self, out: Place, terms: Summands) -> Number:
        """Bring a narrow sum within the reduced bound."""

    @abstractmethod
    def operand(self, out: Place, terms: Summands, last: bool) -> Number:
        """Make a narrow sum fit to multiply. Unless `last`, leave room for more additions."""

    @abstractmethod
    def copy(self, out: Place, number: Number) -> Number: ...

    @abstractmethod
    def constant(self, out: Place, value: int) -> Number:
        """Write a value below p as it is, in every lane."""

    @abstractmethod
    def if_zero(
        self, outs: Sequence[Place], test: Number, choices: Sequence[tuple[Number, Number]]
    ) -> list[Number]:
        """Choose, by masks, the first of each pair where test ≡ 0 and else the second."""

    @abstractmethod
    def from_integers(self, out: Place, values: Sequence[str]) -> Number:
        """Make an operand from one i256 for each lane."""

    @abstractmethod
    def to_integers(self, number: Number) -> list[str]:
        """Return each lane of a reduced number that is not negative, as an i256."""

    @abstractmethod
    def scatter(self, places: Sequence[Place], numbers: Sequence[Number]) -> None:
        """Write reduced numbers in stored form, each lane to its own place."""

    @abstractmethod
    def gather(self, places: Sequence[Place], count: int) -> list[Number]:
        """Read what `scatter` wrote. The places must outlive the numbers unchanged."""

    @abstractmethod
    def invert(self, out: Place, number: Number) -> Number | None:
        """Return the plain inverse of the integer held, if this layer beats Fermat's method."""
