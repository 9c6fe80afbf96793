"""Keys as text: PEM blocks and the identity noted below them, hex, and bare base64."""

import base64
import re
from contextlib import suppress
from hmac import compare_digest
from typing import NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

from sm9.arguments import as_hid, as_identity
from sm9.errors import FormatError

_BOUNDARY = re.compile(r"-----(BEGIN|END) ([A-Z0-9 ]{1,64})-----")
_NOTE = re.compile(r"SM9-(Identity|Hid|Wrapped-To):", re.IGNORECASE)
_HEX = re.compile(r"[0-9a-f]+")
_HEX_GROUP = re.compile(r"[^\s:]+")
_HEX_PAIR = re.compile(r"([0-9a-fA-F]{56,64}),([0-9a-fA-F]{56,64})")
_ESCAPED_LINE_END = re.compile(r"(?:\\r)?\\n")
_ESCAPED_PEM = re.compile(f"-----{_ESCAPED_LINE_END.pattern}")
_URL_SAFE = str.maketrans("-_+/", "+/-_")  # A swap, so that a mix of both alphabets is invalid.

_SCALAR_DIGITS = 64
_LONGEST_RAW_KEY = 129
_CONTROLS = {*range(0x09), *range(0x0E, 0x20), 0x7F}
# Tables for `translate`: 1 for a byte that text in this encoding cannot have, and else 0.
_NOT_UTF8 = bytes(b in _CONTROLS or b in (0xC0, 0xC1) or b > 0xF4 for b in range(256))
_NOT_GB2312 = bytes(b in _CONTROLS or 0x80 <= b <= 0xA0 or b == 0xFF for b in range(256))

UNPADDED = "base64-unpadded"
CHECK_COPY = "check that it was copied whole and unchanged"


class Block(NamedTuple):
    """The bytes of a key, and what the text around them said."""

    encoding: str
    body: bytes
    label: str | None = None
    identity: bytes | None = None
    hid: int | None = None
    wrapped_to: str | None = None


def encode_pem(label: str, body: bytes, identity: bytes | None, hid: int | None) -> bytes:
    """Write a PEM block. The identity goes below it, where other readers do not look."""
    text = base64.b64encode(body).decode()
    lines = [text[start : start + 64] for start in range(0, len(text), 64)]
    lines = [f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]
    if identity is not None:
        # Escaping spaces and line ends keeps an identity from posing as a boundary or a note.
        lines.append(f"SM9-Identity: {quote_from_bytes(identity, safe='@+=/,')}")
    if hid is not None:
        lines.append(f"SM9-Hid: {hid}")
    return "\n".join([*lines, ""]).encode()


def is_short_binary(data: bytes) -> bool:
    """Say whether `data` is as short as a raw key and cannot be text, in constant time.

    That keeps nearly every raw key from being decoded as text, whose time would depend on it.
    """
    if len(data) > _LONGEST_RAW_KEY:
        return False
    text, utf8, gb2312 = bytes(len(data)), data.translate(_NOT_UTF8), data.translate(_NOT_GB2312)
    return not (compare_digest(utf8, text) | compare_digest(gb2312, text))


def decode(data: bytes) -> list[Block]:
    """Return a file's PEM blocks, or else its one hex, base64 or binary value."""
    if is_short_binary(data) and not data.startswith(b"-----"):
        return [Block("binary", data)]
    text = data.decode(errors="replace").removeprefix("\N{BYTE ORDER MARK}")
    if _BOUNDARY.search(text):
        return _decode_pem(text)
    compact = "".join(text.split())
    if not compact:
        raise FormatError("the input is empty")
    if not (compact.isascii() and compact.isprintable()):
        return [Block("binary", data)]
    block = _decode_hex(text) or _decode_text(compact)
    # A whole PEM file is put in base64 to fit an environment variable.
    if b"-----BEGIN " in block.body and b"\0" not in block.body:
        return decode(block.body)
    return [block]


