"""Keys that are just a scalar or a point, and do not name their kind.

Such a key is raw, one DER element, or "versioned": SEQUENCE{INTEGER 1, OCTET STRING}, which is both
the shortest SEC 1 key of SM2 and every key of the Rust crate sm9.

The first byte of a raw key is tested with `startswith`. An index or a slice would fetch the one
object that Python keeps for that byte's value, and so show the value in the CPU's cache.
"""

import codecs
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from sm9.curves import check_point
from sm9.errors import FormatError, Step
from sm9.formats import der, magic, refusals
from sm9.formats.keyfiles import containers, records
from sm9.formats.keyfiles.armour import UNPADDED, Block, is_short_binary
from sm9.formats.keyfiles.records import CURVES, PUBLIC_OF, KeyRecord, Kind, labelled_kinds

# Some writers drop a scalar's leading zero bytes; five of them occur once in 2^40 keys.
_SHORTEST_SCALAR = 28
_COORDINATE_DIGITS = range(2 * _SHORTEST_SCALAR, 67)  # 66 digits have a zero byte for the sign.
_REALIGNED_KINDS = (Kind.SM2_PUBLIC, Kind.ENCRYPT_PUBLIC)
_CHINESE_OID = bytes.fromhex("2a811ccf55")  # 1.2.156.10197
_CHECK_FILE = "check that it is whole, and that a text file is saved as UTF-8"

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_UTF8, _GB2312, _UTF16 = map(codecs.lookup, ["utf-8", "gb2312", "utf-16-le"])


def _is_raw_scalar(data: bytes) -> bool:
    # Java's BigInteger puts a zero byte before a number whose top bit is set.
    return _SHORTEST_SCALAR <= len(data) <= 32 or (len(data) == 33 and data[0] == 0)


def versioned_value(data: bytes) -> bytes | None:
    """Return the scalar or point of a versioned key, or None for any other data."""
    # Looking for the version's length and value, 01 01, keeps most raw keys from the parser.
    if not data.startswith(b"\x30") or b"\1\1" not in data[:16]:
        return None
    with suppress(FormatError):
        version, value = der.decode_sequence(der.from_ber(data), der.INTEGER, der.OCTET_STRING)
        return value if version == b"\1" else None
    return None


def _realigned(data: bytes, kind: Kind) -> bytes | None:
    """Return the public point whose x and y were joined as numbers of any length, if there is one.

    Either may have lost leading zeros, down to single digits of hex, or gained a zero for its sign.
    A wrong split satisfies the curve's equation once in 2^256.
    """
    if kind not in _REALIGNED_KINDS or not 2 * _SHORTEST_SCALAR <= len(data) <= 67:
        return None
    written = data.hex()
    # An odd number of digits has been given a zero in front.
    for digits in written.removeprefix("04"), written, written.removeprefix("0"):
        for cut in (64, *_COORDINATE_DIGITS):  # The usual one first.
            x, y = (part.lstrip("0").zfill(64) for part in (digits[:cut], digits[cut:]))
            if len(digits) - cut in _COORDINATE_DIGITS and len(x + y) == 128:
                with suppress(FormatError):
                    return check_point(CURVES[kind], bytes.fromhex(x + y))
    return None


def is_bare(data: bytes) -> bool:
    """Say whether `data` could only be a bare key. A structure counts for more than a length."""
    if _is_raw_scalar(data) or versioned_value(data) is not None:
        return True
    could_be_raw = data[:1] != b"\x30" or len(data) in (64, 128)
    could_be_raw = could_be_raw or any(_realigned(data, kind) for kind in _REALIGNED_KINDS)
    return could_be_raw and not containers.layout_of(data)


def _is_element(data: bytes, tag: int) -> bool:
    with suppress(FormatError):
        return data.startswith(bytes([tag])) and der.decode(data, tag) is not None
    return False


def _is_text(data: bytes) -> bool:
    """Say whether bytes are text. Those of a random key pass for text once in 10^8."""
    if data.startswith(codecs.BOM_UTF16_LE):
        # Most bytes are valid UTF-16, so only the common characters, those of GB 2312, count.
        with suppress(UnicodeError):
            return _is_text(_GB2312.encode(_UTF16.decode(data[2:])[0])[0])
        return False
    if len(data) >= 4 and not is_short_binary(data):
        for codec in _UTF8, _GB2312:
            with suppress(UnicodeError):
                if not _CONTROL.search(codec.decode(data)[0]):
                    return True
    return False


