"""What the key exchanges of SM9 and SM2 share."""

from dataclasses import dataclass, field

from sm9.curves import Curve, check_point, decode_point
from sm9.errors import KeyExchangeError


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


def malformed_message(cause: str) -> KeyExchangeError:
    return KeyExchangeError(f"the peer's message is malformed: {cause}")


def read_message(curve: Curve, message: bytes) -> bytes:
    """Validate the peer's point, which may come with or without a prefix."""
    return (check_point if len(message) == curve.size else decode_point)(curve, message)
