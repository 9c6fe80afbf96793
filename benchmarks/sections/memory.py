"""What each table and each fully precomputed key costs, in time to build and resident memory."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from sm9.engines.gmp.signers import SIGHTINGS_TO_PAY

import sm9
from benchmarks.harness.fresh import CAN_READ_MEMORY, NO_MEMORY, held_bytes, in_fresh_process
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Cell, Table, at_most
from benchmarks.harness.timing import clock
from benchmarks.workload import MESSAGE, Keys, stranger
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines import load_engine
from sm9.engines.gmp.tables import COMB
from sm9.engines.interface import GENERATOR, Base, Engine

_KEY_LIMIT_MB = 32
_REGULAR_SIGNERS = 60  # More than the cache holds.
_NOTE = (
    "Memory is the growth of a fresh process's resident set, which counts GMP's own allocations. "
    "The generators' tables are built first, since all the keys of a process share them."
)

Row = dict[str, Cell]


def _cost(build: Callable[[], Any], kept: list[Any]) -> Row:
    before = held_bytes()
    seconds, built = clock(build)
    kept.append(built)
    return {"Build ms": seconds * 1e3, "MB": (held_bytes() - before) / 1e6}


def _samples(engine: Engine) -> list[Base]:
    points = [Base(curve, curve.generator) for curve in (G1, G2, SM2)]
    return [*points, engine.master_pairing(points[0])]


def _load_code(engine: Engine) -> list[Base]:
    """Have a compiled engine build each kind of table once, so that its code is not counted."""
    samples = _samples(engine)
    if engine.name != "gmp":
        for base in samples:
            engine.precompute(base)
    return samples


def _meet_signers(public: sm9.SignMasterPublicKey, signed: list[Any]) -> None:
    public.precompute()
    for item in signed:
        for _ in range(SIGHTINGS_TO_PAY):
            public.verify(*item)


def _key_rows(name: str, every_kind: bool) -> list[Row]:
    sm9.use_engine(name)
    keys, engine, rows = Keys(), load_engine(name), []
    kept = _load_code(engine)
    for curve, base in GENERATOR.items():
        cost = _cost(partial(engine.precompute, base), kept)
        rows.append({"Engine": name, "Holder": f"Shared: the generator of {curve.name}", **cost})

    def copy(key: Any) -> Any:
        return pickle.loads(pickle.dumps(key))  # It shares no table with the other keys.

    holders = {"SignKey": keys.signer, "EncryptKey": keys.bob}
    if every_kind:
        holders["SignMasterPublicKey"] = keys.sign_public
        holders["EncryptMasterPublicKey"] = keys.public
        holders["sm2.PublicKey"] = keys.sm2_public
        holders["SignMasterKey"] = keys.sign_master
        holders["sm2.PrivateKey"] = keys.sm2_key
    builds = {holder: copy(key).precompute for holder, key in holders.items()}
    if every_kind and name == "gmp":  # The other engines keep nothing for a signer.
        issued = [keys.sign_master.extract(stranger()) for _ in range(_REGULAR_SIGNERS)]
        signed = [(key.identity, MESSAGE, key.sign(MESSAGE)) for key in issued]
        busy = partial(_meet_signers, copy(keys.sign_public), signed)
        builds[f"SignMasterPublicKey, after {_REGULAR_SIGNERS} regular signers"] = busy
    for holder, build in builds.items():
        cost = _cost(build, kept)
        if isinstance(build, partial):
            cost["Build ms"] = None  # That time went on verifying.
        target = at_most(cost["MB"], _KEY_LIMIT_MB)
        rows.append({"Engine": name, "Holder": holder, **cost, "Target": target})
    return rows


def _table_rows(name: str, widest: bool) -> list[Row]:
    engine, rows = load_engine(name), []
    kept = _load_code(engine)
    for base in _samples(engine):
        for uses, width in engine.tiers(base)[: None if widest else 1]:
            kind = "Comb" if (name, width) == ("gmp", COMB) else f"{width}-bit windows"
            cost = _cost(partial(engine.build_table, base, width), kept)
            table = f"{base.space.name}, {kind}"
            rows.append({"Engine": name, "Table": table, "Built at use": uses, **cost})
    # One point's lines are too small to show in the resident set, so each is a mean over many.
    many, builds = [Base(G2, G2.generator) for _ in range(20)], {"stored lines": engine.lines}
    if name == "gmp":
        builds["merged lines, in addition"] = engine.precompute_lines
    for kind, build in builds.items():
        cost = _cost(partial(list, map(build, many)), kept)
        mean = {column: total / len(many) for column, total in cost.items()}
        rows.append({"Engine": name, "Table": f"G2, {kind}", **mean})
    return rows


def measure(run: Run) -> Iterator[Table]:
    if not CAN_READ_MEMORY:
        run.skip("the memory of keys and tables", NO_MEMORY)
        return

    def gather(function: Callable[..., list[Row]]) -> list[Row]:
        tables = (in_fresh_process(function, name, not run.quick) for name in run.cpu_engines)
        return [row for rows in tables for row in rows]

    unlisted = "A master key or an SM2 private key has no table but a wider one for its generator."
    yield Table("Fully precomputed keys", gather(_key_rows), [f"{_NOTE} {unlisted}"])
    rule = "A key builds a table by itself at the use shown; `precompute` builds the widest."
    yield Table("Each table of a key", gather(_table_rows), [rule])
