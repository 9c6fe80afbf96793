"""The table sizes and operation counts that Xie et al. state, counted by running the code."""

from collections.abc import Iterator
from typing import Any

from benchmarks.algorithms import fixed_base, miller
from benchmarks.algorithms.codecs import CODECS
from benchmarks.algorithms.hard_part import scott_chain, xie_chain
from benchmarks.algorithms.multiplication import binary
from benchmarks.harness.tables import Cell, Quoted, Table
from benchmarks.papers.counting import Algorithm, count
from benchmarks.papers.inputs import K, element
from benchmarks.papers.pairings import EASY_VALUE, LINES, TOWER, P, Q
from sm9.curves.group import Group
from sm9.curves.multiplication import multiply_secret
from sm9.curves.parameters import G1, G2
from sm9.curves.recoding import window_widths
from sm9.curves.tables import build_rows, sum_windows
from sm9.engines import load_engine
from sm9.engines.gmp.comb import build_comb, comb_power
from sm9.engines.gmp.tables import point_widths
from sm9.engines.interface import GT, RECODING, Base, Space
from sm9.pairing import rate
from sm9.pairing.lines import lines_of

Row = dict[str, Cell]

_COUNTS_NOTE = (
    "The scalar has 256 bits, 128 of them ones, as the paper assumes. “Library” is the algorithm "
    "that the gmp engine uses for the same job, on the plain formulas. The paper's figure of its "
    "hard part is not reproduced here: the chain is derived from its equations. A Frobenius map "
    "of any power counts as one. The library's Miller loop is counted on plain lines, which it "
    "merges for a point that it pairs often."
)
_SIZES_NOTE = (
    "A size counts 32 bytes for each coefficient, and the paper's kB is 1,024 bytes. The library's "
    "figures are for the gmp engine's widest tables and its plain lines, leaving out negated "
    "entries; the memory section has the resident memory."
)


def _widths(space: Space) -> list[int]:
    width = load_engine("gmp").tiers(Base(space, element(space)))[-1][1]
    return point_widths(width) if space is G1 else window_widths(width)


def _start(space: Space) -> Any:
    return CODECS[space].read(element(space))


def _shipped_multiple(space: Space) -> Algorithm:
    columns = RECODING[space]
    return lambda group: multiply_secret(group, _start(space), columns, columns.digits(K))


def _shipped_fixed(space: Space) -> Algorithm:
    # Which entries are added does not change how many additions there are.
    windows = len(_widths(space))
    return lambda group: sum_windows(group, [_start(space)] * windows, windows)


def _counts(
    job: str, group: Group, written: Algorithm, shipped: Algorithm | None, paper: dict[str, int]
) -> Iterator[Row]:
    ours, library = count(group, written).counts, shipped and count(group, shipped).counts
    for kind, figure in paper.items():
        yield {
            "Job": job,
            "Operation": kind,
            "Paper": figure,
            "As written": ours[kind],
            "Library": None if library is None else library[kind],
        }


def _point_counts() -> Iterator[Row]:
    group, point = CODECS[G1].group, _start(G1)
    table = fixed_base.build_table(group, point)
    jobs = {
        "Build a G1 table": (
            lambda g: fixed_base.build_table(g, point),
            lambda g: list(build_rows(g, point, _widths(G1))),
            (4096, 4064),
        ),
        "G1 multiple": (lambda g: binary(g, point, K), _shipped_multiple(G1), (255, 127)),
        "G1 multiple from a table": (
            lambda g: fixed_base.multiply(g, table, K),
            _shipped_fixed(G1),
            (0, 31),
        ),
    }
    for job, (written, shipped, paper) in jobs.items():
        yield from _counts(
            job, group, written, shipped, dict(zip(("doublings", "additions"), paper))
        )


def _pairing_counts() -> Iterator[Row]:
    saved = {"doublings": 65, "additions": 11, "Frobenius maps of points": 2}
    job = "Work in G2 that stored lines save"
    yield from _counts(job, TOWER, lambda t: miller.store_lines(t, Q), None, saved)
    yield from _counts(
        "Miller loop on stored lines",
        TOWER,
        lambda t: miller.on_lines(t, LINES, P),
        lambda t: rate.miller(t, [(P, lines_of(Q))]),
        {"sparse line products": 77},
    )


def _power_counts() -> Iterator[Row]:
    g = _start(GT)
    comb = build_comb(TOWER, g)
    jobs = {
        "Hard part, Scott et al.'s chain": (
            lambda t: scott_chain(t, EASY_VALUE),
            None,
            (43, 197, 12),
        ),
        "Hard part, the paper's chain": (
            lambda t: xie_chain(t, EASY_VALUE),
            lambda t: rate.hard_part(t, EASY_VALUE),
            (38, 195, 8),
        ),
        "GT power": (lambda t: binary(t, g, K), _shipped_multiple(GT), (127, 255)),
        "GT power from a table": (lambda t: comb_power(t, comb, K), _shipped_fixed(GT), (31, 31)),
    }
    kinds = "products", "cyclotomic squares", "Frobenius maps"
    for job, (written, shipped, paper) in jobs.items():
        yield from _counts(job, TOWER, written, shipped, dict(zip(kinds, paper)))


def operation_counts() -> Table:
    rows = [*_point_counts(), *_pairing_counts(), *_power_counts()]
    return Table("Xie et al.: operation counts", rows, [_COUNTS_NOTE])


def _kilobytes(data: Any) -> float:
    """Weigh nested tuples and lists of 256-bit coefficients."""
    return sum(map(_kilobytes, data)) if isinstance(data, tuple | list) else 32 / 1024


def _shipped_entries(space: Space) -> list[Any]:
    if space is GT:  # The count is the same in any group, and the tower would take seconds.
        rows = build_rows(CODECS[G1].group, _start(G1), _widths(GT))
        return [TOWER.identity for row in rows for _ in row]
    return [
        e for row in build_rows(CODECS[space].group, _start(space), _widths(space)) for e in row
    ]


def table_sizes() -> Table:
    g1, g2 = (
        [entry for row in fixed_base.build_table(CODECS[c].group, _start(c)) for entry in row]
        for c in (G1, G2)
    )
    comb = build_comb(TOWER, _start(GT))
    our_g1, our_g2, our_gt = map(_shipped_entries, (G1, G2, GT))
    tables = {
        "A point of G1": (8160, 510, g1, our_g1),
        "A point of G2": (8160, 1020, g2, our_g2),
        "P1, ds and P2 together": (None, 2040, g1 + g1 + g2, our_g1 + our_g1 + our_g2),
        "The Miller lines of de": (77, 14.4, LINES, list(lines_of(Q))),
        "An element of GT": (256, 96, comb, our_gt),
        "Both schemes' g together": (None, 192, comb + comb, our_gt + our_gt),
    }
    rows: list[Row] = [
        {
            "Table for": name,
            "Paper entries": entries,
            "Paper kB": Quoted(size),
            "As written entries": len(written),
            "As written kB": _kilobytes(written),
            "Library entries": len(shipped),
            "Library kB": _kilobytes(shipped),
        }
        for name, (entries, size, written, shipped) in tables.items()
    ]
    return Table("Xie et al.: table sizes", rows, [_SIZES_NOTE])
