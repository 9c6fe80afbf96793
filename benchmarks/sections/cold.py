"""The first call with a freshly loaded key, against warm decryptions in the same process."""

import importlib
import pkgutil
import statistics
from collections.abc import Iterator
from typing import Any

import sm9
from benchmarks.harness.fresh import in_fresh_process
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Table, at_most
from benchmarks.harness.timing import alternate, clock
from benchmarks.workload import ALICE, BOB, MESSAGE, Keys
from sm9 import formats

_LIMIT = 5
_NOTE = (
    "Each figure is a median over fresh processes, {count} a row. Imports, the engine's start and "
    "loading the PEM file come before the first call's clock; the warm decryptions follow it. "
    "The native engine's first call loads its kernels from the cache and tests them."
)

Call = tuple[type, bytes, str, tuple[Any, ...]]
"""A key's class and PEM file, and the method and arguments to call it with."""


def _calls() -> dict[str, Call]:
    keys = Keys()
    calls = {
        "sign": (keys.signer, MESSAGE),
        "verify": (keys.sign_public, ALICE, MESSAGE, keys.signer.sign(MESSAGE)),
        "encrypt": (keys.public, BOB, MESSAGE),
        "decrypt": (keys.bob, keys.public.encrypt(BOB, MESSAGE)),
    }
    return {name: (type(key), key.to_pem(), name, (*rest,)) for name, (key, *rest) in calls.items()}


def _first_call(engine: str, call: Call, decryption: Call) -> tuple[float, float, float]:
    """Return the milliseconds of loading, of the first call, and of a warm decryption."""
    for module in pkgutil.iter_modules(formats.__path__, "sm9.formats."):
        importlib.import_module(module.name)
    sm9.use_engine(engine)
    kind, pem, method, arguments = call
    loading, key = clock(kind.load, pem)
    first, _ = clock(getattr(key, method), *arguments)
    kind, pem, _, arguments = decryption
    key = kind.load(pem)
    warm = alternate({"warm": lambda: key.decrypt(*arguments)}, 3, 0.005)
    return loading * 1e3, first * 1e3, warm.ms("warm")


def measure(run: Run) -> Iterator[Table]:
    count, rows = run.size(7, 1), []
    for engine in run.cpu_engines:
        sm9.use_engine(engine)
        calls = _calls()
        for kind, pem, method, arguments in calls.values():
            getattr(kind.load(pem), method)(*arguments)  # Fills a compiled engine's cache.
        for name, call in calls.items():
            samples = [
                in_fresh_process(_first_call, engine, call, calls["decrypt"]) for _ in range(count)
            ]
            loading, first, warm = map(statistics.median, zip(*samples))
            ratio = statistics.median(first / warm for _, first, warm in samples)
            rows.append(
                {
                    "Engine": engine,
                    "First call": name,
                    "Loading ms": loading,
                    "Call ms": first,
                    "Warm decryption ms": warm,
                    "Call ÷ decryption": ratio,
                    "Target": at_most(ratio, _LIMIT if engine == "gmp" else None),
                }
            )
    yield Table("Cold calls", rows, [_NOTE.format(count=count)])
