"""The SM2 key exchange. A initiates and B responds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sm9.curves import SM2
from sm9.engines import GENERATOR, IDENTITY, Column, Engine
from sm9.errors import Error, KeyExchangeError
from sm9.fields.prime import Element
from sm9.primitives import sm3
from sm9.primitives.hashing import kdf
from sm9.protocols.columns import columns_of
from sm9.protocols.exchanges import Agreement, Ephemeral, malformed_message, read_message
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Cost, Operation
from sm9.protocols.sm2.signature import identity_hash


class Sm2Terms(NamedTuple):
    """Who agrees a key with whom, and its length."""

    public: bytes
    identity: bytes
    peer: bytes
    """The peer's public point."""
    peer_identity: bytes
    length: int
    is_initiator: bool


class _Sides(NamedTuple):
    terms: Sm2Terms
    ours: Ephemeral
    theirs: bytes
    """The peer's point R'."""


def start(engine: Engine, draw: Draw) -> Ephemeral:
    """GB/T 32918.3, key exchange: A1 and A2, or for the responder B1 and B2."""
    (r,) = draw(SM2.order, 1)  # A1
    return Ephemeral(r, engine.multiply_fixed(GENERATOR[SM2], [r])[0])  # A2: R = [r]G


def _x_bar(point: bytes) -> bytes:
    """Return 2¹²⁷ + (x mod 2¹²⁷)."""
    return bytes(16) + bytes([point[16] | 0x80]) + point[17:32]


def _t(d: Element, x_bar: Element, r: Element) -> Element:
    return d + x_bar * r


def _read_input(item: tuple[Sm2Terms, Ephemeral, bytes], options: None) -> _Sides:
    terms, ours, message = item
    return _Sides(terms, ours, read_message(SM2, message))  # B5, A6: R' is on the curve


def _agree(
    engine: Engine, d: Column, rows: Sequence[_Sides], options: None, _: Draw
) -> Iterable[tuple[bytes, bytes]]:
    """B3 to B6, or for the initiator A4 to A7. P and R' are the peer's points."""
    terms, ours, theirs = columns_of(rows)
    r = [ephemeral.secret for ephemeral in ours]
    x_bar = [_x_bar(ephemeral.point) for ephemeral in ours]  # B3, A4
    t = engine.evaluate(_t, SM2.order, d, x_bar, r)  # B4, A5: t = (d + x̄·r) mod n
    scaled = engine.multiply_public(SM2, theirs, list(map(_x_bar, theirs)))  # B5, A6
    sums = engine.add(SM2, [each.peer for each in terms], scaled)
    # Infinity cannot be multiplied, so G takes its place until the item is refused below.
    finite = [SM2.generator if point == IDENTITY[SM2] else point for point in sums]
    return zip(sums, engine.multiply(SM2, finite, t))  # B6, A7: V = [t](P + [x̄']R')


def _write_agreement(
    row: _Sides, computed: tuple[bytes, bytes], options: None
) -> Agreement | Error:
    (terms, ours, theirs), (_, v) = row, computed
    if IDENTITY[SM2] in computed:
        return KeyExchangeError("the shared point is at infinity; start a new exchange")
    sides = [
        (identity_hash(terms.identity, terms.public), ours.point),
        (identity_hash(terms.peer_identity, terms.peer), theirs),
    ]
    (za, ra), (zb, rb) = sides if terms.is_initiator else sides[::-1]
    k = kdf(v + za + zb, terms.length)  # B7, A8
    inner = sm3.new(v[:32] + za + zb + ra + rb).digest()
    sb = sm3.new(b"\2" + v[32:] + inner).digest()  # B8, and S1 of A9
    sa = sm3.new(b"\3" + v[32:] + inner).digest()  # A10, and S2 of B10
    return Agreement(k, sb, sa)


AGREE: Operation[bytes, tuple[Sm2Terms, Ephemeral, bytes], None, Agreement] = Operation(
    _read_input, _agree, _write_agreement, Cost(1000, 90), malformed=malformed_message
)
