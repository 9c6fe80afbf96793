"""From an identity to its public point and its private key."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sm9.arguments import as_identity, show_identity
from sm9.curves.parameters import G1, G2, Curve
from sm9.engines.elements import GENERATOR, IDENTITY, Base, Fixed
from sm9.engines.interface import Column, Engine
from sm9.errors import Error
from sm9.fields.prime import Element, N
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Bases, Operation, Rows

_ONE = (1).to_bytes(32, "big")


def hash_identities(engine: Engine, identities: Column, hids: Sequence[int]) -> Column:
    """Return H1(ID ‖ hid, N)."""
    return engine.hash_to_scalar([b"\1" + i for i in identities], [b"%c" % hid for hid in hids])


def no_key_exists(identity: bytes) -> Error:
    return Error(
        f"this master key can issue no key to {show_identity(identity)} (t1 = 0), which also "
        "exposes the master key; generate a new one and issue every user's key again"
    )


def _product(a: Element, b: Element) -> Element:
    return a * b


def identity_multiples(engine: Engine, publics: Fixed, h1: Column, r: Column) -> Column:
    """Return [r]Q for Q = [h1]P1 + Ppub-e, as the sum of two fixed multiples [r·h1]P1 + [r]Ppub-e.

    It is infinity only for an identity that has no key.
    """
    return engine.multiply_sum(GENERATOR[G1], engine.evaluate(_product, N, r, h1), publics, r)


def _t2(master: Element, h1: Element) -> tuple[Element, Element]:
    return master, h1 + master


def _extract(
    engine: Engine, curve: Curve, rows: Rows[bytes, bytes], hid: int
) -> list[bytes | Error]:
    """GB/T 38635.2, generation of a user's private key."""
    masters, identities = zip(*rows)
    h1 = hash_identities(engine, identities, [hid] * len(rows))
    t2 = engine.evaluate_quotient(_t2, N, masters, h1)  # t1 = h1 + master, t2 = master/t1
    keys = engine.multiply_fixed(GENERATOR[curve], t2)  # ds = [t2]P1, or de = [t2]P2
    return [
        no_key_exists(identity) if key == IDENTITY[curve] else key
        for identity, key in zip(identities, keys)
    ]


def _extract_ds(engine: Engine, rows: Rows[bytes, bytes], hid: int, _: Draw) -> list[bytes | Error]:
    return _extract(engine, G1, rows, hid)


def _extract_de(engine: Engine, rows: Rows[bytes, bytes], hid: int, _: Draw) -> list[bytes | Error]:
    return _extract(engine, G2, rows, hid)


def _p1(engine: Engine, master: bytes) -> Bases:
    return Bases(foremost=[GENERATOR[G1]])


def _p2(engine: Engine, master: bytes) -> Bases:
    return Bases(foremost=[GENERATOR[G2]])


Extraction = Operation[bytes, bytes, int, bytes]
"""From a master secret, an identity and a hid to a private point."""

EXTRACT_SIGN: Extraction = Operation("extract a signing key", _extract_ds, as_identity, _p1, 0.055)
EXTRACT_ENCRYPT: Extraction = Operation(
    "extract an encryption key", _extract_de, as_identity, _p2, 0.17
)


@dataclass(frozen=True, repr=False, slots=True)
class Unissued:
    """A private key [t2]P that the master key's holder uses without computing it.

    All such keys share the generator's table or lines, so nothing is kept for an identity.
    """

    master: bytes
    h1: bytes
    """That of an identity whose t1 is not zero."""

    def point(self, engine: Engine, curve: Curve) -> bytes:
        t2 = engine.evaluate_quotient(_t2, N, [self.master], [self.h1])
        return engine.multiply_fixed(GENERATOR[curve], t2)[0]


PrivatePoint = Base | Unissued


class _Secrets(NamedTuple):
    masters: Column
    h1: Column


def _alike(engine: Engine, curve: Curve, keys: Sequence[PrivatePoint]) -> list[Base] | _Secrets:
    """Return the keys' points or, if none was issued, what they follow from."""
    if isinstance(keys[0], Unissued):
        unissued = [key for key in keys if isinstance(key, Unissued)]
        if len(unissued) == len(keys):
            return _Secrets([key.master for key in unissued], [key.h1 for key in unissued])
    return [key if isinstance(key, Base) else Base(curve, key.point(engine, curve)) for key in keys]


def _scaled_t2(k: Element, master: Element, h1: Element) -> tuple[Element, Element]:
    return k * master, h1 + master


def multiply_key(engine: Engine, keys: Sequence[PrivatePoint], k: Column) -> Column:
    """Return [k]ds, which is also [k·t2]P1."""
    ds = _alike(engine, G1, keys)
    if isinstance(ds, _Secrets):
        return engine.multiply_fixed(GENERATOR[G1], engine.evaluate_quotient(_scaled_t2, N, k, *ds))
    return engine.multiply_fixed(ds, k)


def pair_with_key(engine: Engine, points: Column, keys: Sequence[PrivatePoint]) -> Column:
    """Return e(C, de) for validated points C, which is also e([t2]C, P2)."""
    de = _alike(engine, G2, keys)
    if isinstance(de, _Secrets):
        t2 = engine.evaluate_quotient(_t2, N, *de)
        return engine.pair((engine.multiply(G1, points, t2), GENERATOR[G2]))
    return engine.pair((points, de))


def fixed_base(key: PrivatePoint, curve: Curve) -> Base:
    """Return the element whose table or lines a private key uses."""
    return key if isinstance(key, Base) else GENERATOR[curve]


def was_issued(engine: Engine, public: Base, key: Base, identity: bytes, hid: int) -> bool:
    """Say whether a private key belongs to an identity: its pairing with [h1]P + Ppub must be g."""
    h1 = hash_identities(engine, [identity], [hid])
    if key.space is G1:
        scaled = engine.multiply(G1, [key.value], h1)
        paired = engine.pair((scaled, GENERATOR[G2]), ([key.value], public))
    else:
        paired = engine.pair((identity_multiples(engine, public, h1, [_ONE]), key))
    return paired[0] == engine.master_pairing([public])[0].value
