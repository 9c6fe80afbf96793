"""Delivering a user key as the SM2 ciphertext of its uncompressed point."""

from sm9.curves.encoding import decode_point
from sm9.engines.elements import Base, centre
from sm9.engines.interface import Engine
from sm9.errors import Error, FormatError
from sm9.formats.centre import wrapped
from sm9.formats.centre.wrapped import Wrapped
from sm9.formats.keyfiles.kinds import CURVES, PUBLIC_OF
from sm9.formats.keyfiles.records import KeyRecord, fingerprint_of
from sm9.protocols.nonces import Draw
from sm9.protocols.operation import Operation, Rows
from sm9.protocols.sm2.encryption import DECRYPT, ENCRYPT
from sm9.protocols.sm9.identities import was_issued


def _wrap(
    engine: Engine, rows: Rows[Base, KeyRecord], options: None, draw: Draw
) -> list[bytes | Error]:
    points = [(recipient, b"\4" + key.value) for recipient, key in rows]
    return [
        ciphertext
        if isinstance(ciphertext, Error)
        else wrapped.write(key, ciphertext, fingerprint_of(recipient.value))
        for (recipient, key), ciphertext in zip(rows, ENCRYPT.run(engine, points, "der", draw))
    ]


def _proven(key: KeyRecord) -> KeyRecord:
    """The key's own class has checked it."""
    return key


WRAP: Operation[Base, KeyRecord, None, bytes] = Operation(
    "wrap", _wrap, _proven, ENCRYPT.bases, ENCRYPT.milliseconds
)


def unwrap(engine: Engine, d: bytes, file: Wrapped) -> KeyRecord:
    """Anyone can encrypt to the device, so what arrives is validated and checked by a pairing."""
    (raw,) = DECRYPT.run(engine, [(d, file.ciphertext)], None)
    if isinstance(raw, Error):
        raise FormatError("the wrapped key is damaged; get the file again")
    curve, public = CURVES[file.kind], centre(CURVES[PUBLIC_OF[file.kind]], file.public)
    point = decode_point(curve, raw, engine.in_g2)
    if not was_issued(engine, public, Base(curve, point), file.identity, file.hid):
        raise FormatError(
            "the wrapped key was not issued to the identity and hid, or under the master public "
            "key, that its file gives; get the file again"
        )
    return KeyRecord(file.kind, point, file.public, file.identity, file.hid)
