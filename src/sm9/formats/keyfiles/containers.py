"""The table of the layouts that name their kind of key; PKCS#8, SPKI and certificates."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from sm9.errors import FormatError, PasswordError
from sm9.formats import blobs, der, refusals
from sm9.formats.der import BIT_STRING, INTEGER, OCTET_STRING, OID, SEQUENCE
from sm9.formats.keyfiles import asn1, ber, gmssl2_keys, points, sm2_keys, sm9_keys
from sm9.formats.keyfiles.asn1 import Algorithm
from sm9.formats.keyfiles.kinds import PUBLIC_OF, SCALAR_LIMITS, SM2_KINDS
from sm9.formats.keyfiles.records import KeyRecord
from sm9.formats.layouts import Layout, sequence

# What may follow the key in RFC 5958's OneAsymmetricKey, whose version 2 is written as 1.
_ATTRIBUTES, _PUBLIC_KEY = 0xA0, 0x81
_PKCS8_ENDINGS = {
    b"\0": [(), (_ATTRIBUTES,)],
    b"\1": [(), (_ATTRIBUTES,), (_PUBLIC_KEY,), (_ATTRIBUTES, _PUBLIC_KEY)],
}
_POINT_LENGTHS = (33, 65, 129)


class _Family(NamedTuple):
    read_private: Callable[[Algorithm, bytes], KeyRecord]
    read_public: Callable[[Algorithm, bytes], KeyRecord]


_FAMILIES = {
    **dict.fromkeys(sm9_keys.OIDS, _Family(sm9_keys.read_private, sm9_keys.read_public)),
    **dict.fromkeys(sm2_keys.OIDS, _Family(sm2_keys.read_private, sm2_keys.read_public)),
}


def _family(algorithm: Algorithm) -> _Family:
    if algorithm.oid not in _FAMILIES:
        raise FormatError(f"the key is for another algorithm (OID {algorithm.oid}) than SM9 or SM2")
    return _FAMILIES[algorithm.oid]


def _public_point(bits: bytes) -> bytes:
    """Return the encoded point in a BIT STRING, which some writers put inside another."""
    point = der.decode_bits(bits)
    if point[:1] == b"\x03" and len(point) not in _POINT_LENGTHS:
        return der.decode_bits(der.decode(point, BIT_STRING))
    return point


def _read_pkcs8(data: bytes) -> KeyRecord:
    ending = der.field_tags(data)[3:]
    fields = der.decode_sequence(data, INTEGER, SEQUENCE, OCTET_STRING, *ending)
    if ending not in _PKCS8_ENDINGS.get(fields[0], []):
        raise FormatError("the PKCS#8 key has an unknown version or field; it may be damaged")
    algorithm = Algorithm.decode(fields[1])
    record = _family(algorithm).read_private(algorithm, fields[2])
    if _PUBLIC_KEY not in ending:
        return record
    public = points.read(PUBLIC_OF[record.kind], _public_point(fields[-1]))
    if record.public not in (None, public):
        raise FormatError("the PKCS#8 key holds two different public keys; the file is damaged")
    return dataclasses.replace(record, public=public)


def _read_spki(data: bytes) -> KeyRecord:
    identifier, bits = der.decode_sequence(data, SEQUENCE, BIT_STRING)
    algorithm = Algorithm.decode(identifier)
    return _family(algorithm).read_public(algorithm, _public_point(bits))


def _read_certificate(data: bytes) -> KeyRecord:
    """Return a certificate's key. Nothing is verified."""
    if request := refusals.named(data):  # A request has the same three fields.
        raise request
    return _read_spki(
        bytes(asn1.decode(data, asn1.CERTIFICATE, "the certificate")["signed"]["key"])
    )


def _read_locked(data: bytes) -> KeyRecord:
    raise PasswordError("the key is encrypted; give its password")


def _is_sec1(data: bytes, tags: der.Tags) -> bool:
    """Its first field is a version, of one byte, where GmSSL 2's signature has h."""
    return tags[:2] == (INTEGER, OCTET_STRING) and der.decode(data, SEQUENCE)[1] == 1


ENCRYPTED = Layout("pkcs8-encrypted", sequence(SEQUENCE, OCTET_STRING), _read_locked)
_GMSSL2 = (OID, OID, OID, OCTET_STRING)
LAYOUTS = [
    Layout("pkcs8", sequence(INTEGER, SEQUENCE, OCTET_STRING, more=True), _read_pkcs8),
    ENCRYPTED,
    Layout("spki", sequence(SEQUENCE, BIT_STRING), _read_spki),
    Layout("x509", sequence(SEQUENCE, SEQUENCE, BIT_STRING), _read_certificate),
    Layout("sec1", _is_sec1, sm2_keys.read_sec1),
    Layout("sequence", sequence(INTEGER, BIT_STRING), sm9_keys.read_master),
    Layout("sequence", sequence(BIT_STRING), sm9_keys.read_master_public),
    Layout("sequence", sequence(BIT_STRING, BIT_STRING), sm9_keys.read_user),
    Layout("gmssl2", sequence(*_GMSSL2, INTEGER), gmssl2_keys.read_master),
    Layout("gmssl2", sequence(*_GMSSL2), gmssl2_keys.read_master_public),
    Layout("gmssl2", sequence(*_GMSSL2, *[OCTET_STRING] * 3), gmssl2_keys.read_user),
    Layout("skf", lambda data, _: blobs.is_key(data, 1), sm2_keys.read_private_blob),
    Layout("skf", lambda data, _: blobs.is_key(data, 2), sm2_keys.read_public_blob),
]


def recognise(data: bytes) -> tuple[Layout[KeyRecord], bytes]:
    """Return the layout of a key that is not bare, and the bytes for its `read`."""
    tags: der.Tags = ()
    if data[:1] == b"\x30":
        data = ber.to_der(data)
        tags = der.field_tags(data)
    for layout in LAYOUTS:
        if layout.fits(data, tags):
            return layout, data
    raise refusals.named(data) or FormatError(
        "this is DER, but not an SM9 or SM2 key; check which file was given"
    )


def is_container(data: bytes) -> bool:
    """Say whether `data` has the structure of a key, whatever is in its fields."""
    try:
        recognise(data)
    except FormatError:
        return False
    return True


def read_decrypted(data: bytes) -> KeyRecord:
    """Read what a password protected, which can only be PKCS#8, and leave nothing to fail later."""
    record = _read_pkcs8(ber.to_der(data))
    if record.kind in SCALAR_LIMITS:
        points.public_of(record)
    return record


def write_pkcs8(record: KeyRecord, dialect: str) -> bytes:
    """Write a PrivateKeyInfo."""
    if record.kind in SM2_KINDS:
        algorithm, content = sm2_keys.ALGORITHM, sm2_keys.write_sec1(record)
    else:
        algorithm, content = sm9_keys.write_private(record, dialect)
    version = b"\x02\x01\x00"
    return der.encode_sequence(version, algorithm.encode(), der.encode(OCTET_STRING, content))


def write_spki(record: KeyRecord) -> bytes:
    """Write a SubjectPublicKeyInfo."""
    is_sm2 = record.kind in SM2_KINDS
    algorithm = sm2_keys.ALGORITHM if is_sm2 else sm9_keys.public_algorithm(record.kind)
    return der.encode_sequence(algorithm.encode(), der.encode_bits(b"\x04" + record.value))
