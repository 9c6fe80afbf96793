"""The SM9 signature."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sm9.curves import G1, G2
from sm9.engines import GENERATOR, IDENTITY, Base, Column, Engine, tables
from sm9.errors import Error, InvalidSignature
from sm9.fields.prime import Element, N
from sm9.formats.messages.sm9_messages import decode_signature, encode_signature
from sm9.primitives.hashing import Prefix
from sm9.protocols.columns import columns_of, new_row
from sm9.protocols.nonces import ZERO, Draw
from sm9.protocols.operation import Bases, Cost, Operation, malformed_signature
from sm9.protocols.sm9.identities import PPUB, PrivatePoint, hash_identities

_ORDER = N.to_bytes(32, "big")
_INFINITY = IDENTITY[G1]


Signed = tuple[bytes, Prefix, bytes]
"""An identity, a message and a signature. In this module, a message is 02 ‖ M, as H2 takes it."""


def _difference(r: Element, h: Element) -> Element:
    return r - h


def _sign(
    engine: Engine, ds: Sequence[PrivatePoint], messages: Sequence[Prefix], format: str, draw: Draw
) -> Iterable[tuple[bytes, bytes]]:
    """GB/T 38635.2, signature generation."""
    g = engine.master_pairing([*map(PPUB, ds)])  # A1: g = e(P1, Ppub-s)
    r = draw(N, len(ds))  # A2
    w = engine.power_fixed(g, r)  # A3: w = g^r
    h = engine.hash_to_scalar(messages, w)  # A4: h = H2(M ‖ w, N)
    ell = engine.evaluate(_difference, N, r, h)  # A5: l = (r - h) mod N
    s = ds[0].multiply(engine, ds, ell)  # A6: S = [l]ds
    return zip(h, s)


def _write_signature(row: object, signature: tuple[bytes, bytes], format: str) -> bytes | None:
    h, s = signature  # S is infinity exactly when l = 0, where A5 draws again.
    return None if s == _INFINITY else encode_signature(h, s, format)  # A7


def _sign_bases(engine: Engine, ds: PrivatePoint) -> Bases:
    return Bases([*engine.master_pairing([PPUB(ds)]), ds.base])


SIGN: Operation[PrivatePoint, Prefix, str, bytes] = Operation(
    None, _sign, _write_signature, Cost(200, 42), _sign_bases
)


@dataclass(slots=True)
class _SeenSigner:
    """A signer's count of signatures and, once that is high, its point P = [h1]P2 + Ppub-s."""

    sightings: int = 0
    point: Base | None = None


@functools.lru_cache(maxsize=1024)
def _seen_signer(public: Base, h1: bytes) -> _SeenSigner:
    return _SeenSigner()


def regular_point(engine: Engine, publics: Sequence[Base], hashes: Column) -> Base | None:
    """Return P = [h1]P2 + Ppub-s if all signatures are from one signer who is seen often.

    With the lines of P, which fall under the budget like any others, a verification takes one
    Miller loop instead of two.
    """
    if engine.signer_sightings is None or not tables.auto_tables_enabled():
        return None
    public, h1 = publics[0], hashes[0]
    if not hashes.count(h1) == publics.count(public) == len(hashes):
        return None
    signer = _seen_signer(public, h1)
    signer.sightings += len(hashes)
    if signer.point is None and signer.sightings >= engine.signer_sightings:
        (point,) = engine.add(G2, engine.multiply_fixed(GENERATOR[G2], [h1]), [public.value])
        signer.point = None if point == IDENTITY[G2] else Base(G2, point)
    return signer.point


def recover_w(engine: Engine, publics: Sequence[Base], h1: Column, s: Column, h: Column) -> Column:
    """Return w' = e(S, [h1]P2 + Ppub-s)·g^h. Every value here is public."""
    if p := regular_point(engine, publics, h1):  # B6
        t = engine.power_fixed(engine.master_pairing(publics), h)  # B3, B4: t = g^h
        u = engine.pair((s, p))  # B7: u = e(S, P)
        return engine.product(u, t)  # B8
    # By bilinearity, B3 to B8 give e([h1]S, P2)·e(S + [h]P1, Ppub-s), whose lines are all stored.
    shifted = engine.add(G1, s, engine.multiply_fixed(GENERATOR[G1], h))
    return engine.pair((engine.multiply_public(G1, s, h1), GENERATOR[G2]), (shifted, publics))


class _Claim(NamedTuple):
    identity: bytes
    message: Prefix
    h: bytes
    s: bytes


def _read_signature(item: Signed, hid: int) -> _Claim:
    identity, message, signature = item
    h, s = decode_signature(signature)  # B2: S is in G1
    if not ZERO < h < _ORDER:  # B1
        raise malformed_signature("h is out of range")
    return new_row(_Claim, (identity, message, h, s))


def _verify(
    engine: Engine, publics: Sequence[Base], rows: Sequence[_Claim], hid: int, _: Draw
) -> Column:
    """GB/T 38635.2, signature verification."""
    identities, messages, h, s = columns_of(rows)
    h1 = hash_identities(engine, identities, hid)  # B5: h1 = H1(ID ‖ hid, N)
    w = recover_w(engine, publics, h1, s, h)  # B3, B4, B6 to B8
    return engine.hash_to_scalar(messages, w)  # B9: h2 = H2(M ‖ w', N)


def _write_verdict(row: _Claim, h2: bytes, hid: int) -> bool | Error:
    return h2 == row.h or InvalidSignature(  # B9
        "the signature does not match: check the message, the signer's identity and hid, "
        "and the master public key"
    )


def _verify_bases(engine: Engine, public: Base) -> Bases:
    for_regular_signers = engine.master_pairing([public]) if engine.signer_sightings else []
    return Bases([GENERATOR[G1], *for_regular_signers], [GENERATOR[G2], public])


VERIFY: Operation[Base, Signed, int, bool] = Operation(
    _read_signature,
    _verify,
    _write_verdict,
    Cost(2000, 240),
    _verify_bases,
    malformed=malformed_signature,
)
