"""The SM9 key exchange. A initiates and B responds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sm9.curves.parameters import G1
from sm9.engines.interface import GT, IDENTITY, Base, Column, Engine
from sm9.errors import Error
from sm9.fields.prime import N
from sm9.primitives import sm3
from sm9.protocols import nonces
from sm9.protocols.columns import each, on_valid
from sm9.protocols.sessions import Agreement, Opening, read_message
from sm9.protocols.sm9.identities import identity_multiples, no_key_exists


class Party(NamedTuple):
    public: Base
    key: Base
    identity: bytes
    hid: int


class Terms(NamedTuple):
    peer: bytes
    length: int


def open_exchanges(engine: Engine, party: Party, peers: Column) -> list[Opening | Error]:
    """Draw r and return R = [r]Q for each peer's Q."""
    r = nonces.random_scalars(N, len(peers))
    points = identity_multiples(engine, party.public, peers, party.hid, r)
    return [
        no_key_exists(peer) if point == IDENTITY[G1] else Opening(secret, point)
        for peer, secret, point in zip(peers, r, points)
    ]


def _confirmations(g1: bytes, g2: bytes, g3: bytes, transcript: bytes) -> list[bytes]:
    inner = sm3.new(g2 + g3 + transcript).digest()
    return [sm3.new(prefix + g1 + inner).digest() for prefix in (b"\x82", b"\x83")]


def agree(
    engine: Engine, party: Party, items: Sequence[tuple[Terms, Opening, bytes]], initiator: bool
) -> list[Agreement | Error]:
    """Derive the key from our opening and the peer's message.

    Both sides reach g1 = g^rA, g2 = g^rB and g3 = g^(rA·rB): their own by a power of g, and the
    peer's by pairing the peer's point with their private key.
    """

    def derive(items: list[tuple[Terms, Opening, bytes]]) -> list[Agreement]:
        r = [opening.secret for _, opening, _ in items]
        ours = engine.multiply_fixed(engine.master_pairing(party.public), r)
        theirs = engine.pair(([point for _, _, point in items], party.key))
        g1, g2 = (ours, theirs) if initiator else (theirs, ours)
        transcripts = [
            party.identity + terms.peer + opening.point + point
            if initiator
            else terms.peer + party.identity + point + opening.point
            for terms, opening, point in items
        ]
        rows = list(zip(g1, g2, engine.multiply(GT, theirs, r), transcripts))
        keys = engine.kdf(
            [transcript + a + b + c for a, b, c, transcript in rows],
            [terms.length for terms, _, _ in items],
        )
        return [Agreement(key, *_confirmations(*row)) for key, row in zip(keys, rows)]

    return on_valid(derive, each(lambda item: (*item[:2], read_message(G1, item[2])), items))


def respond(
    engine: Engine, party: Party, items: Sequence[tuple[Terms, bytes]]
) -> list[tuple[bytes, Agreement] | Error]:
    """Return RB and the agreement for each initiator's message."""

    def answer(opened: list[tuple[Terms, Opening, bytes]]) -> list[tuple[bytes, Agreement] | Error]:
        return [
            result if isinstance(result, Error) else (opening.point, result)
            for (_, opening, _), result in zip(opened, agree(engine, party, opened, False))
        ]

    openings = open_exchanges(engine, party, [terms.peer for terms, _ in items])
    return on_valid(
        answer,
        [
            opening if isinstance(opening, Error) else (terms, opening, message)
            for (terms, message), opening in zip(items, openings)
        ],
    )
