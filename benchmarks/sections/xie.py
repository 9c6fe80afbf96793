"""Xie et al. (2025): Tables 2 and 3, Figures 2 and 3, table sizes and operation counts."""

from collections.abc import Iterator

from benchmarks.harness.run import Run
from benchmarks.harness.tables import Table
from benchmarks.papers import xie_blocks, xie_counts, xie_schemes


def measure(run: Run) -> Iterator[Table]:
    yield xie_blocks.table_2(run)
    yield xie_schemes.table_3(run)
    yield xie_counts.table_sizes()
    yield xie_counts.operation_counts()
