"""The two sides of a key exchange, for SM9 and SM2 alike."""

import hmac
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NoReturn, Protocol, TypeVar

from sm9.arguments import Bytes, as_bytes
from sm9.curves.encoding import check_point, decode_point, encode_point
from sm9.curves.parameters import Curve
from sm9.errors import FormatError, KeyExchangeError
from sm9.formats import refusals

S = TypeVar("S")


@dataclass(frozen=True)
class Opening:
    """One side's ephemeral secret r and its public point R."""

    secret: bytes = field(repr=False)
    point: bytes


@dataclass(frozen=True)
class Agreement:
    """The shared key, and the standard's confirmations SB and SA."""

    key: bytes = field(repr=False)
    from_responder: bytes = field(repr=False)
    from_initiator: bytes = field(repr=False)


def read_message(curve: Curve, message: bytes) -> bytes:
    """Validate the peer's point, which may come with or without a prefix."""
    try:
        return (check_point if len(message) == curve.size else decode_point)(curve, message)
    except FormatError as error:
        malformed = KeyExchangeError(f"the peer's message is malformed: {error}")
        raise refusals.named_or(refusals.named(message), malformed) from None


def as_confirmation(value: object) -> bytes | None:
    return None if value is None else as_bytes(value, "confirmation")


class Exchange(Protocol):
    """One party's key, and the terms on which it meets its peer."""

    curve: ClassVar[Curve]

    def conclude(self, opening: Opening, reply: bytes) -> Agreement:
        """Derive the initiator's agreement."""

    def advice(self) -> str:
        """Say why a confirmation may have failed."""


class _Side(Generic[S]):
    __slots__ = ("_exchange", "_message", "_state")

    def __init__(self, exchange: Exchange, point: bytes, state: S) -> None:
        """Made by a private key's `initiate` or `respond`, not directly."""
        self._exchange = exchange
        self._message = encode_point(exchange.curve, point)
        self._state = [state]

    @property
    def message(self) -> bytes:
        """The 65-byte point to send to the peer."""
        return self._message

    def _take(self) -> S:
        """Give up the secret state. One `pop` lets just one thread have it."""
        try:
            return self._state.pop()
        except IndexError:
            raise KeyExchangeError(
                "this side of the exchange has already finished or failed; start a new exchange"
            ) from None

    def _confirm(self, expected: bytes, confirmation: bytes | None) -> None:
        if confirmation is not None and not hmac.compare_digest(expected, confirmation):
            failure = KeyExchangeError(f"key confirmation failed: {self._exchange.advice()}")
            raise refusals.named_or(refusals.named(confirmation), failure)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a key exchange cannot be copied or pickled, as it may finish only once")


class Initiator(_Side[Opening]):
    """The side that starts an exchange. Send `message`, then call `finish` with the reply."""

    __slots__ = ("_confirmation",)
    _confirmation: bytes

    @property
    def confirmation(self) -> bytes:
        """The 32 bytes to send to the responder after `finish`."""
        try:
            return self._confirmation
        except AttributeError:
            raise KeyExchangeError(
                "the initiator's confirmation exists only after finish"
            ) from None

    def finish(self, message: Bytes, confirmation: Bytes | None) -> bytes:
        """Return the shared key, or raise KeyExchangeError. Pass None to skip confirmation."""
        reply, claimed = as_bytes(message, "message"), as_confirmation(confirmation)
        return accept(self, self._exchange.conclude(self._take(), reply), claimed)


class Responder(_Side[Agreement]):
    """The side that answers. Send `message` and `confirmation`, then call `finish`."""

    __slots__ = ("_confirmation",)

    def __init__(self, exchange: Exchange, point: bytes, state: Agreement) -> None:
        super().__init__(exchange, point, state)
        self._confirmation = state.from_responder

    @property
    def confirmation(self) -> bytes:
        """The 32 bytes to send to the initiator with `message`."""
        return self._confirmation

    def finish(self, confirmation: Bytes | None) -> bytes:
        """Return the shared key, or raise KeyExchangeError. Pass None to skip confirmation."""
        claimed = as_confirmation(confirmation)
        agreement = self._take()
        self._confirm(agreement.from_initiator, claimed)
        return agreement.key


# For a front end that finishes many exchanges at once, or keeps them outside the process.


def exchange_of(side: Initiator | Responder) -> Exchange:
    return side._exchange


def take(side: Initiator | Responder) -> Opening | Agreement:
    """Use up one side of an exchange, and return its secret state."""
    return side._take()


def accept(side: Initiator, agreement: Agreement, confirmation: bytes | None) -> bytes:
    """Check the responder's confirmation (SM9's A6, SM2's A9), and return the shared key."""
    side._confirm(agreement.from_responder, confirmation)
    side._confirmation = agreement.from_initiator
    return agreement.key
