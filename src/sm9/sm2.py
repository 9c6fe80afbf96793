"""SM2 (GB/T 32918): signatures, encryption and key exchange on the recommended curve."""

from collections.abc import Iterable

from sm9 import forks
from sm9.arguments import Readable
from sm9.formats.streams import Writable
from sm9.keys.sm2 import DEFAULT_IDENTITY, PrivateKey, PublicKey

__all__ = ["DEFAULT_IDENTITY", "PrivateKey", "PublicKey", "encrypt_stream"]


def encrypt_stream(
    recipients: PublicKey | Iterable[PublicKey], source: Readable, target: Writable
) -> None:
    """Encrypt the binary file `source` into `target`, for one key or for each of several.

    `sm9.decrypt_stream` opens the result. The keys' fingerprints can be read from it without a key.
    """
    with forks.held_off():
        from sm9.envelope.streams import encrypt_stream_sm2

    encrypt_stream_sm2(recipients, source, target)
