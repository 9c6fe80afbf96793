"""GAPS's Table 5: its algorithms against the basic ones."""

from functools import partial

from benchmarks.algorithms import miller, tower
from benchmarks.algorithms.engines import CODECS
from benchmarks.algorithms.hard_part import scott_chain
from benchmarks.algorithms.multiplication import binary
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Table
from benchmarks.papers.contests import Algorithm, Contest, Method, gain_chart, hold
from benchmarks.papers.inputs import K, element
from benchmarks.papers.pairings import MILLER_VALUE, TOWER, P, Q, completed
from sm9.curves.multiplication import multiply_public, multiply_secret
from sm9.curves.parameters import G1, G2, Curve
from sm9.curves.recoding import GLS, GLV, Columns
from sm9.engines.elements import GT, Space
from sm9.fields.towers import Fq12
from sm9.pairing.rate import easy_part

_NAF_WIDTH = 4
_NOTE = (
    "The paper timed one warp of an RTX 3080, where threads that take different branches wait for "
    "each other; this is one CPU core, on the library's plain formulas. It does not define its "
    "basic pairing: here that is the binary loop with dense products, and the same chain with "
    "binary powers and ordinary squares. Sign-aligned recoding takes two columns at a time in G1 "
    "and one in G2 and GT. The engines' columns are what `sm9.groups` takes for the job."
)


def _final(target: tower.Tower, f: Fq12) -> Fq12:
    return scott_chain(target, easy_part(target, f))


def _pairing() -> Contest:
    loop = partial(Method, group=TOWER, outcome=completed)
    whole = partial(Method, group=TOWER, outcome=tower.to_bytes)
    return [
        loop("Miller loop, basic", 9.15, algorithm=lambda t: miller.binary_dense(t, Q, P)),
        loop("Miller loop, signed and sparse", 8.37, baseline=0,
             algorithm=lambda t: miller.signed_sparse(t, Q, P)),
        whole("Final exponentiation, basic", 6.37, group=tower.OrdinarySquares(),
              algorithm=lambda t: scott_chain(t, easy_part(t, MILLER_VALUE), binary)),
        whole("Final exponentiation, improved", 5.45, baseline=2,
              algorithm=lambda t: _final(t, MILLER_VALUE)),
        whole("Pairing", 15.60, shipped="pairing",
              algorithm=lambda t: _final(t, miller.signed_sparse(t, Q, P))),
    ]  # fmt: skip


def _sign_aligned(space: Space, columns: Columns) -> Algorithm:
    start = CODECS[space].read(element(space))
    return lambda group: multiply_secret(group, start, columns, columns.digits(K))


def _multiples(curve: Curve, columns: Columns, basic: float, naf: float, split: float) -> Contest:
    codec, name = CODECS[curve], curve.name
    point = codec.read(element(curve))
    method = partial(Method, group=codec.group, outcome=codec.finish)
    return [
        method(f"{name} multiple, basic", basic, algorithm=lambda group: binary(group, point, K)),
        method(f"{name} multiple, wNAF", naf, baseline=0,
               algorithm=lambda group: multiply_public(group, [(point, K)], _NAF_WIDTH)),
        method(f"{name} multiple, split and sign-aligned", split, shipped=f"{name} any",
               algorithm=_sign_aligned(curve, columns), baseline=0),
    ]  # fmt: skip


def _powers() -> Contest:
    g = tower.from_bytes(element(GT))
    method = partial(Method, group=TOWER, outcome=tower.to_bytes)
    return [
        method("GT power, basic", 36.78, group=tower.OrdinarySquares(),
               algorithm=lambda group: binary(group, g, K)),
        method("GT power, cyclotomic squares", 30.29, baseline=0,
               algorithm=lambda group: binary(group, g, K)),
        method("GT power, split and sign-aligned", 9.60, shipped="GT any", baseline=0,
               algorithm=_sign_aligned(GT, Columns(1, GLS))),
    ]  # fmt: skip


def table_5(run: Run) -> Table:
    contests = [
        _pairing(),
        _multiples(G1, Columns(2, GLV), 5.33, 8.72, 2.73),
        _multiples(G2, Columns(1, GLS), 12.12, 20.36, 3.54),
        _powers(),
    ]
    rows = list(hold(run, contests))
    chart = gain_chart("gaps-table-5", rows)
    return Table("GAPS, Table 5: curve operations", rows, [_NOTE], chart)
