"""The functions on elements: pairings, sums of multiples, and the standard's H1, H2 and KDF."""

from collections.abc import Iterable
from typing import SupportsIndex

from sm9 import arguments, engines
from sm9.arguments import Bytes, Identity, Readable
from sm9.errors import FormatError
from sm9.groups.counts import count
from sm9.groups.elements import G1, G2, GT, ORDER, E, GroupElement, as_scalar, encoded
from sm9.primitives import hashing


def pairing(p: G1, q: G2) -> GT:
    """Return the R-ate pairing e(p, q)."""
    return pairing_product([(p, q)])


def pairing_product(pairs: Iterable[tuple[G1, G2]]) -> GT:
    """Return the product of e(p, q), sharing squarings and the final exponentiation."""
    given = list(map(tuple, pairs))
    terms = []
    for pair in given:
        match pair:
            case G1() as p, G2() as q:
                terms += [] if q.is_identity() else [([p._base.value], q._base)]
            case _:
                raise TypeError("a pairing takes an element of G1 and then one of G2")
    count("pairing", len(given))
    return GT._compute(lambda engine: engine.pair(*terms)) if terms else GT.identity()


def multi_multiply(elements: Iterable[E], scalars: Iterable[SupportsIndex]) -> E:
    """Return the sum of each `element * scalar` or, in GT, the product of the powers.

    Its time depends on the scalars, so they must be public.
    """
    bases, factors = list(elements), list(map(as_scalar, scalars))
    if len(bases) != len(factors):
        raise FormatError(f"there are {len(bases)} elements but {len(factors)} scalars")
    if not bases:
        raise FormatError("multi_multiply needs at least one element, to know the group")
    group = type(bases[0])
    if not issubclass(group, GroupElement) or set(map(type, bases)) != {group}:
        raise TypeError("the elements must all be of G1, all of G2 or all of GT")
    count(group._MULTIPLY_NAME, len(bases))
    terms = [(base._base.value, k) for base, k in zip(bases, factors) if not base.is_identity()]
    if not terms:
        return group.identity()
    return group._compute(lambda engine: [engine.multi_multiply(group._SPACE, *zip(*terms))])


def h1(identity: Identity | GroupElement, hid: int | None = None) -> int:
    """Return the standard's H1 of identity + hid, or without a `hid` of the data alone."""
    if hid is None:
        return _to_scalar("H1", b"\1" + arguments.as_text_or_bytes(encoded(identity)), b"")
    prefix = b"\1" + arguments.as_identity(encoded(identity))
    return _to_scalar("H1", prefix, bytes([arguments.as_hid(hid)]))


def h2(
    message: Bytes | Readable | GroupElement, w: GroupElement | None = None, *more: GroupElement
) -> int:
    """Return the standard's H2 of message + w + any more elements, or of the message alone."""
    elements = more if w is None else (w, *more)
    for element in elements:
        if not isinstance(element, GroupElement):
            raise TypeError(f"w must be a G1, G2 or GT, not {type(element).__name__}")
    prefix = hashing.absorb(b"\2", arguments.as_message(encoded(message)))
    return _to_scalar("H2", prefix, b"".join([element.to_bytes() for element in elements]))


def _to_scalar(name: str, prefix: hashing.Prefix, suffix: bytes) -> int:
    count(name)
    return int.from_bytes(hashing.hash_to_scalar(prefix, suffix, ORDER), "big")


def kdf(data: Bytes | GroupElement, length: int) -> bytes:
    """Return `length` bytes from the standard's key derivation function."""
    z, length = arguments.as_bytes(encoded(data), "data"), arguments.as_length(length)
    count("KDF")
    return engines.current().kdf([z], [length])[0]
