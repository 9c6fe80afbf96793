"""The payload of an envelope: SM4-GCM in chunks, each bound to its place in the file.

Every chunk but the last holds 64 KiB. The last holds less, possibly nothing, so a reader knows it
without looking ahead. The nonce is the chunk's number and whether it is the last, which exposes
any reordering, truncation or extension.
"""

import itertools

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from sm9._arguments import Readable
from sm9.errors import DecryptionError
from sm9.formats.streams import Writable, read_up_to, write_all

CHUNK_BYTES = 1 << 16
TAG_BYTES = 16


def _cipher(sm4: algorithms.SM4, number: int, last: bool) -> Cipher[modes.GCM]:
    return Cipher(sm4, modes.GCM((number << 8 | last).to_bytes(12, "big")))


def encrypt(key: bytes, source: Readable, target: Writable) -> None:
    """Encrypt all of `source` under a key that is used for nothing else."""
    sm4 = algorithms.SM4(key)
    for number in itertools.count():
        chunk = read_up_to(source, CHUNK_BYTES)
        last = len(chunk) < CHUNK_BYTES
        encryptor = _cipher(sm4, number, last).encryptor()
        write_all(target, encryptor.update(chunk) + encryptor.finalize() + encryptor.tag)
        if last:
            return


def decrypt(key: bytes, source: Readable, target: Writable) -> None:
    """Decrypt all of `source`, writing each chunk only once its tag has been checked."""
    sm4 = algorithms.SM4(key)
    for number in itertools.count():
        sealed = read_up_to(source, CHUNK_BYTES + TAG_BYTES)
        if len(sealed) < TAG_BYTES:
            raise _damaged()
        last = len(sealed) < CHUNK_BYTES + TAG_BYTES
        decryptor = _cipher(sm4, number, last).decryptor()
        chunk = decryptor.update(memoryview(sealed)[:-TAG_BYTES])
        try:
            decryptor.finalize_with_tag(sealed[-TAG_BYTES:])
        except InvalidTag:
            raise _damaged() from None
        write_all(target, chunk)
        if last:
            return


def _damaged() -> DecryptionError:
    return DecryptionError(
        "the key is right, but the envelope's content is damaged, cut short or added to; "
        "discard any output and get a fresh copy of the file"
    )
