"""What the key exchanges of SM9 and SM2 share."""

from dataclasses import dataclass, field

from sm9.curves.encoding import check_point, decode_point
from sm9.curves.parameters import Curve
from sm9.errors import FormatError, KeyExchangeError
from sm9.protocols.columns import reworded


@dataclass(frozen=True)
class Ephemeral:
    """One side's ephemeral secret r and its public point R."""

    secret: bytes = field(repr=False)
    point: bytes


@dataclass(frozen=True)
class Agreement:
    """The shared key, and the standard's confirmations SB and SA."""

    key: bytes = field(repr=False)
    from_responder: bytes = field(repr=False)
    from_initiator: bytes = field(repr=False)


def _malformed(cause: str) -> KeyExchangeError:
    return KeyExchangeError(f"the peer's message is malformed: {cause}")


def read_message(curve: Curve, message: bytes) -> bytes:
    """Validate the peer's point, which may come with or without a prefix."""
    decode = check_point if len(message) == curve.size else decode_point
    try:
        return decode(curve, message)
    except FormatError as error:
        raise reworded(error, _malformed) from None
