"""The layouts that name their kind of key: PKCS#8, SPKI, certificates and those of each peer."""

import dataclasses
from contextlib import suppress

from sm9.arguments import as_identity
from sm9.curves import SM2, encode_point
from sm9.errors import FormatError, Step
from sm9.formats import der, refusals
from sm9.formats.der import BIT_STRING, INTEGER, OCTET_STRING, OID, OPTIONAL, SEQUENCE, Algorithm
from sm9.formats.keyfiles import records
from sm9.formats.keyfiles.records import PUBLIC_OF, SM2_KINDS, KeyRecord, Kind, read_point
from sm9.formats.messages.sm2_messages import blob_numbers

ENCRYPTED = "pkcs8-encrypted"

_SM2, _SM9 = "1.2.156.10197.1.301", "1.2.156.10197.1.302"
_SIGN, _EXCHANGE, _ENCRYPT = f"{_SM9}.1", f"{_SM9}.2", f"{_SM9}.3"
_SM2_ALGORITHM = Algorithm("1.2.840.10045.2.1", der.encode_oid(_SM2))  # ecPublicKey
_PRIME_FIELD = "1.2.840.10045.1.1"
_CURVE_TAG, _PUBLIC_TAG = 0xA0, 0xA1
_BLOB_KEY_BITS = (256).to_bytes(4, "little")

# The master, public and user kinds of each scheme of SM9.
_KINDS = {
    _SIGN: (Kind.SIGN_MASTER, Kind.SIGN_PUBLIC, Kind.SIGN_USER),
    _ENCRYPT: (Kind.ENCRYPT_MASTER, Kind.ENCRYPT_PUBLIC, Kind.ENCRYPT_USER),
}
_SCHEME_OF = {kind: scheme for scheme, kinds in _KINDS.items() for kind in kinds}

_GMSSL2 = (OID, OID, OID, OCTET_STRING)
_GMSSL2_PAIRING_AND_HASH = [f"{_SM9}.6.1", f"{_SM9}.4.1"]
_GMSSL2_HIDS = {_SIGN: 1, _EXCHANGE: 2, _ENCRYPT: 3}

_PRIVATE_SEQUENCES = [(INTEGER, BIT_STRING), (BIT_STRING, BIT_STRING)]
# The name of each layout whose fields never vary, by the tags of those fields.
_LAYOUTS: dict[der.Tags, str] = {
    (SEQUENCE, OCTET_STRING): ENCRYPTED,
    (SEQUENCE, BIT_STRING): "spki",
    (SEQUENCE, SEQUENCE, BIT_STRING): "x509",
    **dict.fromkeys([(BIT_STRING,), *_PRIVATE_SEQUENCES], "sequence"),
    **dict.fromkeys([_GMSSL2, (*_GMSSL2, INTEGER), (*_GMSSL2, *[OCTET_STRING] * 3)], "gmssl2"),
}


def _layout(data: bytes) -> tuple[str | None, bytes]:
    if data.startswith(b"\x30"):
        data = der.from_ber(data)
        tags, fields = der.split_sequence(data)
        if tags[:3] == (INTEGER, SEQUENCE, OCTET_STRING):
            return "pkcs8", data
        # The INTEGER is a version, of one byte, where GmSSL 2's signature has h.
        if tags[:2] == (INTEGER, OCTET_STRING) and len(fields[0]) == 1:
            return "sec1", data
        # A certificate request has the same three fields as a certificate.
        if tags in _LAYOUTS and not (_LAYOUTS[tags] == "x509" and refusals.named(data)):
            return _LAYOUTS[tags], data
    elif len(data) in (68, 132) and data[:4] == _BLOB_KEY_BITS and blob_numbers(data[4:]):
        return "skf", data
    return None, data


