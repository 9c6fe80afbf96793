"""What a joint centre's files share: a PEM block of byte strings, the last perhaps encrypted."""

import contextlib
import hmac
from collections.abc import Collection, Iterator, Sequence

from sm9 import engines, limits, sm3
from sm9.arguments import Bytes, as_bytes
from sm9.curves import Curve, check_point
from sm9.errors import FormatError, InvalidSignature, PasswordError
from sm9.formats import armour, as_password, der, needless_password, pbes2, wrong_password
from sm9.keys import public_key_of
from sm9.sm2 import PublicKey

VERSION = 1
MARK = b"-----BEGIN SM9 JOINT "

PLAN, STATE, GROUP, MEMBER = "PLAN", "STATE", "GROUP", "MEMBER"
ROUNDS = {1: "ROUND 1", 2: "ROUND 2", 3: "ROUND 3"}
TITLES = {
    PLAN: "ceremony plan",
    STATE: "ceremony state",
    GROUP: "group file",
    MEMBER: "member file",
    **{label: f"round {number} message" for number, label in ROUNDS.items()},
}
# In a refresh, each of these is the second block of a file: of the plan, and of a round 1 message.
OLD_GROUP, OLD_SIGNATURE = "OLD GROUP", "OLD MEMBER SIGNATURE"

_PREFIX = "SM9 JOINT "
_VERSION_FIELD = der.encode_unsigned(bytes([VERSION]))


def digest(tag: str, *fields: bytes) -> bytes:
    """Return the SM3 of a tag and fields, each after its length in four bytes."""
    parts = tag.encode(), *fields
    return sm3.new(b"".join(len(part).to_bytes(4, "big") + part for part in parts)).digest()


def is_signed(point: bytes, message: bytes, signature: bytes) -> bool:
    """Say whether `signature` is the raw SM2 signature of the message by the key at `point`."""
    try:
        public_key_of(PublicKey, point).verify(message, signature)
    except InvalidSignature:
        return False
    return len(signature) == 64


def pack(*fields: bytes) -> bytes:
    strings = (der.encode(der.OCTET_STRING, field) for field in fields)
    return der.encode_sequence(_VERSION_FIELD, *strings)


def unpack(data: bytes, count: int | None = None) -> list[bytes]:
    body = der.decode(data, der.SEQUENCE)
    if not body.startswith(_VERSION_FIELD):
        raise FormatError(f"its version is not {VERSION}, the only one that this release reads")
    tags, fields = der.split(body, len(_VERSION_FIELD))
    if set(tags) - {der.OCTET_STRING}:
        raise FormatError("it has a field of the wrong type")
    if count not in (None, len(fields)):
        raise FormatError("it has the wrong number of fields")
    return fields


def pieces(joined: bytes, size: int, count: int | None = None) -> tuple[bytes, ...]:
    """Cut a field into values of one size, of which there must be `count` if that is given."""
    if len(joined) % size or count not in (None, len(joined) // size):
        raise FormatError("one of its fields has the wrong length")
    return tuple(engines.split(joined, size))


def points(curve: Curve, joined: bytes, count: int | None = None) -> tuple[bytes, ...]:
    """Cut a field into bare points, and validate each."""
    if len(joined) > limits.SHARES * curve.size:
        raise FormatError("it has too many points")
    return tuple(check_point(curve, point) for point in pieces(joined, curve.size, count))


def to_pem(label: str, body: bytes) -> bytes:
    return armour.encode_pem(_PREFIX + label, body, None, None)


def has_block(data: bytes, label: str) -> bool:
    """Say whether a block with this label begins in the file, even if it is cut short."""
    return MARK + label.encode() in data


def _blocks(data: Bytes | str, labels: Collection[str]) -> set[tuple[str, bytes]]:
    text = data.encode(errors="replace") if isinstance(data, str) else as_bytes(data, "a file")
    blocks = armour.decode(text) if len(text) <= limits.KEY_FILE_BYTES and MARK in text else []
    found = {(b.label.removeprefix(_PREFIX), b.body) for b in blocks if b.label}
    return {block for block in found if block[0] in labels}


def second_block(data: bytes, label: str) -> bytes | None:
    """Return the body of the block that a refresh adds to a file, if the file has it."""
    if len(found := _blocks(data, [label])) > 1:
        raise FormatError(f"the file holds {len(found)} different {_PREFIX}{label} blocks")
    return found.pop()[1] if found else None


def from_pem(data: Bytes | str, wanted: str | None = None) -> tuple[str, bytes]:
    """Return a file's label, without "SM9 JOINT", and its body. Pass over a second block."""
    title, found = TITLES.get(wanted or "", "file"), _blocks(data, TITLES)
    if not found:
        raise FormatError(f"this is not a joint centre's {title}; check which file was given")
    if len(found) > 1:
        raise FormatError(f"the file holds {len(found)} blocks; give each a file of its own")
    label, body = found.pop()
    if wanted not in (None, label):
        raise FormatError(f"this is a {TITLES[label]}, but a {title} is needed")
    return label, body


@contextlib.contextmanager
def reading(data: Bytes | str, label: str) -> Iterator[bytes]:
    """Yield the body of a file, and name the kind of file in any error about that body."""
    _, body = from_pem(data, label)
    try:
        yield body
    except FormatError as error:
        raise FormatError(f"the {TITLES[label]} is invalid: {error}") from None


def lock(label: str, public: Sequence[bytes], secrets: Sequence[bytes], password: object) -> bytes:
    """Return a file whose last field holds the secrets, and a checksum of the whole.

    CBC authenticates nothing, and no commitment would show that a seed had changed.
    """
    content = pack(*secrets, digest("checksum", *public, *secrets))
    if (key := as_password(password)) is not None:
        content = pbes2.encryptor(key, gmssl=True)(content)
    return to_pem(label, pack(*public, content))


def is_locked(field: bytes) -> bool:
    return der.field_tags(field)[:1] == (der.SEQUENCE,)


def unlock(body: bytes, count: int, password: object) -> list[bytes]:
    """Return a file's `count` secrets. All faults after decryption give one error, as for a key."""
    *public, field = unpack(body)
    key, locked = as_password(password), is_locked(field)
    protection, sealed = pbes2.parse(field) if locked else (None, field)
    if locked and key is None:
        raise PasswordError("the file is encrypted; give its password")
    if key is not None and not locked:
        raise needless_password("the member or state")
    with contextlib.suppress(FormatError):
        content = protection.decrypt(key or b"", sealed) if protection else field
        *secrets, checksum = unpack(content, count + 1)
        if hmac.compare_digest(checksum, digest("checksum", *public, *secrets)):
            return secrets
    if locked:
        raise wrong_password(key, "the password is wrong, or the file is damaged")
    raise FormatError("it does not match its checksum")
