"""What the queues hold, and the endpoint that works on it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Generic, TypeVar

from sm9.errors import Error
from sm9.keys.base import PublicPointKey
from sm9.keys.issued import AnyUserKey
from sm9.protocols.columns import each, on_valid
from sm9.service.access.policy import Caller
from sm9.service.messages import Item, Result
from sm9.service.work.centre import AnyCentre, Centre

C = TypeVar("C", bound=AnyCentre)
I_co = TypeVar("I_co", bound=Item, covariant=True)
U = TypeVar("U", bound=AnyUserKey)
T = TypeVar("T")

Outcome = Result | Error

# Anyone could do these with the master public key.
_PUBLIC = ("verify", "seal", "encrypt", "encapsulate")


@dataclass(slots=True)
class Task(Generic[I_co]):
    """A valid item that its token allows, and the master key that serves it."""

    item: I_co
    caller: Caller
    centre: AnyCentre


class Endpoint:
    """One algorithm. The docstring of `run` describes it; one call's items agree in `shared`."""

    def __init__(
        self,
        name: str,
        scheme: str,
        item: type[I_co],
        result: type[Result] | UnionType,
        run: Callable[[C, Sequence[Task[I_co]]], Sequence[Outcome]],
        shared: tuple[str, ...] = (),
    ) -> None:
        self.name, self.scheme, self.shared = name, scheme, shared
        self.item: type[Item] = item
        self.result = result
        self.run: Callable[..., Sequence[Outcome]] = run
        self.issues_keys = name.startswith(("extract-", "answer-"))
        self.uses_keys = not self.issues_keys and name not in _PUBLIC
        if self.issues_keys:
            self.scope = f"extract-{scheme}"
        else:
            self.scope = "exchange" if scheme == "exchange" else name


def outcomes(make: Callable[[T], Result], values: Iterable[T | Error]) -> list[Outcome]:
    return [value if isinstance(value, Error) else make(value) for value in values]


def with_keys(
    centre: Centre[PublicPointKey, U],
    tasks: Sequence[Task[I_co]],
    call: Callable[[list[U], list[Task[I_co]]], Sequence[T | Error]],
) -> list[T | Error]:
    """Make one call with a key for each task, leaving out an identity that can have none."""
    rows = each(lambda task: (centre.key_of(task.item.identity), task), tasks)
    return on_valid(lambda rows: call([key for key, _ in rows], [task for _, task in rows]), rows)
