"""The SM9 key exchange. A initiates and B responds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sm9.curves import G1
from sm9.engines import IDENTITY, Column, Engine
from sm9.errors import Error
from sm9.fields.prime import N
from sm9.primitives import sm3
from sm9.protocols.columns import columns_of
from sm9.protocols.exchanges import Agreement, Ephemeral, malformed_message, read_message
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Bases, Cost, Operation
from sm9.protocols.sm9 import kem
from sm9.protocols.sm9.identities import (
    ID,
    PPUB,
    PrivatePoint,
    hash_identities,
    identity_multiples,
    no_key_exists,
)


class Terms(NamedTuple):
    """With whom a key is agreed, and its length."""

    peer: bytes
    length: int


Request = tuple[bytes, bytes]
"""An initiator's message and its identity."""


class _Shared(NamedTuple):
    sk: bytes
    g1: bytes
    g2: bytes
    g3: bytes
    transcript: bytes
    """IDA ‖ IDB ‖ RA ‖ RB."""


def _bases(engine: Engine, key: PrivatePoint) -> Bases:
    return Bases(kem.sender_bases(engine, PPUB(key)).multiplied, [key.base])


def _ephemerals(
    engine: Engine, keys: Sequence[PrivatePoint], peers: Column, draw: Draw
) -> tuple[Column, Column]:
    """A1 to A3, or for the responder B1 to B3. Return r and R."""
    h1 = hash_identities(engine, peers, [key.hid for key in keys])  # A1: Q = [h1]P1 + Ppub-e
    r = draw(N, len(keys))  # A2
    return r, identity_multiples(engine, [*map(PPUB, keys)], h1, r)  # A3: R = [r]Q


def _powers(
    engine: Engine, keys: Sequence[PrivatePoint], r: Column, theirs: Column
) -> list[Column]:
    """A5 or B4. Return g^r, and from the peer's point R' = [r']Q both g^r' and g^(r·r')."""
    g, paired = engine.master_pairing([*map(PPUB, keys)]), keys[0].pair(engine, keys, theirs)
    return [engine.power_fixed(g, r), paired, engine.power(paired, r)]


def _derive(
    engine: Engine, transcript: Sequence[Column], g: Sequence[Column], lengths: Sequence[int]
) -> Iterable[_Shared]:
    """A7 or B5: SK = KDF(IDA ‖ IDB ‖ RA ‖ RB ‖ g1 ‖ g2 ‖ g3, klen)."""
    joined = engine.concatenate(*transcript)
    sk = engine.kdf(engine.concatenate(joined, *g), lengths)
    return map(_Shared, sk, *g, joined)


def _write_agreement(row: object, shared: _Shared, options: object) -> Agreement:
    inner = sm3.new(shared.g2 + shared.g3 + shared.transcript).digest()
    sb = sm3.new(b"\x82" + shared.g1 + inner).digest()  # B6, and S1 of A6
    sa = sm3.new(b"\x83" + shared.g1 + inner).digest()  # A8, and S2 of B8
    return Agreement(shared.sk, sb, sa)


def _initiate(
    engine: Engine, keys: Sequence[PrivatePoint], peers: Column, options: object, draw: Draw
) -> Iterable[Ephemeral]:
    """GB/T 38635.2, key exchange: the initiator's first steps."""
    return map(Ephemeral, *_ephemerals(engine, keys, peers, draw))  # A1 to A3


def _write_ephemeral(peer: bytes, ours: Ephemeral, _: object) -> Ephemeral | Error:
    return no_key_exists(peer) if ours.point == IDENTITY[G1] else ours  # A4


INITIATE: Operation[PrivatePoint, bytes, object, Ephemeral] = Operation(
    None, _initiate, _write_ephemeral, Cost(100, 22), _bases
)


def _read_request(request: Request, length: int) -> Request:
    message, peer = request
    return read_message(G1, message), peer  # B4: RA is in G1


def _respond(
    engine: Engine, keys: Sequence[PrivatePoint], rows: Sequence[Request], length: int, draw: Draw
) -> Iterable[tuple[bytes, _Shared]]:
    """The responder's steps."""
    ra, id_a = columns_of(rows)
    r, rb = _ephemerals(engine, keys, id_a, draw)  # B1 to B3
    g2, g1, g3 = _powers(engine, keys, r, ra)  # B4
    transcript = [id_a, [*map(ID, keys)], ra, rb]
    return zip(rb, _derive(engine, transcript, [g1, g2, g3], [length] * len(rows)))  # B5


def _write_response(
    row: Request, computed: tuple[bytes, _Shared], length: int
) -> tuple[bytes, Agreement] | Error:
    (_, id_a), (rb, shared) = row, computed
    if rb == IDENTITY[G1]:
        return no_key_exists(id_a)
    return rb, _write_agreement(row, shared, length)  # B6, B7


RESPOND: Operation[PrivatePoint, Request, int, tuple[bytes, Agreement]] = Operation(
    _read_request, _respond, _write_response, Cost(2600, 300), _bases, malformed=malformed_message
)


class _Reply(NamedTuple):
    id_b: bytes
    klen: int
    r: bytes
    ra: bytes
    rb: bytes


def _read_reply(item: tuple[Terms, Ephemeral, bytes], options: None) -> _Reply:
    terms, ours, message = item
    rb = read_message(G1, message)  # A5: RB is in G1
    return _Reply(terms.peer, terms.length, ours.secret, ours.point, rb)


def _conclude(
    engine: Engine, keys: Sequence[PrivatePoint], rows: Sequence[_Reply], options: None, _: Draw
) -> Iterable[_Shared]:
    """The initiator's last steps."""
    id_b, lengths, r, ra, rb = columns_of(rows)
    g1, g2, g3 = _powers(engine, keys, r, rb)  # A5
    transcript = [[*map(ID, keys)], id_b, ra, rb]
    return _derive(engine, transcript, [g1, g2, g3], lengths)  # A7


CONCLUDE: Operation[PrivatePoint, tuple[Terms, Ephemeral, bytes], None, Agreement] = Operation(
    _read_reply, _conclude, _write_agreement, Cost(2500, 280), _bases, malformed=malformed_message
)
