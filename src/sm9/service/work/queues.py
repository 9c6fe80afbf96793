"""One bounded FIFO queue for each route, and the choice of where its turns run.

Only the event loop touches a queue. A turn takes all that is waiting, and runs:

- on the event loop, if it is quick and writes no log, since a thread would cost more than the work;
- at once on a thread, if it is a single item;
- or else under the batch lock, because a batch takes every core. The lock is granted in the order
  asked for, and a queue asks once at a time, so no queue starves another.
"""

import asyncio
import itertools
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import cast

import sm9
from sm9.errors import Error
from sm9.protocols import on_valid
from sm9.service import limits
from sm9.service.messages import Item
from sm9.service.wire import HttpResponse, Refusal, respond, respond_to_items
from sm9.service.work.routes import Route
from sm9.service.work.served_keys import Task
from sm9.service.work.worker import BatchWorker, server_fault

Items = list[Task[Item] | Error]

# A longer turn, by its estimated time on a CPU without IFMA, runs on a thread and not on the event
# loop. A larger body is parsed on one.
_LOOP_MICROSECONDS = 1500
_LOOP_BODY_BYTES = 4096
_MICROSECONDS_PER_BYTE = 0.02
_MICROSECONDS_PER_CALL = 100


# A few threads are reused, since each thread gets memory of its own from malloc.
_PARSER = ThreadPoolExecutor(1, "sm9-parse")
_SINGLE = ThreadPoolExecutor(4, "sm9-single")
_MERGED = ThreadPoolExecutor(1, "sm9-merged")


@dataclass(eq=False, slots=True)
class _WaitingRequest:
    items: Items
    is_batch: bool
    microseconds: float
    """An estimate of its work. Infinity sends the work to a thread."""
    response: asyncio.Future[HttpResponse]


class Queue:
    def __init__(self, route: Route, worker: BatchWorker, capacity: int) -> None:
        self.route, self._worker, self._capacity = route, worker, capacity
        self._waiting: list[_WaitingRequest] = []
        self._depth = 0
        self._bytes = 0
        self._parse_lock = asyncio.Lock()
        self._consumer: asyncio.Task[None] | None = None
        self._last_seconds = 0.0
        self._item_microseconds = math.inf if worker.writes_log(route) else route.microseconds
        worker.metrics.queue_depth(route.name).set_function(lambda: self._depth)

    def check_room(self, size: int = 0) -> None:
        """Raise a 429 if the queue is full. Until then, a request may overfill it with items."""
        if self._depth >= self._capacity or self._bytes + size > limits.QUEUE_BYTES:
            wait = f"Retry-After: {max(1, math.ceil(self._last_seconds))}"
            raise Refusal(429, f"the {self.route.name} queue is full; try again later", wait)

    def reserve(self, size: int) -> None:
        """Count bytes of a body against the queue, until they are released."""
        self.check_room(size)
        self._bytes += size

    def release(self, size: int) -> None:
        self._bytes -= size

    async def submit(self, parse: Callable[[], Items], size: int, is_batch: bool) -> HttpResponse:
        """Answer the items of a body of this size. If cancelled, drop what has not begun."""
        loop = asyncio.get_running_loop()
        # Entering one at a time keeps the order, and nothing is parsed only to be turned away.
        async with self._parse_lock:
            self.check_room()
            if size <= _LOOP_BODY_BYTES and not is_batch:
                items = parse()
            else:
                items = await loop.run_in_executor(_PARSER, parse)
            keys = {task.key for task in items if isinstance(task, Task)}
            if not keys:
                return respond_to_items(cast("list[Error]", items), is_batch)
            work = len(items) * self._item_microseconds + size * _MICROSECONDS_PER_BYTE
            if not all(key.is_precomputed for key in keys):  # Any use may have to build a table.
                work = math.inf
            request = _WaitingRequest(items, is_batch, work, loop.create_future())
            self._waiting.append(request)
            self._depth += len(items)
            # The task starts once every request that has arrived by now has joined the queue.
            self._consumer = self._consumer or loop.create_task(self._consume())
        try:
            return await request.response
        except asyncio.CancelledError:
            if request in self._waiting:
                self._waiting.remove(request)
                self._depth -= len(items)
            raise

    async def _consume(self) -> None:
        try:
            while self._waiting:
                if self._is_quick():
                    await self._take_turn(None)
                elif self._depth == 1:
                    await self._take_turn(_SINGLE)
                else:
                    async with self._worker.batch_lock:
                        await self._take_turn(_MERGED)
        finally:
            self._consumer = None

    def _is_quick(self) -> bool:
        spare = _LOOP_MICROSECONDS - sum([request.microseconds for request in self._waiting])
        if spare < 0 or sm9.current_engine() != "native":
            return False
        tasks = [item for each in self._waiting for item in each.items if isinstance(item, Task)]
        return len({*map(self.route.group_of, tasks)}) * _MICROSECONDS_PER_CALL <= spare

    async def _take_turn(self, threads: ThreadPoolExecutor | None) -> None:
        taken, self._waiting, self._depth = self._waiting, [], 0
        start = time.monotonic()
        try:
            if threads is None:
                responses = self._answer(taken)
            else:
                responses = await asyncio.wrap_future(threads.submit(self._answer, taken))
        except Exception:  # Even with no memory or thread to be had, nobody is left waiting.
            responses = [respond(server_fault(self.route.name))] * len(taken)
        self._last_seconds = time.monotonic() - start
        for request, response in zip(taken, responses):
            if not request.response.cancelled():
                request.response.set_result(response)

    def _answer(self, taken: list[_WaitingRequest]) -> list[HttpResponse]:
        items = [item for request in taken for item in request.items]
        outcomes = iter(on_valid(lambda tasks: self._worker.run(self.route, tasks), items))
        return [
            respond_to_items([*itertools.islice(outcomes, len(request.items))], request.is_batch)
            for request in taken
        ]
