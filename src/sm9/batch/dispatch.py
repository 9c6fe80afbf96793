"""Cutting a batch into chunks, and running them on threads or on the caller's executor."""

import collections
import itertools
import math
import os
import secrets
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from typing import Generic

from sm9 import engines
from sm9.batch.threads import spread, usable_cores
from sm9.engines import Engine
from sm9.errors import Error
from sm9.protocols.columns import drop_failed, reinsert_errors
from sm9.protocols.operation import Cost, I, K, O, Operation, R

# Amounts of work, in microseconds of one core, the unit of an operation's cost.
_LARGEST_CHUNK = 50_000
_THREADS_THRESHOLD = 2_000
_GPU_THRESHOLD = 300_000  # For each core. This is a guess, as no GPU has been timed.

_CHUNK_MULTIPLE = 8  # Whole vectors of lanes.
# A thread's smallest chunk, as a fraction of the largest. Below it, fixed costs begin to show.
_SMALLEST_CHUNK = 0.125
_CHUNKS_IN_FLIGHT = 1024
_GPU_CHUNK = 65536  # Enough threads to fill a large GPU.

last_engine: ContextVar[str] = ContextVar("last_engine")
"""The engine of this thread's latest batch without an executor, for the service's metrics."""


def _whole_vectors(size: float) -> int:
    return math.ceil(size / _CHUNK_MULTIPLE) * _CHUNK_MULTIPLE


def _even_chunks(count: int, largest: float) -> list[slice]:
    size = _whole_vectors(count / math.ceil(count / largest))
    return [slice(start, start + size) for start in range(0, count, size)]


def _tapering_chunks(count: int, largest: float, workers: int) -> list[slice]:
    """Cut chunks that get smaller, so that the workers finish together even if one is slow.

    Each round has a chunk for every worker, and takes half of what is left; the last takes all.
    """
    chunks, start = [], 0
    while (share := (count - start) / workers) > 0:
        size = _whole_vectors(
            share if share <= largest * _SMALLEST_CHUNK else min(largest, share / 2)
        )
        end = min(count, start + workers * size)
        chunks += [slice(at, at + size) for at in range(start, end, size)]
        start = end
    return chunks


def _gpu_chunks(count: int, largest: float, shortest: int) -> list[slice]:
    """Cut at least two chunks, unless each would then be too short to be hashed on the device."""
    fewest = 2 if count >= 2 * shortest else 1
    parts = max(fewest, math.ceil(count / largest))
    ends = [count * i // parts for i in range(parts + 1)]
    return [slice(start, end) for start, end in itertools.pairwise(ends)]


def _largest_chunk(cost: Cost, engine: str | None) -> float:
    """Return the most items in a chunk. If workers choose their own engine, assume gmp."""
    if engine == "cuda":
        return _GPU_CHUNK
    return _LARGEST_CHUNK / (cost.native if engine == "native" else cost.gmp)


class _Job(Generic[K, I, O, R]):
    """A chunk of a batch, in a form that can travel to another process or machine.

    It is a plain class because schedulers take lists and dataclasses apart. Some also merge calls
    with equal arguments, which would hand two chunks the same nonces, so each job has a token.
    """

    def __init__(
        self,
        operation: Operation[K, I, O, R],
        keys: Sequence[K],
        items: Sequence[I],
        options: O,
        engine: str | None,
    ) -> None:
        self._work = operation, keys, items, options
        self._engine = engine
        self._token = secrets.token_hex(16)

    def run(self) -> list[R | Error]:
        """Run on one core of a worker, which picks the engine unless the job names one."""
        return engines.run(_run_here, *self._work, 1, named=self._engine)


def _gather(executor: Executor, jobs: Iterable[_Job[K, I, O, R]]) -> list[R | Error]:
    """Run jobs and join their results in order. A failure or Ctrl-C cancels those not started."""
    results: list[R | Error] = []
    waiting: collections.deque[Future[list[R | Error]]] = collections.deque()
    try:
        for job in jobs:
            waiting.append(executor.submit(_Job.run, job))
            if len(waiting) == _CHUNKS_IN_FLIGHT:
                results += waiting.popleft().result()
        while waiting:
            results += waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
    return results


class Runner:
    """Runs operations where the caller wants: on an engine, and on threads or an executor."""

    def __init__(self, engine: str, executor: Executor | None) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be an Executor, not {type(executor).__name__}")
        self.named = engines.chosen_name() if engine == "auto" else engines.as_name(engine)
        self.local_engine = self.named if executor is None else None
        """The engine for the steps that stay in the caller's process."""
        self._executor = executor
        if self.local_engine is not None:
            engines.load_engine(self.local_engine)

    def run(
        self,
        operation: Operation[K, I, O, R],
        keys: Sequence[K],
        items: Sequence[I | Error],
        options: O,
    ) -> list[R | Error]:
        """Run an operation on the items that are not errors already, each with its key."""
        keys, valid = drop_failed(keys, items)
        if not valid:
            results = []
        elif self._executor is not None:
            chunks = _even_chunks(len(valid), _largest_chunk(operation.cost, self.named))
            jobs = (_Job(operation, keys[c], valid[c], options, self.named) for c in chunks)
            results = _gather(self._executor, jobs)
        else:
            work = len(valid) * operation.cost.native
            workers = usable_cores() if work > _THREADS_THRESHOLD else 1
            gpu = work / workers > _GPU_THRESHOLD and os.getenv("SM9_GPU") == "1"
            results = engines.run(
                _run_here, operation, keys, valid, options, workers, named=self.named, gpu=gpu
            )
        return reinsert_errors(results, items)


def _run_here(
    engine: Engine,
    operation: Operation[K, I, O, R],
    keys: Sequence[K],
    items: Sequence[I],
    options: O,
    workers: int,
) -> list[R | Error]:
    last_engine.set(engine.name)
    count, form = len(items), engine.for_batch(len(items))
    largest = _largest_chunk(operation.cost, engine.name)

    def run(chunk: slice) -> list[R | Error]:
        return operation.run(form, keys[chunk], items[chunk], options)

    if engine.name == "cuda":
        # Two threads take turns on the device, one encoding while the other's kernel runs.
        return spread(run, _gpu_chunks(count, largest, engine.shortest_run), 2)
    if engine.name == "native" and workers > 1:  # gmp holds the interpreter's lock.
        return spread(run, _tapering_chunks(count, largest, workers), workers)
    return spread(run, _even_chunks(count, largest), 1)
