"""SM2 public-key encryption."""

import hmac

from sm9 import limits
from sm9.curves.parameters import SM2
from sm9.engines.interface import GENERATOR, Base, Engine
from sm9.errors import DecryptionError, FormatError
from sm9.formats.messages.sm2_messages import Ciphertext, decode_ciphertext
from sm9.primitives import sm3
from sm9.primitives.hashing import is_zero, kdf, xor
from sm9.protocols import nonces
from sm9.protocols.sm9.encryption import check_stream_length


def _c3(shared: bytes, message: bytes) -> bytes:
    return sm3.new(shared[:32] + message + shared[32:]).digest()


def encrypt(engine: Engine, public: Base, message: bytes) -> Ciphertext:
    check_stream_length(message)
    while True:
        k = nonces.random_scalars(SM2.order, 1)
        (shared,) = engine.multiply_fixed(public, k)
        stream = kdf(shared, len(message))
        if not is_zero(stream):
            (c1,) = engine.multiply_fixed(GENERATOR[SM2], k)
            return Ciphertext(c1, _c3(shared, message), xor(message, stream))


def decrypt(engine: Engine, d: bytes, data: bytes) -> bytes:
    """Try each layout whose C1 is on the curve, and let C3 say which one was meant."""
    try:
        readings = decode_ciphertext(data)
    except FormatError:
        readings = []
    # Both orders of C2 and C3 have the same C1 and length, and so the same key stream.
    secrets: dict[tuple[bytes, int], tuple[bytes, bytes]] = {}
    for c1, c3, c2 in readings:
        if len(c2) > limits.KDF_BYTES:
            raise DecryptionError(f"an SM2 ciphertext holds at most {limits.KDF_BYTES} bytes")
        if (c1, len(c2)) not in secrets:
            (shared,) = engine.multiply(SM2, [c1], [d])
            secrets[c1, len(c2)] = shared, kdf(shared, len(c2))
        shared, stream = secrets[c1, len(c2)]
        message = xor(c2, stream)
        if hmac.compare_digest(_c3(shared, message), c3) and not is_zero(stream):
            return message
    raise DecryptionError(
        "decryption failed: check that the data is whole and unchanged, and that it was encrypted "
        "to this key"
    )
