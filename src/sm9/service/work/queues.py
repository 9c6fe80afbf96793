"""One bounded FIFO queue for each algorithm, and the dispatcher that empties them.

Only the event loop touches a queue. An item that is alone in its queue runs at once on a thread.
Anything more waits for the batch lock, because a batch takes every core, and then all that is
waiting is merged. The lock is granted in the order asked for, and a queue asks once at a time.
"""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sm9.errors import Error
from sm9.protocols.columns import on_valid
from sm9.service import limits
from sm9.service.messages import Item
from sm9.service.wire import Refusal
from sm9.service.work.tasks import Endpoint, Outcome, Task
from sm9.service.work.worker import BatchWorker

Items = list[Task[Item] | Error]

# Handing a body to a thread costs more than parsing one this short.
_SHORT_BODY_BYTES = 4096


class Dispatcher:
    """What the queues share. A few lasting threads keep the allocator's arenas few as well."""

    def __init__(self, worker: BatchWorker, capacity: int) -> None:
        self.worker = worker
        self.capacity = capacity
        self.batch_lock = asyncio.Lock()
        self.parser = ThreadPoolExecutor(1, "sm9-parse")
        self.single = ThreadPoolExecutor(4, "sm9-single")
        self.merged = ThreadPoolExecutor(1, "sm9-merged")


@dataclass(eq=False)
class _Waiting:
    items: Items
    answer: asyncio.Future[list[Outcome]]


class Queue:
    def __init__(self, dispatcher: Dispatcher, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._dispatcher = dispatcher
        self._waiting: list[_Waiting] = []
        self._depth = 0
        self._bytes = 0
        self._parse_lock = asyncio.Lock()
        self._consumer: asyncio.Task[None] | None = None
        self._last_seconds = 0.0
        gauge = dispatcher.worker.metrics.queue_depth.labels(endpoint.name)
        gauge.set_function(lambda: self._depth)

    def check_room(self, size: int = 0) -> None:
        """Raise a 429 if the queue is full. Until it is, a request of any length fits."""
        if self._depth >= self._dispatcher.capacity or self._bytes + size > limits.QUEUE_BYTES:
            wait = {"Retry-After": str(max(1, math.ceil(self._last_seconds)))}
            raise Refusal(429, f"the {self.endpoint.name} queue is full; try again later", wait)

    def reserve(self, size: int) -> None:
        """Count bytes of a body against the queue, until they are released."""
        self.check_room(size)
        self._bytes += size

    def release(self, size: int) -> None:
        self._bytes -= size

    async def submit(self, body: bytearray, parse: Callable[[bytearray], Items]) -> list[Outcome]:
        """Return an outcome for each item of a body. If cancelled, drop what has not begun."""
        loop = asyncio.get_running_loop()
        # Entering one at a time keeps the order, and nothing is parsed only to be turned away.
        async with self._parse_lock:
            self.check_room()
            if len(body) <= _SHORT_BODY_BYTES:
                items = parse(body)
            else:
                items = await loop.run_in_executor(self._dispatcher.parser, parse, body)
            errors: list[Outcome] = [item for item in items if isinstance(item, Error)]
            if len(errors) == len(items):
                return errors
            waiting = _Waiting(items, loop.create_future())
            self._waiting.append(waiting)
            self._depth += len(items)
            self._consumer = self._consumer or loop.create_task(self._consume())
        try:
            return await waiting.answer
        except asyncio.CancelledError:
            if waiting in self._waiting:
                self._waiting.remove(waiting)
                self._depth -= len(items)
            raise

    async def _consume(self) -> None:
        try:
            while self._waiting:
                if self._depth == 1:
                    await self._run(self._dispatcher.single)
                else:
                    async with self._dispatcher.batch_lock:
                        await self._run(self._dispatcher.merged)
        finally:
            self._consumer = None

    async def _run(self, threads: ThreadPoolExecutor) -> None:
        taken, self._waiting, self._depth = self._waiting, [], 0
        start = time.monotonic()
        answers = await asyncio.wrap_future(threads.submit(self._compute, taken))
        self._last_seconds = time.monotonic() - start
        for waiting, outcomes in zip(taken, answers):
            if not waiting.answer.cancelled():
                waiting.answer.set_result(outcomes)

    def _compute(self, taken: list[_Waiting]) -> list[list[Outcome]]:
        def run(tasks: list[Task[Item]]) -> list[Outcome]:
            return self._dispatcher.worker.run(self.endpoint, tasks)

        outcomes = iter(on_valid(run, [item for waiting in taken for item in waiting.items]))
        return [[next(outcomes) for _ in waiting.items] for waiting in taken]
