"""Whether time depends on a secret: one fixed value against random ones, by Welch's t."""

import copy
import gc
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import sm9
from benchmarks.harness.run import Run
from benchmarks.harness.settings import batches_on, choose
from benchmarks.harness.tables import Row, Table
from benchmarks.workload import ALICE, MESSAGE, Keys
from sm9 import batch, groups, sm2

THRESHOLD = 4.5
_KEPT = 0.9
_FIXED = 2**64 + 1  # A careless algorithm would find it easy: short, and nearly all zeros.
_ITEMS = 8
_FEWEST_CALLS = 10
_CONTROL = "Control: `multiply_public`"
_NOTE = (
    "Calls with a fixed secret and with fresh random ones are shuffled together and timed one by "
    f"one, and the slowest {1 - _KEPT:.0%} of all are dropped as interruptions. The fixed scalar "
    "is 2⁶⁴ + 1, and a fixed user key is that of one identity. Every call has new key objects and "
    f"new ciphertexts, and a batch has {_ITEMS} different keys. |t| above {THRESHOLD}, in bold, "
    "shows a dependence on the secret; a smaller one shows only that these samples found none. "
    "The control must be caught."
)

Prepare = Callable[[list[int]], Callable[[], object]]
"""Given secrets, get a call ready to be timed. A single call takes the first."""


def welch(a: Sequence[float], b: Sequence[float]) -> float:
    spread = math.sqrt(statistics.variance(a) / len(a) + statistics.variance(b) / len(b))
    return (statistics.fmean(a) - statistics.fmean(b)) / spread


def dependence(prepare: Prepare, count: int) -> float:
    """Return |t| between the times of calls with the fixed secrets and with random ones."""
    classes = random.sample([False, True], count, counts=[count // 2] * 2)
    # Both classes make the same objects, so that they lie alike in memory.
    drawn = ([groups.random_scalar() for _ in range(_ITEMS)] for _ in classes)
    calls = [
        prepare([(_FIXED + 2 * i, k)[is_random] for i, k in enumerate(secrets)])
        for is_random, secrets in zip(classes, drawn)
    ]
    prepare([_FIXED + 2 * i for i in range(_ITEMS)])()  # Loads the kernels.
    times = []
    gc.disable()
    try:
        for call in calls:
            start = time.perf_counter_ns()
            call()
            times.append(time.perf_counter_ns() - start)
    finally:
        gc.enable()
    limit = sorted(times)[int(_KEPT * count)]
    fixed, varied = ([t for t, c in zip(times, classes) if c == k and t <= limit] for k in (0, 1))
    return abs(welch(fixed, varied))


def _group_calls(engine: str) -> dict[str, Prepare]:
    point, power = groups.G1.generator() * 3, groups.GT.generator() ** 3
    point_table, power_table = copy.copy(point).precompute(), copy.copy(power).precompute()
    calls = {
        "G1, from a table": lambda k: partial(point_table.__mul__, k[0]),
        "GT, from a table": lambda k: partial(power_table.__pow__, k[0]),
        "G1, no table": lambda k: partial(copy.copy(point).__mul__, k[0]),
        "GT, no table": lambda k: partial(copy.copy(power).__pow__, k[0]),
    }
    if engine == "gmp":
        calls[_CONTROL] = lambda k: partial(point.multiply_public, k[0])
    return calls


def _whole_calls() -> tuple[dict[str, Prepare], dict[str, Prepare]]:
    """Return single calls and batches, whose secrets are their keys."""
    centre = Keys()
    tables = centre.signer.precompute(), centre.public.precompute(), centre.sm2_key.precompute()

    def signing(k: int) -> tuple[sm9.SignKey, bytes]:
        return centre.sign_master.extract(k.to_bytes(32, "big")), MESSAGE

    def decrypting(k: int) -> tuple[sm9.EncryptKey, bytes]:
        identity = k.to_bytes(32, "big")
        return centre.master.extract(identity), tables[1].encrypt(identity, MESSAGE)

    def extracting(k: int) -> tuple[sm9.SignMasterKey, bytes]:
        return sm9.SignMasterKey.load(k.to_bytes(32, "big")), ALICE

    def sm2_signing(k: int) -> tuple[sm2.PrivateKey, bytes]:
        return sm2.PrivateKey.load(k.to_bytes(32, "big")), MESSAGE

    def sm2_decrypting(k: int) -> tuple[sm2.PrivateKey, bytes]:
        key, _ = sm2_signing(k)
        return key, key.public_key().encrypt(MESSAGE)

    def single(method: Any, make: Any) -> Prepare:
        return lambda secrets: partial(method, *make(secrets[0]))

    def many(function: Any, make: Any) -> Prepare:
        return lambda secrets: partial(function, *zip(*map(make, secrets)))

    return {
        "`extract`": single(sm9.SignMasterKey.extract, extracting),
        "`sign`": single(sm9.SignKey.sign, signing),
        "`decrypt`": single(sm9.EncryptKey.decrypt, decrypting),
        "SM2 `sign`": single(sm2.PrivateKey.sign, sm2_signing),
        "SM2 `decrypt`": single(sm2.PrivateKey.decrypt, sm2_decrypting),
    }, {
        "`batch.extract`": many(batch.extract, extracting),
        "`batch.sign`": many(batch.sign, signing),
        "`batch.decrypt`": many(batch.decrypt, decrypting),
    }


def _rows(run: Run, engine: str) -> Iterator[tuple[str, Row]]:
    choose(engine)
    most = run.size({"gmp": 4000, "native": 40_000}, {"gmp": 160, "native": 400})[engine]
    singles, batches = _whole_calls()
    counts = (singles, most // 5), (batches, most // 5 // _ITEMS), (_group_calls(engine), most)
    for calls, count in counts:
        for name, prepare in calls.items():
            with batches_on(1):
                t = dependence(prepare, max(count, _FEWEST_CALLS))
            cell = f"**{t:.1f}**" if t > THRESHOLD else f"{t:.1f}"
            yield name, {f"{engine} calls": max(count, _FEWEST_CALLS), f"{engine} t": cell}


def measure(run: Run) -> Iterator[Table]:
    rows: dict[str, Row] = {}
    for engine in run.cpu_engines:
        for name, columns in _rows(run, engine):
            rows.setdefault(name, {"Operation": name}).update(columns)
    yield Table("Timing of secrets", list(rows.values()), [_NOTE])
