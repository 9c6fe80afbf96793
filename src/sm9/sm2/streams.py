"""Files of any size for SM2 keys. The envelope, and with it SM4, is imported only when used."""

from collections.abc import Iterable

from sm9._arguments import Readable
from sm9.formats.streams import Writable
from sm9.sm2.keys import PublicKey


def encrypt_stream(
    recipients: PublicKey | Iterable[PublicKey], source: Readable, target: Writable
) -> None:
    """Encrypt the binary file `source` into `target`, for one key or for each of several.

    `sm9.decrypt_stream` opens the result. The keys' fingerprints can be read from it without a key.
    """
    from sm9.envelope import encrypt_stream_sm2

    encrypt_stream_sm2(recipients, source, target)
