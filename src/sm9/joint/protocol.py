"""A user's key from 2t + 1 members of a joint centre, in one round. See docs/joint-centre.md.

The key is [s/(s + h)]P = P − [h/(s + h)]P. From their seeds the members derive shares of a random
ρ, of degree t, and of zero, of degree 2t. They give the recipient shares of u = ρ·(s + h) and of
R = [ρ]P, and the key is P − [h/u]R.
"""

import functools
import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from sm9 import sm3
from sm9.curves import G1, G2, SM2, Curve, decode_point
from sm9.engines import GENERATOR, Base, Column, Engine
from sm9.errors import Error, FormatError
from sm9.joint.committee import Committee, GroupRecord
from sm9.protocols import (
    Bases,
    Cost,
    Draw,
    Element,
    N,
    Operation,
    hash_identities,
    is_zero,
    sharing,
    sm2_encryption,
    sm2_signature,
)

USER_CURVES = {"sign": G1, "encrypt": G2}
"""The curve of each scheme's user keys. Rows name the scheme instead, as they may be pickled."""

_BLOCK = 48  # Bytes of the KDF for each c_k, so that c_k modulo N has a bias below 2⁻¹²⁸.
_PADDING = bytes(64 - _BLOCK)

_MAGIC = b"SM9J\1"
_ANSWER_HEAD = struct.Struct("5s B 8s 64s")  # The magic, i, the start of E, and the signature.
_LONGEST_ANSWER = 512


class SignedAnswer(NamedTuple):
    member: int
    epoch: bytes
    """Its first 8 bytes are written, only to explain a refusal. The signature covers all of it."""
    signature: bytes
    ciphertext: bytes

    def encode(self) -> bytes:
        return _ANSWER_HEAD.pack(_MAGIC, self.member, self.epoch, self.signature) + self.ciphertext


def read_answer(data: bytes, group: GroupRecord) -> SignedAnswer:
    """Read an answer that claims to be from a member of this group. It may be badly signed."""
    if not data.startswith(_MAGIC) or not _ANSWER_HEAD.size < len(data) <= _LONGEST_ANSWER:
        raise FormatError("it is not a member's answer of version 1")
    _, member, epoch, signature = _ANSWER_HEAD.unpack_from(data)
    if not group.epoch.startswith(epoch):
        raise FormatError("it is from another epoch or another group")
    if not 1 <= member <= len(group.roster):
        raise FormatError("it names no member of the group")
    return SignedAnswer(member, epoch, signature, data[_ANSWER_HEAD.size :])


def label_of(epoch: bytes, h: bytes, recipient: bytes) -> bytes:
    """Return L, on which the masks depend. Two identities under one label would reveal s."""
    return sm3.new(b"sm9 joint 1" + epoch + h + b"\4" + recipient).digest()


def signed_digest(z: bytes, label: bytes, index: int, ciphertext: bytes) -> bytes:
    """Return SM2's e for the message L ‖ i ‖ ciphertext, given the signer's Z."""
    return sm3.new(b"%b%b%c%b" % (z, label, index, ciphertext)).digest()


@dataclass(eq=False, repr=False, slots=True)
class MemberSecrets:
    """What a member answers with. All the rows of a call share one such object."""

    committee: Committee
    epoch: bytes
    index: int
    share: bytes
    seeds: Mapping[tuple[int, ...], bytes]
    """Each k_T, by the set T of the members that lack it."""
    signer: sm2_signature.Sm2Signer
    z: bytes


Applicant = tuple[bytes, bytes]
"""An identity, and the validated SM2 public key of its device."""


@functools.cache
def _seed_weight(absent: tuple[int, ...], index: int) -> int:
    """Return f_T(i), where f_T has degree t, and is 1 at 0 and 0 on T."""
    return sharing.weights((0, *absent), index)[0]


def _block_terms(streams: Column, k: int, weight: int) -> list[tuple[Column, Column]]:
    """Return the terms of weight·c_k. An engine's scalars have 32 bytes, so c_k is cut in two."""
    start, end = k * _BLOCK, (k + 1) * _BLOCK
    high = [_PADDING + stream[start : end - 32] for stream in streams]
    low = [stream[end - 32 : end] for stream in streams]
    return [
        ([sharing.scalar(weight << 256)] * len(streams), high),
        ([sharing.scalar(weight)] * len(streams), low),
    ]


def _masks(engine: Engine, key: MemberSecrets, labels: Column) -> tuple[Column, Column]:
    """Return ρi = Σ f_T·c_T0, and the share of zero zi = Σ f_T·(c_T1·i + … + c_Tt·i^t)."""
    lengths = [_BLOCK * (key.committee.tolerate + 1)] * len(labels)
    rho: list[tuple[Column, Column]] = []
    zero: list[tuple[Column, Column]] = []
    for absent, seed in key.seeds.items():
        streams = engine.kdf([seed + label for label in labels], lengths)
        weight = _seed_weight(absent, key.index)
        rho += _block_terms(streams, 0, weight)
        for k in range(1, key.committee.tolerate + 1):
            zero += _block_terms(streams, k, weight * key.index**k)
    return sharing.sum_of_products(engine, rho), sharing.sum_of_products(engine, zero)


