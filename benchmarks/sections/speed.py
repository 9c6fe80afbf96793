"""Warm operations against gmsm."""

from collections.abc import Iterator

import sm9
from benchmarks import workload
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Bars, Cell, Table, at_most, span
from benchmarks.harness.timing import Timings, pooled
from benchmarks.workload import ALICE, BOB, LABELS, MESSAGE

# The most time allowed, as a multiple of gmsm's.
TARGETS = {
    "gmp": {
        "extract-sign": 1.0, "sign": 0.9, "verify": 2.0, "verify-new": 3.0, "encrypt": 1.0,
        "decrypt": 3.2, "exchange": 2.5, "sm2-sign": 2.5, "sm2-verify": 1.8, "sm2-verify-new": 9,
    },
    "native": {
        "extract-sign": 0.7, "sign": 0.6, "verify": 0.7, "verify-new": 0.7, "encrypt": 0.6,
        "decrypt": 0.9, "sm2-sign": 1.0, "sm2-verify": 1.0, "sm2-verify-new": 1.0,
    },
}  # fmt: skip

_HEADLINE = ("extract-sign", "sign", "verify", "verify-new", "encrypt", "decrypt", "exchange")
_PASSES = 11
_NOTE = (
    "One core, precomputed keys, a 32-byte message, and DER in and out, in slices of 20 ms. A new "
    "signer or a new SM2 key is used once, and is made or loaded off the clock. gmsm keeps nothing "
    "per signer or per SM2 key, so it runs the same code for a new one as for a known one. A busy "
    "spell of the machine slows an interpreter more than assembly, so the run makes several passes "
    "over all the operations: a ratio is the median of all rounds, and a range is that of the "
    "passes' own medians."
)


def _check(run: Run, writer: str, reader: str) -> None:
    """Have one engine verify and decrypt what another wrote."""
    keys = workload.warm_keys(writer)
    sm9.use_engine(writer)
    signature, sealed = keys.signer.sign(MESSAGE), keys.public.encrypt(BOB, MESSAGE)
    sm2_signature, sm2_sealed = keys.sm2_key.sign(MESSAGE), keys.sm2_public.encrypt(MESSAGE)
    run.agree(f"key exchange on {writer}", dict(zip(("initiator", "responder"), keys.exchange())))
    sm9.use_engine(reader)
    keys.sign_public.verify(ALICE, MESSAGE, signature)
    keys.sm2_public.verify(MESSAGE, sm2_signature)
    opened = {"SM9": keys.bob.decrypt(sealed), "SM2": keys.sm2_key.decrypt(sm2_sealed)}
    run.agree(f"encrypting on {writer}, decrypting on {reader}", {"the message": MESSAGE, **opened})


def _row(operation: str, passes: list[Timings], engines: list[str]) -> dict[str, Cell]:
    timings = pooled(passes)
    row: dict[str, Cell] = {"Operation": LABELS[operation], "gmsm ms": timings.ms("gmsm")}
    for engine in engines:
        ratio = timings.ratio(engine, "gmsm")
        row[f"{engine} ms"] = timings.ms(engine)
        row[f"{engine} ÷ gmsm"] = ratio
        row[f"{engine} range"] = span([taken.ratio(engine, "gmsm") for taken in passes])
        row[f"{engine} target"] = at_most(ratio, TARGETS[engine].get(operation))
    return row


def _headline(timings: dict[str, Timings], engines: list[str]) -> Bars | None:
    shown = [name for name in timings if name in _HEADLINE]
    if not shown:
        return None
    return Bars(
        "headline",
        "SM9 on one core: time as a multiple of gmsm's (shorter is faster)",
        [LABELS[name] for name in shown],
        {f"{e} engine": [timings[name].ratio(e, "gmsm") for name in shown] for e in engines},
        "gmsm (Go and assembly)",
    )


def measure(run: Run) -> Iterator[Table]:
    engines = run.cpu_engines
    if not engines:
        return
    ours = {engine: workload.operations(engine) for engine in engines}
    for writer, reader in zip(engines, reversed(engines)):
        _check(run, writer, reader)
    passes: dict[str, list[Timings]] = {name: [] for name in run.operations or LABELS}
    for _ in range(run.size(_PASSES, 1)):
        for name, taken in passes.items():
            contenders = {engine: ours[engine][name] for engine in engines}
            taken.append(run.compare_closely(contenders | run.against_gmsm(name)))
    rows = [_row(name, taken, engines) for name, taken in passes.items()]
    timings = {name: pooled(taken) for name, taken in passes.items()}
    notes = [_NOTE, f"The peer is {run.gmsm.version}."] if run.gmsm else [_NOTE]
    yield Table("Warm operations", rows, notes, _headline(timings, engines) if run.gmsm else None)
