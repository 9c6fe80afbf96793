"""From an identity to its public point and its private key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from sm9 import engines
from sm9.arguments import show_identity
from sm9.curves import G1, G2, Curve
from sm9.engines import GENERATOR, IDENTITY, Base, Column, Engine, Fixed
from sm9.errors import Error
from sm9.fields.prime import Element, N
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Bases, Cost, Operation

_ONE_BYTE = [bytes([hid]) for hid in range(256)].__getitem__
_INFINITY = IDENTITY[G1], IDENTITY[G2]
_BASE, _MASTER, _H1 = attrgetter("base"), attrgetter("master"), attrgetter("h1")
_ONE = (1).to_bytes(32, "big")

# These take a field from each key of a column. An adapter has checked that the keys have it.
PPUB, ID = attrgetter("public"), attrgetter("identity")


def hash_identities(engine: Engine, identities: Column, hid: int | Sequence[int]) -> Column:
    """Return H1(ID ‖ hid, N), for one hid or one each."""
    hids = [_ONE_BYTE(hid)] * len(identities) if isinstance(hid, int) else [*map(_ONE_BYTE, hid)]
    return engine.hash_to_scalar([b"\1" + name for name in identities], hids)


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
    curve: Curve, engine: Engine, masters: Column, identities: Column, hid: int, _: Draw
) -> Column:
    """GB/T 38635.2, generation of a user's private key."""
    h1 = hash_identities(engine, identities, hid)
    t2 = engine.evaluate_quotient(_t2, N, masters, h1)  # t1 = h1 + master, t2 = master/t1
    return engine.multiply_fixed(GENERATOR[curve], t2)  # ds = [t2]P1, or de = [t2]P2


def _write_key(identity: bytes, point: bytes, hid: int) -> bytes | Error:
    return no_key_exists(identity) if point in _INFINITY else point


def _bases(curve: Curve, engine: Engine, master: bytes) -> Bases:
    return Bases(wide_table=[GENERATOR[curve]])


Extraction = Operation[bytes, bytes, int, bytes]
"""From a master secret, an identity and a hid to a private point."""

EXTRACT_SIGN: Extraction = Operation(
    None, partial(_extract, G1), _write_key, Cost(55, 14), partial(_bases, G1)
)
EXTRACT_ENCRYPT: Extraction = Operation(
    None, partial(_extract, G2), _write_key, Cost(170, 30), partial(_bases, G2)
)


@dataclass(eq=False, repr=False, slots=True)
class PrivatePoint:
    """A user's ds or de, and whose it is.

    In `multiply` and `pair`, `self` only selects the class's method; `keys` has each item's key.
    """

    base: Base
    """The element whose table or lines the key uses: here, the point itself."""
    public: Base | None
    """Ppub-s or Ppub-e, once an operation has needed it."""
    identity: bytes
    """It is empty if the key's file lacks it."""
    hid: int

    def point(self) -> bytes:
        return self.base.value

    def multiply(self, engine: Engine, keys: Sequence["PrivatePoint"], k: Column) -> Column:
        """Return [k]ds."""
        return engine.multiply_fixed([*map(_BASE, keys)], k)

    def pair(self, engine: Engine, keys: Sequence["PrivatePoint"], points: Column) -> Column:
        """Return e(C, de) for validated points C."""
        return engine.pair((points, [*map(_BASE, keys)]))


def _scaled_t2(k: Element, master: Element, h1: Element) -> tuple[Element, Element]:
    return k * master, h1 + master


@dataclass(eq=False, repr=False, slots=True)
class ImplicitPoint(PrivatePoint):
    """A private key [t2]P that the master key's holder uses without computing it.

    Its `base` is the generator P. All such keys share that table or those lines, so nothing is
    kept for an identity.
    """

    master: bytes
    h1: bytes
    """H1(ID ‖ hid), for which t1 = h1 + master must not be zero."""

    def point(self) -> bytes:
        return engines.run(self.multiply, [self], [_ONE])[0]

    def multiply(self, engine: Engine, keys: Sequence[PrivatePoint], k: Column) -> Column:
        masters, h1 = [*map(_MASTER, keys)], [*map(_H1, keys)]
        scaled = engine.evaluate_quotient(_scaled_t2, N, k, masters, h1)
        return engine.multiply_fixed(self.base, scaled)  # [k]ds = [k·t2]P1

    def pair(self, engine: Engine, keys: Sequence[PrivatePoint], points: Column) -> Column:
        t2 = engine.evaluate_quotient(_t2, N, [*map(_MASTER, keys)], [*map(_H1, keys)])
        return engine.pair((engine.multiply(G1, points, t2), self.base))  # e(C, de) = e([t2]C, P2)


def was_issued(engine: Engine, key: PrivatePoint, public: Base) -> bool:
    """Say whether a private key belongs to its identity: its pairing with [h1]P + Ppub is g."""
    h1 = hash_identities(engine, [key.identity], key.hid)
    if key.base.space is G1:
        scaled = engine.multiply(G1, [key.point()], h1)
        paired = engine.pair((scaled, GENERATOR[G2]), ([key.point()], public))
    else:
        paired = engine.pair((identity_multiples(engine, public, h1, [_ONE]), key.base))
    return paired[0] == engine.master_pairing([public])[0].value
