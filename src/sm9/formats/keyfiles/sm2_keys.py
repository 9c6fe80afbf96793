"""The DER layouts of SM2 keys: SEC 1, alone or as the content of PKCS#8, and the curve's name."""

from typing import Any

from sm9.curves.encoding import decode_point, encode_point
from sm9.curves.parameters import SM2
from sm9.errors import FormatError
from sm9.formats.keyfiles import asn1
from sm9.formats.keyfiles.records import KeyRecord, Kind

_EC_PUBLIC_KEY, _CURVE = "1.2.840.10045.2.1", "1.2.156.10197.1.301"
# The curve's OID, which is also that of SM2 as a whole, is accepted as the algorithm.
OIDS = (_EC_PUBLIC_KEY, _CURVE)

_PRIME_FIELD = "1.2.840.10045.1.1"


def _is_sm2(curve: Any) -> bool:
    a, b = (int.from_bytes(bytes(curve["equation"][name]), "big") for name in "ab")
    generators = [encode_point(SM2, SM2.generator, compressed) for compressed in (False, True)]
    return (
        str(curve["field"]["oid"]) == _PRIME_FIELD
        and (int(curve["field"]["prime"]), a, b) == (SM2.p, SM2.a % SM2.p, SM2.b)
        and bytes(curve["generator"]) in generators
        and int(curve["order"]) == SM2.order
        and (not curve["cofactor"].isValue or int(curve["cofactor"]) == 1)
    )


def _check_curve(curve: Any) -> None:
    value = curve.getComponent()
    if curve.getName() == "explicit":
        if not _is_sm2(value):
            raise FormatError("the key spells out a curve that is not SM2's; use an SM2 key")
    elif str(value) != _CURVE:
        raise FormatError(f"the key is on another curve (OID {value}) than SM2's; use an SM2 key")


def _check_algorithm(algorithm: Any) -> None:
    _check_curve(asn1.decode(asn1.parameters_of(algorithm), asn1.EC_CURVE, "the key's curve"))


def read_sec1(data: bytes) -> KeyRecord:
    """Read an ECPrivateKey."""
    key = asn1.decode(data, asn1.EC_PRIVATE_KEY, "the SM2 private key")
    if key["curve"].isValue:
        _check_curve(key["curve"])
    scalar = bytes(key["scalar"]).lstrip(b"\0")
    if int(key["version"]) != 1 or len(scalar) > 32:
        raise FormatError("the SM2 private key has a wrong version, or a scalar of over 32 bytes")
    public = decode_point(SM2, asn1.from_bits(key["public"])) if key["public"].isValue else None
    return KeyRecord(Kind.SM2_PRIVATE, scalar.rjust(32, b"\0"), public)


def read_private(algorithm: Any, content: bytes) -> KeyRecord:
    """Read the content of a PKCS#8 key."""
    _check_algorithm(algorithm)
    return read_sec1(content)


def read_public(algorithm: Any, bits: Any) -> KeyRecord:
    """Read the content of a SubjectPublicKeyInfo."""
    _check_algorithm(algorithm)
    return KeyRecord(Kind.SM2_PUBLIC, decode_point(SM2, asn1.from_bits(bits)))


def write_sec1(record: KeyRecord) -> bytes:
    """Write an ECPrivateKey with both its optional fields, since GmSSL needs them."""
    public = None if record.public is None else asn1.point_bits(record.public)
    key = asn1.build(asn1.EC_PRIVATE_KEY, version=1, scalar=record.value, public=public)
    key["curve"]["named"] = _CURVE
    return asn1.encode(key)


def algorithm() -> Any:
    """Return the algorithm of a PKCS#8 key or a SubjectPublicKeyInfo."""
    return asn1.algorithm(_EC_PUBLIC_KEY, asn1.encode(asn1.OID.clone(_CURVE)))
