"""Xie et al.'s Table 3 and Figure 3: seven algorithms, with and without precomputation."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks import workload
from benchmarks.algorithms.engines import XieEngine
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Quoted, Table
from benchmarks.papers.contests import gain_chart
from benchmarks.papers.gains import gain_columns
from benchmarks.papers.inputs import run_with_k
from benchmarks.workload import ALICE, BOB, MESSAGE, Keys
from sm9.curves.parameters import G1, G2
from sm9.engines import load_engine
from sm9.engines.elements import GENERATOR, Base
from sm9.engines.interface import Engine
from sm9.keys.base import point_of
from sm9.keys.encryption import DECAPSULATE, DECRYPT, ENCAPSULATE, ENCRYPT, party_of
from sm9.keys.signing import SIGN, signer_of
from sm9.protocols.sm9.exchange import CONCLUDE, INITIATE, RESPOND, Terms
from sm9.protocols.sm9.identities import hash_identities

# Milliseconds before and after.
_PAPER = {
    "sign": (28.09, 6.21), "verify": (60.89, 33.49), "exchange": (248.82, 113.38),
    "encapsulate": (32.16, 10.20), "decapsulate": (29.89, 21.61), "encrypt": (35.26, 11.65),
    "decrypt": (32.00, 24.33),
}  # fmt: skip
_NOTE = (
    "“Before” and “after” run the library's protocol code on the paper's algorithms, without and "
    "with its byte tables (P1, P2, ds), stored lines (de) and Comb tables (g), and must give the "
    "library's bytes for the same nonce. The exchange is both sides' work. The engines' columns "
    "are calls with precomputed keys."
)


def _verify(public: Base, signature: bytes, engine: Engine) -> bool:
    """Follow the standard's steps, as the paper does. The library avoids the multiple in G2."""
    h, s = [signature[:32]], [signature[-64:]]
    t = engine.power_fixed(engine.master_pairing([public]), h)  # B3, B4
    h1 = hash_identities(engine, [ALICE], [1])  # B5
    (p,) = engine.add(G2, engine.multiply_fixed(GENERATOR[G2], h1), [public.value])  # B6
    w = engine.product(engine.pair((s, Base(G2, p))), t)  # B7, B8
    return engine.hash_to_scalar([b"\2" + MESSAGE], w) == h  # B9


def _algorithms(keys: Keys) -> dict[str, Callable[[Engine], Any]]:
    _, capsule = keys.public.encapsulate(BOB, 32)
    public, bob, sealed = keys.public, keys.bob, keys.public.encrypt(BOB, MESSAGE, mode="xor")

    def exchange(engine: Engine) -> Any:
        a, b = party_of(keys.alice), party_of(bob)
        ephemeral = run_with_k(INITIATE, a, BOB, None, engine)
        reply, agreement = run_with_k(RESPOND, b, (ephemeral.point, ALICE), 16, engine)
        return agreement, run_with_k(CONCLUDE, a, (Terms(BOB, 16), ephemeral, reply), None, engine)

    def call(adapter: Any, key: Any, given: Any, *keywords: Any) -> Callable[[Engine], Any]:
        options = adapter.check_options(*keywords)
        item = adapter.check_item(key, given, options)
        return partial(run_with_k, adapter.operation, adapter.part_of_key(key), item, options)

    return {
        "sign": call(SIGN, keys.signer, MESSAGE, "der"),
        "verify": partial(
            _verify, point_of(keys.sign_public), keys.signer.sign(MESSAGE, format="raw")
        ),
        "exchange": exchange,
        "encapsulate": call(ENCAPSULATE, public, BOB, 32, 3, "raw"),
        "decapsulate": call(DECAPSULATE, bob, capsule, 32),
        "encrypt": call(ENCRYPT, public, (BOB, MESSAGE), 3, "xor", "der", "standard"),
        "decrypt": call(DECRYPT, bob, sealed, "xor", None),
    }


def _precomputed(keys: Keys) -> XieEngine:
    powers = [XieEngine().master_pairing([point_of(p)])[0] for p in (keys.sign_public, keys.public)]
    fixed = [GENERATOR[G1], GENERATOR[G2], signer_of(keys.signer).base, *powers]
    return XieEngine(fixed, paired=[party_of(keys.alice).base, party_of(keys.bob).base])


def table_3(run: Run) -> Table:
    keys, rows = Keys(), []
    engines = {"before": XieEngine(), "after": _precomputed(keys)}
    for name, algorithm in _algorithms(keys).items():
        written = {label: partial(algorithm, engine) for label, engine in engines.items()}
        results = {label: call() for label, call in written.items()}
        expected = True if name == "verify" else algorithm(load_engine("gmp"))
        run.agree(name, {"the library": expected, **results})
        shipped = {engine: workload.operations(engine)[name] for engine in run.cpu_engines}
        timings, (before, after) = run.compare(written | shipped), _PAPER[name]
        rows.append(
            {
                "Algorithm": name.capitalize(),
                "Paper before ms": Quoted(before),
                "Paper after ms": Quoted(after),
                "Before ms": timings.ms("before"),
                "After ms": timings.ms("after"),
                **gain_columns(before / after, timings.ratio("before", "after")),
                **{f"{engine} ms": timings.ms(engine) for engine in shipped},
            }
        )
    title = "Xie et al., Table 3 and Figure 3: the seven algorithms"
    return Table(title, rows, [_NOTE], gain_chart("xie-figure-3", rows))
