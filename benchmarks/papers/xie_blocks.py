"""Xie et al.'s Table 2 and Figure 2: the building blocks."""

from functools import partial

from benchmarks.algorithms import fixed_base, miller, tower
from benchmarks.algorithms.engines import CODECS
from benchmarks.algorithms.hard_part import scott_chain, xie_chain
from benchmarks.algorithms.multiplication import binary, triple_naf
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Table
from benchmarks.papers.contests import Contest, Method, gain_chart, hold
from benchmarks.papers.inputs import K, element
from benchmarks.papers.pairings import EASY_VALUE, LINES, TOWER, P, Q, completed
from sm9.curves.parameters import G1, G2, Curve
from sm9.engines.elements import GT
from sm9.engines.gmp.tables import build_comb, comb_power

_NOTE = (
    "The paper timed CPython 3.7 on a Core i3-10110U. “As written” is its algorithm on the "
    "library's plain formulas, with Fq12 as a tower. A gain is a rate over that of the plain "
    "algorithm for the same job; Comb's is over the 2-NAF power. The engines' columns are what "
    "`sm9.groups` takes for that job. The paper does not describe its naive table: here "
    "each entry is a binary multiple of its row's first."
)


def _tables(curve: Curve, paper_ms: float, naive_ms: float) -> Contest:
    codec, name = CODECS[curve], f"{curve.name} table"
    point = codec.read(element(curve))
    method = partial(
        Method,
        group=codec.group,
        outcome=lambda table: codec.finish(fixed_base.multiply(codec.group, table, K)),
    )
    return [
        method(f"Build a {name} (Algorithm 1)", paper_ms, shipped=name, baseline=1,
               algorithm=lambda group: fixed_base.build_table(group, point)),
        method(f"Build a {name} naively", naive_ms,
               algorithm=lambda group: fixed_base.build_table_naively(group, point)),
    ]  # fmt: skip


def _multiples(curve: Curve, paper_ms: float, plain_ms: float) -> Contest:
    codec, name = CODECS[curve], curve.name
    point = codec.read(element(curve))
    table = fixed_base.build_table(codec.group, point)
    method = partial(Method, group=codec.group, outcome=codec.finish)
    return [
        method(f"{name} multiple from a table", paper_ms, shipped=f"{name} fixed", baseline=1,
               algorithm=lambda group: fixed_base.multiply(group, table, K)),
        method(f"{name} multiple, binary", plain_ms, shipped=f"{name} any",
               algorithm=lambda group: binary(group, point, K)),
    ]  # fmt: skip


def _loops() -> Contest:
    method = partial(Method, group=TOWER, outcome=completed)
    return [
        method("Store the Miller lines (Algorithm 2)", 3.77,
               algorithm=lambda group: miller.store_lines(group, Q),
               outcome=lambda lines: completed(miller.on_lines(TOWER, lines, P))),
        method("Miller loop on stored lines (Algorithm 3)", 11.28,
               algorithm=lambda group: miller.on_lines(group, LINES, P), baseline=2),
        method("Miller loop, plain", 14.86,
               algorithm=lambda group: miller.signed_sparse(group, Q, P)),
    ]  # fmt: skip


def _hard_parts() -> Contest:
    method = partial(Method, group=TOWER, outcome=tower.to_bytes)
    return [
        method("Hard part, the paper's chain", 14.40, baseline=1,
               algorithm=lambda group: xie_chain(group, EASY_VALUE)),
        method("Hard part, Scott et al.'s chain", 15.57,
               algorithm=lambda group: scott_chain(group, EASY_VALUE)),
    ]  # fmt: skip


def _powers() -> Contest:
    g = tower.from_bytes(element(GT))
    comb = build_comb(TOWER, g)
    method = partial(Method, group=TOWER, outcome=tower.to_bytes)
    return [
        method("GT power, 2-NAF (Algorithm 4)", 23.13, shipped="GT any", baseline=1,
               algorithm=lambda group: triple_naf(group, g, K)),
        method("GT power, binary", 28.50, algorithm=lambda group: binary(group, g, K)),
        method("Fq12 power, binary", 35.58, group=tower.OrdinarySquares(),
               algorithm=lambda group: binary(group, g, K)),
        method("Build a Comb table (Algorithm 5)", 39.32, shipped="GT table",
               algorithm=lambda group: build_comb(group, g),
               outcome=lambda table: tower.to_bytes(comb_power(TOWER, table, K))),
        method("GT power from a Comb table (Algorithm 6)", 5.37, shipped="GT fixed", baseline=0,
               algorithm=lambda group: comb_power(group, comb, K)),
    ]  # fmt: skip


def table_2(run: Run) -> Table:
    contests = [
        _tables(G1, 163.36, 3722.12),
        _tables(G2, 385.98, 7286.31),
        _multiples(G1, 0.71, 4.43),
        _multiples(G2, 1.63, 8.75),
        _loops(),
        _hard_parts(),
        _powers(),
    ]
    rows = list(hold(run, contests))
    chart = gain_chart("xie-figure-2", rows)
    title = "Xie et al., Table 2 and Figure 2: building blocks"
    return Table(title, rows, [_NOTE], chart)
