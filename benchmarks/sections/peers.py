"""The library beside gmsm, GmSSL (gmssl-pyx), gmalg, the package gmssl, and OpenSSL."""

from collections.abc import Iterator

from benchmarks import workload
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Table
from benchmarks.peers import openssl
from benchmarks.peers.absence import Absent
from benchmarks.peers.packages import PACKAGES, Operation
from benchmarks.workload import LABELS, Keys

_OPERATIONS = (
    "extract-sign", "extract-encrypt", "sign", "verify", "encrypt", "decrypt",
    "sm2-sign", "sm2-verify", "sm2-encrypt", "sm2-decrypt",
)  # fmt: skip
_NOTE = (
    "Milliseconds a call; the library's keys are precomputed. gmssl-pyx wraps GmSSL's C library, "
    "and gmalg and gmssl are pure Python. The library checks every result of those three. A dash "
    "is an operation that the peer does not offer."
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


def measure(run: Run) -> Iterator[Table]:
    ours = {f"sm9, {engine}": workload.operations(engine) for engine in run.cpu_engines}
    packages, rows = _packages(run), []
    for name in _OPERATIONS:
        contenders = {label: operations[name] for label, operations in ours.items()}
        contenders |= run.against_gmsm(name)
        for package, operations in packages.items():
            if operation := operations.get(name):
                result = operation.check(operation.call())
                run.agree(LABELS[name], {"the library": operation.expected, package: result})
                contenders[package] = operation.call
        timings = run.compare(contenders)
        times = {label: timings.ms(label) for label in (*ours, "gmsm", *packages)}
        rows.append({"Operation": LABELS[name], **times, "OpenSSL": run.openssl.get(name)})
    notes = [_NOTE]
    if run.openssl:
        notes.append(f"{openssl.version()} is timed apart, by `openssl speed sm2`.")
    yield Table("Other implementations", rows, notes)
