"""The SM2 key exchange. A initiates and B responds."""

from typing import NamedTuple

from sm9.curves.parameters import SM2
from sm9.engines.interface import GENERATOR, IDENTITY, Base, Engine
from sm9.errors import KeyExchangeError
from sm9.fields.prime import Element
from sm9.primitives import sm3
from sm9.primitives.hashing import kdf
from sm9.protocols import nonces
from sm9.protocols.sessions import Agreement, Opening, read_message
from sm9.protocols.sm2.signature import identity_hash


class Terms(NamedTuple):
    identity: bytes
    peer: Base
    peer_identity: bytes
    length: int


def open_exchange(engine: Engine) -> Opening:
    r = nonces.random_scalars(SM2.order, 1)
    return Opening(r[0], engine.multiply_fixed(GENERATOR[SM2], r)[0])


def _x_bar(point: bytes) -> bytes:
    """Return 2¹²⁷ + (x mod 2¹²⁷)."""
    return bytes(16) + bytes([point[16] | 0x80]) + point[17:32]


def _t(d: Element, x_bar: Element, r: Element) -> Element:
    return d + x_bar * r


def agree(
    engine: Engine,
    d: bytes,
    public: bytes,
    terms: Terms,
    opening: Opening,
    message: bytes,
    initiator: bool,
) -> Agreement:
    """Derive the key from V = [d + x̄·r](P + [x̄']R'), where P and R' are the peer's."""
    theirs = read_message(SM2, message)
    scaled = engine.multiply_public(SM2, [theirs], [_x_bar(theirs)])
    (shared,) = engine.add(SM2, [terms.peer.value], scaled)
    if shared != IDENTITY[SM2]:
        t = engine.evaluate(_t, SM2.order, [d], [_x_bar(opening.point)], [opening.secret])
        (shared,) = engine.multiply(SM2, [shared], t)
    if shared == IDENTITY[SM2]:
        raise KeyExchangeError("the shared point is at infinity; start a new exchange")
    sides = [
        (identity_hash(terms.identity, public), opening.point),
        (identity_hash(terms.peer_identity, terms.peer.value), theirs),
    ]
    (za, ra), (zb, rb) = sides if initiator else sides[::-1]
    inner = sm3.new(shared[:32] + za + zb + ra + rb).digest()
    sb, sa = (sm3.new(prefix + shared[32:] + inner).digest() for prefix in (b"\2", b"\3"))
    return Agreement(kdf(shared + za + zb, terms.length), sb, sa)
