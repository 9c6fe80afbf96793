"""SM9 public-key encryption: a KEM key K1 ‖ K2, then C2 under K1 and the MAC C3 under K2.

The MAC covers neither the mode nor the message's length. In `xor`, K2 follows K1 in one stream, so
whoever knows 32 bytes of a message can cut the ciphertext off before them and alter the rest. And
changing EnType between the other modes keeps the MAC valid. So a receiver who gives neither a mode
nor a length opens only `sm4-cbc` in DER.
"""

import hmac
import os
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from operator import add, itemgetter
from typing import NamedTuple

from sm9.arguments import check_stream_c2
from sm9.curves import G1
from sm9.engines import IDENTITY, Base, Column, Engine
from sm9.errors import DecryptionError, Error, FormatError, Step
from sm9.formats.messages.sm9_messages import decode_ciphertext, encode_ciphertext
from sm9.primitives import sm3, sm4
from sm9.primitives.hashing import is_zero
from sm9.protocols.columns import columns_of, new_row, xor_columns
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Cost, Operation
from sm9.protocols.sm9 import kem
from sm9.protocols.sm9.identities import PrivatePoint, no_key_exists
from sm9.protocols.sm9.sealing import looks_sealed

_K2_BYTES = 32
_K1, _K2 = itemgetter(slice(-_K2_BYTES)), itemgetter(slice(-_K2_BYTES, None))
_INFINITY = IDENTITY[G1]


def _standard_mac(engine: Engine, k: Column, c2: Column) -> Column:
    """Return Hash(C2 ‖ K2)."""
    return engine.sm3([*map(add, c2, map(_K2, k))])


def _hmac(k: bytes, c2: bytes) -> bytes:
    return hmac.new(_K2(k), c2, sm3).digest()


def _gmssl_mac(engine: Engine, k: Column, c2: Column) -> Column:
    return [*map(_hmac, k, c2)]


MACS: dict[str, Callable[[Engine, Column, Column], Column]] = {
    "standard": _standard_mac,
    "gmssl": _gmssl_mac,
}

Addressed = tuple[bytes, bytes]
"""An identity and a message."""


class Pins(NamedTuple):
    """The values that a receiver fixes in advance, because the MAC does not cover them."""

    mode: str | None = None
    length: int | None = None
    """The length of the message."""
    iv: bytes = b""
    """An IV that the sender left out of C2."""


class EncryptOptions(NamedTuple):
    hid: int
    mode: str
    format: str
    mac: str


def _klen(mode: str, text: bytes) -> int:
    return (len(text) if mode == "xor" else sm4.KEY_BYTES) + _K2_BYTES


def _encipher(engine: Engine, mode: str, k1: Column, messages: Column) -> Column:
    """Return C2 = M ⊕ K1, or IV ‖ Enc(K1, M)."""
    if mode == "xor":
        return xor_columns(engine, messages, k1)
    size = sm4.iv_length(mode)
    ivs = map(os.urandom, repeat(size))
    texts = map(sm4.pad, messages) if mode in sm4.PADDED else messages
    return [*map(engine.encrypt_blocks, repeat(mode), k1, ivs, texts, repeat(size))]


def _decipher(engine: Engine, mode: str, k1: bytes, c2: bytes) -> bytes | None:
    """Return M' = C2 ⊕ K1', or Dec(K1', C2); None if the length or the padding is wrong."""
    if mode == "xor":
        return engine.xor(c2, k1)
    start = sm4.iv_length(mode)
    if not sm4.fits(mode, iv := c2[:start], c2):
        return None
    try:
        return engine.decrypt_blocks(
            mode, k1, iv, c2, start, sm4.unpad if mode in sm4.PADDED else bytes
        )
    except FormatError:
        return None


def _encrypt(
    engine: Engine,
    publics: Sequence[Base],
    rows: Sequence[Addressed],
    options: EncryptOptions,
    draw: Draw,
) -> Iterable[tuple[bytes, bytes, bytes, bytes]]:
    """GB/T 38635.2, encryption."""
    identities, messages = columns_of(rows)
    c1, z = kem.send(engine, publics, identities, options.hid, draw)  # A1 to A5
    klen = [*map(_klen, repeat(options.mode), messages)]
    k = engine.kdf(z, klen)  # A6: K1 ‖ K2 = KDF(C1 ‖ w ‖ ID, klen)
    k1 = [*map(_K1, k)]
    c2 = _encipher(engine, options.mode, k1, messages)  # A6
    c3 = MACS[options.mac](engine, k, c2)  # A7: C3 = MAC(K2, C2)
    return zip(k1, c1, c3, c2)


