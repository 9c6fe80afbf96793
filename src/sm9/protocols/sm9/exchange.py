"""The SM9 key exchange. A initiates and B responds."""

from typing import NamedTuple

from sm9.arguments import as_bytes, as_fields, as_identity
from sm9.curves.parameters import G1, G2
from sm9.engines.elements import IDENTITY, Base
from sm9.engines.interface import Engine
from sm9.errors import Error
from sm9.fields.prime import N
from sm9.primitives import sm3
from sm9.protocols.columns import each, on_valid
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Bases, Operation, Rows
from sm9.protocols.sessions import Agreement, Opening, read_message
from sm9.protocols.sm9 import kem
from sm9.protocols.sm9.identities import (
    PrivatePoint,
    fixed_base,
    hash_identities,
    identity_multiples,
    no_key_exists,
    pair_with_key,
)


class Party(NamedTuple):
    public: Base
    de: PrivatePoint
    identity: bytes
    hid: int


class Terms(NamedTuple):
    peer: bytes
    length: int


class Meeting(NamedTuple):
    """What one side knows once it has the peer's message."""

    terms: Terms
    opening: Opening
    message: bytes


Request = tuple[bytes, bytes]
"""An initiator's message and its identity."""


def _open(
    engine: Engine, rows: Rows[Party, bytes], options: None, draw: Draw
) -> list[Opening | Error]:
    """GB/T 38635.2, key exchange: A1 to A3, or for the responder B1 to B3."""
    keys, peers = zip(*rows)
    h1 = hash_identities(engine, peers, [key.hid for key in keys])  # A1: Q = [h1]P1 + Ppub-e
    r = draw(N, len(rows))  # A2
    points = identity_multiples(engine, [key.public for key in keys], h1, r)  # A3: R = [r]Q
    return [
        no_key_exists(peer) if point == IDENTITY[G1] else Opening(secret, point)
        for peer, secret, point in zip(peers, r, points)
    ]


def _read(row: tuple[Party, Meeting]) -> tuple[Party, Terms, Opening, bytes]:
    key, (terms, opening, message) = row
    return key, terms, opening, read_message(G1, message)


def _agree(
    engine: Engine, rows: list[tuple[Party, Terms, Opening, bytes]], initiator: bool
) -> list[Agreement]:
    """B4 to B6, or for the initiator A5 to A8. Both reach g^rA, g^rB and g^(rA·rB)."""
    keys, terms, openings, points = zip(*rows)
    r = [opening.secret for opening in openings]
    ours = engine.power_fixed(engine.master_pairing([key.public for key in keys]), r)  # g^r
    theirs = pair_with_key(engine, points, [key.de for key in keys])  # e(R', de)
    g1, g2 = (ours, theirs) if initiator else (theirs, ours)  # A5, B4
    g3 = engine.power(theirs, r)
    transcripts = [  # IDA ‖ IDB ‖ RA ‖ RB
        key.identity + peer + opening.point + point
        if initiator
        else peer + key.identity + point + opening.point
        for key, (peer, _), opening, point in rows
    ]
    z = list(map(b"".join, zip(transcripts, g1, g2, g3)))
    sk = engine.kdf(z, [length for _, length in terms])  # A7, B5
    return list(map(_confirmed, sk, g1, g2, g3, transcripts))


def _confirmed(sk: bytes, g1: bytes, g2: bytes, g3: bytes, transcript: bytes) -> Agreement:
    inner = sm3.new(g2 + g3 + transcript).digest()
    sb = sm3.new(b"\x82" + g1 + inner).digest()  # B6, and S1 of A6
    sa = sm3.new(b"\x83" + g1 + inner).digest()  # A8, and S2 of B8
    return Agreement(sk, sb, sa)


def _check_request(item: object) -> Request:
    message, peer = as_fields(item, "message", "peer")
    return as_bytes(message, "message"), as_identity(peer)


def _respond(
    engine: Engine, rows: Rows[Party, Request], length: int, draw: Draw
) -> list[tuple[bytes, Agreement] | Error]:
    """Return RB and the agreement."""

    def answer(rows: list[tuple[Party, Terms, Opening, bytes]]) -> list[tuple[bytes, Agreement]]:
        agreements = _agree(engine, rows, initiator=False)  # B4 to B6
        return [(row[2].point, agreed) for row, agreed in zip(rows, agreements)]  # B7

    openings = _open(engine, [(key, peer) for key, (_, peer) in rows], None, draw)  # B1 to B3
    meetings = [
        opening if isinstance(opening, Error) else (key, Meeting(Terms(peer, length), opening, ra))
        for (key, (ra, peer)), opening in zip(rows, openings)
    ]
    return on_valid(answer, on_valid(lambda met: each(_read, met), meetings))  # B4: RA is in G1


def _check_meeting(terms: Terms, opening: Opening, message: object) -> Meeting:
    return Meeting(terms, opening, as_bytes(message, "message"))


def _conclude(
    engine: Engine, rows: Rows[Party, Meeting], options: None, _: Draw
) -> list[Agreement | Error]:
    valid = each(_read, rows)  # A5: RB is in G1
    return on_valid(lambda met: _agree(engine, met, initiator=True), valid)  # A5 to A8


def _bases(engine: Engine, key: Party) -> Bases:
    return Bases(kem.sender_bases(engine, key.public).multiplied, [fixed_base(key.de, G2)])


INITIATE: Operation[Party, bytes, None, Opening] = Operation(
    "start a key exchange", _open, as_identity, _bases, 0.1
)
RESPOND: Operation[Party, Request, int, tuple[bytes, Agreement]] = Operation(
    "answer a key exchange", _respond, _check_request, _bases, 2.6
)
CONCLUDE: Operation[Party, Meeting, None, Agreement] = Operation(
    "finish a key exchange", _conclude, _check_meeting, _bases, 2.5
)
