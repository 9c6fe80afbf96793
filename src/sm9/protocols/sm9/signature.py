"""The SM9 signature."""

from __future__ import annotations

from collections.abc import Sequence

from sm9.arguments import Readable
from sm9.curves.parameters import G1
from sm9.engines.interface import IDENTITY, Base, Engine
from sm9.errors import Error, FormatError, InvalidSignature
from sm9.fields.prime import Element, N
from sm9.formats.messages.sm9_messages import decode_signature, encode_signature
from sm9.primitives.hashing import absorb
from sm9.protocols import nonces
from sm9.protocols.columns import each, on_valid, until_done
from sm9.protocols.sm9.identities import hash_identities

Message = bytes | Readable

_ORDER = N.to_bytes(32, "big")


def _l(r: Element, h: Element) -> Element:
    return r - h


def sign(
    engine: Engine, public: Base, key: Base, messages: Sequence[Message], format: str
) -> list[bytes]:
    g = engine.master_pairing(public)

    def attempt(prefixes: Sequence[Element]) -> list[bytes | None]:
        r = nonces.random_scalars(N, len(prefixes))
        h = engine.hash_to_scalar(prefixes, engine.multiply_fixed(g, r))  # H2(M + g^r)
        s = engine.multiply_fixed(key, engine.evaluate(_l, N, r, h))  # [r - h]ds
        # S is infinity just when l = 0, where the standard draws again.
        return [
            None if point == IDENTITY[G1] else encode_signature(scalar, point, format)
            for scalar, point in zip(h, s)
        ]

    return until_done(attempt, [absorb(b"\2", message) for message in messages])


def _parse(item: tuple[bytes, Message, bytes]) -> tuple[bytes, Element, bytes, bytes]:
    identity, message, signature = item
    try:
        h, s = decode_signature(signature)
    except FormatError as error:
        raise InvalidSignature(f"the signature is malformed: {error}") from None
    if not nonces.ZERO < h < _ORDER:
        raise InvalidSignature("the signature is malformed: h is out of range")
    return identity, absorb(b"\2", message), h, s


def verify(
    engine: Engine, public: Base, items: Sequence[tuple[bytes, Message, bytes]], hid: int
) -> list[bool | Error]:
    """Return True or an InvalidSignature for each (identity, message, signature)."""

    def check(parsed: list[tuple[bytes, Element, bytes, bytes]]) -> list[bool | Error]:
        identities, prefixes, h, s = zip(*parsed)
        w = engine.pair_identity(public, hash_identities(engine, identities, hid), s, h)
        return [
            claimed == found
            or InvalidSignature(
                "the signature does not match: check the message, the signer's identity and hid, "
                "and the master public key"
            )
            for claimed, found in zip(h, engine.hash_to_scalar(prefixes, w))
        ]

    return on_valid(check, each(_parse, items))