def _write_ciphertext(
    row: Addressed, computed: tuple[bytes, bytes, bytes, bytes], options: EncryptOptions
) -> bytes | Error | None:
    (identity, _), (k1, c1, c3, c2) = row, computed
    if c1 == _INFINITY:
        return no_key_exists(identity)
    if is_zero(k1):  # A6 draws again.
        return None
    return encode_ciphertext((options.mode, c1, c3, c2), options.format)  # A8


ENCRYPT: Operation[Base, Addressed, EncryptOptions, bytes] = Operation(
    None, _encrypt, _write_ciphertext, Cost(280, 58), kem.sender_bases
)


def _mode_of(recorded: str | None, pins: Pins) -> str:
    """Return the mode in which to decrypt, given the one in EnType if the layout is DER."""
    if (given := pins.mode) is not None:
        if recorded not in (None, given):
            raise DecryptionError(
                f"the ciphertext's EnType says {recorded}, but the mode given is {given}; give the "
                "sender's mode, or have the sender choose yours"
            )
        return given
    likely = recorded or "xor"
    if likely == "sm4-cbc" or (likely == "xor" and pins.length is not None):
        return likely
    cause = (
        f"the ciphertext's EnType says {recorded}, a mode that is opened only when asked for, as "
        "the standard's MAC does not keep others from changing it"
        if recorded
        else "a raw ciphertext does not record its mode, which is most often xor"
    )
    raise DecryptionError(cause, step=Step.ADD_MODE, suggested=likely)


class _Incoming(NamedTuple):
    c1: bytes
    c3: bytes
    c2: bytes
    mode: str
    pins: Pins


def _read_ciphertext(item: tuple[bytes, Pins], options: object) -> _Incoming:
    data, pins = item
    try:
        recorded, c1, c3, c2 = decode_ciphertext(data)  # B1: C1 is in G1
    except FormatError:
        if looks_sealed(data):
            raise DecryptionError("this looks like a sealed value; use unseal") from None
        raise
    if (mode := _mode_of(recorded, pins)) == "xor":
        check_stream_c2(c2)
        # Check the length before the MAC, so that timing cannot show whether a cut C2 passes.
        if pins.length not in (None, len(c2)):
            raise kem.failure()
    return new_row(_Incoming, (c1, c3, c2, mode, pins))


def _open(engine: Engine, row: _Incoming, k: bytes, u: bytes) -> bytes | None:
    """Return M' if C3 is the standard's MAC or GmSSL's.

    Unlike B3, this accepts a K1 of all zeros, because other implementations write such ciphertexts.
    """
    if hmac.compare_digest(u, row.c3) or hmac.compare_digest(_hmac(k, row.c2), row.c3):
        return _decipher(engine, row.mode, k[:-_K2_BYTES], row.pins.iv + row.c2)
    return None


def _decrypt(
    engine: Engine,
    keys: Sequence[PrivatePoint],
    rows: Sequence[_Incoming],
    options: object,
    draw: Draw,
) -> list[bytes | None]:
    """GB/T 38635.2, decryption. B4 comes early, so that nothing is deciphered unless u = C3."""
    c1, _, c2, modes, _ = columns_of(rows)
    z = kem.receive(engine, keys, c1)  # B2
    k = engine.kdf(z, [*map(_klen, modes, c2)])  # B3: K' = K1' ‖ K2'
    u = _standard_mac(engine, k, c2)  # B4: u = MAC(K2', C2)
    return [*map(_open, repeat(engine), rows, k, u)]  # Check u = C3 (B4), then get M' (B3).


def _write_message(row: _Incoming, message: bytes | None, options: object) -> bytes | Error:
    if message is None or row.pins.length not in (None, len(message)):
        return kem.failure()
    return message  # B5


DECRYPT: Operation[PrivatePoint, tuple[bytes, Pins], object, bytes] = Operation(
    _read_ciphertext,
    _decrypt,
    _write_message,
    Cost(1550, 166),
    kem.receiver_bases,
    malformed=kem.failure,
)
