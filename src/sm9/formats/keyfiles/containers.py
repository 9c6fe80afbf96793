"""The outer DER of a key: telling the layouts apart; PKCS#8, SPKI and certificates."""

from types import ModuleType
from typing import Any

from sm9.errors import FormatError
from sm9.formats import der
from sm9.formats.der import BIT_STRING, INTEGER, OCTET_STRING, SEQUENCE
from sm9.formats.keyfiles import asn1, sm2_keys, sm9_keys
from sm9.formats.keyfiles.kinds import SM2_KINDS
from sm9.formats.keyfiles.records import KeyRecord


def layout_of(data: bytes) -> str:
    """Name the layout of a key's SEQUENCE from the tags of its fields."""
    try:
        tags = der.field_tags(data)
    except FormatError as error:
        raise FormatError(f"{error}; check that the key was copied whole and unchanged") from None
    if tags in ([BIT_STRING], [BIT_STRING, BIT_STRING], [INTEGER, BIT_STRING]):
        return "sequence"
    if tags == [SEQUENCE, OCTET_STRING]:
        return "pkcs8-encrypted"
    if tags[:3] == [INTEGER, SEQUENCE, OCTET_STRING]:
        return "pkcs8"
    if tags[:2] == [INTEGER, OCTET_STRING]:
        return "sec1"
    if tags == [SEQUENCE, BIT_STRING]:
        return "spki"
    if tags == [SEQUENCE, SEQUENCE, BIT_STRING]:
        return "x509"
    raise FormatError("this is DER, but not an SM9 or SM2 key; check which file was given")


def _family(algorithm: Any) -> ModuleType:
    oid = str(algorithm["oid"])
    for family in (sm9_keys, sm2_keys):
        if oid in family.OIDS:
            return family
    raise FormatError(f"the key is for another algorithm (OID {oid}) than SM9 or SM2")


def read(data: bytes, layout: str) -> KeyRecord:
    """Read an unencrypted key. A certificate only yields its key, and is not verified."""
    if layout == "sequence":
        return sm9_keys.read_sequence(data)
    if layout == "sec1":
        return sm2_keys.read_sec1(data)
    if layout == "pkcs8":
        info = asn1.decode(data, asn1.PRIVATE_KEY_INFO, "the PKCS#8 key")
        if int(info["version"]) != 0:
            raise FormatError("the PKCS#8 key's version is not 0; the file may be damaged")
        return _family(info["algorithm"]).read_private(info["algorithm"], bytes(info["key"]))
    if layout == "x509":
        info = asn1.decode(data, asn1.CERTIFICATE, "the certificate")["signed"]["key"]
    else:
        info = asn1.decode(data, asn1.PUBLIC_KEY_INFO, "the public key")
    return _family(info["algorithm"]).read_public(info["algorithm"], info["key"])


def write_pkcs8(record: KeyRecord, dialect: str) -> bytes:
    """Write a PrivateKeyInfo."""
    if record.kind in SM2_KINDS:
        algorithm, content = sm2_keys.algorithm(), sm2_keys.write_sec1(record)
    else:
        algorithm, content = sm9_keys.write_private(record, dialect)
    info = asn1.build(asn1.PRIVATE_KEY_INFO, version=0, algorithm=algorithm, key=content)
    return asn1.encode(info)


def write_spki(record: KeyRecord) -> bytes:
    """Write a SubjectPublicKeyInfo."""
    is_sm2 = record.kind in SM2_KINDS
    algorithm = sm2_keys.algorithm() if is_sm2 else sm9_keys.public_algorithm(record.kind)
    point = asn1.point_bits(record.value)
    return asn1.encode(asn1.build(asn1.PUBLIC_KEY_INFO, algorithm=algorithm, key=point))
