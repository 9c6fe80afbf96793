"""Recognising valid input of a kind that sm9 does not read, to name it and the next step."""

import codecs
import re
from contextlib import suppress
from typing import TypeVar

from sm9.errors import Error, FormatError, Step
from sm9.formats import der, magic
from sm9.formats.der import BIT_STRING, SEQUENCE
from sm9.formats.keyfiles import armour
from sm9.formats.messages import sm2_messages

E = TypeVar("E", bound=Error)

_TEXT_SAMPLE = 4096

# Parts of patterns. The length of a SEQUENCE may be in any form of BER.
_SEQUENCE = rb"\x30(?:[\x00-\x80]|\x81.|\x82..|\x83...|\x84....)"
_PKCS7 = rb"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07"  # 1.2.840.113549.1.7.*
_SM2_PKCS7 = rb"\x06\x0a\x2a\x81\x1c\xcf\x55\x06\x01\x04\x02"  # 1.2.156.10197.6.1.4.2.*
_ANY_PKCS7 = b"(?:%b|%b)" % (_PKCS7, _SM2_PKCS7)
_SUBJECT = rb"(?:\x30\x00|%b\x31)" % _SEQUENCE  # It is empty, or starts with a SET.

# How the SEQUENCE of each foreign container goes on after its length.
_CONTAINERS = [
    (rb"\x02\x01\x03" + _SEQUENCE + _ANY_PKCS7, "a PKCS#12 (.pfx) file", Step.UNPACK_PKCS12),
    (rb"\x02\x01\x01" + _SEQUENCE + _SM2_PKCS7, "a CFCA key store (.sm2)", Step.UNPACK_CFCA),
    (_ANY_PKCS7, "a PKCS#7 (CMS) message", Step.UNPACK_PKCS7),
    # Version 0, then a subject, where a certificate would have an algorithm.
    (_SEQUENCE + rb"\x02\x01\x00" + _SUBJECT, "a certificate request", Step.UNPACK_REQUEST),
]


def _is_text(data: bytes) -> bool:
    start = data[:_TEXT_SAMPLE].removeprefix(codecs.BOM_UTF8)
    if not start.isascii():
        return False
    sample = b"".join(start.split())
    if len(data) >= _TEXT_SAMPLE:
        sample = sample[: len(sample) // 4 * 4]  # Whole groups of base64.
    block = armour.decode(sample)[0]
    shortest = 32 if block.encoding == armour.UNPADDED else 16  # Words pass for unpadded base64.
    return block.encoding not in ("binary", "pem") and len(block.body) >= shortest


def named(data: bytes) -> FormatError | None:
    """Return an error that says what `data` is, or None if it is of no known kind."""
    if magic.is_any_envelope(data):
        cause = "this is an envelope, not one of the standard's layouts"
        return FormatError(cause, step=Step.OPEN_ENVELOPE)
    for pattern, name, step in _CONTAINERS:
        if re.match(_SEQUENCE + pattern, data, re.DOTALL):
            return FormatError(f"this is {name}, which sm9 does not read", step=step)
    with suppress(FormatError):
        if der.field_tags(data) == (SEQUENCE, SEQUENCE, BIT_STRING, BIT_STRING):
            cause = "this is an SM2EnvelopedKey (GB/T 35276), which sm9 does not read"
            return FormatError(cause, step=Step.UNPACK_ENVELOPED_KEY)
    with suppress(FormatError):
        if sm2_messages.lacks_c2(data):
            return FormatError(
                "this is an SM2 ciphertext with no C2: either cut short, or of an empty message, "
                "which sm-crypto writes but the standard does not allow",
                step=Step.SEND_SOMETHING,
            )
    with suppress(FormatError):
        if _is_text(data):
            cause = "this is hex or base64 text, where bytes are needed"
            return FormatError(cause, step=Step.DECODE_TEXT)
    return None


def with_format_hint(error: E, data: bytes) -> E:
    """Return the error of a call that failed on `data`, or one that says what `data` is instead."""
    refusal = named(data)
    return error if refusal is None else type(error)(refusal.cause, step=refusal.step)
