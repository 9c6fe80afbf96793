"""The library beside gmsm, gmssl-pyx, gmalg, gmssl, OpenSSL and gnark-crypto."""

import copy
from collections.abc import Iterator

from benchmarks import workload
from benchmarks.harness.run import Run
from benchmarks.harness.settings import choose, on_engine
from benchmarks.harness.tables import Table
from benchmarks.harness.timing import Contender, fed
from benchmarks.peers import openssl
from benchmarks.peers.absence import Absent
from benchmarks.peers.packages import PACKAGES, Operation
from benchmarks.sections.speed import OPERATIONS
from benchmarks.workload import Keys
from sm9 import groups

_OPERATIONS = (
    "extract-sign", "extract-encrypt", "sign", "verify", "encrypt", "decrypt",
    "sm2-sign", "sm2-verify", "sm2-encrypt", "sm2-decrypt",
)  # fmt: skip
_NOTE = (
    "Milliseconds a call; the library's keys are precomputed. gmssl-pyx wraps GmSSL's C library, "
    "and gmalg and gmssl are pure Python. The library checks every result of those three. A dash "
    "is an operation that the peer does not offer."
)
_PAIRING_NOTE = (
    "gnark-crypto's bn254 is an easier curve of the same family and size: its prime leaves two "
    "bits of the top word spare, and its tower is cheaper. Its time includes no encoding."
)


def _packages(run: Run) -> dict[str, dict[str, Operation]]:
    keys, found = Keys(), {}
    while not keys.master.to_bytes()[0]:  # GmSSL cannot load a master key with a leading zero.
        keys = Keys()
    for name, operations in PACKAGES.items():
        try:
            found[name] = operations(keys)
        except Absent as reason:
            run.skip(name, reason)
    return found


def _schemes(run: Run) -> Table:
    ours = {engine: workload.operations(engine) for engine in run.cpu_engines}
    packages, rows = _packages(run), []
    for name in _OPERATIONS:
        contenders = {label: operations[name] for label, operations in ours.items()}
        contenders |= run.against_gmsm(name)
        for package, operations in packages.items():
            if operation := operations.get(name):
                result = operation.check(operation.call())
                run.agree(
                    OPERATIONS[name].label, {"the library": operation.expected, package: result}
                )
                contenders[package] = operation.call
        timings = run.compare(contenders)
        times = {label: timings.ms(label) for label in (*ours, "gmsm", *packages)}
        rows.append(
            {"Operation": OPERATIONS[name].label, **times, "OpenSSL": run.openssl.get(name)}
        )
    notes = [_NOTE]
    if run.openssl:
        notes.append(f"{openssl.version()} is timed apart, by `openssl speed sm2`.")
    return Table("Other implementations", rows, notes)


def _pairings(engine: str) -> dict[str, Contender]:
    choose(engine)
    p = groups.G1.generator() * groups.random_scalar()
    q = (groups.G2.generator() * groups.random_scalar()).precompute(2)
    return {
        "bn254-pairing": on_engine(engine, fed(lambda: (p, copy.copy(q)), groups.pairing)),
        "bn254-pairing-stored": on_engine(engine, lambda: groups.pairing(p, q)),
    }


def _pairing(run: Run) -> Table:
    ours, rows = {engine: _pairings(engine) for engine in run.cpu_engines}, []
    labels = {"bn254-pairing": "With a new point of G2", "bn254-pairing-stored": "On stored lines"}
    for name, label in labels.items():
        contenders = {engine: pairings[name] for engine, pairings in ours.items()}
        timings = run.compare(contenders | ({"bn254": run.go.timer(name)} if run.go else {}))
        row = {"Pairing": label, "bn254 ms": timings.ms("bn254")}
        for engine in ours:
            row[f"{engine} ms"] = timings.ms(engine)
            row[f"{engine} ÷ bn254"] = timings.ratio(engine, "bn254")
        rows.append(row)
    return Table("One pairing", rows, [_PAIRING_NOTE])


def measure(run: Run) -> Iterator[Table]:
    yield _schemes(run)
    yield _pairing(run)
