"""The kernels for SM4 and SM3 against OpenSSL, at the edges. tests/platforms runs these too."""

import hashlib

from sm9.engines.native import bulk
from sm9.engines.symmetric import Symmetric
from sm9.primitives import sm4

OPENSSL = Symmetric()
TEXT = hashlib.shake_128(b"text").digest(5000)
KEY, IV = TEXT[-16:], TEXT[-32:-16]
# Around a block, a row of them in each width, a run of GHASH, and one group or more.
LENGTHS = sorted(
    {n for edge in (17, 48, 128, 256, 512, 1024, 2048, 4096) for n in range(edge - 17, edge + 18)}
)


def on_level(level):
    engine = Symmetric()
    engine.bulk = bulk.BulkKernels([level])
    assert all(engine.bulk[name] for name in bulk.PROGRAMS)
    return engine


def agree(engine, method, *arguments):
    result = getattr(engine, method)(*arguments)
    assert result == getattr(OPENSSL, method)(*arguments)
    return result


def agree_in_gcm(engine, nonce, text, associated):
    sealed = agree(engine, "encrypt_gcm", KEY, nonce, text, associated)
    assert engine.decrypt_gcm(KEY, nonce, sealed, associated) == text
    assert engine.decrypt_gcm(KEY, nonce, sealed[:-1], associated) is None


def every_length(engine):
    for size in LENGTHS:
        agree_in_gcm(engine, IV[:12], TEXT[:size], b"")
        agree_in_gcm(engine, IV[:12], KEY, TEXT[:size])
        agree(engine, "xor", TEXT[:size], TEXT[1 : size + 1])
        for mode in sm4.MODES:
            if sm4.fits(mode, iv := IV[: sm4.iv_length(mode)], text := TEXT[:size]):
                agree(engine, "encrypt_blocks", mode, KEY, iv, text)
                agree(engine, "decrypt_blocks", mode, KEY, iv, text)


def stored_ivs_and_padding(engine):
    for size in 0, 1, 15, 16, 17, 1023, 1024, 2047, 2048, 2049, 2064, 4111:
        text = TEXT[:size]
        for tag_bytes in 12, 15, 16:
            sealed = agree(engine, "encrypt_gcm", KEY, IV[:12], text, KEY, 12, tag_bytes)
            assert sealed == (IV[:12] + OPENSSL.encrypt_gcm(KEY, IV[:12], text, KEY))[: len(sealed)]
            assert agree(engine, "decrypt_gcm", KEY, IV[:12], sealed, KEY, 12, tag_bytes) == text
            assert agree(engine, "decrypt_gcm", KEY, IV[:12], sealed, IV, 12, tag_bytes) is None
        for mode in sm4.MODES:
            iv, is_padded = IV[: sm4.iv_length(mode)], mode in sm4.PADDED
            padding, unpad = (sm4.padding_for(text), sm4.unpad) if is_padded else (b"", bytes)
            for stored in 0, len(iv):
                sent = agree(engine, "encrypt_blocks", mode, KEY, iv, text, stored, padding)
                assert agree(engine, "decrypt_blocks", mode, KEY, iv, sent, stored, unpad) == text


def every_length_of_iv(engine):
    for size in range(8, 129):
        agree_in_gcm(engine, TEXT[:size], TEXT[:40], KEY)


def _times(x, y):
    """Multiply in GCM's field, by Algorithm 1 of its standard."""
    product = 0
    for bit in f"{y:0128b}":
        product ^= x * int(bit)
        x = (x >> 1) ^ (x & 1) * (0xE1 << 120)
    return product


def counters_that_wrap(engine):
    for bits in 32, 64, 128:
        for before in 1, 5, 64, 70:
            iv = ((1 << bits) - before).to_bytes(16, "big")
            agree(engine, "encrypt_blocks", "sm4-ctr", KEY, iv, TEXT[:2000])

    # A 16-byte IV gives J0 = (IV·H + 128)·H, which can be solved for the IV.
    square = int.from_bytes(OPENSSL.encrypt_blocks("sm4-ecb", KEY, b"", bytes(16)), "big")
    inverse = 1 << 127
    for _ in range(127):
        square = _times(square, square)
        inverse = _times(inverse, square)
    for before in 1, 5, 64, 70:
        j0 = (7 << 32) - before
        iv = _times(_times(j0, inverse) ^ 128, inverse).to_bytes(16, "big")
        wrapped = OPENSSL.encrypt_blocks("sm4-ecb", KEY, b"", (6 << 32).to_bytes(16, "big"))
        assert engine.encrypt_gcm(KEY, iv, bytes(16 * before), b"")[-32:-16] == wrapped
        agree_in_gcm(engine, iv, TEXT[:2000], b"")


def every_padding_of_sm3(engine):
    inputs = [TEXT[:size] for size in range(200)]
    for column in inputs, *([z] for z in inputs), *(inputs[50:stop] for stop in range(52, 70)):
        agree(engine, "sm3", column)
        agree(engine, "hash_to_scalar", column, [b""] * len(column))
        for length in 33, 400:
            agree(engine, "kdf", column, [length] * len(column))
    for size in LENGTHS:
        agree(engine, "sm3", [TEXT[:size]])
        agree(engine, "kdf", [KEY], [size])
    agree(engine, "kdf", [TEXT[:62]], [32 * 300])  # The counter lies across two blocks.


CHECKS = [
    every_length,
    stored_ivs_and_padding,
    every_length_of_iv,
    counters_that_wrap,
    every_padding_of_sm3,
]