def recognise(data: bytes) -> tuple[str, bytes]:
    """Return the name of a key's layout, by its structure alone, and the key with BER made DER."""
    layout, body = _layout(data)
    if layout is None:
        cause = "this is DER, but not an SM9 or SM2 key; check which file was given"
        raise refusals.named(body) or FormatError(cause)
    return layout, body


def layout_of(data: bytes) -> str | None:
    """Return the name that `recognise` gives, or None if `data` has no key's structure."""
    with suppress(FormatError):
        return _layout(data)[0]
    return None


def _check_curve(parameters: bytes) -> None:
    """Require SM2's curve, by its OID or as SEC 1's explicit ECParameters."""
    if parameters == _SM2_ALGORITHM.parameters:
        return
    if not parameters:
        raise FormatError("the key does not name its curve; use an SM2 key")
    if parameters[0] != SEQUENCE:
        oid = der.decode_oid(der.decode(parameters, OID))
        raise FormatError(f"the key is on another curve (OID {oid}) than SM2's; use an SM2 key")
    tags = INTEGER, SEQUENCE, SEQUENCE, OCTET_STRING, INTEGER, OPTIONAL | INTEGER
    _, field, equation, generator, order, cofactor = der.decode_sequence(parameters, *tags)
    field_type, prime = der.decode_fields(field, OID, INTEGER)
    a, b, _ = der.decode_fields(equation, OCTET_STRING, OCTET_STRING, OPTIONAL | BIT_STRING)
    numbers = [int.from_bytes(number, "big") for number in (prime, a, b, order, cofactor or b"\1")]
    if (
        der.decode_oid(field_type) != _PRIME_FIELD
        or numbers != [SM2.p, SM2.a % SM2.p, SM2.b, SM2.order, 1]
        or generator not in [encode_point(SM2, SM2.generator, short) for short in (False, True)]
    ):
        raise FormatError("the key spells out a curve that is not SM2's; use an SM2 key")


def _scheme(identifier: bytes) -> str:
    """Return the OID of SM2, or of a scheme of SM9, from a key's AlgorithmIdentifier."""
    oid, parameters = Algorithm.decode(identifier)
    if oid in (_SM2_ALGORITHM.oid, _SM2):  # The curve's OID is also that of SM2 as a whole.
        _check_curve(parameters)
        return _SM2
    if oid == _SM9:  # A master key of GmSSL's has its scheme as the parameter.
        oid = der.decode_oid(der.decode(parameters, OID))
    if oid not in _KINDS:
        raise FormatError(
            f"the key is for another algorithm (OID {oid}) than SM2, or SM9's signing or encryption"
        )
    return oid


def _public_point(kind: Kind, bits: bytes) -> bytes:
    """Return the point in a BIT STRING, which some writers put inside another."""
    point = der.decode_bits(bits)
    if point[:1] == b"\x03" and len(point) not in (33, 65, 129):
        point = der.decode_bits(der.decode(point, BIT_STRING))
    return read_point(kind, point)


def _read_sec1(data: bytes) -> KeyRecord:
    """Read SM2's ECPrivateKey."""
    tags = INTEGER, OCTET_STRING, OPTIONAL | _CURVE_TAG, OPTIONAL | _PUBLIC_TAG
    version, scalar, curve, bits = der.decode_sequence(data, *tags)
    if curve:
        _check_curve(curve)
    if version != b"\1":
        raise FormatError("the SM2 private key has a wrong version; the file may be damaged")
    public = bits and read_point(Kind.SM2_PUBLIC, der.decode_bits(der.decode(bits, BIT_STRING)))
    return KeyRecord(Kind.SM2_PRIVATE, der.in_32_bytes(scalar), public or None)