def _check_not_text(block: Block) -> None:
    """Refuse a path or a placeholder that has a raw scalar's length: anyone could guess it."""
    # A password may have been filled up with zeros to a key's length.
    if block.encoding == "binary" and _is_text(block.body.rstrip(b"\0")):
        raise FormatError(
            "this is text, but not PEM, hex or base64; give the key itself, which for a key file "
            "is its content and not its path"
        )
    # Letters, digits and slashes are all base64, but no path ends in "=". Of the lengths that need
    # no "=", only Java's 33 bytes are told from a path: a zero, before a byte whose top bit is set.
    body = block.body
    lacks_padding = block.encoding == UNPADDED or (block.encoding == "base64" and not len(body) % 3)
    if lacks_padding and not (len(body) == 33 and body[1] >= 0x80):
        raise FormatError(
            'a raw private key in base64 must end in "=", or it could be a path or a placeholder; '
            "give the content of the key's file, or if this is the key, check that it was copied "
            'whole and end it with "=" or write it in hex'
        )


def _scalar(block: Block, kind: Kind) -> bytes:
    """Return the number in a bare private key, unless the bytes have another reading too."""
    data, is_raw = block.body, _is_raw_scalar(block.body)
    if (value := versioned_value(data)) is not None:
        return value
    is_integer = _is_element(data, der.INTEGER)
    if is_raw:
        _check_not_text(block)
    elif not is_integer:
        raise _wrong_length(data, "32")
    ending = data[-1:] if is_raw and len(data) != 32 else data[32:]
    if block.encoding == "binary" and ending in (b"\n", b"\r", b"\r\n"):
        raise FormatError(
            f"these {len(data)} bytes could be a raw key with a line end after it, or "
            "another key; save exactly 32 bytes, or the key in hex"
        )
    if not is_raw:
        # An INTEGER of 31 bytes starts 02 1f, as one compressed point in 512 does.
        if len(data) == 33 and readings(block, [PUBLIC_OF[kind]]):
            raise FormatError(
                "this could be a compressed public key as well as a private key in DER; use the "
                "private key's file, or if this is that file, leave out its first two bytes"
            )
        return der.decode_unsigned(der.decode(data, der.INTEGER))
    if data.startswith(b"\x30") and _CHINESE_OID in data:
        raise FormatError("this is only the start of a key in DER; copy the whole key")
    # Only SM9's master keys are ever written as an INTEGER.
    if is_integer and kind is not Kind.SM2_PRIVATE and data[2] < 0x80:
        raise FormatError(
            f"these {len(data)} bytes could be a raw key as well as another key in DER; put a zero "
            "byte in front of a raw key, or leave out the first two bytes of DER"
        )
    return data


def _encoded_point(data: bytes, kind: Kind) -> bytes:
    size = CURVES[kind].size
    if kind is not Kind.SM2_PUBLIC and (value := versioned_value(data)):
        return value
    if point := _realigned(data, kind):
        return b"\x04" + point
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
        f"{lengths}; {_CHECK_FILE}"
    )


def _read_as(block: Block, kind: Kind, read_point: Callable[[Kind, bytes], bytes]) -> KeyRecord:
    if kind in CURVES:
        return KeyRecord(kind, read_point(kind, _encoded_point(block.body, kind)))
    return KeyRecord(kind, der.in_32_bytes(_scalar(block, kind)))


def readings(block: Block, kinds: Iterable[Kind]) -> list[KeyRecord]:
    """Return every key of these kinds that a bare value could be."""
    found = []
    for kind in kinds:
        with suppress(FormatError):  # The point may be a secret, so it is not to be remembered.
            found.append(_read_as(block, kind, records.validate_point))
    return found


def read(block: Block, kind: Kind | None) -> KeyRecord:
    """Read a bare key. Without `kind`, its label and its curve must leave just one reading."""
    if magic.is_envelope(block.body) and (refusal := refusals.named(block.body)):
        raise refusal
    if kind is not None:
        try:
            return _read_as(block, kind, records.read_point)
        except FormatError:
            # A damaged point can pass for a compressed one, so only a certain match is named.
            if len(block.body) >= 64 and readings(block, [Kind.SM2_PUBLIC]):
                raise records.wrong_kind(Kind.SM2_PUBLIC, kind) from None
            raise
    found = readings(block, labelled_kinds(block.label))
    if len(found) == 1:
        return found[0]
    if not found:
        if _is_raw_scalar(block.body):
            _check_not_text(block)
        raise FormatError(f"this is not an SM9 or SM2 key in any form that is read; {_CHECK_FILE}")
    raise FormatError(
        "a bare value does not say what kind of key it is: this could be an "
        + " or an ".join(record.kind.value for record in found),
        step=Step.GIVE_KIND,
    )
