"""Keys that are just a scalar or a point, raw or as one DER element, and do not name their kind."""

from collections.abc import Iterable
from contextlib import suppress

from sm9.errors import FormatError, Step
from sm9.formats import blobs, der, magic, refusals
from sm9.formats.keyfiles import points
from sm9.formats.keyfiles.armour import UNPADDED, Block
from sm9.formats.keyfiles.kinds import CURVES, PUBLIC_OF, wrong_kind
from sm9.formats.keyfiles.records import KeyRecord, Kind

# Some writers drop a scalar's leading zero bytes; five of them occur once in 2^40 keys.
_SHORTEST_SCALAR = 28


def _is_raw_scalar(data: bytes) -> bool:
    # Java's BigInteger puts a zero byte before a number whose top bit is set.
    return _SHORTEST_SCALAR <= len(data) <= 32 or (len(data) == 33 and data[0] == 0)


def is_bare(data: bytes) -> bool:
    """Say whether `data` is for this module. No key in a SEQUENCE has a raw key's length."""
    if blobs.is_key(data, 1) or blobs.is_key(data, 2):
        return False
    return data[:1] != b"\x30" or _is_raw_scalar(data) or len(data) in (64, 128)


def _is_element(data: bytes, tag: int) -> bool:
    try:
        der.decode(data, tag)
    except FormatError:
        return False
    return True


def _check_whole(block: Block) -> None:
    """Refuse a raw scalar of an unusual length if that may be an accident of saving it."""
    if block.encoding == "binary" and block.body[-1] in b"\r\n":
        raise FormatError(
            f"these {len(block.body)} bytes could be a raw key with a line end after it, or "
            "another key; save exactly 32 bytes, or the key in hex"
        )
    if block.encoding == UNPADDED and len(block.body) < 32:
        raise FormatError("the key's base64 is too short; check that it was copied whole")


def _decode_scalar(block: Block, kind: Kind) -> bytes:
    data = block.body
    if _is_raw_scalar(data):
        if len(data) != 32:
            _check_whole(block)
        return data[-32:].rjust(32, b"\0")
    if not _is_element(data, der.INTEGER):
        raise _wrong_length(data, "32")
    if data[32:] in (b"\n", b"\r", b"\r\n"):
        _check_whole(block)
    # An INTEGER of 31 bytes starts 02 1f, as one compressed point in 512 does.
    if len(data) == 33 and _fitting(block, [PUBLIC_OF[kind]]):
        raise FormatError(
            "this could be a compressed public key as well as a private key in DER; use the "
            "private key's file, or if this is that file, leave out its first two bytes"
        )
    return der.decode_unsigned(der.decode(data, der.INTEGER))


def _encoded_point(data: bytes, kind: Kind) -> bytes:
    size = CURVES[kind].size
    if len(data) == size:
        return b"\x04" + data
    if len(data) in (size + 1, size // 2 + 1):
        return data
    if _is_element(data, der.BIT_STRING):
        return der.decode_bits(der.decode(data, der.BIT_STRING))
    raise _wrong_length(data, f"{size + 1}, {size} or {size // 2 + 1}")


def _wrong_length(data: bytes, lengths: str) -> FormatError:
    return FormatError(
        f"the key is not PEM or DER, and its value has {len(data)} bytes where a raw one has "
        f"{lengths}; check that it is whole, and that a text file is saved as UTF-8"
    )


def _fitting(block: Block, kinds: Iterable[Kind]) -> list[KeyRecord]:
    records = []
    for kind in kinds:
        with suppress(FormatError):
            if kind in CURVES:
                value = points.validate(kind, _encoded_point(block.body, kind))
            else:
                value = _decode_scalar(block, kind)
            records.append(KeyRecord(kind, value))
    return records


def readings(block: Block) -> list[KeyRecord]:
    """Return every key that a bare value could be."""
    return _fitting(block, Kind)


def _read_as(block: Block, kind: Kind) -> KeyRecord:
    if kind in CURVES:
        return KeyRecord(kind, points.read(kind, _encoded_point(block.body, kind)))
    return KeyRecord(kind, _decode_scalar(block, kind))


def read(block: Block, kind: Kind | None) -> KeyRecord:
    """Read a bare key. Without `kind`, only an SM2 public key can be told, by its curve."""
    if magic.is_envelope(block.body) and (refusal := refusals.named(block.body)):
        raise refusal
    if kind is not None:
        try:
            return _read_as(block, kind)
        except FormatError:
            # A damaged point can pass for a compressed one, so only a certain match is named.
            if len(block.body) >= 64 and _fitting(block, [Kind.SM2_PUBLIC]):
                raise wrong_kind(Kind.SM2_PUBLIC, kind) from None
            raise
    records = readings(block)
    if len(records) == 1:
        return records[0]
    if not records:
        raise FormatError(
            "this is not an SM9 or SM2 key in PEM, DER, raw, hex or base64 form; "
            "check that it is whole, and that a text file is saved as UTF-8"
        )
    raise FormatError(
        "a bare value does not say what kind of key it is: this could be an "
        + " or an ".join(record.kind.value for record in records),
        step=Step.GIVE_KIND,
    )
