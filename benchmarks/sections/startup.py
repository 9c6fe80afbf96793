"""The native engine's first start, which compiles, and its later starts, which load a cache."""

import importlib
import statistics
import tempfile
from collections.abc import Iterator

import sm9
from benchmarks.harness.fresh import in_fresh_process
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Table, at_most
from benchmarks.harness.timing import clock
from benchmarks.workload import ALICE, BOB, MESSAGE, Keys

_FIRST_LIMIT, _LATER_LIMIT = 10, 0.4
_NOTE = (
    "Each start is a fresh process. The clock covers `use_engine`, with its import of llvmlite and "
    "its known-answer test, and then the first run of every SM9 and SM2 scheme."
)


def _use_every_scheme() -> None:
    sm9.use_engine("native")
    keys = Keys()
    keys.sign_public.verify(ALICE, MESSAGE, keys.signer.sign(MESSAGE))
    keys.bob.decrypt(keys.public.encrypt(BOB, MESSAGE))
    keys.exchange()
    keys.sm2_public.verify(MESSAGE, keys.sm2_key.sign(MESSAGE))
    keys.sm2_key.decrypt(keys.sm2_public.encrypt(MESSAGE))


def _start() -> float:
    for module in ("sm9.schemes.sign_keys", "sm9.schemes.encrypt_keys"):
        importlib.import_module(module)
    return clock(_use_every_scheme)[0]


def measure(run: Run) -> Iterator[Table]:
    if "native" not in run.engines:
        return
    starts = {}
    with tempfile.TemporaryDirectory() as folder:
        if run.quick:
            run.skip("the native engine's first start", "a quick run uses the existing cache")
            _use_every_scheme()
            cache = {}
        else:
            cache = {"SM9_CACHE_DIR": folder}
            starts["First, with an empty cache"] = in_fresh_process(_start, **cache), _FIRST_LIMIT
        later = [in_fresh_process(_start, **cache) for _ in range(run.size(7, 1))]
    starts["Later"] = statistics.median(later), _LATER_LIMIT
    rows = [
        {"Start": name, "Seconds": seconds, "Target": at_most(seconds, limit)}
        for name, (seconds, limit) in starts.items()
    ]
    yield Table("Starting the native engine", rows, [_NOTE])
