"""The two sides of a key exchange, for SM9 and SM2 alike."""

import hmac
from typing import ClassVar, Generic, NoReturn, Protocol, TypeVar

from sm9.arguments import Bytes, as_bytes
from sm9.curves.encoding import encode_point
from sm9.curves.parameters import Curve
from sm9.errors import KeyExchangeError
from sm9.formats.refusals import with_format_hint
from sm9.protocols.exchanges import Agreement, Ephemeral

S = TypeVar("S")


def as_confirmation(value: object) -> bytes | None:
    return None if value is None else as_bytes(value, "confirmation")


class Exchange(Protocol):
    """One party's key, and the parameters of its exchange with one peer."""

    curve: ClassVar[Curve]

    def conclude(self, ephemeral: Ephemeral, reply: bytes) -> Agreement:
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
            raise with_format_hint(failure, confirmation)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a key exchange cannot be copied or pickled, as it may finish only once")


class Initiator(_Side[Ephemeral]):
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
        try:
            agreement = self._exchange.conclude(self._take(), reply)
        except KeyExchangeError as error:
            raise with_format_hint(error, reply) from None
        return accept(self, agreement, claimed)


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


def take(side: Initiator | Responder) -> Ephemeral | Agreement:
    """Use up one side of an exchange, and return its secret state."""
    return side._take()


def accept(side: Initiator, agreement: Agreement, confirmation: bytes | None) -> bytes:
    """Check the responder's confirmation (SM9's A6, SM2's A9), and return the shared key."""
    side._confirm(agreement.from_responder, confirmation)
    side._confirmation = agreement.from_initiator
    return agreement.key
