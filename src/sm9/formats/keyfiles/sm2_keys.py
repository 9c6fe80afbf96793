"""The layouts of SM2 keys: SEC 1, alone or as the content of PKCS#8, and the blobs of devices."""

from sm9.curves.encoding import encode_point
from sm9.curves.parameters import SM2
from sm9.errors import FormatError
from sm9.formats import blobs, der
from sm9.formats.keyfiles import asn1, ber, points
from sm9.formats.keyfiles.asn1 import Algorithm
from sm9.formats.keyfiles.records import KeyRecord, Kind

_EC_PUBLIC_KEY, _CURVE = "1.2.840.10045.2.1", "1.2.156.10197.1.301"
# The curve's OID, which is also that of SM2 as a whole, is accepted as the algorithm.
OIDS = (_EC_PUBLIC_KEY, _CURVE)
ALGORITHM = Algorithm(_EC_PUBLIC_KEY, der.encode_oid(_CURVE))

_PRIME_FIELD = "1.2.840.10045.1.1"
_CURVE_TAG, _PUBLIC_TAG = 0xA0, 0xA1


def _spells_out_sm2(parameters: bytes) -> bool:
    curve = asn1.decode(parameters, asn1.EXPLICIT_CURVE, "the key's curve")
    a, b = (int.from_bytes(bytes(curve["equation"][name]), "big") for name in "ab")
    generators = [encode_point(SM2, SM2.generator, compressed) for compressed in (False, True)]
    return (
        str(curve["field"]["oid"]) == _PRIME_FIELD
        and (int(curve["field"]["prime"]), a, b) == (SM2.p, SM2.a % SM2.p, SM2.b)
        and bytes(curve["generator"]) in generators
        and int(curve["order"]) == SM2.order
        and (not curve["cofactor"].isValue or int(curve["cofactor"]) == 1)
    )


def _check_curve(parameters: bytes) -> None:
    if parameters[:1] == b"\x30":
        if not _spells_out_sm2(parameters):
            raise FormatError("the key spells out a curve that is not SM2's; use an SM2 key")
    elif not parameters:
        raise FormatError("the key does not name its curve; use an SM2 key")
    elif (oid := der.decode_oid(der.decode(parameters, der.OID))) != _CURVE:
        raise FormatError(f"the key is on another curve (OID {oid}) than SM2's; use an SM2 key")


def read_sec1(data: bytes) -> KeyRecord:
    """Read an ECPrivateKey."""
    ending = der.field_tags(data)[2:]
    version, scalar, *others = der.decode_sequence(data, der.INTEGER, der.OCTET_STRING, *ending)
    optional = dict(zip(ending, others))
    if _CURVE_TAG in optional:
        _check_curve(optional[_CURVE_TAG])
    known = tuple(tag for tag in (_CURVE_TAG, _PUBLIC_TAG) if tag in optional)
    if version != b"\1" or ending != known or len(scalar.lstrip(b"\0")) > 32:
        raise FormatError(
            "the SM2 private key has a wrong version or field, or a scalar of over 32 bytes"
        )
    public = None
    if _PUBLIC_TAG in optional:
        point = der.decode_bits(der.decode(optional[_PUBLIC_TAG], der.BIT_STRING))
        public = points.read(Kind.SM2_PUBLIC, point)
    return KeyRecord(Kind.SM2_PRIVATE, scalar[-32:].rjust(32, b"\0"), public)


def read_private(algorithm: Algorithm, content: bytes) -> KeyRecord:
    """Read the content of a PKCS#8 key."""
    _check_curve(algorithm.parameters)
    return read_sec1(ber.to_der(content))


def read_public(algorithm: Algorithm, point: bytes) -> KeyRecord:
    """Read the content of a SubjectPublicKeyInfo."""
    _check_curve(algorithm.parameters)
    return KeyRecord(Kind.SM2_PUBLIC, points.read(Kind.SM2_PUBLIC, point))


def read_private_blob(data: bytes) -> KeyRecord:
    """Read SKF's ECCPRIVATEKEYBLOB, which is also SDF's ECCrefPrivateKey."""
    return KeyRecord(Kind.SM2_PRIVATE, blobs.key_value(data))


def read_public_blob(data: bytes) -> KeyRecord:
    """Read SKF's ECCPUBLICKEYBLOB, which is also SDF's ECCrefPublicKey."""
    return read_public(ALGORITHM, b"\x04" + blobs.key_value(data))


def write_sec1(record: KeyRecord) -> bytes:
    """Write an ECPrivateKey with both its optional fields, since GmSSL needs them."""
    fields = [
        der.encode_unsigned(b"\1"),
        der.encode(der.OCTET_STRING, record.value),
        der.encode(_CURVE_TAG, ALGORITHM.parameters),
    ]
    if record.public is not None:
        fields.append(der.encode(_PUBLIC_TAG, der.encode_bits(b"\x04" + record.public)))
    return der.encode_sequence(*fields)
