"""The DER layouts of SM9 keys: GmSSL 3's, which gmsm shares, and Bouncy Castle's."""

from sm9.errors import FormatError, Step
from sm9.formats import der
from sm9.formats.der import BIT_STRING, INTEGER
from sm9.formats.keyfiles import ber, points
from sm9.formats.keyfiles.asn1 import Algorithm
from sm9.formats.keyfiles.kinds import PUBLIC_KINDS, PUBLIC_OF, USER_KINDS
from sm9.formats.keyfiles.records import KeyRecord, Kind

SM9 = "1.2.156.10197.1.302"
SIGN, ENCRYPT = f"{SM9}.1", f"{SM9}.3"
OIDS = (SM9, SIGN, ENCRYPT)

# The master, public and user kinds of each scheme.
KINDS = {
    SIGN: (Kind.SIGN_MASTER, Kind.SIGN_PUBLIC, Kind.SIGN_USER),
    ENCRYPT: (Kind.ENCRYPT_MASTER, Kind.ENCRYPT_PUBLIC, Kind.ENCRYPT_USER),
}
_SCHEME_OF = {kind: scheme for scheme, kinds in KINDS.items() for kind in kinds}


def _read_ppub(point: bytes) -> tuple[str, bytes]:
    """Return a master public key, and its scheme: the length tells G2, and so signing, from G1."""
    in_g2 = len(point) > (33 if point[:1] in (b"\x02", b"\x03") else 65)
    scheme = SIGN if in_g2 else ENCRYPT
    return scheme, points.read(KINDS[scheme][1], point)


def read_master(data: bytes) -> KeyRecord:
    """Read GmSSL's SEQUENCE of a master key."""
    scalar, bits = der.decode_sequence(data, INTEGER, BIT_STRING)
    scheme, public = _read_ppub(der.decode_bits(bits))
    # Some writers give the scalar a fixed width, so spare zeros in front are let through.
    value = scalar.lstrip(b"\0")
    if scalar[:1] >= b"\x80" or len(value) > 32:
        raise FormatError("the master key's scalar is negative or longer than 32 bytes")
    return KeyRecord(KINDS[scheme][0], value.rjust(32, b"\0"), public)


def read_master_public(data: bytes) -> KeyRecord:
    """Read GmSSL's SEQUENCE of a master public key."""
    scheme, public = _read_ppub(der.decode_bits(der.decode_sequence(data, BIT_STRING)[0]))
    return KeyRecord(KINDS[scheme][1], public)


def read_user(data: bytes) -> KeyRecord:
    """Read GmSSL's SEQUENCE of a user key."""
    point, ppub = map(der.decode_bits, der.decode_sequence(data, BIT_STRING, BIT_STRING))
    scheme, public = _read_ppub(ppub)
    user = KINDS[scheme][2]
    return KeyRecord(user, points.read(user, point), public)


def _scheme(algorithm: Algorithm) -> str:
    """Return the scheme's OID, which a master key of GmSSL's has as the parameter of SM9's."""
    oid = algorithm.oid
    if oid == SM9:
        oid = der.decode_oid(der.decode(algorithm.parameters, der.OID))
    if oid not in KINDS:
        raise FormatError(f"the SM9 key is for an unknown scheme (OID {oid})")
    return oid


def _matching(record: KeyRecord, scheme: str) -> KeyRecord:
    if _SCHEME_OF[record.kind] != scheme:
        raise FormatError("the key's algorithm contradicts its content; the file may be damaged")
    return record


def read_private(algorithm: Algorithm, content: bytes) -> KeyRecord:
    """Read the content of a PKCS#8 key."""
    scheme, content = _scheme(algorithm), ber.to_der(content)
    if content[0] == der.SEQUENCE:
        read = read_master if der.field_tags(content)[:1] == (INTEGER,) else read_user
        return _matching(read(content), scheme)
    # Bouncy Castle gives master and user keys one algorithm, so only the length tells them apart.
    master, _, user = KINDS[scheme]
    value = der.decode(content, der.OCTET_STRING)
    if len(value) == 32:
        return KeyRecord(master, value)
    return KeyRecord(user, points.read(user, value))


def read_public(algorithm: Algorithm, point: bytes) -> KeyRecord:
    """Read the content of a SubjectPublicKeyInfo."""
    scheme, public = _read_ppub(point)
    return _matching(KeyRecord(KINDS[scheme][1], public), _scheme(algorithm))


def write_sequence(record: KeyRecord) -> bytes:
    """Write GmSSL's SEQUENCE for a key."""
    is_point = record.kind in USER_KINDS or record.kind in PUBLIC_KINDS
    first = (
        der.encode_bits(b"\x04" + record.value) if is_point else der.encode_unsigned(record.value)
    )
    if record.kind in PUBLIC_KINDS:
        return der.encode_sequence(first)
    if record.public is None:
        raise FormatError(
            f"every dialect but bouncycastle stores the {PUBLIC_OF[record.kind].value}, which the "
            "key came without",
            step=Step.GIVE_MASTER_PUBLIC,
        )
    return der.encode_sequence(first, der.encode_bits(b"\x04" + record.public))


def write_private(record: KeyRecord, dialect: str) -> tuple[Algorithm, bytes]:
    """Return the algorithm and the content of a PKCS#8 key."""
    scheme, is_user = _SCHEME_OF[record.kind], record.kind in USER_KINDS
    if dialect == "bouncycastle":
        value = b"\x04" + record.value if is_user else record.value
        return Algorithm(scheme), der.encode(der.OCTET_STRING, value)
    if is_user:
        algorithm = Algorithm(scheme, der.NULL if dialect == "gmsm" else b"")
    else:
        algorithm = Algorithm(SM9, der.encode_oid(scheme))
    return algorithm, write_sequence(record)


def public_algorithm(kind: Kind) -> Algorithm:
    """Return the algorithm of a SubjectPublicKeyInfo."""
    return Algorithm(_SCHEME_OF[kind])
