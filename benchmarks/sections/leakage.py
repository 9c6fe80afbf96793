"""Whether time depends on a secret: one fixed value against random ones, by Welch's t."""

import copy
import gc
import itertools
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
_VARIANTS = 1 << 15
_ITEMS, _ITEMS_WITHOUT_LANES = 8, 2
_BLOCK = 4000  # The calls that are prepared at once, which bounds the memory of their keys.
# The calls of a whole operation, of a table's build, and of a group operation. gmp's are slower.
_COUNTS = {"native": (20_000, 1000, 40_000), "gmp": (4000, 400, 10_000)}
_CONTROL = "Control: `multiply_public`"
_NOTE = (
    "Calls with a fixed secret and with fresh random ones are shuffled together and timed one by "
    f"one, and the slowest {1 - _KEPT:.0%} of all are dropped as interruptions. The fixed scalar "
    "is 2⁶⁴ + 1, and a fixed user key is that of one identity. Every call has new key objects and "
    f"new ciphertexts, and a batch has {_ITEMS} different keys, or {_ITEMS_WITHOUT_LANES} on gmp. "
    "A public key is computed by copying its private key. Master public keys are cached, so in "
    "their rows, `split` and `combine` the fixed scalar's last 16 bits vary. "
    "A user's point is validated by `from_bytes`. "
    f"|t| above {THRESHOLD}, in bold, "
    "shows a dependence on the secret; a smaller one shows only that these samples found none. "
    "The control must be caught."
)

Call = Callable[[], object]
Prepare = Callable[[list[int]], Call]
"""Given secrets, get a call ready to be timed. A single call takes the first."""


def welch(a: Sequence[float], b: Sequence[float]) -> float:
    spread = math.sqrt(statistics.variance(a) / len(a) + statistics.variance(b) / len(b))
    return (statistics.fmean(a) - statistics.fmean(b)) / spread


def _times(prepare: Prepare, classes: Sequence[bool]) -> list[int]:
    # Both classes make the same objects, so that they lie alike in memory.
    secrets = [
        [(_FIXED + 2 * i, groups.random_scalar())[is_random] for i in range(_ITEMS)]
        for is_random in classes
    ]
    # Equal master keys share their public point, so the random ones get an earlier twin too.
    _twins = [*map(prepare, secrets)] if prepare is _EXTRACTING_MANY else []
    calls = [*map(prepare, secrets)]
    times = []
    gc.disable()
    try:
        for call in calls:
            start = time.perf_counter_ns()
            call()
            times.append(time.perf_counter_ns() - start)
    finally:
        gc.enable()
    return times


