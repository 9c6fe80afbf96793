"""SM9 key exchanges in batches."""

from collections.abc import Iterable
from concurrent.futures import Executor

from sm9.arguments import Bytes, Identity, as_bytes, as_fields, as_length
from sm9.batch.dispatch import Plan
from sm9.batch.rows import Keyed, Keys
from sm9.choices import EngineName
from sm9.errors import Error, KeyExchangeError
from sm9.formats.refusals import with_format_hint
from sm9.keys import sessions
from sm9.keys.base import record_of
from sm9.keys.encryption import EncryptKey, Exchange, party_of
from sm9.keys.sessions import Initiator, Responder
from sm9.protocols.exchanges import Agreement, Ephemeral
from sm9.protocols.sm9.exchange import (
    CONCLUDE,
    INITIATE,
    RESPOND,
    ExchangeInput,
    ExchangeParams,
    Request,
)


def initiate(
    key: Keys[EncryptKey],
    peers: Iterable[Identity],
    length: int = 16,
    *,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[Initiator | Error]:
    """Start an exchange with each peer."""

    def side(own: EncryptKey, peer: bytes, ephemeral: Ephemeral) -> Initiator:
        return Initiator(Exchange(own, ExchangeParams(peer, length)), ephemeral.point, ephemeral)

    keyed, length = Keyed(EncryptKey, key, peers), as_length(length)
    rows = keyed.rows(party_of, INITIATE.check)
    return keyed.finish(rows, Plan(engine, executor).run(INITIATE, rows, None), side)


def respond(
    key: Keys[EncryptKey],
    pairs: Iterable[tuple[Bytes, Identity]],
    length: int = 16,
    *,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[Responder | Error]:
    """Answer each (message, peer). A responder's own `finish` only compares, so has no batch."""

    def side(own: EncryptKey, request: Request, answer: tuple[bytes, Agreement]) -> Responder:
        return Responder(Exchange(own, ExchangeParams(request[1], length)), *answer)

    keyed = Keyed(EncryptKey, key, pairs)
    rows = keyed.rows(party_of, RESPOND.check)
    answers = Plan(engine, executor).run(RESPOND, rows, as_length(length))
    keyed.explain(
        rows, answers, KeyExchangeError, lambda _, r, error: with_format_hint(error, r[0])
    )
    return keyed.finish(rows, answers, side)


def finish(
    key: Keys[EncryptKey],
    triples: Iterable[tuple[Initiator, Bytes, Bytes | None]],
    *,
    engine: EngineName = "auto",
    executor: Executor | None = None,
) -> list[bytes | Error]:
    """Finish each (initiator, message, confirmation) that `key` started; return the shared keys."""

    def check(own: EncryptKey, item: object) -> tuple[Initiator, bytes | None, ExchangeInput]:
        side, message, confirmation = as_fields(item, "initiator", "message", "confirmation")
        if not (
            isinstance(side, Initiator)
            and isinstance(exchange := sessions.exchange_of(side), Exchange)
            and (exchange.key is own or record_of(exchange.key) == record_of(own))
        ):
            raise TypeError("an item's initiator must come from this key's initiate")
        reply, claimed = as_bytes(message, "message"), sessions.as_confirmation(confirmation)
        ephemeral = sessions.take(side)
        return side, claimed, CONCLUDE.check(exchange.params, ephemeral, reply)

    keyed, plan = Keyed(EncryptKey, key, triples), Plan(engine, executor)
    rows = keyed.rows_by_key(party_of, check)
    inputs = [row if isinstance(row, Error) else (row[0], row[1][2]) for row in rows]
    agreed = plan.run(CONCLUDE, inputs, None)
    keyed.explain(inputs, agreed, KeyExchangeError, lambda _, i, e: with_format_hint(e, i.message))
    return keyed.finish(
        rows, agreed, lambda _, item, result: sessions.accept(item[0], result, item[1])
    )