def _read_sequence(data: bytes) -> KeyRecord:
    """Read GmSSL's SEQUENCE: Ppub, which in a private key follows the scalar or the point."""
    tags, fields = der.split_sequence(data)
    point = der.decode_bits(fields[-1])
    # The length of Ppub tells G2, and so signing, from G1.
    in_g2 = len(point) > (33 if point[:1] in (b"\x02", b"\x03") else 65)
    master, public, user = _KINDS[_SIGN if in_g2 else _ENCRYPT]
    ppub = read_point(public, point)
    if len(fields) == 1:
        return KeyRecord(public, ppub)
    if tags[0] == BIT_STRING:
        return KeyRecord(user, read_point(user, der.decode_bits(fields[0])), ppub)
    if fields[0][:1] >= b"\x80":
        raise FormatError("the master key's scalar is negative")
    # Some writers give the scalar a fixed width, so spare zeros in front are let through.
    return KeyRecord(master, der.in_32_bytes(fields[0]), ppub)


def _read_gmssl2(data: bytes) -> KeyRecord:
    """Read GmSSL 2's SM9PublicParameters, SM9MasterSecret or SM9PrivateKey."""
    _, (pairing, oid, hash, ppub, *rest) = der.split_sequence(data)
    scheme, *settings = map(der.decode_oid, (oid, pairing, hash))
    if settings != _GMSSL2_PAIRING_AND_HASH or scheme not in _GMSSL2_HIDS:
        raise FormatError(
            "this GmSSL 2 key has a pairing, scheme or hash that the standard does not; "
            "make one with SM3 on sm9bn256v1"
        )
    master, public, user = _KINDS[_ENCRYPT if scheme == _EXCHANGE else scheme]
    ppub = read_point(public, ppub)
    if not rest:
        return KeyRecord(public, ppub)
    if len(rest) == 1:
        return KeyRecord(master, der.decode_unsigned(rest[0]), ppub)
    identity, _, point = rest  # The second is [H1]P + Ppub, which is never taken on trust.
    value = read_point(user, point)
    return KeyRecord(user, value, ppub, as_identity(identity), _GMSSL2_HIDS[scheme])


def _read_private(scheme: str, content: bytes) -> KeyRecord:
    """Read the content of a PKCS#8 key."""
    if scheme == _SM2:
        return _read_sec1(content)
    master, _, user = _KINDS[scheme]
    if content[0] != SEQUENCE:
        # Bouncy Castle gives master and user keys one algorithm, so the length tells them apart.
        if len(value := der.decode(content, OCTET_STRING)) == 32:
            return KeyRecord(master, value)
        return KeyRecord(user, read_point(user, value))
    record = _read_sequence(content) if der.field_tags(content) in _PRIVATE_SEQUENCES else None
    if record is None or record.kind not in (master, user):
        raise FormatError("the key's algorithm contradicts its content; the file may be damaged")
    return record


def read_pkcs8(data: bytes) -> KeyRecord:
    """Read RFC 5958's OneAsymmetricKey. Its version 2, written as 1, may add a public key."""
    tags = INTEGER, SEQUENCE, OCTET_STRING, OPTIONAL | 0xA0, OPTIONAL | 0x81
    unknown = "the PKCS#8 key has an unknown version or field; it may be damaged"
    try:
        version, identifier, content, _attributes, bits = der.decode_sequence(data, *tags)
    except FormatError:
        raise FormatError(unknown) from None
    if version != b"\1" and (version != b"\0" or bits):
        raise FormatError(unknown)
    record = _read_private(_scheme(identifier), der.from_ber(content))
    if not bits:
        return record
    public = _public_point(PUBLIC_OF[record.kind], bits)
    if record.public not in (None, public):
        raise FormatError("the PKCS#8 key holds two different public keys; the file is damaged")
    return dataclasses.replace(record, public=public)


def _read_spki(data: bytes) -> KeyRecord:
    identifier, bits = der.decode_sequence(data, SEQUENCE, BIT_STRING)
    scheme = _scheme(identifier)
    kind = Kind.SM2_PUBLIC if scheme == _SM2 else _KINDS[scheme][1]
    return KeyRecord(kind, _public_point(kind, bits))


