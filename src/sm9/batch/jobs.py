"""A chunk of a batch, in a form that can travel to another process or machine."""

import functools
import pickle
import secrets
from dataclasses import dataclass
from typing import Any

from sm9 import engines
from sm9.batch import choice
from sm9.engines.interface import Engine

_KEYS_KEPT = 8


@functools.lru_cache(maxsize=_KEYS_KEPT)
def _kept_key(pickled: bytes) -> "KeptKey":
    return KeptKey(pickle.loads(pickled))


@dataclass(frozen=True)
class KeptKey:
    """A key that a worker unpickles only once, so that its tables outlive a chunk."""

    key: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _kept_key, (pickle.dumps(self.key),)


class Job:
    """Some items, and the column method of a key to run on them.

    It is a plain class because schedulers take lists and dataclasses apart. Some also merge calls
    with equal arguments, which would hand two chunks the same nonces, so each job has a token.
    """

    def __init__(self, work: "Work", engine: str | None, items: list[Any]) -> None:
        self.work = work
        self.engine = engine
        self.items = items
        self.token = secrets.token_hex(16)


@dataclass(frozen=True)
class Work:
    """What to do to every item of a batch."""

    kept: KeptKey
    operation: str
    options: tuple[Any, ...]

    def apply(self, engine: Engine, items: list[Any]) -> list[Any]:
        return getattr(self.kept.key, "_" + self.operation)(engine, items, *self.options)

    @property
    def cost(self) -> choice.Cost:
        return choice.cost_of(self.kept.key, self.operation)

    def seconds(self, count: int) -> float:
        """Estimate the time on one core of the gmp engine."""
        return count * self.cost.milliseconds / 1000


def run_job(job: Job) -> list[Any]:
    """Run a chunk on one core of a worker, which picks the engine unless the job names one."""
    count = len(job.items)

    def run(name: str) -> list[Any]:
        return job.work.apply(engines.load_engine(name).for_batch(count), job.items)

    return choice.run_on(job.engine or engines.chosen_name(), job.work.cost, count, 1, run)
