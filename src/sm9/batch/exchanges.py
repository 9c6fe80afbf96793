"""SM9 key exchanges in batches."""

from collections.abc import Iterable
from concurrent.futures import Executor

from sm9.arguments import Bytes, Identity, as_bytes, as_fields, as_length
from sm9.batch.dispatch import Plan
from sm9.batch.rows import Keyed, Keys
from sm9.errors import Error
from sm9.keys.base import record_of
from sm9.keys.encryption import EncryptKey, Exchange, party_of
from sm9.protocols import sessions
from sm9.protocols.sessions import Agreement, Initiator, Opening, Responder
from sm9.protocols.sm9.exchange import CONCLUDE, INITIATE, RESPOND, Meeting, Request, Terms


def initiate(
    key: Keys[EncryptKey],
    peers: Iterable[Identity],
    length: int = 16,
    *,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[Initiator | Error]:
    """Start an exchange with each peer."""

    def side(own: EncryptKey, peer: bytes, opening: Opening) -> Initiator:
        return Initiator(Exchange(own, Terms(peer, length)), opening.point, opening)

    keyed, length = Keyed(EncryptKey, key, peers), as_length(length)
    rows = keyed.rows(party_of, INITIATE.check)
    return keyed.finish(rows, Plan(engine, executor).run(INITIATE, rows, None), side)


def respond(
    key: Keys[EncryptKey],
    pairs: Iterable[tuple[Bytes, Identity]],
    length: int = 16,
    *,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[Responder | Error]:
    """Answer each (message, peer). A responder's own `finish` only compares, so has no batch."""

    def side(own: EncryptKey, request: Request, answer: tuple[bytes, Agreement]) -> Responder:
        return Responder(Exchange(own, Terms(request[1], length)), *answer)

    keyed = Keyed(EncryptKey, key, pairs)
    rows = keyed.rows(party_of, RESPOND.check)
    return keyed.finish(rows, Plan(engine, executor).run(RESPOND, rows, as_length(length)), side)


def finish(
    key: Keys[EncryptKey],
    triples: Iterable[tuple[Initiator, Bytes, Bytes | None]],
    *,
    engine: str = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Finish each (initiator, message, confirmation) that `key` started; return the shared keys."""

    def check(own: EncryptKey, item: object) -> tuple[Initiator, bytes | None, Meeting]:
        side, message, confirmation = as_fields(item, "initiator", "message", "confirmation")
        if not (
            isinstance(side, Initiator)
            and isinstance(exchange := sessions.exchange_of(side), Exchange)
            and (exchange.key is own or record_of(exchange.key) == record_of(own))
        ):
            raise TypeError("an item's initiator must come from this key's initiate")
        reply, claimed = as_bytes(message, "message"), sessions.as_confirmation(confirmation)
        opening = sessions.take(side)
        return side, claimed, CONCLUDE.check(exchange.terms, opening, reply)

    keyed, plan = Keyed(EncryptKey, key, triples), Plan(engine, executor)
    rows = keyed.rows_by_key(party_of, check)
    meetings = [row if isinstance(row, Error) else (row[0], row[1][2]) for row in rows]
    return keyed.finish(
        rows,
        plan.run(CONCLUDE, meetings, None),
        lambda _, item, agreement: sessions.accept(item[0], agreement, item[1]),
    )
