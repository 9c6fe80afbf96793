"""The SM2 signature, on digests e = SM3(Z ‖ M)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import NamedTuple

from sm9.curves import SM2
from sm9.engines import GENERATOR, IDENTITY, Base, Column, Engine
from sm9.errors import Error, InvalidSignature
from sm9.fields.prime import Element
from sm9.formats.messages.sm2_messages import decode_signature, encode_signature
from sm9.primitives import sm3
from sm9.protocols.columns import columns_of, new_row
from sm9.protocols.nonces import ZERO, Draw
from sm9.protocols.operation import Bases, Cost, Operation, malformed_signature

_N = int(SM2.order)
_CURVE_BYTES = SM2.write((SM2.a % SM2.p, SM2.b)) + SM2.generator
_FACTOR = attrgetter("factor")
_X = itemgetter(slice(32))
_G, _INFINITY = GENERATOR[SM2], IDENTITY[SM2]
_number = int.from_bytes

LONGEST_ON_LANES = 1 << 16
_HASHED_AT_ONCE = 256  # Hashing copies the messages, so this bounds the memory that it takes.

Sm2Signed = tuple[bytes, bytes]
"""A digest and a signature."""


@dataclass(eq=False, repr=False, slots=True)
class Sm2Signer:
    d: bytes
    factor: bytes = b""
    """(1 + d)⁻¹ mod n, once a first signature has needed it."""


def _z_prefix(identity: bytes) -> bytes:
    return (8 * len(identity)).to_bytes(2, "big") + identity + _CURVE_BYTES


def identity_hash(identity: bytes, point: bytes) -> bytes:
    """Return Z, which binds an identity and the curve to a public key."""
    return sm3.new(_z_prefix(identity) + point).digest()


def digests(engine: Engine, identity: bytes, points: Column, messages: Column) -> Column:
    """A1 and A2, or B3 and B4, for many messages at once: e = Hash(Z ‖ M)."""
    if points.count(points[0]) == len(points):
        z: Column = [identity_hash(identity, points[0])] * len(points)
    else:
        z = engine.sm3(engine.concatenate([_z_prefix(identity)] * len(points), points))
    found: list[bytes] = []
    for i in range(0, len(messages), step := _HASHED_AT_ONCE):
        found += engine.sm3(engine.concatenate(z[i : i + step], messages[i : i + step]))
    return found


def _reciprocal(d: Element) -> tuple[Element, Element]:
    return 1, d + 1


def _factors(engine: Engine, keys: Sequence[Sm2Signer]) -> Column:
    if not all(factors := [*map(_FACTOR, keys)]):
        new = {key: key.d for key in keys if not key.factor}
        inverses = engine.evaluate_quotient(_reciprocal, SM2.order, [*new.values()])
        for key, factor in zip(new, inverses):
            key.factor = factor
        return [*map(_FACTOR, keys)]
    return factors


def s_of(factor: Element, k: Element, r: Element) -> Element:
    # (k - r·d)/(1 + d) = (k + r)/(1 + d) - r, which needs no d.
    return factor * (k + r) - r


def _r_and_s(e: Element, x1: Element, factor: Element, k: Element) -> tuple[Element, ...]:
    """Return r and s, and r + s, which is 0 exactly when r + k = n."""
    r = e + x1
    s = s_of(factor, k, r)
    return r, s, r + s


def _sign(engine: Engine, keys: Sequence[Sm2Signer], e: Column, format: str, draw: Draw) -> Column:
    """GB/T 32918.2, signature generation. A1 and A2 made the digest."""
    k = draw(_N, len(e))  # A3
    x1 = [*map(_X, engine.multiply_fixed(_G, k))]  # A4: (x1, y1) = [k]G
    return engine.evaluate(_r_and_s, SM2.order, e, x1, _factors(engine, keys), k)  # A5, A6


def _write_signature(row: object, computed: bytes, format: str) -> bytes | None:
    r, s = computed[:32], computed[32:64]  # A5 and A6 draw again if r = 0, s = 0 or r + k = n.
    return None if ZERO in (r, s, computed[64:]) else encode_signature(r, s, format)  # A7


def _sign_bases(engine: Engine, key: Sm2Signer) -> Bases:
    return Bases(wide_table=[_G])


SIGN: Operation[Sm2Signer, bytes, str, bytes] = Operation(
    None, _sign, _write_signature, Cost(60, 12), _sign_bases
)


def _mismatch() -> InvalidSignature:
    return InvalidSignature(
        "the signature does not match: check the message, the public key and the signer's "
        "identity (OpenSSL signs with the empty one unless told otherwise)"
    )


class _Sm2Claim(NamedTuple):
    """One way to decode a signature. The same bytes may decode in several ways."""

    e: bytes
    r: int
    s: bytes
    t: bytes


def _read_signature(item: Sm2Signed, lenient: bool) -> list[_Sm2Claim]:
    (e, signature), claims = item, []  # B3 and B4 made the digest.
    for r_bytes, s_bytes in decode_signature(signature, lenient):
        r, s = _number(r_bytes, "big"), _number(s_bytes, "big")
        if 0 < r < _N and 0 < s < _N and (t := (r + s) % _N):  # B1, B2, B5
            claims.append(new_row(_Sm2Claim, (e, r, s_bytes, t.to_bytes(32, "big"))))
    if not claims:
        raise _mismatch()
    return claims


def _matches_r(e: bytes, r: int, point: bytes) -> bool:
    x1 = _number(point[:32], "big")
    return point != _INFINITY and (_number(e, "big") + x1) % _N == r  # B7: R = (e + x1) mod n


def _verify(
    engine: Engine,
    publics: Sequence[Base],
    rows: Sequence[list[_Sm2Claim]],
    lenient: bool,
    draw: Draw,
) -> Iterable[bool]:
    """GB/T 32918.2, verification. A signature is valid if any of its readings is."""
    e, r, s, t = columns_of(rows[0] if len(rows) == 1 else [*chain.from_iterable(rows)])
    if len(r) > len(rows):
        publics = [public for public, claims in zip(publics, rows) for _ in claims]
    points = engine.multiply_sum(_G, s, publics, t, True)  # B6: [s]G + [t]PA, of public scalars
    verdicts = map(_matches_r, e, r, points)
    return verdicts if len(r) == len(rows) else [any([*islice(verdicts, len(c))]) for c in rows]


def _write_verdict(claims: list[_Sm2Claim], is_valid: bool, lenient: bool) -> bool | Error:
    return is_valid or _mismatch()


def public_bases(engine: Engine, public: Base) -> Bases:
    return Bases([_G], wide_table=[public])


VERIFY: Operation[Base, Sm2Signed, bool, bool] = Operation(
    _read_signature,
    _verify,
    _write_verdict,
    Cost(600, 45),
    public_bases,
    malformed=malformed_signature,
)
