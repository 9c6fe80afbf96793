"""The DER layouts of SM9 keys: GmSSL's, which gmsm shares, and Bouncy Castle's."""

from typing import Any

from sm9.curves.encoding import decode_point
from sm9.errors import FormatError
from sm9.formats import der
from sm9.formats.keyfiles import asn1
from sm9.formats.keyfiles.kinds import CURVES, PUBLIC_KINDS, PUBLIC_OF, USER_KINDS
from sm9.formats.keyfiles.records import KeyRecord, Kind

_SM9 = "1.2.156.10197.1.302"
_SIGN, _ENCRYPT = f"{_SM9}.1", f"{_SM9}.3"
OIDS = (_SM9, _SIGN, _ENCRYPT)

# The master, public and user kinds of each scheme.
_KINDS = {
    _SIGN: (Kind.SIGN_MASTER, Kind.SIGN_PUBLIC, Kind.SIGN_USER),
    _ENCRYPT: (Kind.ENCRYPT_MASTER, Kind.ENCRYPT_PUBLIC, Kind.ENCRYPT_USER),
}
_SCHEME_OF = {kind: scheme for scheme, kinds in _KINDS.items() for kind in kinds}


def _read_public(bits: Any) -> KeyRecord:
    """Read a master public key. Its length tells G2, and so a signing key, from G1."""
    point = asn1.from_bits(bits)
    in_g2 = len(point) > (33 if point[:1] in (b"\x02", b"\x03") else 65)
    kind = Kind.SIGN_PUBLIC if in_g2 else Kind.ENCRYPT_PUBLIC
    return KeyRecord(kind, decode_point(CURVES[kind], point))


def read_sequence(data: bytes) -> KeyRecord:
    """Read one of GmSSL's three SEQUENCEs, each of which ends in the master public key."""
    tags = der.field_tags(data)
    if tags == [der.BIT_STRING]:
        return _read_public(asn1.decode(data, asn1.SM9_PUBLIC_KEY, "the SM9 key")["public"])
    is_master = tags[:1] == [der.INTEGER]
    key = asn1.decode(data, asn1.SM9_MASTER_KEY if is_master else asn1.SM9_USER_KEY, "the SM9 key")
    public = _read_public(key["public"])
    master, _, user = _KINDS[_SCHEME_OF[public.kind]]
    if not is_master:
        point = decode_point(CURVES[user], asn1.from_bits(key["point"]))
        return KeyRecord(user, point, public.value)
    scalar = int(key["scalar"])
    if not 0 <= scalar < 1 << 256:
        raise FormatError("the master key's scalar is negative or longer than 32 bytes")
    return KeyRecord(master, scalar.to_bytes(32, "big"), public.value)


def _scheme(algorithm: Any) -> str:
    """Return the scheme's OID, which a master key of GmSSL's has as the parameter of SM9's."""
    oid = str(algorithm["oid"])
    if oid == _SM9:
        oid = str(asn1.decode(asn1.parameters_of(algorithm), asn1.OID, "the key's algorithm"))
    if oid not in _KINDS:
        raise FormatError(f"the SM9 key is for an unknown scheme (OID {oid})")
    return oid


def _matching(record: KeyRecord, scheme: str) -> KeyRecord:
    if _SCHEME_OF[record.kind] != scheme:
        raise FormatError("the key's algorithm contradicts its content; the file may be damaged")
    return record


def read_private(algorithm: Any, content: bytes) -> KeyRecord:
    """Read the content of a PKCS#8 key."""
    scheme = _scheme(algorithm)
    if content[:1] == b"\x30":
        record = _matching(read_sequence(content), scheme)
        if record.kind in PUBLIC_KINDS:
            raise FormatError("the PKCS#8 key holds no private value; the file may be damaged")
        return record
    # Bouncy Castle gives master and user keys one algorithm, so only the length tells them apart.
    master, _, user = _KINDS[scheme]
    value = bytes(asn1.decode(content, asn1.OCTETS, "the SM9 key"))
    if len(value) == 32:
        return KeyRecord(master, value)
    return KeyRecord(user, decode_point(CURVES[user], value))


def read_public(algorithm: Any, bits: Any) -> KeyRecord:
    """Read the content of a SubjectPublicKeyInfo."""
    return _matching(_read_public(bits), _scheme(algorithm))


def write_sequence(record: KeyRecord) -> bytes:
    """Write GmSSL's SEQUENCE for a key."""
    if record.kind in PUBLIC_KINDS:
        return asn1.encode(asn1.build(asn1.SM9_PUBLIC_KEY, public=asn1.point_bits(record.value)))
    if record.public is None:
        raise FormatError(
            f"this layout stores the {PUBLIC_OF[record.kind].value}, which the key came without; "
            "give it when loading the key, or save in the dialect bouncycastle"
        )
    public = asn1.point_bits(record.public)
    if record.kind in USER_KINDS:
        key = asn1.build(asn1.SM9_USER_KEY, point=asn1.point_bits(record.value), public=public)
    else:
        scalar = int.from_bytes(record.value, "big")
        key = asn1.build(asn1.SM9_MASTER_KEY, scalar=scalar, public=public)
    return asn1.encode(key)


def write_private(record: KeyRecord, dialect: str) -> tuple[Any, bytes]:
    """Return the algorithm and the content of a PKCS#8 key."""
    scheme, is_user = _SCHEME_OF[record.kind], record.kind in USER_KINDS
    if dialect == "bouncycastle":
        value = b"\x04" + record.value if is_user else record.value
        return asn1.algorithm(scheme), asn1.encode(asn1.OCTETS.clone(value))
    if is_user:
        algorithm = asn1.algorithm(scheme, asn1.NULL if dialect == "gmsm" else None)
    else:
        algorithm = asn1.algorithm(_SM9, asn1.encode(asn1.OID.clone(scheme)))
    return algorithm, write_sequence(record)


def public_algorithm(kind: Kind) -> Any:
    """Return the algorithm of a SubjectPublicKeyInfo."""
    return asn1.algorithm(_SCHEME_OF[kind])
