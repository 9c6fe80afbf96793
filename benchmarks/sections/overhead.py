"""The share of a native call's time that is spent outside its kernels."""

import ctypes
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import workload
from benchmarks.harness.fresh import in_fresh_process
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Row, Table
from benchmarks.harness.timing import cpu_time
from benchmarks.sections.speed import OPERATIONS

_SHOWN = (
    "extract-sign", "sign", "encrypt", "verify", "decrypt", "sm2-sign", "sm2-decrypt",
    "batch-extract", "batch-sign", "batch-encrypt", "batch-decrypt", "batch-sm2-sign",
)  # fmt: skip
_NOTE = (
    "Every foreign function that ctypes makes from an address is put between two readings of the "
    "clock, whose own cost is taken off. The rest of the call is Python, GMP and OpenSSL."
)


class _Stopwatch:
    def __init__(self) -> None:
        self.calls, self.seconds = 0, 0.0

    def around(self, function: Callable[..., Any]) -> Callable[..., None]:
        def timed(*arguments: Any) -> None:
            start = cpu_time()
            function(*arguments)
            self.seconds += cpu_time() - start
            self.calls += 1

        return timed

    def watch_ctypes(self) -> None:
        def prototype(real: Any, *types: Any, **options: Any) -> Any:
            made = real(*types, **options)
            return (lambda address: self.around(made(address))) if types == (None,) else made

        ctypes.CFUNCTYPE = partial(prototype, ctypes.CFUNCTYPE)
        ctypes.PYFUNCTYPE = partial(prototype, ctypes.PYFUNCTYPE)


def _own_cost() -> float:
    """Return the seconds that timing a call adds outside it."""
    watch, count = _Stopwatch(), 20_000
    timed, start = watch.around(int), cpu_time()
    for _ in range(count):
        timed()
    return (cpu_time() - start - watch.seconds) / count


def _rows(rounds: int) -> list[Row]:
    import llvmlite.binding  # noqa: F401 - Its own functions are not kernels.

    watch, rows = _Stopwatch(), []
    watch.watch_ctypes()
    timers, own = workload.operations("native"), _own_cost()
    for name in _SHOWN:
        items, count = (workload.BATCH, 1) if name.startswith("batch") else (1, 20)
        timers[name].seconds(300 if items == 1 else 2)
        samples = []
        for _ in range(rounds):
            watch.calls, watch.seconds = 0, 0.0
            whole = timers[name].seconds(count) - own * watch.calls
            samples.append((whole - watch.seconds, whole))
        rows.append(
            {
                "Operation": OPERATIONS[name].label,
                "µs outside": statistics.median(s for s, _ in samples) * 1e6 / items / count,
                "Share": statistics.median(outside / whole for outside, whole in samples),
            }
        )
    return rows


def measure(run: Run) -> Iterator[Table]:
    if "native" in run.engines:
        yield Table("Outside the kernels", in_fresh_process(_rows, run.size(100, 3)), [_NOTE])
