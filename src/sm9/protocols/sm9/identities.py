"""From an identity to its public point and its private key."""

from collections.abc import Sequence

from sm9.arguments import show_identity
from sm9.curves.parameters import G1, Curve
from sm9.engines.interface import GENERATOR, IDENTITY, Base, Column, Engine
from sm9.errors import Error
from sm9.fields.prime import Element, N
from sm9.protocols.nonces import ZERO


def hash_identities(engine: Engine, identities: Column, hid: int) -> Column:
    """Return H1(ID + hid)."""
    return engine.hash_to_scalar([b"\1" + i for i in identities], [bytes((hid,))] * len(identities))


def no_key_exists(identity: bytes) -> Error:
    return Error(
        f"this master key can issue no key to {show_identity(identity)} (t1 = 0), which also "
        "exposes the master key; generate a new one and issue every user's key again"
    )


def _t2(master: Element, h1: Element) -> tuple[Element, Element]:
    return master, h1 + master


def extract(
    engine: Engine, curve: Curve, master: bytes, identities: Column, hid: int
) -> list[bytes | Error]:
    """Return the private keys [t2]P, where t1 = H1(ID + hid) + master and t2 = master/t1."""
    h1 = hash_identities(engine, identities, hid)
    t2 = engine.evaluate_quotient(_t2, N, [master] * len(h1), h1)
    infinity = IDENTITY[curve]
    return [
        no_key_exists(identity) if key == infinity else key
        for identity, key in zip(identities, engine.multiply_fixed(GENERATOR[curve], t2))
    ]


def _product(a: Element, b: Element) -> Element:
    return a * b


def identity_multiples(
    engine: Engine, public: Base, identities: Column, hid: int, r: Column
) -> Sequence[bytes]:
    """Return [r]Q for Q = [H1(ID + hid)]P1 + Ppub, as the fixed-base sum [r·H1]P1 + [r]Ppub.

    It is infinity only for an identity that has no key.
    """
    scaled = engine.evaluate(_product, N, r, hash_identities(engine, identities, hid))
    return engine.multiply_sum(GENERATOR[G1], scaled, public, r)


def was_issued(engine: Engine, public: Base, key: Base, identity: bytes, hid: int) -> bool:
    """Say whether a private key belongs to an identity: its pairing with Q must be g."""
    if key.space is G1:
        h1 = hash_identities(engine, [identity], hid)
        paired = engine.pair_identity(public, h1, [key.value], [ZERO])
    else:
        one = (1).to_bytes(32, "big")
        paired = engine.pair((identity_multiples(engine, public, [identity], hid, [one]), key))
    return paired[0] == engine.master_pairing(public).value
