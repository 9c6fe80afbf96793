"""Qiao et al.'s Tables 3, 6 and 7, with their reductions written in Python."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import workload
from benchmarks.algorithms import qiao
from benchmarks.algorithms.codecs import CODECS, Codec, sm2_reduced_by
from benchmarks.algorithms.engines import QiaoEngine
from benchmarks.algorithms.multiplication import binary, recoded_naf
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Cell, Table, show
from benchmarks.harness.timing import Timings
from benchmarks.papers import qiao_figures as paper
from benchmarks.papers.counting import count
from benchmarks.papers.gains import by_operations, shortfall
from benchmarks.papers.inputs import K, element, fixed_nonces
from benchmarks.papers.qiao_figures import ADDITION, DOUBLING, MULTIPLE, PRODUCT, SIGNATURE
from benchmarks.papers.shipped import building_blocks
from benchmarks.workload import MESSAGE
from sm9.curves.parameters import SM2
from sm9.engines import load_engine
from sm9.engines.interface import Engine
from sm9.protocols.sm2 import signature

Calls = dict[str, Callable[[], Any]]

_ORIGINAL, _IMPROVED = sm2_reduced_by(qiao.reduce_original), sm2_reduced_by(qiao.reduce_improved)
_VARIANTS = {
    "original": (_ORIGINAL, binary),
    "reduction": (_IMPROVED, binary),
    "NAF": (_ORIGINAL, recoded_naf),
    "both": (_IMPROVED, recoded_naf),
    "GMP": (CODECS[SM2], binary),
}
_SETTING = (
    "The paper counted cycles of C on a 2.6 GHz Phytium D2000. Here its reductions run in Python, "
    "under the library's point formulas and signing code, with no table for the generator."
)
_SHIPPED = "In the engines' columns the multiple has no table, and the signature has G's."


def _signing(engine: Engine) -> Callable[[], Any]:
    key = workload.shared_keys().sm2_key
    factor = signature.signing_factor(load_engine("gmp"), key.to_bytes())
    return partial(signature.sign, engine, factor, key.public_key().digest(MESSAGE))


def _written(codec: Codec, method: Callable[..., Any]) -> Calls:
    group, point = codec.group, codec.read(element(SM2))
    (x, y), total, p = point, group.double(group.lift(point)), SM2.p
    return {
        PRODUCT: lambda: x * y % p,
        ADDITION: partial(group.add, total, point),
        DOUBLING: partial(group.double, total),
        MULTIPLE: lambda: [codec.finish(method(group, point, K))],
        SIGNATURE: _signing(QiaoEngine(codec, method)),
    }


def _shipped(engine: str) -> Calls:
    workload.warm_keys(engine)
    multiple = building_blocks(engine)["SM2 any"].call
    return {MULTIPLE: multiple, SIGNATURE: _signing(load_engine(engine))}


def _time(run: Run) -> dict[str, Timings]:
    variants = {name: _written(*variant) for name, variant in _VARIANTS.items()}
    variants |= {engine: _shipped(engine) for engine in run.cpu_engines}
    timings = {}
    for operation in paper.GMSSL:
        calls = {name: each[operation] for name, each in variants.items() if operation in each}
        with fixed_nonces():
            run.agree(f"SM2 {operation.lower()}", {name: call() for name, call in calls.items()})
        timings[operation] = run.compare(calls)
    return timings


def _table(
    title: str,
    cycles: dict[str, int],
    variant: str,
    timings: dict[str, Timings],
    extra: Callable[[str], dict[str, Cell]],
    reason: Callable[[str], str],
) -> Table:
    table = Table(f"Qiao et al., {title}", [])
    for operation in cycles:
        timing, figures = timings[operation], paper.columns(operation, cycles)
        gain = timing.ratio("original", variant)
        ours = {"Before µs": timing.us("original"), "After µs": timing.us(variant), "Gain": gain}
        table.rows.append(figures | ours | extra(operation))
        table.notes += shortfall(
            operation, figures["Paper's gain"], gain, partial(reason, operation)
        )
    return table


def _against_gmp(product: Timings) -> str:
    ratio = product.ratio("reduction", "GMP")
    verdict = "cannot beat" if ratio > 1 else "beats"
    return (
        f"From Python a word-level reduction {verdict} GMP's `%`: a product with Algorithms 3 and "
        f"4 takes {show(ratio)} times as long, as the interpreter adds each word by itself."
    )


def tables(run: Run) -> Iterator[Table]:
    timings = _time(run)

    def with_gmp(operation: str) -> dict[str, Cell]:
        timing = timings[operation]
        return {
            "With GMP's % µs": timing.us("GMP"),
            "After ÷ GMP": timing.ratio("reduction", "GMP"),
        }

    def with_engines(operation: str) -> dict[str, Cell]:
        return {f"{engine} µs": timings[operation].us(engine) for engine in run.cpu_engines}

    def with_openssl(operation: str) -> dict[str, Cell]:
        measured = run.openssl.get("sm2-sign") if operation == SIGNATURE else None
        return {
            "Paper's gain on OpenSSL": paper.OPENSSL[operation] / paper.COMBINED[operation],
            "OpenSSL µs": measured and 1000 * measured,
            **with_engines(operation),
        }

    def by_product(operation: str) -> str:
        gain = timings[PRODUCT].ratio("original", "reduction")
        return (
            f"A product gains {show(gain)}× here, and the interpreter's other work gains nothing."
        )

    def by_counts(operation: str) -> str:
        point = _ORIGINAL.read(element(SM2))
        methods = (partial(method, element=point, k=K) for method in (binary, recoded_naf))
        return by_operations(run, *(count(_ORIGINAL.group, method) for method in methods))

    title = "Table 3: Algorithm 1 against Algorithms 3 and 4, in Python"
    table = _table(title, paper.REDUCTION, "reduction", timings, with_gmp, by_product)
    table.notes[:0] = _SETTING, _against_gmp(timings[PRODUCT])
    yield table
    table = _table(
        "Table 6: binary against NAF", paper.NAF, "NAF", timings, with_engines, by_counts
    )
    table.notes[:0] = [f"Both sides reduce by Algorithm 1. {_SHIPPED}"]
    yield table
    title = "Table 7: the reduction and NAF together, in Python"
    table = _table(title, paper.COMBINED, "both", timings, with_openssl, by_product)
    table.notes[:0] = [f"The paper's figures also include NEON, which Python lacks. {_SHIPPED}"]
    yield table
