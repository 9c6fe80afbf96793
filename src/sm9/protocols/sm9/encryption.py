"""SM9 public-key encryption: a KEM key K1 ‖ K2, then C2 under K1 and the MAC C3 under K2.

The MAC covers neither the mode nor the message's length. Changing EnType between the SM4 modes
keeps it valid, so a receiver who names no mode is given only `xor` and `sm4-cbc`: those two take
K2 from different places in the key stream, and cannot pass for each other.
"""

import hmac
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sm9.arguments import (
    as_bytes,
    as_choice,
    as_fields,
    as_identity,
    as_integer,
    check_stream_c2,
    check_stream_message,
)
from sm9.curves.parameters import G1
from sm9.engines.elements import IDENTITY, Base
from sm9.engines.interface import Column, Engine
from sm9.errors import DecryptionError, Error, FormatError, Step
from sm9.formats.messages.sm9_messages import (
    MODES,
    Ciphertext,
    decode_ciphertext,
    encode_ciphertext,
)
from sm9.primitives import sm3, sm4
from sm9.primitives.hashing import is_zero, resume, xor
from sm9.protocols.columns import decoded
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Cost, Operation
from sm9.protocols.sm9 import kem
from sm9.protocols.sm9.identities import no_key_exists
from sm9.protocols.sm9.kem import Receiver

_K2_BYTES = 32
_OPENED_UNASKED = ("xor", "sm4-cbc")

MACS: dict[str, Callable[[bytes, bytes], bytes]] = {
    "standard": lambda key, c2: resume(c2, key).digest(),
    "gmssl": lambda key, c2: hmac.new(key, c2, sm3).digest(),
}

Addressed = tuple[bytes, bytes]
"""An identity and a message."""
Pinned = tuple[bytes, str | None, int | None]
"""A ciphertext, and what its receiver knows of its mode and of the message's length."""


class Options(NamedTuple):
    hid: int
    mode: str
    format: str
    mac: str


def _klen(mode: str, text: bytes) -> int:
    return (len(text) if mode == "xor" else sm4.KEY_BYTES) + _K2_BYTES


def _decipher(mode: str, k1: bytes, c2: bytes) -> bytes | None:
    try:
        return xor(c2, k1) if mode == "xor" else sm4.decrypt(mode, k1, c2)
    except FormatError:
        return None


def _reads_as_ecb(k1: bytes, c2: bytes) -> bool:
    """Say whether an `xor` C2 is a valid block of ECB too, as one in 256 of 16 bytes is."""
    return len(c2) == sm4.BLOCK and _decipher("sm4-ecb", k1, c2) is not None


def _check_addressed(item: object) -> Addressed:
    identity, message = as_fields(item, "identity", "message")
    return as_identity(identity), as_bytes(message, "message")


_Outgoing = tuple[Base, bytes, bytes, int]
"""The master public key, the identity, the message and klen."""


def _read_message(public: Base, item: Addressed, options: Options) -> _Outgoing:
    identity, message = item
    if options.mode == "xor":
        check_stream_message(message)
    return public, identity, message, _klen(options.mode, message)


def _encrypt(
    engine: Engine, rows: Sequence[_Outgoing], options: Options, draw: Draw
) -> Iterable[tuple[bytes, bytes]]:
    """GB/T 38635.2, encryption."""
    publics, identities, _, klen = zip(*rows)
    c1, z = kem.send(engine, publics, identities, options.hid, draw)  # A1 to A5
    return zip(c1, engine.kdf(z, klen))  # A6: K = KDF(C1 ‖ w ‖ ID, klen)


