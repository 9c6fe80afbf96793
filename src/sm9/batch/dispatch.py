"""Cutting a batch into chunks, and running them on threads, processes or the caller's executor."""

import collections
import functools
import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from typing import Any

from sm9 import engines
from sm9.batch import choice, processes
from sm9.batch.jobs import Job, KeptKey, Work, run_job
from sm9.batch.threads import cores, spread
from sm9.errors import Error
from sm9.protocols.columns import on_valid

# The thresholds are in seconds of one gmp core, the unit of `Work.seconds`.
_CHUNK_SECONDS = 0.25
_THREADS_PAY = 0.01
_RUNNING_PROCESSES_PAY = 0.05
_NEW_PROCESSES_PAY = 1.0
_CHUNK_MULTIPLE = 8  # Whole vectors of lanes.
_LAST_ROUND = 0.125  # Of the largest chunk. Below it, a chunk's fixed cost would begin to show.
_CHUNKS_IN_FLIGHT = 1024
_GPU_CHUNK = 65536  # Enough threads to fill a large GPU.

last_engine: ContextVar[str] = ContextVar("last_engine")
"""The engine of this thread's latest batch without an executor, for the service's metrics."""


def _whole_vectors(size: float) -> int:
    return math.ceil(size / _CHUNK_MULTIPLE) * _CHUNK_MULTIPLE


def _even_chunks(items: list[Any], largest: float) -> list[list[Any]]:
    size = _whole_vectors(len(items) / math.ceil(len(items) / largest))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _tapering_chunks(items: list[Any], largest: float, workers: int) -> list[list[Any]]:
    """Cut rounds of one chunk a worker, each round half of what is left, but for a short last.

    Equal cores get equal shares, and a slow one takes fewer of the small chunks.
    """
    chunks, start = [], 0
    while (share := (len(items) - start) / workers) > 0:
        size = _whole_vectors(share if share <= largest * _LAST_ROUND else min(largest, share / 2))
        end = min(len(items), start + workers * size)
        chunks += [items[at : at + size] for at in range(start, end, size)]
        start = end
    return chunks


def _gather(executor: Executor, jobs: Iterable[Job]) -> list[Any]:
    """Join the results in order. A failure or Ctrl-C cancels the chunks that have not started."""
    results: list[Any] = []
    waiting: collections.deque[Future[Any]] = collections.deque()
    try:
        for job in jobs:
            waiting.append(executor.submit(run_job, job))
            if len(waiting) == _CHUNKS_IN_FLIGHT:
                results += waiting.popleft().result()
        while waiting:
            results += waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
    return results


class Plan:
    """Where the caller wants a batch to run."""

    def __init__(self, engine: str, executor: Executor | None) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be an Executor, not {type(executor).__name__}")
        self._named = engines.chosen_name() if engine == "auto" else engines.as_name(engine)
        self._executor = executor
        if self._named is not None and executor is None:
            engines.load_engine(self._named)

    def run(self, key: Any, operation: str, items: Sequence[Any], *options: Any) -> list[Any]:
        """Run a key's column method on the items that are not errors already."""
        work = Work(KeptKey(key), operation, options)
        return on_valid(lambda valid: self._run(work, valid), items)

    def _run(self, work: Work, items: list[Any]) -> list[Any | Error]:
        if self._executor is not None:
            chunks = _even_chunks(items, _largest_chunk(work, self._named))
            return _gather(self._executor, (Job(work, self._named, chunk) for chunk in chunks))
        workers = cores() if work.seconds(len(items)) > _THREADS_PAY else 1
        run = functools.partial(_run_here, work, items, workers)
        return choice.run_on(self._named, work.cost, len(items), workers, run)


def _largest_chunk(work: Work, engine: str | None) -> float:
    return _GPU_CHUNK if engine == "cuda" else _CHUNK_SECONDS / work.seconds(1)


def _run_here(work: Work, items: list[Any], workers: int, name: str) -> list[Any]:
    last_engine.set(name)
    largest = _largest_chunk(work, name)
    if name == "gmp":
        pays = _RUNNING_PROCESSES_PAY if processes.are_running() else _NEW_PROCESSES_PAY
        if workers > 1 and work.seconds(len(items)) > pays and processes.can_start():
            jobs = [Job(work, name, chunk) for chunk in _tapering_chunks(items, largest, workers)]
            return spread(processes.run_in_process, jobs, workers)
        workers = 1
    elif name == "cuda":
        # Two threads take turns on the device, one encoding while the other's kernel runs.
        workers = 2 if len(items) > largest else 1
    apply = functools.partial(work.apply, engines.load_engine(name).for_batch(len(items)))
    if name == "native" and workers > 1:
        return spread(apply, _tapering_chunks(items, largest, workers), workers)
    return spread(apply, _even_chunks(items, largest), workers)
