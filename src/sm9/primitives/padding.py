"""PKCS#7 padding to the 16-byte blocks of SM4 and AES."""

from cryptography.hazmat.primitives.padding import PKCS7

from sm9.errors import FormatError

BLOCK = 16


def pad(data: bytes) -> bytes:
    """Fill `data` up to whole blocks."""
    padder = PKCS7(8 * BLOCK).padder()
    return padder.update(data) + padder.finalize()


def unpad(data: bytes, block: int = BLOCK) -> bytes:
    """Check the padding and take it off."""
    unpadder = PKCS7(8 * block).unpadder()
    try:
        return unpadder.update(data) + unpadder.finalize()
    except ValueError:
        raise FormatError("the padding is wrong") from None
