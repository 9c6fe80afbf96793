"""Cutting a batch into chunks, and running them on threads, processes or the caller's executor."""

import collections
import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from typing import TypeVar

from sm9 import engines
from sm9.batch import processes
from sm9.batch.cores import cores
from sm9.batch.jobs import Job
from sm9.batch.threads import spread
from sm9.engines.interface import Engine
from sm9.errors import Error
from sm9.protocols.columns import on_valid
from sm9.protocols.operation import I, K, O, Operation, R, Rows

T = TypeVar("T")

# The thresholds are in seconds of one gmp core, as an operation gives its cost.
_CHUNK_SECONDS = 0.25
_THREADS_PAY = 0.01
_RUNNING_PROCESSES_PAY = 0.05
_NEW_PROCESSES_PAY = 1.0
_GPU_PAYS = 2.0  # On each core. A guess, as no GPU has been timed.
_CHUNK_MULTIPLE = 8  # Whole vectors of lanes.
_LAST_ROUND = 0.125  # Of the largest chunk. Below it, a chunk's fixed cost would begin to show.
_CHUNKS_IN_FLIGHT = 1024
_GPU_CHUNK = 65536  # Enough threads to fill a large GPU.

last_engine: ContextVar[str] = ContextVar("last_engine")
"""The engine of this thread's latest batch without an executor, for the service's metrics."""


def _whole_vectors(size: float) -> int:
    return math.ceil(size / _CHUNK_MULTIPLE) * _CHUNK_MULTIPLE


def _even_chunks(items: Sequence[T], largest: float) -> list[Sequence[T]]:
    size = _whole_vectors(len(items) / math.ceil(len(items) / largest))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _tapering_chunks(items: Sequence[T], largest: float, workers: int) -> list[Sequence[T]]:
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


def _gather(executor: Executor, jobs: Iterable[Job[K, I, O, R]]) -> list[R | Error]:
    """Join the results in order. A failure or Ctrl-C cancels the chunks that have not started."""
    results: list[R | Error] = []
    waiting: collections.deque[Future[Sequence[R | Error]]] = collections.deque()
    try:
        for job in jobs:
            waiting.append(executor.submit(Job.run, job))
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
        self.named = engines.chosen_name() if engine == "auto" else engines.as_name(engine)
        self._executor = executor
        if self.named is not None and executor is None:
            engines.load_engine(self.named)

    @property
    def local_engine(self) -> str | None:
        """The engine for what little is done in the caller's process."""
        return self.named if self._executor is None else None

    def run(
        self, operation: Operation[K, I, O, R], rows: Sequence[tuple[K, I] | Error], options: O
    ) -> list[R | Error]:
        """Run an operation on the rows that are not errors already."""

        def run_valid(valid: Rows[K, I]) -> list[R | Error]:
            if self._executor is not None:
                chunks = _even_chunks(valid, _largest_chunk(operation.milliseconds, self.named))
                jobs = (Job(operation, chunk, options, self.named) for chunk in chunks)
                return _gather(self._executor, jobs)
            seconds = len(valid) * operation.milliseconds / 1000
            workers = cores() if seconds > _THREADS_PAY else 1
            return engines.run(
                lambda engine: _run_here(engine, operation, valid, options, workers),
                self.named,
                gpu_pays=seconds / workers > _GPU_PAYS,
            )

        return on_valid(run_valid, rows)


def _largest_chunk(milliseconds: float, engine: str | None) -> float:
    return _GPU_CHUNK if engine == "cuda" else 1000 * _CHUNK_SECONDS / milliseconds


def _run_here(
    engine: Engine, operation: Operation[K, I, O, R], rows: Rows[K, I], options: O, workers: int
) -> list[R | Error]:
    def in_thread(chunk: Rows[K, I]) -> Sequence[R | Error]:
        return operation.run(form, chunk, options)

    def in_process(chunk: Rows[K, I]) -> Sequence[R | Error]:
        return processes.run_in_process(Job(operation, chunk, options, engine.name))

    last_engine.set(engine.name)
    form, largest = engine.for_batch(len(rows)), _largest_chunk(operation.milliseconds, engine.name)
    if engine.name == "cuda":
        # Two threads take turns on the device, one encoding while the other's kernel runs.
        return spread(in_thread, _even_chunks(rows, largest), 2)
    if workers > 1 and engine.name == "native":
        return spread(in_thread, _tapering_chunks(rows, largest, workers), workers)
    pays = _RUNNING_PROCESSES_PAY if processes.are_running() else _NEW_PROCESSES_PAY
    if workers > 1 and len(rows) * operation.milliseconds / 1000 > pays and processes.can_start():
        # This process is one of the workers, as it may have tables that the others must earn.
        return spread(in_thread, _tapering_chunks(rows, largest, workers), workers, in_process)
    return spread(in_thread, _even_chunks(rows, largest), 1)
