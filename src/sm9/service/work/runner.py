"""Running the tasks of one turn. This is all of the arithmetic, and never on the event loop."""

import collections
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sm9.batch import dispatch
from sm9.errors import Error
from sm9.service.access.audit import AuditLog
from sm9.service.metrics import Metrics
from sm9.service.refusal import Refusal
from sm9.service.values import write_identity
from sm9.service.work.centre import Centre
from sm9.service.work.operations import Operation, Outcome, Task

_log = logging.getLogger("sm9.service")


@dataclass(frozen=True)
class Runner:
    centres: Mapping[str, Centre]
    lone_engine: str
    audit: AuditLog | None
    metrics: Metrics

    def run(self, operation: Operation, tasks: Sequence[Task]) -> list[Outcome]:
        """Make one library call for each set of tasks that can share one."""
        groups: dict[tuple[Any, ...], list[int]] = collections.defaultdict(list)
        for index, task in enumerate(tasks):
            groups[tuple([getattr(task.item, name) for name in operation.shared])].append(index)
        outcomes: dict[int, Outcome] = {}
        for indices in groups.values():
            outcomes.update(zip(indices, self._run_alone(operation, [tasks[i] for i in indices])))
        return [outcomes[index] for index in range(len(tasks))]

    def _run_alone(self, operation: Operation, tasks: list[Task]) -> list[Outcome]:
        """Run one group, whose failure spoils no other."""
        try:
            return self._run_group(operation, tasks)
        except Refusal as refusal:
            return [refusal.with_traceback(None)] * len(tasks)
        except Exception:
            _log.exception("%s failed", operation.name)
            return [Refusal(500, "the server failed; its log says why")] * len(tasks)

    def _run_group(self, operation: Operation, tasks: list[Task]) -> list[Outcome]:
        centre = self.centres[operation.scheme]
        dispatch.last_engine.set(self.lone_engine)
        outcomes = operation.run(centre, tasks, self.lone_engine if len(tasks) == 1 else "auto")
        self.metrics.batch_size.labels(operation.name, dispatch.last_engine.get()).observe(
            len(tasks)
        )
        if operation.issues_keys:
            issued = [task for task, key in zip(tasks, outcomes) if not isinstance(key, Error)]
            self._record(operation, centre, issued)
        return outcomes

    def _record(self, operation: Operation, centre: Centre, issued: list[Task]) -> None:
        if self.audit is None:
            raise Refusal(503, "the server has no audit log, so no key is issued")
        fingerprint = centre.public.fingerprint()
        self.audit.record(
            {
                "token": token.name,
                "client": client,
                "operation": operation.name,
                "identity": write_identity(item.identity),
                "hid": centre.hid,
                "master": fingerprint,
            }
            for item, token, client in issued
        )
