"""A share of a master key, as a PEM file. See docs/key-centre-formats.md."""

import functools
from dataclasses import dataclass, field

from sm9 import engines, limits
from sm9.arguments import Bytes
from sm9.curves import check_point
from sm9.errors import FormatError
from sm9.formats import der
from sm9.formats.der import INTEGER, OCTET_STRING, SEQUENCE
from sm9.formats.keyfiles import armour, keys
from sm9.formats.keyfiles.records import CURVES, PUBLIC_OF, SHARE_KINDS, KeyRecord, Kind
from sm9.primitives import sm3

VERSION = 1
_LABELS = {kind: label for label, kind in SHARE_KINDS.items()}


@dataclass(frozen=True)
class Split:
    """What all the shares of one split have in common. It is public."""

    kind: Kind
    count: int
    commitments: tuple[bytes, ...]
    """One bare point for each share that is needed. The first is the master public key."""

    def fingerprint(self) -> str:
        return sm3.new(bytes([self.count]) + b"".join(self.commitments)).hexdigest()


@dataclass(frozen=True)
class Share:
    """The share of one holder, whose `index` counts from 1."""

    split: Split
    index: int
    container: bytes = field(repr=False)
    """The secret value as PKCS#8, which may be encrypted."""

    @property
    def is_encrypted(self) -> bool:
        return der.field_tags(self.container)[:1] == (SEQUENCE,)

    def value(self, password: str | Bytes | None) -> bytes:
        return keys.read_key(self.container, password, self.split.kind).value


def write(split: Split, index: int, value: bytes, password: str | Bytes | None) -> bytes:
    # This is the one dialect that stores a scalar without its public key.
    container = keys.write_der(KeyRecord(split.kind, value), password, "bouncycastle")
    numbers = [der.encode_unsigned(bytes([n])) for n in (VERSION, index, split.count)]
    commitments = der.encode(OCTET_STRING, b"".join(split.commitments))
    body = der.encode_sequence(*numbers, commitments, container)
    return armour.encode_pem(_LABELS[split.kind], body, None, None)


def is_share(data: bytes) -> bool:
    return any(f"-----BEGIN {label}-----".encode() in data for label in SHARE_KINDS)


def read(data: bytes) -> Share:
    """Read the file of one share. Its secret value is neither decrypted nor checked."""
    if len(data) > limits.KEY_FILE_BYTES or not is_share(data):
        raise FormatError("this is not a share of a master key; check which file was given")
    found = [(SHARE_KINDS[b.label], b.body) for b in armour.decode(data) if b.label in SHARE_KINDS]
    if len(found) != 1:
        raise FormatError(f"the file holds {len(found)} shares; give each a file of its own")
    kind, body = found[0]
    try:
        if der.decode(body, SEQUENCE).startswith(der.encode_unsigned(bytes([VERSION]))):
            return _decode(kind, body)
    except FormatError as error:
        raise FormatError(f"the share is damaged: {error}") from None
    raise FormatError(f"this release reads shares of version {VERSION} only; upgrade sm9")


def _decode(kind: Kind, body: bytes) -> Share:
    tags = INTEGER, INTEGER, INTEGER, OCTET_STRING, SEQUENCE
    _, *numbers, joined, container = der.decode_sequence(body, *tags)
    index, count = (int.from_bytes(der.decode_unsigned(n), "big") for n in numbers)
    threshold, rest = divmod(len(joined), CURVES[PUBLIC_OF[kind]].size)
    if rest or not (1 <= index <= count and 2 <= threshold <= count <= limits.SHARES):
        raise FormatError("its numbers do not fit together")
    split = Split(kind, count, _points(kind, joined))
    return Share(split, index, der.encode(SEQUENCE, container))


@functools.lru_cache(1)  # All the shares of a split have the same commitments.
def _points(kind: Kind, joined: bytes) -> tuple[bytes, ...]:
    curve = CURVES[PUBLIC_OF[kind]]
    return tuple(check_point(curve, point) for point in engines.split(joined, curve.size))