def _masked(rho: Element, share: Element, h: Element, zero: Element) -> Element:
    return rho * (share + h) + zero


def _answer(
    engine: Engine, keys: Sequence[MemberSecrets], rows: Sequence[Applicant], hid: int, draw: Draw
) -> Iterable[SignedAnswer]:
    key, (identities, recipients) = keys[0], zip(*rows)
    h = hash_identities(engine, identities, hid)
    labels = [label_of(key.epoch, *pair) for pair in zip(h, recipients)]
    rho, zero = _masks(engine, key, labels)
    u = engine.evaluate(_masked, N, rho, [key.share] * len(rows), h, zero)  # ui = ρi·(si + h) + zi
    r = engine.multiply_fixed(GENERATOR[USER_CURVES[key.committee.scheme]], rho)  # Ri = [ρi]P
    devices, plain = [Base(SM2, to) for to in recipients], [ui + b"\4" + ri for ui, ri in zip(u, r)]
    # With valid keys, no row can fail to be encrypted or signed.
    sealed = cast(Column, sm2_encryption.ENCRYPT.run(engine, devices, plain, "der", draw))
    e = [signed_digest(key.z, L, key.index, c) for L, c in zip(labels, sealed)]
    signed = cast(Column, sm2_signature.SIGN.run(engine, [key.signer] * len(e), e, "raw", draw))
    return (SignedAnswer(key.index, key.epoch, *pair) for pair in zip(signed, sealed))


def _write_answer(row: Applicant, answer: SignedAnswer, hid: int) -> bytes:
    return answer.encode()


def _answer_bases(engine: Engine, key: MemberSecrets) -> Bases:
    return Bases(wide_table=[GENERATOR[USER_CURVES[key.committee.scheme]], GENERATOR[SM2]])


ANSWER: Operation[MemberSecrets, Applicant, int, bytes]
ANSWER = Operation(None, _answer, _write_answer, Cost(950, 100), _answer_bases)


class Part(NamedTuple):
    """One member's validated shares of u and of R."""

    u: bytes
    r: bytes


def read_part(engine: Engine, scheme: str, plain: bytes) -> Part:
    curve = USER_CURVES[scheme]
    if len(plain) != 33 + curve.size or plain[32] != 4 or int.from_bytes(plain[:32], "big") >= N:
        raise FormatError("the answer does not hold a scalar and a point")
    return Part(plain[:32], decode_point(curve, plain[32:], engine.in_g2))


Parts = Mapping[int, Part]
"""The parts of 2t + 1 members, by their numbers."""


@functools.cache
def _weights(members: tuple[int, ...]) -> list[bytes]:
    return list(map(sharing.scalar, sharing.weights(members)))


@functools.cache
def _relation(members: tuple[int, ...]) -> list[bytes]:
    """Return small integers ci such that Σ ci·f(i) = 0 just if t + 2 values have degree t.

    They are the coefficients of the divided difference, 1/Π(i − j), times a common denominator.
    """
    products = [math.prod(i - j for j in members if j != i) for i in members]
    return [sharing.scalar(math.lcm(*products) // product) for product in products]


def _sum(engine: Engine, curve: Curve, columns: Iterable[Column]) -> Column:
    return functools.reduce(functools.partial(engine.add, curve), columns)


def _factor(weight: Element, h: Element, u: Element) -> tuple[Element, Element]:
    return weight * h, u


def _combine(
    engine: Engine, h: Column, rows: Sequence[Parts], scheme: str, _: Draw
) -> Iterable[tuple[bytes, bytes, tuple[bytes, ...]]]:
    """Return each key and its u, and t points that are infinity if the Ri have degree t."""
    members = [tuple(parts) for parts in rows]
    curve, count = USER_CURVES[scheme], len(members[0])
    first, errors = count // 2 + 1, []
    us = zip(*[[part.u for part in parts.values()] for parts in rows])
    rs = list(zip(*[[part.r for part in parts.values()] for parts in rows]))
    for k in range(first, count):
        terms = zip([*rs[:first], rs[k]], zip(*[_relation((*m[:first], m[k])) for m in members]))
        errors.append(_sum(engine, curve, [engine.multiply_public(curve, *t) for t in terms]))
    u = sharing.sum_of_products(engine, zip(zip(*[_weights(m) for m in members]), us))
    at_zero = zip(*[_weights(m[:first]) for m in members])
    factors = [engine.evaluate_quotient(_factor, N, weights, h, u) for weights in at_zero]
    scaled = _sum(engine, curve, [engine.multiply(curve, *t) for t in zip(rs, factors)])  # [h/u]R
    keys = engine.add(curve, [curve.generator] * len(rows), engine.negate(curve, scaled))
    return zip(keys, u, zip(*errors))


def _write_candidate(
    row: Parts, computed: tuple[bytes, bytes, tuple[bytes, ...]], scheme: str
) -> bytes | Error:
    key, u, errors = computed  # Infinity is written as zeros.
    if not all(map(is_zero, errors)) or is_zero(u) or is_zero(key):
        return FormatError("these answers do not fit together")
    return key


COMBINE: Operation[bytes, Parts, str, bytes]
COMBINE = Operation(None, _combine, _write_candidate, Cost(4000, 200))
"""From h and 2t + 1 parts to a point, which is the key only if it passes the pairing check."""
