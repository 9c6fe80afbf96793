"""The ASN.1 structures of key files, and bounded decoding of them with pyasn1."""

from typing import Any

from pyasn1.codec.der import decoder, encoder
from pyasn1.error import PyAsn1Error
from pyasn1.type import namedtype, tag, univ

from sm9 import limits
from sm9.errors import FormatError
from sm9.formats import der

NULL = b"\x05\x00"
_CONSTRUCTED = 0x20
_OID_BYTES = 128  # pyasn1 takes quadratic time over an OID.


def _sequence(**fields: Any) -> Any:
    """Define a SEQUENCE. A field in a list, `[spec]`, is OPTIONAL."""
    types = [
        namedtype.OptionalNamedType(name, spec[0])
        if isinstance(spec, list)
        else namedtype.NamedType(name, spec)
        for name, spec in fields.items()
    ]
    return univ.Sequence(componentType=namedtype.NamedTypes(*types))


def _context(number: int) -> Any:
    return tag.Tag(tag.tagClassContext, tag.tagFormatConstructed, number)


ANY, BITS, INTEGER = univ.Any(), univ.BitString(), univ.Integer()
OCTETS, OID = univ.OctetString(), univ.ObjectIdentifier()

# RFC 5280 and RFC 5958.
ALGORITHM = _sequence(oid=OID, parameters=[ANY])
PUBLIC_KEY_INFO = _sequence(algorithm=ALGORITHM, key=BITS)
PRIVATE_KEY_INFO = _sequence(
    version=INTEGER,
    algorithm=ALGORITHM,
    key=OCTETS,
    attributes=[univ.SetOf(componentType=ANY).subtype(implicitTag=_context(0))],
)
ENCRYPTED_KEY_INFO = _sequence(algorithm=ALGORITHM, data=OCTETS)
CERTIFICATE = _sequence(
    signed=_sequence(
        version=[INTEGER.subtype(explicitTag=_context(0))],
        serial=INTEGER,
        algorithm=ALGORITHM,
        issuer=univ.SequenceOf(componentType=ANY),
        validity=univ.SequenceOf(componentType=ANY),
        subject=univ.SequenceOf(componentType=ANY),
        key=PUBLIC_KEY_INFO,
        issuer_id=[BITS.subtype(implicitTag=_context(1))],
        subject_id=[BITS.subtype(implicitTag=_context(2))],
        extensions=[ANY.subtype(explicitTag=_context(3))],
    ),
    algorithm=ALGORITHM,
    signature=BITS,
)

# RFC 8018 and RFC 5084.
PBES2_PARAMETERS = _sequence(kdf=ALGORITHM, cipher=ALGORITHM)
PBKDF2_PARAMETERS = _sequence(salt=OCTETS, iterations=INTEGER, length=[INTEGER], prf=[ALGORITHM])
GCM_PARAMETERS = _sequence(nonce=OCTETS, tag_length=[INTEGER])

# SEC 1.
_EXPLICIT_CURVE = _sequence(
    version=INTEGER,
    field=_sequence(oid=OID, prime=INTEGER),
    equation=_sequence(a=OCTETS, b=OCTETS, seed=[BITS]),
    generator=OCTETS,
    order=INTEGER,
    cofactor=[INTEGER],
)
EC_CURVE = univ.Choice(
    componentType=namedtype.NamedTypes(
        namedtype.NamedType("named", OID), namedtype.NamedType("explicit", _EXPLICIT_CURVE)
    )
)
EC_PRIVATE_KEY = _sequence(
    version=INTEGER,
    scalar=OCTETS,
    curve=[EC_CURVE.subtype(explicitTag=_context(0))],
    public=[BITS.subtype(explicitTag=_context(1))],
)

# GmSSL's SM9 keys.
SM9_MASTER_KEY = _sequence(scalar=INTEGER, public=BITS)
SM9_PUBLIC_KEY = _sequence(public=BITS)
SM9_USER_KEY = _sequence(point=BITS, public=BITS)


def _check_size(data: bytes) -> None:
    """Refuse what would cost pyasn1 much time or stack, and lengths that are not strict DER."""
    ends, offset = [len(data)], 0
    for _ in range(limits.ASN1_FIELDS):
        start, end = der.locate(data, offset, ends[-1])
        if data[offset] == der.OID and end - start > _OID_BYTES:
            raise FormatError(f"the key holds an OID of over {_OID_BYTES} bytes")
        if data[offset] & _CONSTRUCTED:
            ends.append(end)
            if len(ends) > limits.ASN1_DEPTH + 1:
                raise FormatError(f"the key's ASN.1 is nested over {limits.ASN1_DEPTH} deep")
            offset = start
        else:
            offset = end
        while offset == ends[-1]:
            ends.pop()
            if not ends:
                return
    raise FormatError(f"the key's ASN.1 has over {limits.ASN1_FIELDS} fields")


def decode(data: bytes, spec: Any, name: str) -> Any:
    """Decode DER that holds exactly one `spec`, which errors call `name`."""
    _check_size(data)
    try:
        value, rest = decoder.decode(data, asn1Spec=spec)
    except (PyAsn1Error, ValueError, LookupError, TypeError, OverflowError):
        # pyasn1 lets built-in errors out for some bad input, and its messages can quote a key.
        raise FormatError(f"{name} is malformed; the file may be damaged") from None
    if rest:
        raise FormatError(f"there are bytes after the end of {name}")
    return value


def build(spec: Any, **fields: Any) -> Any:
    """Fill in a SEQUENCE, leaving out the fields that are None."""
    value = spec.clone()
    for name, field in fields.items():
        if field is not None:
            value[name] = field
    return value


def encode(value: Any) -> bytes:
    """Return the DER of a value."""
    return encoder.encode(value)


def algorithm(oid: str, parameters: bytes | None = None) -> Any:
    """Build an AlgorithmIdentifier from its OID and the DER of its parameters."""
    return build(ALGORITHM, oid=oid, parameters=parameters)


def parameters_of(algorithm: Any) -> bytes:
    """Return the DER of an AlgorithmIdentifier's parameters, or no bytes if absent or NULL."""
    parameters = algorithm["parameters"]
    return bytes(parameters) if parameters.isValue and bytes(parameters) != NULL else b""


def point_bits(point: bytes) -> Any:
    """Return a bare point, uncompressed, as a value for a BIT STRING of any tag."""
    return BITS.fromOctetString(b"\x04" + point, internalFormat=True)


def from_bits(value: Any) -> bytes:
    """Return the bytes of a BIT STRING."""
    if len(value) % 8:
        raise FormatError("a DER bit string is not a whole number of bytes")
    return value.asOctets()
