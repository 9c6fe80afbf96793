"""Keys that are just a scalar or a point, raw or as one DER element, and do not name their kind."""

from contextlib import suppress

from sm9.curves.encoding import check_point, decode_point
from sm9.errors import FormatError
from sm9.formats import der
from sm9.formats.keyfiles.kinds import CURVES, wrong_kind
from sm9.formats.keyfiles.records import KeyRecord, Kind

# Some writers drop a scalar's leading zero bytes; five of them occur once in 2^40 keys.
_SHORTEST_SCALAR = 28


def _is_raw_scalar(data: bytes) -> bool:
    # Java's BigInteger puts a zero byte before a number whose top bit is set.
    return _SHORTEST_SCALAR <= len(data) <= 32 or (len(data) == 33 and data[0] == 0)


def is_bare(data: bytes) -> bool:
    """Say whether `data` is for this module. No key in a SEQUENCE has a raw key's length."""
    return data[:1] != b"\x30" or _is_raw_scalar(data) or len(data) in (64, 128)


def _is_element(data: bytes, tag: int) -> bool:
    try:
        der.decode(data, tag)
    except FormatError:
        return False
    return True


def _decode_scalar(data: bytes) -> bytes:
    if _is_raw_scalar(data):
        return data[-32:].rjust(32, b"\0")
    if _is_element(data, der.INTEGER):
        return der.decode_unsigned(der.decode(data, der.INTEGER))
    raise _wrong_length(data, "32")


def _decode_point(data: bytes, kind: Kind) -> bytes:
    curve = CURVES[kind]
    if len(data) == curve.size:
        return check_point(curve, data)
    if len(data) in (curve.size + 1, curve.size // 2 + 1):
        return decode_point(curve, data)
    if _is_element(data, der.BIT_STRING):
        return decode_point(curve, der.decode_bits(der.decode(data, der.BIT_STRING)))
    raise _wrong_length(data, f"{curve.size + 1}, {curve.size} or {curve.size // 2 + 1}")


def _wrong_length(data: bytes, lengths: str) -> FormatError:
    return FormatError(
        f"the key is not PEM or DER, and its value has {len(data)} bytes where a raw one has "
        f"{lengths}; check that it is whole, and that a text file is saved as UTF-8"
    )


def _decode(data: bytes, kind: Kind) -> KeyRecord:
    return KeyRecord(kind, _decode_point(data, kind) if kind in CURVES else _decode_scalar(data))


def possible_kinds(data: bytes) -> list[Kind]:
    """Return every kind of key that a bare value could be."""
    kinds = []
    for kind in Kind:
        with suppress(FormatError):
            kinds.append(_decode(data, kind).kind)
    return kinds


def read(data: bytes, kind: Kind | None) -> KeyRecord:
    """Read a bare key. Without `kind`, only an SM2 public key can be told, by its curve."""
    if kind is not None:
        try:
            return _decode(data, kind)
        except FormatError:
            # A damaged point can pass for a compressed one, so only a certain match is named.
            if len(data) >= 64 and possible_kinds(data) == [Kind.SM2_PUBLIC]:
                raise wrong_kind(Kind.SM2_PUBLIC, kind) from None
            raise
    kinds = possible_kinds(data)
    if len(kinds) == 1:
        return _decode(data, kinds[0])
    if not kinds:
        raise FormatError(
            "this is not an SM9 or SM2 key in PEM, DER, raw, hex or base64 form; "
            "check that it is whole, and that a text file is saved as UTF-8"
        )
    raise FormatError(
        "a bare value does not say what kind of key it is: this could be an "
        f"{' or an '.join(kind.value for kind in kinds)}; load it as one of those"
    )
