"""Decryption on two threads, and in a batch on vector lanes and two cores."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import sm9
from benchmarks import workload
from benchmarks.harness.cores import CAN_PIN, NO_PINNING, on_cores
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Cell, Table, at_least, at_most, span
from benchmarks.harness.timing import Timer, Timings, alternate, as_timer, clock
from benchmarks.workload import BOB, MESSAGE
from sm9.batch.threads import cores

_BATCH = 512
_LEAST_GAIN, _BATCH_LIMIT = 1.7, 0.6
_SLICES = 11, 0.5  # Rounds, and seconds a slice.
_NOTE = (
    "These rows need two idle physical cores. Slices last half a second, as a scheduler can take "
    "tens of milliseconds to move a thread. Threads on gmp share the interpreter's lock."
)


def _gain(name: str, timings: Timings, least: float | None) -> dict[str, Cell]:
    """Compare the contenders 1 and 2, which are named by their threads or cores."""
    gain = timings.ratio(1, 2)
    return {
        "Comparison": name,
        "ms an item": timings.ms(2),
        "Baseline ms": timings.ms(1),
        "Ratio": gain,
        "Range of rounds": span(timings.ratios(1, 2)),
        "Target": at_least(gain, least),
    }


def _two_threads(run: Run, engine: str) -> dict[str, Cell]:
    alone = workload.operations(engine)["decrypt"]
    with ThreadPoolExecutor(2) as pool:

        def side_by_side(count: int) -> float:
            return clock(lambda: list(pool.map(alone.seconds, [count, count])))[0] / 2

        timings = alternate({1: alone, 2: Timer(side_by_side)}, *run.size(_SLICES, (3, 0.02)))
    least = _LEAST_GAIN if engine == "native" else None
    return _gain(f"{engine}: rate of two threads over one", timings, least)


def _batch(run: Run) -> Iterator[dict[str, Cell]]:
    keys = workload.warm_keys("native")
    sm9.use_engine("native")
    sealed = [keys.public.encrypt(BOB, MESSAGE) for _ in range(_BATCH)]

    def decrypt() -> list[bytes | sm9.Error]:
        return sm9.batch.decrypt(keys.bob, sealed, engine="native")

    run.agree("batch decryption", {"the messages": [MESSAGE] * _BATCH, "native": decrypt()})
    contenders = {count: on_cores(count, as_timer(decrypt)) for count in (2, 1) if count <= cores()}
    if peer := run.against_gmsm("decrypt").get("gmsm"):
        contenders["gmsm"] = Timer(lambda count: peer.seconds(count * _BATCH))
    timings = alternate(contenders, *run.size(_SLICES, (1, 0))).per(_BATCH)
    ratio = timings.ratio(1, "gmsm")
    yield {
        "Comparison": f"native, batch of {_BATCH}: time on one core over gmsm's",
        "ms an item": timings.ms(1),
        "Baseline ms": timings.ms("gmsm"),
        "Ratio": ratio,
        "Range of rounds": span(timings.ratios(1, "gmsm")),
        "Target": at_most(ratio, _BATCH_LIMIT),
    }
    yield _gain(f"native, batch of {_BATCH}: rate of two cores over one", timings, _LEAST_GAIN)


def measure(run: Run) -> Iterator[Table]:
    rows = [_two_threads(run, engine) for engine in run.cpu_engines]
    if not CAN_PIN:
        run.skip("the batch on one and two cores", NO_PINNING)
    elif "native" in run.engines:
        rows += _batch(run)
    yield Table("Decryption in parallel", rows, [_NOTE])
