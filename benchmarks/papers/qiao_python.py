"""Qiao et al.'s Tables 3, 6 and 7, with their reductions written in Python."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import workload
from benchmarks.algorithms import qiao
from benchmarks.algorithms.engines import CODECS, Codec, QiaoEngine, sm2_reduced_by
from benchmarks.algorithms.multiplication import binary, recoded_naf
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Row, Table
from benchmarks.harness.timing import Timings
from benchmarks.papers import qiao_figures as paper
from benchmarks.papers.inputs import K, element, run_with_k
from benchmarks.papers.qiao_figures import ADDITION, DOUBLING, MULTIPLE, PRODUCT, SIGNATURE
from benchmarks.workload import MESSAGE
from sm9.curves.parameters import SM2
from sm9.engines import load_engine
from sm9.engines.interface import Engine
from sm9.keys.sm2 import signer_of
from sm9.protocols.sm2.signature import SIGN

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


def signing(engine: Engine) -> Callable[[], Any]:
    key = workload.shared_keys().sm2_key
    return partial(
        run_with_k, SIGN, signer_of(key), key.public_key().digest(MESSAGE), "raw", engine
    )


def _written(codec: Codec, method: Callable[..., Any]) -> Calls:
    group, point = codec.group, codec.read(element(SM2))
    (x, y), total, p = point, group.double(group.lift(point)), SM2.p
    return {
        PRODUCT: lambda: x * y % p,
        ADDITION: partial(group.add, total, point),
        DOUBLING: partial(group.double, total),
        MULTIPLE: lambda: [codec.finish(method(group, point, K))],
        SIGNATURE: signing(QiaoEngine(codec, method)),
    }


def _time(run: Run, operation: str) -> Timings:
    calls = {name: _written(*variant)[operation] for name, variant in _VARIANTS.items()}
    results = {name: call() for name, call in calls.items()}
    if operation == SIGNATURE:
        results["the library"] = signing(load_engine("gmp"))()
        calls |= {engine: workload.operations(engine)["sm2-sign"] for engine in run.cpu_engines}
    run.agree(f"SM2 {operation.lower()}", results)
    return run.compare(calls)


def tables(run: Run) -> Iterator[Table]:
    timings = {operation: _time(run, operation) for operation in paper.GMSSL}

    def row(operation: str, cycles: dict[str, int], variant: str) -> Row:
        timing = timings[operation]
        figures = paper.columns(operation, cycles, timing.ratio("original", variant))
        return figures | {"Before µs": timing.us("original"), "After µs": timing.us(variant)}

    def with_others(operation: str) -> Row:
        openssl = run.openssl.get("sm2-sign") if operation == SIGNATURE else None
        return {
            "Paper's gain on OpenSSL": paper.OPENSSL[operation] / paper.COMBINED[operation],
            "OpenSSL µs": openssl and 1000 * openssl,
            **{f"{engine} µs": timings[operation].us(engine) for engine in run.cpu_engines},
        }

    rows = [
        row(name, paper.REDUCTION, "reduction")
        | {"Time over GMP's `%`": timings[name].ratio("reduction", "GMP")}
        for name in paper.REDUCTION
    ]
    yield Table("Qiao et al., Table 3: Algorithm 1 against 3 and 4, in Python", rows, [_SETTING])
    rows = [row(name, paper.NAF, "NAF") for name in paper.NAF]
    note = "Both sides reduce by Algorithm 1."
    yield Table("Qiao et al., Table 6: binary against NAF", rows, [note])
    rows = [row(name, paper.COMBINED, "both") | with_others(name) for name in paper.COMBINED]
    note = "The paper's figures also include NEON, which Python lacks. The engines have G's table."
    yield Table("Qiao et al., Table 7: the reduction and NAF together, in Python", rows, [note])
