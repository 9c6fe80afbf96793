"""The SM9 keys of GmSSL 2. Each starts with the pairing, the scheme, the hash of H1, and Ppub."""

from typing import NamedTuple

from sm9.arguments import as_identity
from sm9.errors import FormatError
from sm9.formats import der
from sm9.formats.der import INTEGER, OCTET_STRING, OID
from sm9.formats.keyfiles import points
from sm9.formats.keyfiles.records import KeyRecord, Kind
from sm9.formats.keyfiles.sm9_keys import ENCRYPT, KINDS, SIGN, SM9

_PAIRING, _H1_WITH_SM3 = f"{SM9}.6.1", f"{SM9}.4.1"


class _Scheme(NamedTuple):
    master: Kind
    public: Kind
    user: Kind
    hid: int


_SCHEMES = {
    SIGN: _Scheme(*KINDS[SIGN], 1),
    f"{SM9}.2": _Scheme(*KINDS[ENCRYPT], 2),  # Key exchange.
    ENCRYPT: _Scheme(*KINDS[ENCRYPT], 3),
}


def _read(data: bytes, *ending: int) -> tuple[_Scheme, bytes, list[bytes]]:
    """Return the scheme, the master public key, and the fields after it."""
    fields = der.decode_sequence(data, OID, OID, OID, OCTET_STRING, *ending)
    pairing, oid, hash = map(der.decode_oid, fields[:3])
    if (pairing, hash) != (_PAIRING, _H1_WITH_SM3) or oid not in _SCHEMES:
        raise FormatError(
            "this GmSSL 2 key has a pairing, scheme or hash that the standard does not; "
            "make one with SM3 on sm9bn256v1"
        )
    scheme = _SCHEMES[oid]
    return scheme, points.read(scheme.public, fields[3]), fields[4:]


def read_master(data: bytes) -> KeyRecord:
    """Read an SM9MasterSecret."""
    scheme, public, (scalar,) = _read(data, INTEGER)
    return KeyRecord(scheme.master, der.decode_unsigned(scalar), public)


def read_master_public(data: bytes) -> KeyRecord:
    """Read an SM9PublicParameters."""
    scheme, public, _ = _read(data)
    return KeyRecord(scheme.public, public)


def read_user(data: bytes) -> KeyRecord:
    """Read an SM9PrivateKey. It also stores [H1]P + Ppub, which is never taken on trust."""
    scheme, public, (identity, _, point) = _read(data, OCTET_STRING, OCTET_STRING, OCTET_STRING)
    value = points.read(scheme.user, point)
    return KeyRecord(scheme.user, value, public, as_identity(identity), scheme.hid)
