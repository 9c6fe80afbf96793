"""A chunk of a batch, in a form that can travel to another process or machine."""

import secrets
from collections.abc import Sequence
from typing import Generic

from sm9 import engines
from sm9.engines.interface import Engine
from sm9.errors import Error
from sm9.protocols.operation import I, K, O, Operation, R, Rows


class Job(Generic[K, I, O, R]):
    """Some rows, and the operation to run on them.

    It is a plain class because schedulers take lists and dataclasses apart. Some also merge calls
    with equal arguments, which would hand two chunks the same nonces, so each job has a token.
    """

    def __init__(
        self, operation: Operation[K, I, O, R], rows: Rows[K, I], options: O, engine: str | None
    ) -> None:
        self._operation = operation
        self._rows = rows
        self._options = options
        self._engine = engine
        self._token = secrets.token_hex(16)

    def run(self) -> Sequence[R | Error]:
        """Run on one core of a worker, which picks the engine unless the job names one."""

        def work(engine: Engine) -> Sequence[R | Error]:
            form = engine.for_batch(len(self._rows))
            return self._operation.run(form, self._rows, self._options)

        return engines.run(work, self._engine)
