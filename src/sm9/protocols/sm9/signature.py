"""The SM9 signature."""

from collections.abc import Sequence
from typing import NamedTuple

from sm9.arguments import as_bytes, as_fields, as_identity, as_message
from sm9.curves.parameters import G1, G2
from sm9.engines.elements import GENERATOR, IDENTITY, Base
from sm9.engines.interface import Column, Engine
from sm9.errors import Error, FormatError, InvalidSignature
from sm9.fields.prime import Element, N
from sm9.formats import refusals
from sm9.formats.messages.sm9_messages import decode_signature, encode_signature
from sm9.primitives.hashing import Prefix, absorb
from sm9.protocols.columns import each, on_valid
from sm9.protocols.nonces import ZERO, Draw
from sm9.protocols.operation import Bases, Operation, Rows
from sm9.protocols.sm9 import signers
from sm9.protocols.sm9.identities import PrivatePoint, fixed_base, hash_identities, multiply_key

_ORDER = N.to_bytes(32, "big")


class Signer(NamedTuple):
    public: Base
    ds: PrivatePoint


Signed = tuple[bytes, Prefix, bytes]
"""An identity, the start of H2's input, and a signature."""


def streamed(message: object) -> Prefix:
    """Return 02 ‖ M, the start of H2's input, having hashed a long message or a file already."""
    return absorb(b"\2", as_message(message))


def _whole(message: object) -> Prefix:
    """The same as bytes, which can travel to a worker. A file is read whole."""
    found = as_message(message)
    return b"\2" + (
        found if isinstance(found, bytes) else as_bytes(found.read(-1), "a file's data")
    )


def _difference(r: Element, h: Element) -> Element:
    return r - h


def _sign(
    engine: Engine, rows: Rows[Signer, Prefix], format: str, draw: Draw
) -> list[bytes | None]:
    """GB/T 38635.2, signature generation."""
    keys, messages = zip(*rows)
    publics, ds = zip(*keys)
    g = engine.master_pairing(publics)  # A1: g = e(P1, Ppub-s)
    r = draw(N, len(rows))  # A2
    w = engine.power_fixed(g, r)  # A3: w = g^r
    h = engine.hash_to_scalar(messages, w)  # A4: h = H2(M ‖ w, N)
    ell = engine.evaluate(_difference, N, r, h)  # A5: l = (r - h) mod N
    s = multiply_key(engine, ds, ell)  # A6: S = [l]ds
    return [  # A7. S is infinity just when l = 0, where A5 draws again.
        None if point == IDENTITY[G1] else encode_signature(scalar, point, format)
        for scalar, point in zip(h, s)
    ]


def _sign_bases(engine: Engine, key: Signer) -> Bases:
    return Bases([*engine.master_pairing([key.public]), fixed_base(key.ds, G1)])


def _check_signed(item: object) -> Signed:
    identity, message, signature = as_fields(item, "identity", "message", "signature")
    return as_identity(identity), _whole(message), as_bytes(signature, "signature")


def _read(row: tuple[Base, Signed]) -> tuple[Base, bytes, Prefix, bytes, bytes]:
    public, (identity, message, signature) = row
    try:
        h, s = decode_signature(signature)  # B2: S is in G1
    except FormatError as error:
        malformed = InvalidSignature(f"the signature is malformed: {error}")
        raise refusals.named_or(error, malformed) from None
    if not ZERO < h < _ORDER:  # B1
        raise InvalidSignature("the signature is malformed: h is out of range")
    return public, identity, message, h, s


def recover_w(engine: Engine, publics: Sequence[Base], h1: Column, s: Column, h: Column) -> Column:
    """Return w' = e(S, [h1]P2 + Ppub-s)·g^h. Every value here is public."""
    one_signer = h1.count(h1[0]) == publics.count(publics[0]) == len(h1)
    if one_signer and (p := signers.regular_point(engine, publics[0], h1[0], len(h1))):  # B6
        t = engine.power_fixed(engine.master_pairing(publics), h)  # B3, B4: t = g^h
        u = engine.pair((s, p))  # B7: u = e(S, P)
        return engine.product(u, t)  # B8
    # By bilinearity, B3 to B8 give e([h1]S, P2)·e(S + [h]P1, Ppub-s), whose lines are all stored.
    shifted = engine.add(G1, s, engine.multiply_fixed(GENERATOR[G1], h))
    return engine.pair((engine.multiply_public(G1, s, h1), GENERATOR[G2]), (shifted, publics))


def _verify(engine: Engine, rows: Rows[Base, Signed], hid: int, _: Draw) -> list[bool | Error]:
    """GB/T 38635.2, signature verification."""

    def check(rows: list[tuple[Base, bytes, Prefix, bytes, bytes]]) -> list[bool | Error]:
        publics, identities, messages, h, s = zip(*rows)
        h1 = hash_identities(engine, identities, [hid] * len(rows))  # B5: h1 = H1(ID ‖ hid, N)
        w = recover_w(engine, publics, h1, s, h)  # B3, B4, B6 to B8
        h2 = engine.hash_to_scalar(messages, w)  # B9: h2 = H2(M ‖ w', N)
        return [claimed == found or _mismatch() for claimed, found in zip(h, h2)]

    return on_valid(check, each(_read, rows))  # B1, B2


def _mismatch() -> InvalidSignature:
    return InvalidSignature(
        "the signature does not match: check the message, the signer's identity and hid, "
        "and the master public key"
    )


def _verify_bases(engine: Engine, public: Base) -> Bases:
    for_regular_signers = engine.master_pairing([public]) if engine.signer_sightings else []
    return Bases([GENERATOR[G1], *for_regular_signers], [GENERATOR[G2], public])


SIGN: Operation[Signer, Prefix, str, bytes] = Operation("sign", _sign, _whole, _sign_bases, 0.2)
VERIFY: Operation[Base, Signed, int, bool] = Operation(
    "verify", _verify, _check_signed, _verify_bases, 2
)
