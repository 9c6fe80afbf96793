"""The larger structures in key files, decoded with pyasn1: certificates, PBES2 and curves.

pyasn1 has no type information, so its values are `Any`.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from pyasn1.codec.der import decoder
from pyasn1.error import PyAsn1Error
from pyasn1.type import namedtype, tag, univ

from sm9.errors import FormatError
from sm9.formats import der
from sm9.formats.keyfiles import ber


class Algorithm(NamedTuple):
    """RFC 5280's AlgorithmIdentifier: a dotted OID, and its parameters' DER, or none for NULL."""

    oid: str
    parameters: bytes = b""

    def encode(self) -> bytes:
        """Return the SEQUENCE."""
        return der.encode(der.SEQUENCE, der.encode_oid(self.oid) + self.parameters)

    @classmethod
    def decode(cls, content: bytes) -> "Algorithm":
        """Read the content of the SEQUENCE."""
        start, end = der.locate(content, 0, len(content))
        parameters = content[end:]
        only_one = not parameters or der.locate(content, end, len(content))[1] == len(content)
        if content[0] != der.OID or not only_one:
            raise FormatError("the key's algorithm is malformed; the file may be damaged")
        oid = der.decode_oid(content[start:end])
        return cls(oid, b"" if parameters == der.NULL else parameters)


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
ENCRYPTED_KEY_INFO = _sequence(algorithm=ALGORITHM, data=OCTETS)
CERTIFICATE = _sequence(
    signed=_sequence(
        version=[INTEGER.subtype(explicitTag=_context(0))],
        serial=INTEGER,
        algorithm=ALGORITHM,
        issuer=univ.SequenceOf(componentType=ANY),
        validity=univ.SequenceOf(componentType=ANY),
        subject=univ.SequenceOf(componentType=ANY),
        key=ANY,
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
EXPLICIT_CURVE = _sequence(
    version=INTEGER,
    field=_sequence(oid=OID, prime=INTEGER),
    equation=_sequence(a=OCTETS, b=OCTETS, seed=[BITS]),
    generator=OCTETS,
    order=INTEGER,
    cofactor=[INTEGER],
)


def decode(data: bytes, spec: Any, name: str) -> Any:
    """Decode exactly one `spec`, which errors call `name`."""
    strict = ber.to_der(data)
    # pyasn1 lets built-in errors out for some bad input. Its messages can quote a key, so they
    # are not even kept as the context of ours.
    with suppress(PyAsn1Error, ValueError, LookupError, TypeError, OverflowError):
        return decoder.decode(strict, asn1Spec=spec)[0]
    raise FormatError(f"{name} is malformed; the file may be damaged")


def as_algorithm(value: Any) -> Algorithm:
    """Return a decoded ALGORITHM."""
    parameters = bytes(value["parameters"]) if value["parameters"].isValue else b""
    return Algorithm(str(value["oid"]), b"" if parameters == der.NULL else parameters)
