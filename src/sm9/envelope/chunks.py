"""The payload of an envelope: SM4-GCM in chunks, each bound to its place in the file.

Every chunk but the last holds 64 KiB. The last holds less, possibly nothing, so a reader knows it
without looking ahead. The nonce is the chunk's number and whether it is the last, which exposes
any reordering, truncation or extension.
"""

import itertools
from collections.abc import Iterator
from functools import partial

from sm9 import engines
from sm9.arguments import Readable, check_not_at_end
from sm9.envelope import pipeline
from sm9.errors import DecryptionError
from sm9.formats.streams import Writable, read_up_to, write_all
from sm9.primitives.sm4 import NONCE_BYTES, TAG_BYTES

CHUNK_BYTES = 1 << 16


def _nonce(number: int, last: bool) -> bytes:
    return ((number << 8) | last).to_bytes(NONCE_BYTES, "big")


def _chunks(source: Readable, size: int) -> Iterator[bytes]:
    """Read full chunks, and then one that is not."""
    while len(chunk := read_up_to(source, size)) == size:
        yield chunk
    yield chunk


def encrypt(key: bytes, header: bytes, source: Readable, target: Writable) -> None:
    """Write a header, and then all of `source` under a key that is used for nothing else."""
    engine = engines.current()

    def seal(number: int, chunk: bytes) -> bytes:
        return engine.encrypt_gcm(key, _nonce(number, len(chunk) < CHUNK_BYTES), chunk, b"")

    plain = _chunks(source, CHUNK_BYTES)
    if not (first := next(plain)):
        check_not_at_end(source)
    write_all(target, header)
    pipeline.run(itertools.chain([first], plain), seal, partial(write_all, target))


def decrypt(key: bytes, source: Readable, target: Writable) -> None:
    """Decrypt all of `source`, writing each chunk only once its tag has been checked."""
    engine, full = engines.current(), CHUNK_BYTES + TAG_BYTES

    def unseal(number: int, sealed: bytes) -> bytes:
        chunk = engine.decrypt_gcm(key, _nonce(number, len(sealed) < full), sealed, b"")
        if chunk is None:
            raise DecryptionError(
                "the key is right, but the envelope's content is damaged, cut short or added to; "
                "discard any output and get a fresh copy of the file"
            )
        return chunk

    pipeline.run(_chunks(source, full), unseal, partial(write_all, target))
