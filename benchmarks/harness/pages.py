"""Writing a run's tables into the README and the docs.

A page marks each region with a section, the start of a table's title, and the columns to show:

    <!-- speed, One key: Operation | native ÷ gmsm -->
    <!-- end -->

A column with a star in front leaves out the rows that lack it. `<!-- machine -->` starts a region
for the hardware and the versions.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.harness.report import grid
from benchmarks.harness.tables import Table

ROOT = Path(__file__).parents[2]
PAGES = ("README.md", "docs/performance.md", "docs/papers.md")

_REGION = re.compile(
    r"(?P<mark><!-- (?:machine|(?P<section>\w+), (?P<title>[^\n]+): (?P<columns>[^\n]+)) -->\n)"
    r"(?:(?!<!--).)*<!-- end -->",
    re.S,
)


class Missing(Exception):
    """A page asks for a table or a column that the run lacks."""


def read() -> dict[str, str]:
    return {page: (ROOT / page).read_text("utf-8") for page in PAGES}


def sections_in(text: str) -> list[str]:
    return [region["section"] for region in _REGION.finditer(text) if region["section"]]


def _table(tables: Sequence[Table], title: str, columns: list[str]) -> str:
    found = [table for table in tables if table.title.startswith(title)]
    if len(found) != 1:
        raise Missing(f"the run has {len(found)} tables named “{title}”")
    names = [column.removeprefix("*") for column in columns]
    if lacking := [name for name in names if name not in found[0].columns]:
        raise Missing(f"the table “{title}” has no column “{lacking[0]}”")
    needed = [column[1:] for column in columns if column.startswith("*")]
    return grid(names, [row for row in found[0].rows if None not in map(row.get, needed)])


def fill(text: str, results: Mapping[str, Sequence[Table]], machine: Mapping[str, str]) -> str:
    """Rewrite the regions of the sections that ran, and leave all else as it is."""

    def filled(region: re.Match[str]) -> str:
        if region["section"] is None:
            body = "\n".join(f"- {name}: {fact}" for name, fact in machine.items())
        elif region["section"] in results:
            columns = region["columns"].split(" | ")
            body = _table(results[region["section"]], region["title"], columns)
        else:
            return region[0]
        return f"{region['mark']}\n{body}\n\n<!-- end -->"

    return _REGION.sub(filled, text)