def _decode_hex(text: str) -> Block | None:
    """Read hex, putting back leading zeros where it is certain that they were left out."""
    groups = _HEX_GROUP.findall(text.strip().lower().removeprefix("0x"))
    if not _HEX.fullmatch(digits := "".join(groups)):
        return None
    widths = list(map(len, groups))
    if max(widths) == 2:  # A group for each byte, as in 1b:a:3f.
        digits = "".join(group.zfill(2) for group in groups)
    elif len(digits) < _SCALAR_DIGITS and len({*widths[1:], max(widths)}) > 1:
        raise FormatError(
            "the hex is short of 64 digits and its groups differ in length, so zeros may be "
            "missing from any of them; write every digit"
        )
    # Dropping leading zeros drops them all, so if one is left, a digit was lost somewhere else.
    if len(digits) % 2 and digits[0] == "0":
        raise FormatError(f"the hex has an odd number of digits; {CHECK_COPY}")
    return Block("hex", bytes.fromhex("0" * (len(digits) % 2) + digits))


def _decode_text(text: str) -> Block:
    if match := _HEX_PAIR.fullmatch(text):
        return Block("hex", bytes.fromhex(match[1].zfill(64) + match[2].zfill(64)))
    if is_url_safe := "-" in text or "_" in text:
        text = text.translate(_URL_SAFE)
    is_padded = "=" in text or (len(text) % 4 == 0 and not is_url_safe)
    padded = text if is_padded else text + "=" * (-len(text) % 4)
    body = _decode_base64(padded)
    # If bits are left over, more should follow.
    if body is None or base64.b64encode(body).decode() != padded:
        raise FormatError(f"the text is not PEM, hex or base64; {CHECK_COPY}")
    return Block("base64" if is_padded else UNPADDED, body)


def _decode_base64(text: str) -> bytes | None:
    with suppress(ValueError):
        return base64.b64decode("".join(text.split()).encode(), validate=True)
    return None


def _unescape(text: str) -> str:
    """Undo what an environment file does to PEM: quotes around it, and `\\n` for its line ends."""
    text = text.strip()
    if text[0] in "\"'" and text[-1] == text[0]:
        text = text[1:-1]
    return _ESCAPED_LINE_END.sub("\n", text) if _ESCAPED_PEM.search(text) else text


def _decode_pem(text: str) -> list[Block]:
    parts = _BOUNDARY.split(_unescape(text))[1:]
    blocks = []
    for start in range(0, len(parts), 6):
        begin, label, content, *ending = parts[start : start + 6]
        if begin != "BEGIN" or ending[:2] != ["END", label]:
            missing = "END" if begin == "BEGIN" else "BEGIN"
            raise FormatError(f"the PEM block {label} has no {missing} line; copy the whole file")
        if "Proc-Type:" in content:
            raise FormatError(
                "the key is encrypted in OpenSSL's legacy PEM style; "
                "rewrite it with `openssl pkcs8 -topk8`"
            )
        if (body := _decode_base64(content)) is None:
            raise FormatError(f"the PEM block {label} is not valid base64; {CHECK_COPY}")
        blocks.append(Block("pem", body, label, *decode_notes(ending[2])))
    return blocks


def decode_notes(text: str) -> tuple[bytes | None, int | None, str | None]:
    """Return the identity, the hid and the wrapping key's fingerprint that a text notes."""
    parts = _NOTE.split(text)[1:]
    notes: dict[str, str] = {}
    for name, rest in zip(parts[::2], parts[1::2]):
        value = (rest.splitlines() or [""])[0].strip()
        if notes.setdefault(name.lower(), value) != value:
            raise FormatError(f"the key has two different SM9-{name} lines; remove one")
    identity, hid, wrapped_to = map(notes.get, ["identity", "hid", "wrapped-to"])
    if identity is not None and (not identity or "\N{REPLACEMENT CHARACTER}" in identity):
        raise FormatError("the key's SM9-Identity line is empty or not UTF-8; correct or remove it")
    if hid is not None and not re.fullmatch("[0-9]{1,3}", hid):
        raise FormatError("the key's SM9-Hid line must hold a number from 0 to 255")
    return (
        None if identity is None else as_identity(unquote_to_bytes(identity)),
        None if hid is None else as_hid(int(hid)),
        wrapped_to and wrapped_to.lower(),
    )
