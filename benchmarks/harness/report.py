"""A run's results as Markdown and JSON."""

import json
from collections.abc import Mapping, Sequence

from benchmarks.harness.run import Run
from benchmarks.harness.tables import Ratio, Row, Table, show

_METHOD = (
    "Contenders are timed in alternating slices, by CPU time if they use one core. A time is the "
    "median over slices, and a ratio is the median of the ratios of slices from the same round. "
    "Its ± is half the distance between their quartiles; past 15%, or with under five rounds, it "
    "gets no verdict. MB is 10⁶ bytes and MiB is 2²⁰."
)
_QUICK = "This is a quick run, with few slices and small inputs: read its figures as rough."


def grid(names: Sequence[str], rows: Sequence[Row]) -> str:
    columns = []
    for name in names:
        cells = [row.get(name) for row in rows]
        texts = [name, *map(show, cells)]
        width = max(3, *map(len, texts))
        if any(isinstance(cell, str) for cell in cells):
            head, *body = (text.ljust(width) for text in texts)
            columns.append([head, "-" * width, *body])
        else:
            head, *body = (text.rjust(width) for text in texts)
            columns.append([head, "-" * (width - 1) + ":", *body])
    return "\n".join("| " + " | ".join(line) + " |" for line in zip(*columns))


def table_markdown(table: Table, plots: bool = False) -> str:
    blocks = [f"### {table.title}", grid(table.columns, table.rows), *table.notes]
    if plots and table.chart:
        blocks.append(f"![{table.title}]({table.chart.name}.png)")
    return "\n\n".join(blocks)


def findings(run: Run) -> list[str]:
    """Return the notices, and the outcome of the checks that compared results agree."""
    agreed = run.checks - len(run.disagreements)
    return [
        *run.notices,
        f"Compared results agree in {agreed} of {run.checks} checks.",
        *(f"DISAGREEMENT in {text}" for text in run.disagreements),
    ]


def markdown(
    run: Run, machine: Mapping[str, str], results: Mapping[str, Sequence[Table]], plots: bool
) -> str:
    blocks = [
        "# Benchmarks",
        "\n".join(f"- {name}: {value}" for name, value in machine.items()),
        f"{_METHOD} {_QUICK}" if run.quick else _METHOD,
        "\n".join(f"- {line}" for line in findings(run)),
    ]
    for section, tables in results.items():
        if tables:
            blocks += [f"## {section}", *(table_markdown(table, plots) for table in tables)]
    return "\n\n".join(blocks) + "\n"


def _with_quartiles(row: Row) -> dict[str, object]:
    ratios = {name: cell for name, cell in row.items() if isinstance(cell, Ratio)}
    return {**row, **{f"{name}, quartiles": [r.low, r.high] for name, r in ratios.items()}}


def as_json(run: Run, machine: Mapping[str, str], results: Mapping[str, Sequence[Table]]) -> str:
    document = {
        "machine": machine,
        "quick": run.quick,
        "seconds": run.seconds,
        "notices": run.notices,
        "checks": run.checks,
        "disagreements": run.disagreements,
        "sections": {
            section: [
                {"title": t.title, "rows": [*map(_with_quartiles, t.rows)], "notes": t.notes}
                for t in tables
            ]
            for section, tables in results.items()
        },
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
