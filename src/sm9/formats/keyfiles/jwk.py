"""An SM2 key as a JSON Web Key (RFC 7517), alone or as the only key of a set."""

import base64
import re

from sm9 import limits
from sm9.errors import FormatError
from sm9.formats import der
from sm9.formats.json_values import read_fields
from sm9.formats.keyfiles import containers
from sm9.formats.keyfiles.armour import CHECK_COPY, Block
from sm9.formats.keyfiles.records import KeyRecord, Kind

# IANA has no name for the curve, so these are the ones in use.
_CURVE_NAMES = ("sm2", "sm2p256v1")
_MEMBER = re.compile(rb'"(kty|crv)"\s*:')


def is_jwk(data: bytes) -> bool:
    """Say whether this is text with a JWK in it. A PEM block beside one counts for more."""
    is_text = len(data) <= limits.KEY_FILE_BYTES and b"\0" not in data
    return is_text and b"-----BEGIN " not in data and _MEMBER.search(data) is not None


def _only_key(data: bytes) -> dict[str, object]:
    text = data[data.find(b"{") : data.rfind(b"}") + 1]  # As around PEM, there may be other text.
    key = read_fields(text.decode(errors="replace"))
    if isinstance(keys := key.get("keys"), list):
        if len(keys) != 1:
            raise FormatError(f"the JWK set holds {len(keys)} keys; give each a file of its own")
        key = keys[0]
    if not (key and isinstance(key, dict)):
        raise FormatError(f"the JWK is not valid JSON; {CHECK_COPY}")
    return key


def _number(key: dict[str, object], name: str) -> bytes:
    """Read 32 bytes, which Java's writers give without leading zeros or with one for the sign."""
    text = key.get(name)
    if isinstance(text, str) and re.fullmatch(r"(?a)([\w+/-]{38,40}|[\w+/-]{42,44})={0,2}", text):
        return der.in_32_bytes(base64.urlsafe_b64decode(text + "=="))
    raise FormatError(f'the JWK\'s "{name}" is missing, or is not 32 bytes in base64url')


def as_block(data: bytes) -> Block:
    """Rewrite a JWK as DER, so that it gets the same checks as any other key."""
    key = _only_key(data)
    type, curve = (str(key.get(name)).strip().lower() for name in ("kty", "crv"))
    if type != "ec" or curve not in _CURVE_NAMES:
        raise FormatError('the JWK is not an SM2 key, which has "kty": "EC" and "crv": "SM2"')
    point = _number(key, "x") + _number(key, "y")
    if "d" in key:
        return Block("jwk", containers.write_sec1(_number(key, "d"), point))
    return Block("jwk", containers.write_spki(KeyRecord(Kind.SM2_PUBLIC, point)))
