"""Xie et al.'s Table 3 and Figure 3: seven algorithms, with and without precomputation."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks import workload
from benchmarks.algorithms.engines import XieEngine
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Quoted, Table, show
from benchmarks.papers.contests import gain_chart
from benchmarks.papers.counting import count
from benchmarks.papers.gains import shortfall
from benchmarks.papers.inputs import fixed_nonces
from benchmarks.workload import ALICE, BOB, MESSAGE, Keys
from sm9.curves.parameters import G1, G2
from sm9.engines import load_engine
from sm9.engines.interface import GENERATOR, Engine
from sm9.protocols.sm9.exchange import Terms

# Milliseconds before and after.
_PAPER = {
    "Sign": (28.09, 6.21), "Verify": (60.89, 33.49), "Key exchange": (248.82, 113.38),
    "Encapsulate": (32.16, 10.20), "Decapsulate": (29.89, 21.61), "Encrypt": (35.26, 11.65),
    "Decrypt": (32.00, 24.33),
}  # fmt: skip
_NOTE = (
    "Every column runs the library's protocol code, and must give the same bytes for the same "
    "nonce. “Before” and “after” use the paper's algorithms, without and with its byte tables "
    "(P1, P2, ds), stored lines (de) and Comb tables (g). The exchange is both sides' work. "
    "The paper's decapsulation gains 8.3 ms, though in its Table 2 stored lines save only 3.6."
)


def _algorithms(keys: Keys) -> dict[str, Callable[[Engine], Any]]:
    signed = ALICE, MESSAGE, keys.signer.sign(MESSAGE)
    _, capsule = keys.public.encapsulate(BOB, 32)
    sealed = keys.public.encrypt(BOB, MESSAGE)

    def exchange(engine: Engine) -> Any:
        (opening,) = keys.alice._initiate(engine, [Terms(BOB, 16)])
        ((reply, agreement),) = keys.bob._respond(engine, [(Terms(ALICE, 16), opening.point)])
        return agreement, keys.alice._conclude(engine, [(Terms(BOB, 16), opening, reply)])

    return {
        "Sign": lambda e: keys.signer._sign(e, [MESSAGE], "der"),
        "Verify": lambda e: keys.sign_public._verify(e, [signed], 1),
        "Key exchange": exchange,
        "Encapsulate": lambda e: keys.public._encapsulate(e, [BOB], 32, 3, "raw"),
        "Decapsulate": lambda e: keys.bob._decapsulate(e, [capsule], 32),
        "Encrypt": lambda e: keys.public._encrypt(e, [(BOB, MESSAGE)], 3, "xor", "der", "standard"),
        "Decrypt": lambda e: keys.bob._decrypt(e, [sealed], None),
    }


def _precomputed(keys: Keys) -> XieEngine:
    publics = keys.sign_public, keys.public
    powers = [load_engine("gmp").master_pairing(public._point) for public in publics]
    fixed = [GENERATOR[G1], GENERATOR[G2], keys.signer._point, *powers]
    return XieEngine(fixed, paired=[keys.alice._point, keys.bob._point])


def _reason(run: Run, algorithm: Callable[[Engine], Any], engines: dict[str, Engine]) -> str:
    """Say where the time goes, before and after."""
    sides = {side: count(engines[side], algorithm) for side in ("before", "after")}
    times = run.compare(
        {
            (side, kind): counted.replay(kind)
            for side, counted in sides.items()
            for kind in counted.calls
        }
    )
    parts = (
        f"{kind} go from {show(times.ms(('before', kind)))} to {show(times.ms(('after', kind)))} ms"
        for kind in sides["after"].calls
    )
    return f"With precomputation, {'; '.join(parts)}."


def table_3(run: Run) -> Table:
    for name in run.cpu_engines:
        workload.warm_keys(name)
    keys, rows, notes = workload.shared_keys(), [], [_NOTE]
    engines = {"before": XieEngine(), "after": _precomputed(keys)}
    engines |= {name: load_engine(name) for name in run.cpu_engines}
    for name, algorithm in _algorithms(keys).items():
        contenders = {label: partial(algorithm, engine) for label, engine in engines.items()}
        with fixed_nonces():
            run.agree(name, {label: call() for label, call in contenders.items()})
        timings, (before, after) = run.compare(contenders), _PAPER[name]
        gain = timings.ratio("before", "after")
        notes += shortfall(name, before / after, gain, partial(_reason, run, algorithm, engines))
        rows.append(
            {
                "Algorithm": name,
                "Paper before ms": Quoted(before),
                "Paper after ms": Quoted(after),
                "Paper's gain": before / after,
                "Before ms": timings.ms("before"),
                "After ms": timings.ms("after"),
                "Gain": gain,
                **{f"{engine} ms": timings.ms(engine) for engine in run.cpu_engines},
            }
        )
    title = "Xie et al., Table 3 and Figure 3: the seven algorithms"
    return Table(title, rows, notes, gain_chart("xie-figure-3", rows))
