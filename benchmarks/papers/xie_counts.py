"""The table sizes and operation counts that Xie et al. state, counted by running the code."""

from typing import Any

from benchmarks.algorithms import fixed_base, miller
from benchmarks.algorithms.engines import CODECS
from benchmarks.algorithms.hard_part import scott_chain, xie_chain
from benchmarks.algorithms.multiplication import binary
from benchmarks.harness.tables import Quoted, Row, Table
from benchmarks.papers.counting import count
from benchmarks.papers.inputs import K, element
from benchmarks.papers.pairings import EASY_VALUE, LINES, TOWER, P, Q
from sm9.curves.parameters import G1, G2
from sm9.engines.elements import GT
from sm9.engines.gmp.tables import build_comb, comb_power

_COUNTS_NOTE = (
    "The scalar has 256 bits, 128 of them ones, as the paper assumes. The paper's figure of its "
    "hard part is not reproduced here: the chain is derived from its equations. A Frobenius map "
    "of any power counts as one."
)
_SIZES_NOTE = "A size counts 32 bytes for each coefficient, and the paper's kB is 1,024 bytes."


def operation_counts() -> Table:
    points, g = CODECS[G1].group, CODECS[GT].read(element(GT))
    table, comb = fixed_base.build_table(points, P), build_comb(TOWER, g)
    in_g1 = points, ("doublings", "additions")
    in_g2 = TOWER, ("doublings", "additions", "Frobenius maps of points")
    in_gt = TOWER, ("products", "cyclotomic squares", "Frobenius maps")
    in_loop = TOWER, ("sparse line products",)
    jobs = [
        ("Build a G1 table", in_g1, (4096, 4064), fixed_base.build_table, P),
        ("G1 multiple", in_g1, (255, 127), binary, P, K),
        ("G1 multiple from a table", in_g1, (0, 31), fixed_base.multiply, table, K),
        ("Work in G2 that stored lines save", in_g2, (65, 11, 2), miller.store_lines, Q),
        ("Miller loop on stored lines", in_loop, (77,), miller.on_lines, LINES, P),
        ("Hard part, Scott et al.'s chain", in_gt, (43, 197, 12), scott_chain, EASY_VALUE),
        ("Hard part, the paper's chain", in_gt, (38, 195, 8), xie_chain, EASY_VALUE),
        ("GT power", in_gt, (127, 255), binary, g, K),
        ("GT power from a table", in_gt, (31, 31), comb_power, comb, K),
    ]
    rows: list[Row] = []
    for job, (group, kinds), figures, algorithm, *arguments in jobs:
        ours = count(group, algorithm, *arguments)
        rows += [
            {"Job": job, "Operation": kind, "Paper": figure, "As written": ours[kind]}
            for kind, figure in zip(kinds, figures)
        ]
    return Table("Xie et al.: operation counts", rows, [_COUNTS_NOTE])


def _kilobytes(data: Any) -> float:
    """Weigh nested tuples and lists of 256-bit coefficients."""
    return sum(map(_kilobytes, data)) if isinstance(data, tuple | list) else 32 / 1024


def table_sizes() -> Table:
    g1, g2 = (
        [entry for row in fixed_base.build_table(CODECS[curve].group, point) for entry in row]
        for curve, point in ((G1, P), (G2, Q))
    )
    comb = build_comb(TOWER, CODECS[GT].read(element(GT)))
    tables = {
        "A point of G1": (8160, 510, g1),
        "A point of G2": (8160, 1020, g2),
        "P1, ds and P2 together": (None, 2040, g1 + g1 + g2),
        "The Miller lines of de": (77, 14.4, LINES),
        "An element of GT": (256, 96, comb),
        "Both schemes' g together": (None, 192, comb + comb),
    }
    rows: list[Row] = [
        {
            "Table for": name,
            "Paper entries": entries,
            "Paper kB": Quoted(size),
            "As written entries": len(written),
            "As written kB": _kilobytes(written),
        }
        for name, (entries, size, written) in tables.items()
    ]
    return Table("Xie et al.: table sizes", rows, [_SIZES_NOTE])
