"""An envelope as text, written and read as a stream: in armour, or in bare base64."""

import base64
import binascii
import codecs
import itertools
from collections.abc import Iterator
from functools import partial

from sm9 import limits
from sm9.arguments import Readable, check_not_at_end
from sm9.engines import split
from sm9.errors import FormatError
from sm9.formats import magic, refusals
from sm9.formats.streams import Joined, read_up_to

_LINE_CHARACTERS = 64
_LINE_BYTES = 48
_BLOCK_BYTES = 1 << 16
# White space, the mark of a quoted mail, and the bytes of a no-break or a full-width space.
_IGNORED = " \t\r\n\f\v>\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}".encode()
_END = magic.ARMOUR_END.translate(None, _IGNORED)
_BEGIN = magic.ARMOUR_BEGIN.translate(None, _IGNORED)


def _in_multiples(pieces: Iterator[bytes], size: int) -> Iterator[bytes]:
    """Yield the same bytes in multiples of `size`, and then what is left over."""
    left_over = b""
    for piece in pieces:
        waiting = left_over + piece
        whole = len(waiting) - len(waiting) % size
        left_over = waiting[whole:]
        yield waiting[:whole]
    yield left_over


def armoured(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the text of an envelope, given its bytes."""
    yield magic.ARMOUR_BEGIN + b"\n"
    for text in map(base64.b64encode, _in_multiples(pieces, _LINE_BYTES)):
        # `split` is the faster, but takes only whole lines, which the last text may not be.
        lines = split(text, _LINE_CHARACTERS) if len(text) > _LINE_CHARACTERS else text.splitlines()
        yield b"\n".join([*lines, b""])
    yield magic.ARMOUR_END + b"\n"


def binary_envelope(source: Readable) -> Readable:
    """Return a file that gives the envelope in `source` as bytes, or raise FormatError."""
    if not (start := read_up_to(source, len(magic.ENVELOPE))):
        check_not_at_end(source)
    if magic.is_envelope(start):
        return Joined(iter([start]), source)
    blocks = iter(partial(read_up_to, source, _BLOCK_BYTES), b"")
    while not magic.is_any_envelope(start):
        room = limits.TEXT_BEFORE_ARMOUR - len(start)
        if b"\0" in start[len(magic.ENVELOPE) :] or room <= 0 or not (block := next(blocks, b"")):
            named = None if magic.ARMOUR_END in start else refusals.named(start)
            raise named or FormatError(
                "this is not an envelope; check which file was given, that armour has its BEGIN "
                "line, and that a text file is saved as UTF-8"
            )
        start += block
    if magic.is_base64_envelope(start):
        text = _without_spaces(start.removeprefix(codecs.BOM_UTF8), blocks)
    else:
        text = _up_to_end_line(_without_spaces(start.partition(magic.ARMOUR_BEGIN)[2], blocks))
    return Joined(map(_decode, _in_multiples(text, 4)))


def _without_spaces(first: bytes, blocks: Iterator[bytes]) -> Iterator[bytes]:
    return (block.translate(None, _IGNORED) for block in itertools.chain([first], blocks))


def _up_to_end_line(text: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the base64, and then read the rest to see that it holds no other envelope."""
    after = b""
    for block in text:
        body, dash, rest = block.partition(b"-")
        yield body
        if after := dash + rest:
            break
    while len(after) < len(_END) and (more := next(text, None)) is not None:
        after += more
    if not after.startswith(_END):
        raise FormatError(
            "the envelope's armour breaks off before its END line; check that it was copied whole "
            "and unchanged"
        )
    for block in itertools.chain([b""], text):
        if _BEGIN in (after := after + block):
            raise FormatError("the text holds more than one envelope; give each a file of its own")
        after = after[-len(_BEGIN) :]


def _decode(groups: bytes) -> bytes:
    try:
        return base64.b64decode(groups + b"=" * (-len(groups) % 4), validate=True)
    except binascii.Error:
        raise FormatError(
            "the envelope's text is not valid base64; check that it was copied whole and unchanged"
        ) from None
