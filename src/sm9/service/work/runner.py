"""Running the tasks of one turn. This is all of the arithmetic, and never on the event loop."""

import collections
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from sm9 import engines
from sm9.batch import dispatch
from sm9.errors import Error
from sm9.service.access.access_log import AccessLog, Event
from sm9.service.access.audit import AuditLog, Issue
from sm9.service.messages import Extract, Item
from sm9.service.metrics import Metrics
from sm9.service.refusal import Refusal, status_of
from sm9.service.work.tasks import Operation, Outcome, Task

_log = logging.getLogger("sm9.service")

Tasks = Sequence[Task[Item]]


@dataclass
class Runner:
    audit: AuditLog | None
    access: AccessLog | None
    metrics: Metrics
    _failing: set[str] = field(default_factory=set)
    """The logs whose failure has been reported, and that have not been written since."""

    def run(self, operation: Operation, tasks: Tasks) -> list[Outcome]:
        """Make one library call for each set of tasks with the same master key and options."""
        groups: dict[tuple[object, ...], list[int]] = collections.defaultdict(list)
        for index, task in enumerate(tasks):
            options = [getattr(task.item, name) for name in operation.shared]
            groups[(task.centre, *options)].append(index)
        outcomes: dict[int, Outcome] = {}
        for indices in groups.values():
            outcomes.update(zip(indices, self._run_alone(operation, [tasks[i] for i in indices])))
        return [outcomes[index] for index in range(len(tasks))]

    def _run_alone(self, operation: Operation, tasks: Tasks) -> Sequence[Outcome]:
        """Run one group, whose failure spoils no other."""
        try:
            dispatch.last_engine.set(engines.current_engine())
            outcomes = operation.run(tasks[0].centre, tasks)
            sizes = self.metrics.batch_size.labels(operation.name, dispatch.last_engine.get())
            sizes.observe(len(tasks))
        except Exception:
            _log.exception("%s failed", operation.name)
            outcomes = [Refusal(500, "the server failed; its log says why")] * len(tasks)
        return self._recorded(operation, tasks, outcomes)

    def _recorded(
        self, operation: Operation, tasks: Tasks, outcomes: Sequence[Outcome]
    ) -> Sequence[Outcome]:
        """Return the outcomes once they are in their log, or else refusals."""
        name = "audit log" if operation.issues_keys else "access log"
        try:
            if operation.issues_keys:
                self._record_issues(operation, tasks, outcomes)
            elif operation.uses_keys and self.access is not None:
                self.access.used(_use(operation, *done) for done in zip(tasks, outcomes))
            else:
                return outcomes
        except Exception as error:  # Whatever it is, the queue must get an answer.
            if name not in self._failing:
                _log.error("cannot write the %s, so results are withheld: %s", name, error)
            self._failing.add(name)
            refusal = Refusal(503, f"the {name} cannot be written, so the result is withheld")
            return [refusal] * len(tasks)
        self._failing.discard(name)
        return outcomes

    def _record_issues(
        self, operation: Operation, tasks: Tasks, outcomes: Sequence[Outcome]
    ) -> None:
        if self.audit is None:
            raise OSError("the server has none")
        centre = tasks[0].centre
        issues = (_issue(task) for task, key in zip(tasks, outcomes) if not isinstance(key, Error))
        self.audit.issued(operation.name, centre.fingerprint, centre.hid, issues)


def _issue(task: Task[Item]) -> Issue:
    item, (token, client) = task.item, task.caller
    to = item.to.fingerprint() if isinstance(item, Extract) and item.to else None
    return Issue(item.identity, token.name, client, to)


def _use(operation: Operation, task: Task[Item], outcome: Outcome) -> Event:
    status, (token, client) = status_of(outcome), task.caller
    master = task.centre.fingerprint
    return Event(status, token.name, client, operation.name, task.item.identity, master)
