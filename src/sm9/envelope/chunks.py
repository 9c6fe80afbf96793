"""The payload of an envelope: SM4-GCM in chunks, each bound to its place in the file.

Every chunk but the last holds 64 KiB. The last holds less, possibly nothing, so a reader knows it
without looking ahead. The nonce is the chunk's number and whether it is the last, which exposes
any reordering, truncation or extension.
"""

from collections.abc import Iterator
from functools import partial

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from sm9.arguments import Readable
from sm9.envelope import pipeline
from sm9.errors import DecryptionError
from sm9.formats.streams import Writable, read_up_to, write_all

CHUNK_BYTES = 1 << 16
TAG_BYTES = 16


def _cipher(sm4: algorithms.SM4, number: int, last: bool) -> Cipher[modes.GCM]:
    return Cipher(sm4, modes.GCM((number << 8 | last).to_bytes(12, "big")))


def _chunks(source: Readable, size: int) -> Iterator[bytes]:
    """Read full chunks, and then one that is not."""
    while len(chunk := read_up_to(source, size)) == size:
        yield chunk
    yield chunk


def encrypt(key: bytes, source: Readable, target: Writable) -> None:
    """Encrypt all of `source` under a key that is used for nothing else."""
    sm4 = algorithms.SM4(key)

    def seal(number: int, chunk: bytes) -> bytes:
        encryptor = _cipher(sm4, number, len(chunk) < CHUNK_BYTES).encryptor()
        return encryptor.update(chunk) + encryptor.finalize() + encryptor.tag

    pipeline.run(_chunks(source, CHUNK_BYTES), seal, partial(write_all, target))


def decrypt(key: bytes, source: Readable, target: Writable) -> None:
    """Decrypt all of `source`, writing each chunk only once its tag has been checked."""
    sm4, full = algorithms.SM4(key), CHUNK_BYTES + TAG_BYTES

    def unseal(number: int, sealed: bytes) -> bytes:
        if len(sealed) < TAG_BYTES:
            raise _damaged()
        decryptor = _cipher(sm4, number, len(sealed) < full).decryptor()
        chunk = decryptor.update(memoryview(sealed)[:-TAG_BYTES])
        try:
            decryptor.finalize_with_tag(sealed[-TAG_BYTES:])
        except InvalidTag:
            raise _damaged() from None
        return chunk

    pipeline.run(_chunks(source, full), unseal, partial(write_all, target))


def _damaged() -> DecryptionError:
    return DecryptionError(
        "the key is right, but the envelope's content is damaged, cut short or added to; "
        "discard any output and get a fresh copy of the file"
    )