def _read_certificate(data: bytes) -> KeyRecord:
    """Return the key in RFC 5280's TBSCertificate. Nothing is verified."""
    _, (signed, _algorithm, _signature) = der.split_sequence(data)
    extras = OPTIONAL | 0x81, OPTIONAL | 0x82, OPTIONAL | 0xA3
    fields = der.decode_fields(signed, OPTIONAL | 0xA0, INTEGER, *[SEQUENCE] * 5, *extras)
    version, _serial, _algorithm, _issuer, _validity, _subject, key, *_ = fields
    der.decode_fields(version, OPTIONAL | INTEGER)
    return _read_spki(der.encode(SEQUENCE, key))


def _read_blob(data: bytes) -> KeyRecord:
    """Read d, or x + y, from a key of SKF or SDF."""
    if len(numbers := blob_numbers(data[4:])) == 32:
        return KeyRecord(Kind.SM2_PRIVATE, numbers)
    return KeyRecord(Kind.SM2_PUBLIC, read_point(Kind.SM2_PUBLIC, b"\x04" + numbers))


# The reader of each layout that `recognise` names, but for the encrypted one.
READERS = {
    "pkcs8": read_pkcs8,
    "sec1": _read_sec1,
    "spki": _read_spki,
    "x509": _read_certificate,
    "sequence": _read_sequence,
    "gmssl2": _read_gmssl2,
    "skf": _read_blob,
}


def write_sequence(record: KeyRecord) -> bytes:
    """Write GmSSL's SEQUENCE for an SM9 key."""
    value = record.value
    first = der.encode_unsigned(value) if len(value) == 32 else der.encode_bits(b"\x04" + value)
    if record.kind in records.PUBLIC_KINDS:
        return der.encode_sequence(first)
    if record.public is None:
        raise FormatError(
            f"every dialect but bouncycastle stores the {PUBLIC_OF[record.kind].value}, which the "
            "key came without",
            step=Step.GIVE_MASTER_PUBLIC,
        )
    return der.encode_sequence(first, der.encode_bits(b"\x04" + record.public))


def write_sec1(scalar: bytes, public: bytes | None) -> bytes:
    """Write SM2's ECPrivateKey with both its optional fields, since GmSSL needs them."""
    curve = der.encode(_CURVE_TAG, _SM2_ALGORITHM.parameters)
    point = der.encode(_PUBLIC_TAG, der.encode_bits(b"\x04" + public)) if public else b""
    version = der.encode_unsigned(b"\1")
    return der.encode_sequence(version, der.encode(OCTET_STRING, scalar), curve, point)


def write_pkcs8(record: KeyRecord, dialect: str) -> bytes:
    """Write a PrivateKeyInfo."""
    scheme, is_user = _SCHEME_OF.get(record.kind), record.kind in records.USER_KINDS
    if scheme is None:
        algorithm, content = _SM2_ALGORITHM, write_sec1(record.value, record.public)
    elif dialect == "bouncycastle":
        value = b"\x04" + record.value if is_user else record.value
        algorithm, content = Algorithm(scheme), der.encode(OCTET_STRING, value)
    elif is_user:
        algorithm = Algorithm(scheme, der.NULL if dialect == "gmsm" else b"")
        content = write_sequence(record)
    else:
        algorithm, content = Algorithm(_SM9, der.encode_oid(scheme)), write_sequence(record)
    version = der.encode_unsigned(b"\0")
    return der.encode_sequence(version, algorithm.encode(), der.encode(OCTET_STRING, content))


def write_spki(record: KeyRecord) -> bytes:
    """Write a SubjectPublicKeyInfo."""
    algorithm = _SM2_ALGORITHM if record.kind in SM2_KINDS else Algorithm(_SCHEME_OF[record.kind])
    return der.encode_sequence(algorithm.encode(), der.encode_bits(b"\x04" + record.value))
