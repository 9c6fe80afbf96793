"""Running the tasks of one turn of a queue, and recording them in the logs and the metrics."""

import asyncio
import collections
import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

import sm9
from sm9 import batch
from sm9.centre import AuditLog, KeyRequest
from sm9.errors import Error
from sm9.service.access.access_log import AccessLog, Event
from sm9.service.messages import Extract, Item
from sm9.service.wire import Outcome, Refusal, status_of
from sm9.service.work.routes import Route, Tasks
from sm9.service.work.served_keys import Task

_log = logging.getLogger("sm9.service")

M = TypeVar("M", Counter, Gauge, Histogram)

_SIZES = tuple(2**i for i in range(15))
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """Each metric, as a function of its labels. No label holds anything that a client chose."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.queue_depth = self._add(Gauge, "sm9_queue_depth", "Items waiting in the queue.")
        self.requests = self._add(Counter, "sm9_requests", "Requests answered.", "status")
        self.batch_size = self._add(
            functools.partial(Histogram, buckets=_SIZES),
            "sm9_batch_size",
            "Items in one library call, by the engine that ran it.",
            "engine",
        )
        self.latency = self._add(
            functools.partial(Histogram, buckets=_SECONDS),
            "sm9_request_duration_seconds",
            "Time to answer an accepted request, with its wait in the queue.",
        )

    def _add(self, kind: Callable[..., M], name: str, text: str, *labels: str) -> Callable[..., M]:
        metric = kind(name, text, ["operation", *labels], registry=self.registry)
        return functools.cache(metric.labels)


def server_fault(operation: str) -> Refusal:
    """Describe the exception in hand on standard error, and return what the client is told."""
    _log.exception("%s failed", operation)
    return Refusal(500, "the server failed; its log says why")


@dataclass
class BatchWorker:
    audit: AuditLog | None
    access: AccessLog | None
    metrics: Metrics = field(default_factory=Metrics)
    batch_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """The queues take turns with this to run a batch."""
    _failing: set[str] = field(default_factory=set)
    """The logs whose failure has been reported, and that have not been written since."""

    def writes_log(self, route: Route) -> bool:
        return route.issues_keys or (route.acts_as_user and self.access is not None)

    def run(self, route: Route, tasks: Tasks) -> Sequence[Outcome]:
        """Make one library call for each group of tasks with the same master key and options."""
        groups = [*map(route.group_of, tasks)]
        if groups.count(groups[0]) == len(groups):
            return self._run_group(route, tasks)
        members = collections.defaultdict(list)
        for group, task in zip(groups, tasks):
            members[group].append(task)
        outcomes = {group: iter(self._run_group(route, members[group])) for group in members}
        return [next(outcomes[group]) for group in groups]

    def _run_group(self, route: Route, tasks: Tasks) -> Sequence[Outcome]:
        """Run one group, whose failure spoils no other."""
        try:
            batch.last_engine.set(sm9.current_engine())
            outcomes = route.run(tasks)
            self.metrics.batch_size(route.name, batch.last_engine.get()).observe(len(tasks))
        except Exception:
            outcomes = [server_fault(route.name)] * len(tasks)
        return self._recorded(route, tasks, outcomes) if self.writes_log(route) else outcomes

    def _recorded(self, route: Route, tasks: Tasks, made: Sequence[Outcome]) -> Sequence[Outcome]:
        """Return the outcomes once they are in their log, or else refusals."""
        name, key = "audit log" if route.issues_keys else "access log", tasks[0].key
        try:
            if route.issues_keys:
                assert self.audit is not None  # Without one, no token may extract.
                issued = (_request(t) for t, o in zip(tasks, made) if not isinstance(o, Error))
                self.audit.record(route.name, key.fingerprint, key.hid, issued)
            elif self.access is not None:
                self.access.used(_use(route, *done) for done in zip(tasks, made))
        except Exception as error:  # Whatever it is, the queue must get an answer.
            if name not in self._failing:
                _log.error("cannot write the %s, so results are withheld: %s", name, error)
            self._failing.add(name)
            refusal = Refusal(503, f"the {name} cannot be written, so the result is withheld")
            return [refusal] * len(tasks)
        self._failing.discard(name)
        return made


def _request(task: Task[Item]) -> KeyRequest:
    token, client = task.caller
    return KeyRequest(task.item.identity, cast(Extract, task.item).to, token.name, client)


def _use(route: Route, task: Task[Item], outcome: Outcome) -> Event:
    status, (token, client) = status_of(outcome), task.caller
    return Event(status, token.name, client, route.name, task.item.identity, task.key.fingerprint)
