"""SM4 from `cryptography`: C2 of an SM9 ciphertext, and GCM."""

import secrets
from collections.abc import Callable
from contextlib import suppress

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from sm9.errors import DecryptionError, EngineError, Error, FormatError

try:
    from cryptography.hazmat.decrepit.ciphers.modes import CFB, OFB
except ImportError:  # They moved there in cryptography 47.
    from cryptography.hazmat.primitives.ciphers.modes import CFB, OFB

BLOCK = 16
KEY_BYTES = 16
NONCE_BYTES = 12
TAG_BYTES = 16

# Each mode but GCM, made from its IV. ECB has none.
MODES: dict[str, Callable[[bytes], modes.CBC | modes.ECB | modes.CTR | OFB | CFB]] = {
    "sm4-cbc": modes.CBC,
    "sm4-ecb": lambda _: modes.ECB(),
    "sm4-ctr": modes.CTR,
    "sm4-ofb": OFB,
    "sm4-cfb": CFB,
}
PADDED = ("sm4-ecb", "sm4-cbc")


def unsupported(name: str) -> EngineError:
    """Return the error for an algorithm that OpenSSL was built without."""
    return EngineError(
        f"the OpenSSL under the package cryptography has no {name.upper()}; install a wheel of "
        "cryptography from PyPI, which brings an OpenSSL that includes it"
    )


def pad(data: bytes) -> bytes:
    """Fill `data` up to whole blocks, by PKCS#7."""
    padder = PKCS7(8 * BLOCK).padder()
    return padder.update(data) + padder.finalize()


def unpad(data: bytes, block: int = BLOCK) -> bytes:
    """Check the padding and take it off."""
    unpadder = PKCS7(8 * block).unpadder()
    try:
        return unpadder.update(data) + unpadder.finalize()
    except ValueError:
        raise FormatError("the padding is wrong") from None


def iv_length(mode: str) -> int:
    """Return the length of the IV of one of `MODES`."""
    return 0 if mode == "sm4-ecb" else BLOCK


def encrypt_blocks(mode: str, key: bytes, iv: bytes, message: bytes) -> bytes:
    """Encrypt a message in one of `MODES`, with PKCS#7 padding where the mode needs any."""
    try:
        encryptor = Cipher(algorithms.SM4(key), MODES[mode](iv)).encryptor()
    except UnsupportedAlgorithm:
        raise unsupported(mode) from None
    return encryptor.update(pad(message) if mode in PADDED else message) + encryptor.finalize()


def decrypt_blocks(mode: str, key: bytes, iv: bytes, blocks: bytes) -> bytes:
    """Undo `encrypt_blocks`. These modes authenticate nothing."""
    if len(iv) != iv_length(mode) or (mode in PADDED and len(blocks) % BLOCK):
        raise FormatError(f"a ciphertext in the mode {mode} cannot be that many bytes long")
    try:
        decryptor = Cipher(algorithms.SM4(key), MODES[mode](iv)).decryptor()
    except UnsupportedAlgorithm:
        raise unsupported(mode) from None
    message = decryptor.update(blocks) + decryptor.finalize()
    return unpad(message) if mode in PADDED else message


def encrypt(mode: str, key: bytes, message: bytes) -> bytes:
    """Return C2 under the key K1: a fresh IV, if the mode has one, then the blocks."""
    iv = secrets.token_bytes(iv_length(mode))
    return iv + encrypt_blocks(mode, key, iv, message)


def decrypt(mode: str, key: bytes, c2: bytes) -> bytes:
    """Decrypt C2, whose MAC the caller has checked."""
    start = iv_length(mode)
    return decrypt_blocks(mode, key, c2[:start], c2[start:])


def encrypt_gcm(key: bytes, nonce: bytes, message: bytes, associated_data: bytes = b"") -> bytes:
    """Return the encrypted message and then its tag. A key must never meet a nonce twice."""
    try:
        encryptor = Cipher(algorithms.SM4(key), modes.GCM(nonce)).encryptor()
    except UnsupportedAlgorithm:
        raise unsupported("sm4-gcm") from None
    if associated_data:
        encryptor.authenticate_additional_data(associated_data)
    return encryptor.update(message) + encryptor.finalize() + encryptor.tag


def decrypt_gcm(key: bytes, nonce: bytes, sealed: bytes, associated_data: bytes = b"") -> bytes:
    """Undo `encrypt_gcm`, or raise DecryptionError."""
    if len(sealed) >= TAG_BYTES:
        try:
            decryptor = Cipher(algorithms.SM4(key), modes.GCM(nonce)).decryptor()
        except UnsupportedAlgorithm:
            raise unsupported("sm4-gcm") from None
        if associated_data:
            decryptor.authenticate_additional_data(associated_data)
        try:
            # In one expression, so that no traceback's frame holds unauthenticated plaintext.
            return decryptor.update(memoryview(sealed)[:-TAG_BYTES]) + decryptor.finalize_with_tag(
                sealed[-TAG_BYTES:]
            )
        except InvalidTag:
            pass
    raise DecryptionError(
        "decryption failed; check the key and the associated data, and that the data is whole "
        "and unchanged"
    )


def _initialise() -> None:
    """Make `cryptography` set up now what it would set up on first use.

    It does so under locks, and a child that was forked meanwhile would wait for them for ever.
    """
    key, nonce = bytes(KEY_BYTES), bytes(NONCE_BYTES)
    for mode in MODES:
        with suppress(Error):
            decrypt(mode, key, encrypt(mode, key, b"."))
    for associated_data in b".", b"not what was encrypted":
        with suppress(Error):
            decrypt_gcm(key, nonce, encrypt_gcm(key, nonce, b".", b"."), associated_data)


_initialise()
