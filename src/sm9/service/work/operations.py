"""The algorithms on offer, each as one `sm9.batch` call over items that can share it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sm9 import batch
from sm9.errors import Error, InvalidSignature
from sm9.protocols.columns import each, on_valid
from sm9.service import messages as m
from sm9.service.access.tokens import Entry
from sm9.service.values import write_bytes as b64
from sm9.service.work import states
from sm9.service.work.centre import Centre

Outcome = m.Result | Error


class Task(NamedTuple):
    """A valid item that its token allows."""

    item: Any
    token: Entry
    client: str


def _results(make: Callable[[Any], m.Result], values: Iterable[Any]) -> list[Outcome]:
    return [value if isinstance(value, Error) else make(value) for value in values]


def _extract(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Issue an identity's private key."""
    identities = [task.item.identity for task in tasks]
    keys = batch.extract(centre.master, identities, hid=centre.hid, engine=engine)
    return _results(lambda key: m.UserKey(pem=key.to_pem().decode(), raw=b64(key.to_bytes())), keys)


def _sign(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Sign a message as an identity."""
    first, texts = tasks[0].item, [task.item.message for task in tasks]
    made = batch.sign(centre.user_key(first.identity), texts, format=first.format, engine=engine)
    return _results(lambda signature: m.Signature(signature=b64(signature)), made)


def _verify(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Check that an identity signed a message. A bad signature is a 422."""
    triples = [(item.identity, item.message, item.signature) for item, _, _ in tasks]
    invalid = InvalidSignature("the signature is not this identity's signature of this message")
    verdicts = batch.verify(centre.public, triples, hid=centre.hid, engine=engine)
    return [m.Verified(valid=True) if valid else invalid for valid in verdicts]


def _encrypt(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Encrypt a message to an identity."""
    first, pairs = tasks[0].item, [(item.identity, item.message) for item, _, _ in tasks]
    layout = {"mode": first.mode, "format": first.format, "mac": first.mac}
    made = batch.encrypt(centre.public, pairs, hid=centre.hid, engine=engine, **layout)
    return _results(lambda ciphertext: m.Ciphertext(ciphertext=b64(ciphertext)), made)


def _decrypt(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Decrypt as an identity."""
    first, texts = tasks[0].item, [task.item.ciphertext for task in tasks]
    opened = batch.decrypt(centre.user_key(first.identity), texts, mode=first.mode, engine=engine)
    return _results(lambda message: m.Plaintext(message=b64(message)), opened)


def _encapsulate(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Make a fresh key, and the capsule from which an identity gets it."""
    first, identities = tasks[0].item, [task.item.identity for task in tasks]
    pairs = batch.encapsulate(
        centre.public, identities, first.length, hid=centre.hid, format=first.format, engine=engine
    )
    return _results(lambda pair: m.Encapsulated(key=b64(pair[0]), capsule=b64(pair[1])), pairs)


def _decapsulate(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Open a capsule as an identity. One meant for another yields an unrelated key."""
    first, capsules = tasks[0].item, [task.item.capsule for task in tasks]
    keys = batch.decapsulate(centre.user_key(first.identity), capsules, first.length, engine=engine)
    return _results(lambda key: m.SharedKey(key=b64(key)), keys)


def _initiate(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Start a key exchange as an identity. Send the message, and keep the state for finish."""
    first, peers = tasks[0].item, [task.item.peer for task in tasks]
    sides = batch.initiate(centre.user_key(first.identity), peers, first.length, engine=engine)
    return [
        side
        if isinstance(side, Error)
        else m.Initiated(message=b64(side.message), state=b64(states.seal(centre, token, side)))
        for (_, token, _), side in zip(tasks, sides)
    ]


def _respond(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Answer a key exchange as an identity. Keep the state for confirm, and send the rest."""
    first, pairs = tasks[0].item, [(item.message, item.peer) for item, _, _ in tasks]
    sides = batch.respond(centre.user_key(first.identity), pairs, first.length, engine=engine)
    return [
        side
        if isinstance(side, Error)
        else m.Responded(
            message=b64(side.message),
            confirmation=b64(side.confirmation),
            state=b64(states.seal(centre, token, side)),
        )
        for (_, token, _), side in zip(tasks, sides)
    ]


def _finish(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Get the initiator's key from the responder's reply. Send the confirmation."""
    key = centre.user_key(tasks[0].item.identity)

    def resume(task: Task) -> Any:
        side = states.resume_initiator(centre, task.token, key, task.item.state)
        return side, task.item.message, task.item.confirmation

    def finish(triples: list[Any]) -> list[Outcome]:
        return [
            shared
            if isinstance(shared, Error)
            else m.Finished(key=b64(shared), confirmation=b64(side.confirmation))
            for (side, _, _), shared in zip(triples, batch.finish(key, triples, engine=engine))
        ]

    return on_valid(finish, each(resume, tasks))


def _confirm(centre: Centre, tasks: Sequence[Task], engine: str) -> list[Outcome]:
    """Get the responder's key, given the initiator's confirmation."""
    key = centre.user_key(tasks[0].item.identity)

    def confirm(task: Task) -> m.Result:
        side = states.resume_responder(centre, task.token, key, task.item.state)
        return m.SharedKey(key=b64(side.finish(task.item.confirmation)))

    return each(confirm, tasks)


@dataclass(frozen=True)
class Operation:
    name: str
    scheme: str
    item: type[m.Item]
    result: type[m.Result]
    run: Callable[[Centre, Sequence[Task], str], list[Outcome]]
    """Its docstring describes the route."""
    shared: tuple[str, ...] = ()
    """The fields in which the items of one call agree."""

    @property
    def scope(self) -> str:
        return "exchange" if self.scheme == "exchange" and not self.issues_keys else self.name

    @property
    def issues_keys(self) -> bool:
        return self.result is m.UserKey


OPERATIONS = (
    Operation("extract-sign", "sign", m.Extract, m.UserKey, _extract),
    Operation("sign", "sign", m.Sign, m.Signature, _sign, ("identity", "format")),
    Operation("verify", "sign", m.Verify, m.Verified, _verify),
    Operation("extract-encrypt", "encrypt", m.Extract, m.UserKey, _extract),
    Operation("encrypt", "encrypt", m.Encrypt, m.Ciphertext, _encrypt, ("mode", "format", "mac")),
    Operation("decrypt", "encrypt", m.Decrypt, m.Plaintext, _decrypt, ("identity", "mode")),
    Operation(
        "encapsulate", "encrypt", m.Encapsulate, m.Encapsulated, _encapsulate, ("length", "format")
    ),
    Operation(
        "decapsulate", "encrypt", m.Decapsulate, m.SharedKey, _decapsulate, ("identity", "length")
    ),
    Operation("extract-exchange", "exchange", m.Extract, m.UserKey, _extract),
    Operation("initiate", "exchange", m.Initiate, m.Initiated, _initiate, ("identity", "length")),
    Operation("respond", "exchange", m.Respond, m.Responded, _respond, ("identity", "length")),
    Operation("finish", "exchange", m.Finish, m.Finished, _finish, ("identity",)),
    Operation("confirm", "exchange", m.Confirm, m.SharedKey, _confirm, ("identity",)),
)
