"""What SM9's XOR mode and SM2 share: a key stream from the KDF, as long as the message."""

from sm9 import limits
from sm9.errors import DecryptionError, FormatError, Step


def check_message(message: bytes) -> bytes:
    """Refuse a message for which a key stream cannot be made."""
    if not message:
        raise FormatError(
            "an empty message cannot be encrypted with a key stream, as the standard requires a "
            "non-zero one, though SM9's sealed values and SM4 modes take it",
            step=Step.USE_ENVELOPE,
        )
    if len(message) > limits.KDF_BYTES:
        raise FormatError(
            f"a key stream covers at most {limits.KDF_BYTES} bytes", step=Step.USE_ENVELOPE
        )
    return message


def check_c2(c2: bytes) -> None:
    if len(c2) > limits.KDF_BYTES:
        raise DecryptionError(
            f"a ciphertext with a key stream holds at most {limits.KDF_BYTES} bytes"
        )
