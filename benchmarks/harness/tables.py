"""What a section returns: tables of plain numbers, with the units in the column names."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

Cell = str | int | float | None
Row = dict[str, Cell]

_FEWEST_ROUNDS = 5
_NOISY_SPREAD = 0.15


class Quoted(float):
    """A figure from a paper, or a target, which is shown with the digits it was given."""


class Ratio(float):
    """The median of the ratios of several rounds, with their quartiles."""

    low: float
    high: float
    rounds: int

    @classmethod
    def of(cls, ratios: Sequence[float], middle: float | None = None) -> "Ratio":
        """`middle` is a figure to take the median's place."""
        ratio = cls(middle or statistics.median(ratios))
        ratio.rounds = len(ratios)
        ratio.low, _, ratio.high = (
            statistics.quantiles(ratios) if len(ratios) > 1 else [*ratios] * 3
        )
        return ratio

    @property
    def spread(self) -> float:
        """Half the distance between the quartiles, as a share of the median."""
        return abs((self.high - self.low) / (2 * self))

    @property
    def is_noisy(self) -> bool:
        return self.rounds < _FEWEST_ROUNDS or self.spread > _NOISY_SPREAD


@dataclass(frozen=True)
class Bars:
    """A bar chart with a group of bars for each label, and a rule at 1."""

    name: str
    axis: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[float | None]]
    rule: str


@dataclass(frozen=True)
class Lines:
    """A chart of a figure against batch size, with a panel for each operation."""

    name: str
    axis: str
    panels: Mapping[str, Mapping[str, Mapping[int, float]]]
    """Operation, then engine, then batch size."""


@dataclass
class Table:
    title: str
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    chart: Bars | Lines | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that hold anything, in order of first appearance."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) is not None for row in self.rows)]


def show(cell: Cell) -> str:
    """Write a measured figure to three significant digits, and anything else in full."""
    if cell is None:
        return "–"
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Ratio):
        spread = f"±{cell.spread:.0%}" if cell.rounds > 1 else "(one round)"
        return f"{show(float(cell))} {spread}"
    if isinstance(cell, Quoted):
        return f"{cell:,}".removesuffix(".0")
    if isinstance(cell, int) or abs(cell) >= 99.95:
        return f"{cell:,.0f}"
    exponent = int(f"{cell:.2e}".partition("e")[2])
    return f"{cell:.{2 - exponent}f}"


def _verdict(value: float | None, target: str, is_met: Callable[[float], bool]) -> str:
    if value is None:
        return f"{target}: not measured"
    if isinstance(value, Ratio) and value.is_noisy:
        return f"{target}: too noisy to say"
    return f"{target}: {'met' if is_met(value) else '**unmet**'}"


def at_most(value: float | None, limit: float | None) -> str | None:
    """Say whether a figure keeps to its limit, if it has one."""
    return limit and _verdict(value, f"≤ {limit:g}", lambda figure: figure <= limit)


def at_least(value: float | None, limit: float | None) -> str | None:
    return limit and _verdict(value, f"≥ {limit:g}", lambda figure: figure >= limit)