def _write_ciphertext(
    row: _Outgoing, computed: tuple[bytes, bytes], options: Options
) -> bytes | Error | None:
    (_, identity, message, _), (c1, k), (_, mode, format, mac) = row, computed, options
    if c1 == IDENTITY[G1]:
        return no_key_exists(identity)
    k1, k2 = k[:-_K2_BYTES], k[-_K2_BYTES:]
    if mode == "xor":
        c2 = xor(message, k1)  # A6: C2 = M ⊕ K1
    elif message or mode in sm4.PADDED:
        c2 = sm4.encrypt(mode, k1, message)  # A6: C2 = Enc(K1, M)
    else:
        # C2 is the IV alone. If that reads as ECB, `decrypt` never takes it for `xor`.
        c2 = sm4.encrypt("sm4-ecb", k1, b"")
    if is_zero(k1) or (mode == "xor" and _reads_as_ecb(k1, c2)):
        return None
    c3 = MACS[mac](k2, c2)  # A7: C3 = MAC(K2, C2)
    return encode_ciphertext(Ciphertext(mode, c1, c3, c2), format)  # A8


ENCRYPT: Operation[Base, Addressed, Options, bytes] = Operation(
    "encrypt",
    _check_addressed,
    _read_message,
    _encrypt,
    _write_ciphertext,
    kem.sender_bases,
    Cost(280, 58),
)


def _check_pinned(ciphertext: object, mode: object = None, length: object = None) -> Pinned:
    return (
        as_bytes(ciphertext, "ciphertext"),
        None if mode is None else as_choice(mode, "mode", MODES),
        None if length is None else as_integer(length, "length", 0, 1 << 63),
    )


def _mode_of(recorded: str | None, given: str | None) -> str | None:
    """Return the mode, if EnType or the receiver says which it is."""
    if given is None and recorded not in (None, *_OPENED_UNASKED):
        raise DecryptionError(
            f"the ciphertext's EnType says {recorded}, which is opened only when asked for, as "
            "anyone can change EnType without breaking the MAC",
            step=Step.GIVE_MODE,
        )
    if given is not None and recorded not in (None, given):
        raise DecryptionError(
            f"the ciphertext's EnType says {recorded}, but the mode given is {given}; check which "
            "mode the sender chose"
        )
    return recorded or given


_Incoming = tuple[Receiver, bytes, int, Ciphertext, int | None]
"""The key, C1, klen, the ciphertext with its mode if that is known, and the pinned length."""


def _read_ciphertext(key: Receiver, item: Pinned, options: None) -> _Incoming:
    data, given, length = item
    recorded, c1, c3, c2 = decoded(decode_ciphertext, kem.failure, data)  # B1: C1 is in G1
    mode = _mode_of(recorded, given)
    if mode in (None, "xor"):
        check_stream_c2(c2)
        # Before the MAC, so that not even the time says whether a shortened C2 passes it.
        if length not in (None, len(c2)):
            raise kem.failure()
    return key, c1, _klen(mode or "xor", c2), Ciphertext(mode, c1, c3, c2), length


def _decrypt(engine: Engine, rows: Sequence[_Incoming], options: None, draw: Draw) -> Column:
    """GB/T 38635.2, decryption."""
    keys, c1, klen, _, _ = zip(*rows)
    z = kem.receive(engine, keys, c1)  # B2
    return engine.kdf(z, klen)  # B3: K' = K1' ‖ K2'


def _write_message(row: _Incoming, k: bytes, options: None) -> bytes | Error:
    """Either MAC will do, and so will a zero K1, which peers write."""
    _, _, _, (mode, _, c3, c2), length = row
    k1, k2 = k[:-_K2_BYTES], k[-_K2_BYTES:]
    # B4 comes first here: u = MAC(K2', C2) must be C3 before anything is deciphered.
    for mac in MACS.values():
        if hmac.compare_digest(mac(k2, c2), c3):
            break
    else:
        return kem.failure()
    if mode is None and length is None and _reads_as_ecb(k1, c2):
        return DecryptionError(
            "this raw ciphertext is valid both as xor and as one block of sm4-ecb",
            step=Step.GIVE_MODE,
        )
    message = _decipher(mode or "xor", k1, c2)  # B3: M' = C2 ⊕ K1', or Dec(K1', C2)
    if message is None or length not in (None, len(message)):
        return kem.failure()
    return message  # B5


DECRYPT: Operation[Receiver, Pinned, None, bytes] = Operation(
    "decrypt",
    _check_pinned,
    _read_ciphertext,
    _decrypt,
    _write_message,
    kem.receiver_bases,
    Cost(1550, 166),
)
