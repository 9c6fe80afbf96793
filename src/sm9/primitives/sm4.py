"""C2 of an SM9 ciphertext in the SM4 modes: the IV, if the mode has one, then the blocks."""

import secrets
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from sm9.errors import FormatError
from sm9.primitives.padding import BLOCK, pad, unpad

try:
    from cryptography.hazmat.decrepit.ciphers.modes import CFB, OFB
except ImportError:  # They moved there in cryptography 47.
    from cryptography.hazmat.primitives.ciphers.modes import CFB, OFB

_CHAINED: dict[str, Any] = {"sm4-cbc": modes.CBC, "sm4-ofb": OFB, "sm4-cfb": CFB}
_PADDED = ("sm4-ecb", "sm4-cbc")


def _cipher(mode: str, key: bytes, iv: bytes) -> Cipher[Any]:
    return Cipher(algorithms.SM4(key), _CHAINED[mode](iv) if iv else modes.ECB())


def encrypt(mode: str, key: bytes, message: bytes) -> bytes:
    """Encrypt a message under the 16-byte key K1."""
    iv = secrets.token_bytes(BLOCK) if mode in _CHAINED else b""
    encryptor = _cipher(mode, key, iv).encryptor()
    body = encryptor.update(pad(message) if mode in _PADDED else message)
    return iv + body + encryptor.finalize()


def decrypt(mode: str, key: bytes, c2: bytes) -> bytes:
    """Decrypt C2, whose MAC the caller has checked."""
    start = BLOCK if mode in _CHAINED else 0
    if len(c2) < start or (mode in _PADDED and len(c2) % BLOCK):
        raise FormatError(f"C2 cannot be {len(c2)} bytes long in the mode {mode}")
    decryptor = _cipher(mode, key, c2[:start]).decryptor()
    message = decryptor.update(c2[start:]) + decryptor.finalize()
    return unpad(message) if mode in _PADDED else message
