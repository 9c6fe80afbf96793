"""The payload of an envelope: SM4-GCM in chunks, each bound to its place in the file.

Every chunk but the last holds 64 KiB. The last holds less, possibly nothing, so a reader knows it
without looking ahead. The nonce is the chunk's number and whether it is the last, which exposes
any reordering, truncation or extension.
"""

from collections.abc import Generator

from sm9 import engines
from sm9.arguments import Readable
from sm9.envelope import pipeline
from sm9.errors import DecryptionError
from sm9.primitives.sm4 import NONCE_BYTES, TAG_BYTES

CHUNK_BYTES = 1 << 16
CHUNKS_BEFORE_THREAD, CHUNKS_AHEAD = 64, 2


def _nonce(number: int, last: bool) -> bytes:
    return ((number << 8) | last).to_bytes(NONCE_BYTES, "big")


def encrypted(key: bytes, source: Readable) -> Generator[bytes, None, None]:
    """Encrypt all of `source`, under a key that is used for nothing else."""
    engine = engines.current()

    def encrypt(number: int, chunk: bytes) -> bytes:
        return engine.encrypt_gcm(key, _nonce(number, len(chunk) < CHUNK_BYTES), chunk, b"")

    chunks = pipeline.blocks(source, CHUNK_BYTES)
    return pipeline.run(encrypt, chunks, CHUNKS_BEFORE_THREAD, CHUNKS_AHEAD)


def decrypted(key: bytes, source: Readable) -> Generator[bytes, None, None]:
    """Decrypt all of `source`, yielding each chunk only once its tag has been checked."""
    engine, full = engines.current(), CHUNK_BYTES + TAG_BYTES

    def decrypt(number: int, data: bytes) -> bytes:
        chunk = engine.decrypt_gcm(key, _nonce(number, len(data) < full), data, b"")
        if chunk is None:
            raise DecryptionError(
                "the key is right, but the envelope's content is damaged, cut short or added to; "
                "discard any output and get a fresh copy of the file"
            )
        return chunk

    return pipeline.run(decrypt, pipeline.blocks(source, full), CHUNKS_BEFORE_THREAD, CHUNKS_AHEAD)
