"""The SM2 signature, on digests e = SM3(Z + M)."""

from sm9.curves.parameters import SM2
from sm9.engines.interface import GENERATOR, IDENTITY, Base, Engine
from sm9.errors import FormatError, InvalidSignature
from sm9.fields.prime import Element
from sm9.formats.messages.sm2_messages import decode_signature
from sm9.primitives import sm3
from sm9.protocols import nonces

_ORDER = int(SM2.order)
_CURVE_BYTES = SM2.write((SM2.a % SM2.p, SM2.b)) + SM2.generator


def identity_hash(identity: bytes, point: bytes) -> bytes:
    """Return Z, which binds an identity and the curve to a public key."""
    bits = (8 * len(identity)).to_bytes(2, "big")
    return sm3.new(bits + identity + _CURVE_BYTES + point).digest()


def _reciprocal(d: Element) -> tuple[Element, Element]:
    return 1, d + 1


def signing_factor(engine: Engine, d: bytes) -> bytes:
    """Return (1 + d)⁻¹."""
    return engine.evaluate_quotient(_reciprocal, SM2.order, [d])[0]


def _r(digest: bytes, point: bytes) -> int:
    return (int.from_bytes(digest, "big") + int.from_bytes(point[:32], "big")) % _ORDER


def _s(factor: Element, k: Element, r: Element) -> Element:
    # (k - r·d)/(1 + d) = (k + r)/(1 + d) - r, which needs no d.
    return factor * (k + r) - r


def sign(engine: Engine, factor: bytes, digest: bytes) -> tuple[bytes, bytes]:
    """Return r and s."""
    while True:
        k = nonces.random_scalars(_ORDER, 1)
        r = _r(digest, engine.multiply_fixed(GENERATOR[SM2], k)[0])
        r_bytes = r.to_bytes(32, "big")
        (s_bytes,) = engine.evaluate(_s, SM2.order, [factor], k, [r_bytes])
        s = int.from_bytes(s_bytes, "big")
        # The standard's test r + k = n is r + s = n, in public values.
        if r and s and r + s != _ORDER:
            return r_bytes, s_bytes


def _holds(engine: Engine, public: Base, digest: bytes, r_bytes: bytes, s_bytes: bytes) -> bool:
    r, s = int.from_bytes(r_bytes, "big"), int.from_bytes(s_bytes, "big")
    if not (0 < r < _ORDER and 0 < s < _ORDER and r + s != _ORDER):
        return False
    t = ((r + s) % _ORDER).to_bytes(32, "big")
    (point,) = engine.multiply_sum(GENERATOR[SM2], [s_bytes], public, [t], public=True)
    return point != IDENTITY[SM2] and _r(digest, point) == r


def verify(engine: Engine, public: Base, digest: bytes, signature: bytes) -> None:
    try:
        readings = decode_signature(signature)
    except FormatError as error:
        raise InvalidSignature(f"the signature is malformed: {error}") from None
    if not any(_holds(engine, public, digest, r, s) for r, s in readings):
        raise InvalidSignature(
            "the signature does not match: check the message, the public key and the signer's "
            "identity (OpenSSL signs with the empty one unless told otherwise)"
        )
