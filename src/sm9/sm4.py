"""The SM4 block cipher (GB/T 32907), from the package `cryptography`.

Only the default mode, GCM, notices a changed ciphertext. The others are for other software's data.
"""

import secrets
from contextlib import suppress

from sm9.arguments import Bytes, as_bytes, as_choice
from sm9.errors import DecryptionError, FormatError
from sm9.formats import refusals
from sm9.primitives import sm4

__all__ = ["decrypt", "encrypt"]

_IV_BYTES = {
    "gcm": sm4.NONCE_BYTES,
    **{name.removeprefix("sm4-"): sm4.iv_length(name) for name in sm4.MODES},
}
_GCM_IV_BYTES = range(8, 129)


def encrypt(
    key: Bytes,
    message: Bytes,
    *,
    mode: str = "gcm",
    iv: Bytes | None = None,
    associated_data: Bytes = b"",
) -> bytes:
    """Encrypt under a 16-byte key: "gcm" (tag last), "cbc" or "ecb" (PKCS#7), "ctr", "ofb", "cfb".

    Without `iv`, a fresh one goes in front of the result. With it, none is stored, and it must
    never be used twice with one key.
    """
    key, iv, associated_data = _checked(key, mode, iv, associated_data)
    message, stored = as_bytes(message, "message"), b""
    if iv is None:
        iv = stored = secrets.token_bytes(_IV_BYTES[mode])
    if mode == "gcm":
        return stored + sm4.encrypt_gcm(key, iv, message, associated_data)
    return stored + sm4.encrypt_blocks(f"sm4-{mode}", key, iv, message)


def decrypt(
    key: Bytes,
    ciphertext: Bytes,
    *,
    mode: str = "gcm",
    iv: Bytes | None = None,
    associated_data: Bytes = b"",
) -> bytes:
    """Undo `encrypt`, given the same keywords, or raise DecryptionError."""
    key, iv, associated_data = _checked(key, mode, iv, associated_data)
    ciphertext, start = as_bytes(ciphertext, "ciphertext"), 0
    if iv is None:
        start = _IV_BYTES[mode]
        iv = ciphertext[:start]
    with suppress(DecryptionError, FormatError):
        if mode != "gcm":
            return sm4.decrypt_blocks(f"sm4-{mode}", key, iv, ciphertext[start:])
        return sm4.decrypt_gcm(key, iv, ciphertext[start:], associated_data)
    failure = DecryptionError(
        "decryption failed; check the key, the mode, the IV and any associated data, and that the "
        "ciphertext is whole and unchanged"
    )
    raise refusals.with_format_hint(failure, ciphertext)


def _checked(
    key: Bytes, mode: str, iv: Bytes | None, associated_data: Bytes
) -> tuple[bytes, bytes | None, bytes]:
    key, associated_data = as_bytes(key, "key"), as_bytes(associated_data, "associated_data")
    as_choice(mode, "mode", _IV_BYTES)
    if len(key) != sm4.KEY_BYTES:
        raise FormatError(
            f"an SM4 key is {sm4.KEY_BYTES} bytes, not {len(key)}; "
            "decode hex or base64 first, and derive a key from a password"
        )
    if associated_data and mode != "gcm":
        raise FormatError(f"the mode {mode} authenticates nothing; associated data needs gcm")
    if iv is None:
        return key, None, associated_data
    iv = as_bytes(iv, "iv")
    if mode == "gcm" and len(iv) not in _GCM_IV_BYTES:
        raise FormatError(f"the mode gcm takes an IV of 8 to 128 bytes, usually 12, not {len(iv)}")
    if mode != "gcm" and len(iv) != _IV_BYTES[mode]:
        raise FormatError(f"the mode {mode} takes an IV of {_IV_BYTES[mode]} bytes, not {len(iv)}")
    return key, iv, associated_data