def dependence(prepare: Prepare, count: int) -> float:
    """Return |t| between the times of calls with the fixed secrets and with random ones."""
    classes = random.sample([False, True], count, counts=[count // 2] * 2)
    prepare([_FIXED + 2 * i for i in range(_ITEMS)])()  # Loads the kernels.
    blocks = (classes[start : start + _BLOCK] for start in range(0, count, _BLOCK))
    times = [t for block in blocks for t in _times(prepare, block)]
    limit = sorted(times)[int(_KEPT * count)]
    fixed, varied = ([t for t, c in zip(times, classes) if c == k and t <= limit] for k in (0, 1))
    return abs(welch(fixed, varied))


def _repeating(method: Any, element: Any, is_new: bool, secrets: list[int]) -> Call:
    return partial(method, copy.copy(element) if is_new else element, secrets[0])


def _group_calls(is_new: bool) -> dict[str, Prepare]:
    calls: dict[str, Prepare] = {}
    for group in groups.G1, groups.G2, groups.GT:
        method = group.__pow__ if group is groups.GT else group.__mul__
        element = method(group.generator(), 3)
        name = f"{group.__name__}, {'no' if is_new else 'from a'} table"
        calls[name] = partial(
            _repeating, method, element if is_new else element.precompute(), is_new
        )
    return calls


def _key(kind: Any, k: int) -> Any:
    return kind.load(k.to_bytes(33, "big").hex())  # With a zero in front, no key reads as DER.


def _single(method: Any, make: Any) -> Prepare:
    return lambda secrets: partial(method, *make(secrets[0]))


def _many(function: Any, make: Any) -> Prepare:
    def prepare(secrets: list[int]) -> Call:
        count = _ITEMS if sm9.current_engine() == "native" else _ITEMS_WITHOUT_LANES
        return partial(function, *zip(*map(make, secrets[:count])))

    return prepare


def _extracting(kind: Any, k: int) -> tuple[Any, bytes]:
    return _key(kind, k), ALICE


_EXTRACTING_MANY = _many(batch.extract, partial(_extracting, sm9.SignMasterKey))


def _master_calls() -> dict[str, Prepare]:
    serials = itertools.cycle(range(_VARIANTS))

    def unseen(kind: Any, k: int) -> Any:
        # The library caches public keys, and would find one that repeats sooner than a new one.
        # The last bits are replaced as text. A sum would be a shorter integer for the fixed secret,
        # and would move the key's objects in memory, which alone can give a |t| above 4.5.
        return kind.load(k.to_bytes(33, "big").hex()[:-4] + f"{2 * next(serials) + 1:04x}")

    def copying(kind: Any, secrets: list[int]) -> Call:
        return partial(copy.copy, unseen(kind, secrets[0]))

    def combining(secrets: list[int]) -> Call:
        return partial(sm9.combine, unseen(sm9.EncryptMasterKey, secrets[0]).split(2, 2))

    signing, encrypting = sm9.SignMasterKey, sm9.EncryptMasterKey
    return {
        "`extract`, signing": _single(signing.extract, partial(_extracting, signing)),
        "`extract`, encryption": _single(encrypting.extract, partial(_extracting, encrypting)),
        "Master public key, signing": partial(copying, signing),
        "Master public key, encryption": partial(copying, encrypting),
        "`split`": _single(encrypting.split, lambda k: (unseen(encrypting, k), 2, 2)),
        "`combine`": combining,
        "`batch.extract`": _EXTRACTING_MANY,
    }


def _user_calls(centre: Keys) -> dict[str, Prepare]:
    def signer(k: int) -> sm9.SignKey:
        return centre.sign_master.extract(k.to_bytes(32, "big"))

    def receiver(k: int) -> sm9.EncryptKey:
        return centre.master.extract(k.to_bytes(32, "big"))

    def signing(k: int) -> tuple[sm9.SignKey, bytes]:
        return signer(k), MESSAGE

    def decrypting(k: int) -> tuple[sm9.EncryptKey, bytes]:
        return receiver(k), centre.public.encrypt(k.to_bytes(32, "big"), MESSAGE)

    def responding(k: int) -> tuple[sm9.EncryptKey, bytes, bytes]:
        return receiver(k), centre.alice.initiate(k.to_bytes(32, "big")).message, ALICE

    return {
        "`sign`": _single(sm9.SignKey.sign, signing),
        "`decrypt`": _single(sm9.EncryptKey.decrypt, decrypting),
        "`respond`": _single(sm9.EncryptKey.respond, responding),
        "Validation in G1": _single(groups.G1.from_bytes, lambda k: [signer(k).to_bytes()]),
        "Validation in G2": _single(groups.G2.from_bytes, lambda k: [receiver(k).to_bytes()]),
        # A copy does not know that it was issued to its identity.
        "`check_identity`": _single(sm9.SignKey.check_identity, lambda k: [copy.copy(signer(k))]),
        "`batch.sign`": _many(batch.sign, signing),
        "`batch.decrypt`": _many(batch.decrypt, decrypting),
    }


def _sm2_calls(centre: Keys) -> dict[str, Prepare]:
    kind, peer = sm2.PrivateKey, centre.sm2_public

    def decrypting(k: int) -> tuple[sm2.PrivateKey, bytes]:
        key = _key(kind, k)
        return key, key.public_key().encrypt(MESSAGE)

    def responding(k: int) -> tuple[sm2.PrivateKey, bytes, sm2.PublicKey]:
        key = _key(kind, k)
        return key, centre.sm2_key.initiate(key.public_key()).message, peer

    return {
        "SM2 public key": _single(copy.copy, lambda k: [_key(kind, k)]),
        "SM2 `sign`": _single(kind.sign, lambda k: (_key(kind, k), MESSAGE)),
        "SM2 `decrypt`": _single(kind.decrypt, decrypting),
        "SM2 `respond`": _single(kind.respond, responding),
        "SM2 `load`, which parses": _single(kind.load, lambda k: [k.to_bytes(32, "big")]),
    }


def whole_calls(centre: Keys) -> dict[str, Prepare]:
    """Return single calls and batches, whose secrets are their keys."""
    for key in centre.signer, centre.public, centre.sm2_key:
        key.precompute()
    return _master_calls() | _user_calls(centre) | _sm2_calls(centre)


def table_builds() -> dict[str, Prepare]:
    """Return the building of a secret point's narrowest table, and in G2 of its lines too."""

    def building(group: Any) -> Prepare:
        return _single(group.precompute, lambda k: (group.generator() * k, 2))

    return {"G1 `precompute`": building(groups.G1), "G2 `precompute`": building(groups.G2)}


def _kinds(run: Run, engine: str) -> Iterator[tuple[str, dict[str, Prepare], int]]:
    """Yield each kind of secret, its operations, and how many calls of each to time."""
    whole, few, plain = run.size(_COUNTS[engine], (10, 10, 100))
    yield "A key, in a whole call or a batch", whole_calls(Keys()), whole
    yield "A point, in `precompute`", table_builds(), few
    yield "A scalar in `sm9.groups`, with a table", _group_calls(is_new=False), plain
    yield "The same, with no table", _group_calls(is_new=True), plain
    if engine == "gmp":
        public = partial(_repeating, groups.G1.multiply_public, groups.G1.random(), False)
        yield _CONTROL, {_CONTROL: public}, plain


def _columns(engine: str, count: int, t: float) -> Row:
    cell = f"**{t:.1f}**" if t > THRESHOLD else f"{t:.1f}"
    return {f"{engine} calls": count, f"{engine} t": cell}


def measure(run: Run) -> Iterator[Table]:
    rows: dict[str, Row] = {}
    largest: dict[str, Row] = {}
    for engine in run.cpu_engines:
        choose(engine)
        for kind, calls, count in _kinds(run, engine):
            with batches_on(1):
                found = {name: dependence(prepare, count) for name, prepare in calls.items()}
            for name, t in found.items():
                rows.setdefault(name, {"Operation": name}).update(_columns(engine, count, t))
            row = largest.setdefault(kind, {"Secret": kind, "Operations": len(calls)})
            row |= _columns(engine, count, max(found.values()))
    yield Table("Timing of secrets", list(rows.values()), [_NOTE])
    yield Table("The largest |t| for each kind of secret", list(largest.values()))
