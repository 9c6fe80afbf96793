"""The operations on offer. Each makes one library call, whatever the identities of its items."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TypeVar, cast

import sm9
from sm9 import batch
from sm9.centre import IssuedKey, KeyRequest, issue
from sm9.errors import Error
from sm9.formats import write_bytes
from sm9.joint import AnswerLine, Member
from sm9.keys import Adapter, UserKey, encryption, signing
from sm9.service import messages as m
from sm9.service.wire import Outcome
from sm9.service.work import exchanges
from sm9.service.work.served_keys import ServedKey, Task

T = TypeVar("T")
Tasks = Sequence[Task[m.Item]]


class Route:
    """One operation, which has a path for one item and a path for a batch.

    Its `work` is an adapter, or else a function from a key and its tasks to a value for each.
    `options` names the adapter's keywords; tasks share a call only if these match. The fields that
    are neither options nor choose the key make the adapter's item, in their order. `result` names
    a schema in `messages.RESULTS`.
    """

    def __init__(
        self,
        name: str,
        scheme: str,
        item: type[m.Item],
        result: str,
        work: Adapter[T] | Callable[..., Sequence[object]],
        options: Sequence[str] = (),
    ) -> None:
        self.name, self.scheme, self.item, self.result, self.work = name, scheme, item, result, work
        self.issues_keys = item is m.Extract
        is_public = isinstance(work, Adapter) and not issubclass(work.key_class, UserKey)
        self.acts_as_user = not self.issues_keys and not is_public
        self.scope = "exchange" if scheme == "exchange" else name
        if self.issues_keys:
            self.scope = f"extract-{scheme}"
        self.microseconds = work.operation.cost.native if isinstance(work, Adapter) else math.inf
        """The time of one short item on the native engine, if that is known."""
        self._options = ["key.hid" if field == "hid" else f"item.{field}" for field in options]
        self.group_of = attrgetter("key", *self._options)
        """Tasks for which this gives equal values can share a call."""
        not_in_item = {"master", *options} if is_public else {"master", "identity", *options}
        self._item_of = attrgetter(
            *(f"item.{f}" for f in item.model_fields if f not in not_in_item)
        )
        self._result_fields = cast("list[str]", m.RESULTS[result].get("required"))

    def run(self, tasks: Tasks) -> list[Outcome]:
        """Run the tasks of one group."""
        key, *keywords = self.group_of(tasks[0]) if self._options else [tasks[0].key]
        if not isinstance(self.work, Adapter):
            values = self.work(key, tasks)
        elif self.acts_as_user:
            identities, items = [task.item.identity for task in tasks], [*map(self._item_of, tasks)]
            values = batch.run_as(self.work, key.master, key.hid, identities, items, keywords)
        else:
            values = batch.run(self.work, key.public, map(self._item_of, tasks), keywords)
        return [*map(self._outcome, tasks, values)]

    def _outcome(self, task: Task[m.Item], value: object) -> Outcome:
        """Give bytes, or a tuple of them, the names of the result's fields."""
        if isinstance(value, bytes):
            return {self._result_fields[0]: write_bytes(value)}
        if isinstance(value, sm9.Initiator | sm9.Responder):
            value = exchanges.suspend(task, value)
        if isinstance(value, tuple):
            return dict(zip(self._result_fields, map(write_bytes, value)))
        return {"valid": True} if value is True else cast(Outcome, value)


def _extract(key: ServedKey, tasks: Sequence[Task[m.Extract]]) -> list[Outcome]:
    def result(issued: IssuedKey) -> Outcome:
        if issued.wrapped is not None:
            return {"wrapped": issued.wrapped.decode()}
        return {"pem": issued.key.to_pem().decode(), "raw": write_bytes(issued.key.to_bytes())}

    # The worker writes the audit log, under the route's name, as it does for a member's answers.
    requests = [KeyRequest(task.item.identity, task.item.to) for task in tasks]
    made = issue(key.master, requests, audit=None, hid=key.hid)
    return [issued if isinstance(issued, Error) else result(issued) for issued in made]


def _answer_as_member(key: ServedKey, tasks: Sequence[Task[m.Extract]]) -> list[Outcome]:
    def result(identity: bytes, to: sm9.sm2.PublicKey, answer: bytes) -> Outcome:
        return AnswerLine(identity, key.hid, to.to_bytes(), [answer]).as_json()

    requests = [(task.item.identity, cast(sm9.sm2.PublicKey, task.item.to)) for task in tasks]
    made = cast(Member, key.secret).answer_many(requests, hid=key.hid)
    return [a if isinstance(a, Error) else result(*r, a) for r, a in zip(requests, made)]


_ENCRYPT_OPTIONS = ["hid", "mode", "format", "mac"]
_KEM_OPTIONS = ["length", "hid", "format"]

ROUTES = (
    Route("extract-sign", "sign", m.Extract, "IssuedKey", _extract),
    Route("sign", "sign", m.Sign, "Signature", signing.SIGN, ["format"]),
    Route("verify", "sign", m.Verify, "Verified", signing.VERIFY, ["hid"]),
    Route("extract-encrypt", "encrypt", m.Extract, "IssuedKey", _extract),
    Route("seal", "encrypt", m.Seal, "Sealed", encryption.SEAL, ["hid"]),
    Route("unseal", "encrypt", m.Unseal, "Plaintext", encryption.UNSEAL),
    Route("encrypt", "encrypt", m.Encrypt, "Ciphertext", encryption.ENCRYPT, _ENCRYPT_OPTIONS),
    Route("decrypt", "encrypt", m.Decrypt, "Plaintext", encryption.DECRYPT),
    Route(
        "encapsulate",
        "encrypt",
        m.Encapsulate,
        "Encapsulated",
        encryption.ENCAPSULATE,
        _KEM_OPTIONS,
    ),
    Route("decapsulate", "encrypt", m.Decapsulate, "SharedKey", encryption.DECAPSULATE, ["length"]),
    Route("extract-exchange", "exchange", m.Extract, "IssuedKey", _extract),
    Route("initiate", "exchange", m.Initiate, "Initiated", encryption.INITIATE, ["length"]),
    Route("respond", "exchange", m.Respond, "Responded", encryption.RESPOND, ["length"]),
    Route("finish", "exchange", m.Finish, "Finished", exchanges.finish),
    Route("confirm", "exchange", m.Confirm, "SharedKey", exchanges.confirm),
)
MEMBER_ROUTES = (
    Route("answer-sign", "sign", m.Extract, "Answer", _answer_as_member),
    Route("answer-encrypt", "encrypt", m.Extract, "Answer", _answer_as_member),
)
