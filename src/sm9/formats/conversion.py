"""Changing the layout of a signature, ciphertext or capsule, which needs no key."""

from sm9.arguments import as_choice
from sm9.errors import FormatError, Step
from sm9.formats import recognise
from sm9.formats.magic import is_envelope
from sm9.formats.messages import sm2_messages, sm9_messages

SCHEMES = ("sm9", "sm2")
ORDERS = ("c1c3c2", "c1c2c3")


def convert(
    data: bytes,
    format: str,
    *,
    scheme: str | None = None,
    order: str | None = None,
    mode: str | None = None,
) -> bytes:
    """Rewrite a signature, ciphertext or capsule (binary, hex or base64) in another format.

    The keywords supply what raw input does not store: the `scheme`, if a compressed point is on
    both curves; the `order` of an SM2 ciphertext; and the `mode` of an SM9 one, by default "xor".
    """
    reading = _choose(data, scheme, order)
    _, formats = recognise.MESSAGES[reading.scheme, reading.type]
    as_choice(format, f"{reading.scheme} {reading.type} format", formats)
    value = reading.value
    if isinstance(value, sm9_messages.Sm9Ciphertext):
        return sm9_messages.encode_ciphertext(_with_mode(value, mode, format), format)
    if mode is not None:
        raise FormatError("only an SM9 ciphertext has a mode; leave that option out")
    if isinstance(value, sm2_messages.Sm2Ciphertext):
        return sm2_messages.encode_ciphertext(value, format)
    if isinstance(value, bytes):
        return sm9_messages.encode_capsule(value, format)
    messages = sm9_messages if reading.scheme == "SM9" else sm2_messages
    return messages.encode_signature(*value, format)


def _with_mode(
    ciphertext: sm9_messages.Sm9Ciphertext, mode: str | None, format: str
) -> sm9_messages.Sm9Ciphertext:
    """Give a ciphertext its mode. That must be named wherever the conversion could lose it."""
    stored = ciphertext.mode
    if mode is not None:
        if stored not in (None, mode):
            raise FormatError(f"the ciphertext's mode is {stored}; {mode} needs encrypting anew")
        return ciphertext._replace(mode=mode)
    if stored is None and len(ciphertext.c2) == 16 and format == "der":
        cause = "a raw ciphertext with a C2 of 16 bytes passes its MAC both as xor and as sm4-ecb"
        raise FormatError(cause, step=Step.GIVE_MODE)
    if stored not in (None, "xor") and format != "der":
        raise FormatError(
            f"a raw layout cannot record that the mode is {stored}, so its reader will have to be "
            "told, and the conversion has to be confirmed",
            step=Step.GIVE_MODE,
        )
    return ciphertext


def _choose(data: bytes, scheme: str | None, order: str | None) -> recognise.Reading:
    if is_envelope(data):
        raise FormatError("an envelope has no other layout; decrypt it and encrypt it anew")
    found = recognise.readings(recognise.unwrap(data))
    if scheme is not None:
        found = [reading for reading in found if reading.scheme.lower() == scheme]
    if not found:
        raise FormatError(
            f"this is not an {(scheme or 'SM9 or SM2').replace('sm', 'SM')} signature, "
            "ciphertext or capsule; check which file was given, and that it is whole"
        )
    if len({reading.scheme for reading in found}) > 1:
        raise FormatError("this could be SM9 or SM2", step=Step.GIVE_SCHEME)
    last = found[-1]
    if last.scheme == "SM2" and last.format.endswith(ORDERS) and not last.format.startswith("der"):
        if order is None:
            cause = "a raw SM2 ciphertext does not show the order of its parts"
            raise FormatError(cause, step=Step.GIVE_ORDER)
        return next(reading for reading in found if reading.format.endswith(order))
    if order is not None:
        raise FormatError(
            "only a raw SM2 ciphertext needs to be told its order; to choose the order that is "
            "written, name a format such as 04-c1c2c3"
        )
    return found[0]
