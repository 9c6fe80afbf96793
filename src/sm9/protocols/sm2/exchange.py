"""The SM2 key exchange. A initiates and B responds."""

from dataclasses import dataclass
from typing import NamedTuple

from sm9.arguments import as_bytes
from sm9.curves.parameters import SM2
from sm9.engines.elements import GENERATOR, IDENTITY
from sm9.engines.interface import Engine
from sm9.errors import Error, KeyExchangeError
from sm9.fields.prime import Element
from sm9.primitives import sm3
from sm9.primitives.hashing import kdf
from sm9.protocols.columns import each, on_valid
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Bases, Operation, Rows, no_bases
from sm9.protocols.sessions import Agreement, Opening, read_message
from sm9.protocols.sm2.signature import identity_hash


@dataclass(frozen=True, repr=False, slots=True)
class Party:
    d: bytes
    public: bytes


class Terms(NamedTuple):
    identity: bytes
    peer: bytes
    """The peer's public point."""
    peer_identity: bytes
    length: int


class Meeting(NamedTuple):
    """What one side knows once it has the peer's message."""

    terms: Terms
    opening: Opening
    message: bytes


def _open(engine: Engine, rows: Rows[Party, Terms], options: None, draw: Draw) -> list[Opening]:
    """GB/T 32918.3, key exchange: A1 and A2, or for the responder B1 and B2."""
    r = draw(SM2.order, len(rows))  # A1
    return list(map(Opening, r, engine.multiply_fixed(GENERATOR[SM2], r)))  # A2: R = [r]G


def _x_bar(point: bytes) -> bytes:
    """Return 2¹²⁷ + (x mod 2¹²⁷)."""
    return bytes(16) + bytes([point[16] | 0x80]) + point[17:32]


def _t(d: Element, x_bar: Element, r: Element) -> Element:
    return d + x_bar * r


def _check_meeting(terms: Terms, opening: Opening, message: object) -> Meeting:
    return Meeting(terms, opening, as_bytes(message, "message"))


def _read(row: tuple[Party, Meeting]) -> tuple[Party, Meeting]:
    key, meeting = row
    return key, meeting._replace(message=read_message(SM2, meeting.message))


def _agree(
    engine: Engine, rows: Rows[Party, Meeting], initiator: bool, _: Draw
) -> list[Agreement | Error]:
    """B3 to B8, or for the initiator A4 to A10. P and R' are the peer's points."""

    def derive(rows: list[tuple[Party, Meeting]]) -> list[Agreement | Error]:
        keys, meetings = zip(*rows)
        terms, openings, theirs = zip(*meetings)
        d, r = [key.d for key in keys], [opening.secret for opening in openings]
        x_bar = [_x_bar(opening.point) for opening in openings]  # B3, A4
        t = engine.evaluate(_t, SM2.order, d, x_bar, r)  # B4, A5: t = (d + x̄·r) mod n
        scaled = engine.multiply_public(SM2, theirs, list(map(_x_bar, theirs)))  # B5, A6
        sums = engine.add(SM2, [term.peer for term in terms], scaled)
        finite = [(p, k) if p != IDENTITY[SM2] else _at_infinity() for p, k in zip(sums, t)]
        v = on_valid(multiply, finite)  # B6, A7: V = [t](P + [x̄']R')
        return each(output, zip(keys, meetings, v))

    def multiply(rows: list[tuple[bytes, bytes]]) -> list[bytes]:
        points, t = zip(*rows)
        return list(engine.multiply(SM2, points, t))

    def output(row: tuple[Party, Meeting, bytes | Error]) -> Agreement:
        key, (terms, opening, theirs), v = row
        if isinstance(v, Error) or v == IDENTITY[SM2]:
            raise _at_infinity()
        sides = [
            (identity_hash(terms.identity, key.public), opening.point),
            (identity_hash(terms.peer_identity, terms.peer), theirs),
        ]
        (za, ra), (zb, rb) = sides if initiator else sides[::-1]
        k = kdf(v + za + zb, terms.length)  # B7, A8
        inner = sm3.new(v[:32] + za + zb + ra + rb).digest()
        sb = sm3.new(b"\2" + v[32:] + inner).digest()  # B8, and S1 of A9
        sa = sm3.new(b"\3" + v[32:] + inner).digest()  # A10, and S2 of B10
        return Agreement(k, sb, sa)

    return on_valid(derive, each(_read, rows))  # B5, A6: R' is on the curve


def _at_infinity() -> KeyExchangeError:
    return KeyExchangeError("the shared point is at infinity; start a new exchange")


def _open_bases(engine: Engine, key: Party) -> Bases:
    return Bases([GENERATOR[SM2]])


OPEN: Operation[Party, Terms, None, Opening] = Operation(
    "start a key exchange", _open, Terms, _open_bases, 0.05
)
AGREE: Operation[Party, Meeting, bool, Agreement] = Operation(
    "finish a key exchange", _agree, _check_meeting, no_bases, 1
)
