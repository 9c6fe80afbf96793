"""SM4 from `cryptography`, for the engines and CPUs that have no kernel for it, and padding."""

from collections.abc import Callable
from contextlib import suppress

from cryptography.exceptions import InternalError, InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from sm9.errors import EngineError, Error, FormatError

try:
    from cryptography.hazmat.decrepit.ciphers.modes import CFB, OFB
except ImportError:  # They moved there in cryptography 47.
    from cryptography.hazmat.primitives.ciphers.modes import CFB, OFB

BLOCK = 16
KEY_BYTES = 16
NONCE_BYTES = 12
TAG_BYTES = 16
TAG_LENGTHS = range(12, TAG_BYTES + 1)

# Each mode but GCM, made from its IV. ECB has none.
MODES: dict[str, Callable[[bytes], modes.CBC | modes.ECB | modes.CTR | OFB | CFB]] = {
    "sm4-cbc": modes.CBC,
    "sm4-ecb": lambda _: modes.ECB(),
    "sm4-ctr": modes.CTR,
    "sm4-ofb": OFB,
    "sm4-cfb": CFB,
}
PADDED = ("sm4-ecb", "sm4-cbc")
_PADDINGS = [bytes([count]) * count for count in range(BLOCK, 0, -1)]

UNAVAILABLE = UnsupportedAlgorithm, InternalError
"""What `cryptography` raises if OpenSSL was built without an algorithm, or is set to refuse it."""


def unsupported(name: str) -> EngineError:
    """Return the error for an algorithm that OpenSSL lacks or refuses."""
    return EngineError(
        f"the OpenSSL under the package cryptography has no {name.upper()}; install a wheel of "
        "cryptography from PyPI, which brings an OpenSSL that includes it, and run it outside "
        "FIPS mode, which forbids SM3 and SM4"
    )


def padding_for(data: bytes) -> bytes:
    """Return what PKCS#7 adds to fill `data` up to whole blocks."""
    return _PADDINGS[len(data) % BLOCK]


def pad(data: bytes) -> bytes:
    return data + _PADDINGS[len(data) % BLOCK]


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


def fits(mode: str, iv: bytes, text: bytes) -> bool:
    """Say whether an IV and a text have lengths that one of `MODES` can take."""
    return len(iv) == iv_length(mode) and not (len(text) % BLOCK and mode in PADDED)


def run_blocks(
    mode: str, key: bytes, iv: bytes, text: bytes | memoryview, decrypt: bool = False
) -> bytes:
    """Encrypt or decrypt in one of `MODES`, with no padding. These modes authenticate nothing."""
    try:
        cipher = Cipher(algorithms.SM4(key), MODES[mode](iv))
        context = cipher.decryptor() if decrypt else cipher.encryptor()
    except UNAVAILABLE:
        raise unsupported(mode) from None
    return context.update(text) + context.finalize()


def encrypt_gcm(key: bytes, nonce: bytes, message: bytes, associated: bytes) -> tuple[bytes, bytes]:
    """Return the encrypted message and its tag. A key must never meet a nonce twice."""
    try:
        encryptor = Cipher(algorithms.SM4(key), modes.GCM(nonce)).encryptor()
    except UNAVAILABLE:
        raise unsupported("sm4-gcm") from None
    if associated:
        encryptor.authenticate_additional_data(associated)
    return encryptor.update(message) + encryptor.finalize(), encryptor.tag


def decrypt_gcm(
    key: bytes, nonce: bytes, encrypted: bytes | memoryview, tag: bytes, associated: bytes
) -> bytes | None:
    """Undo `encrypt_gcm`, or return None if the tag is wrong. It may be cut to `TAG_LENGTHS`."""
    try:
        decryptor = Cipher(algorithms.SM4(key), modes.GCM(nonce, tag, TAG_LENGTHS[0])).decryptor()
    except UNAVAILABLE:
        raise unsupported("sm4-gcm") from None
    if associated:
        decryptor.authenticate_additional_data(associated)
    try:
        # In one expression, so that no traceback's frame holds unauthenticated plaintext.
        return decryptor.update(encrypted) + decryptor.finalize()
    except InvalidTag:
        return None


def _initialise() -> None:
    """Make `cryptography` set up now what it would set up on first use.

    It does so under locks, and a child that was forked meanwhile would wait for them for ever.
    """
    key, nonce = bytes(KEY_BYTES), bytes(NONCE_BYTES)
    for mode in MODES:
        with suppress(Error):
            iv = bytes(iv_length(mode))
            unpad(run_blocks(mode, key, iv, run_blocks(mode, key, iv, pad(b".")), decrypt=True))
    for associated_data in b".", b"not what was encrypted":
        with suppress(Error):
            decrypt_gcm(key, nonce, *encrypt_gcm(key, nonce, b".", b"."), associated_data)


_initialise()
