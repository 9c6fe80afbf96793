"""The two sides of a key exchange, for SM9 and SM2 alike."""

import hmac
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from sm9.arguments import Bytes, as_bytes, as_fields
from sm9.errors import KeyExchangeError
from sm9.formats.refusals import with_format_hint
from sm9.keys.adapter import Adapter
from sm9.keys.base import Key
from sm9.keys.channel import Channel, this_process
from sm9.protocols.exchanges import Agreement, Ephemeral

S = TypeVar("S")


class Exchange(NamedTuple):
    """One party's part in an exchange with one peer."""

    key: Key
    terms: Any
    """Who the peer is, and the length of the key to agree, as the protocol takes them."""
    finish: Adapter[bytes]
    advice: Callable[[Any, Any], str]
    """Takes the key and the terms, and says why a confirmation may have failed."""


class _Side(Generic[S]):
    __slots__ = ("_agreed", "_confirmation", "_exchange", "_message", "_process", "_state")
    _confirmation: bytes

    def __init__(self, exchange: Exchange, point: bytes, state: S) -> None:
        """Made by a private key's `initiate` or `respond`, not directly."""
        self._exchange = exchange
        self._message = b"\4" + point
        self._state = [state]
        self._agreed: list[bytes] = []
        self._process = this_process()

    @property
    def message(self) -> bytes:
        """The 65-byte point to send to the peer."""
        return self._message

    def channel(self) -> Channel:
        """Return the channel to the peer, once, after `finish` agreed 16 bytes or more."""
        try:
            agreed = self._agreed.pop()
        except IndexError:
            raise KeyExchangeError(
                "an exchange gives its channel only after finish has succeeded, and only once"
            ) from None
        return Channel._create(agreed, isinstance(self, Initiator), self._process)

    def _take(self) -> S:
        """Remove and return the secret state. `pop` is atomic, so only one thread gets it."""
        try:
            return self._state.pop()
        except IndexError:
            raise KeyExchangeError(
                "this side of the exchange has already finished or failed; start a new exchange"
            ) from None

    def _confirm(self, key: bytes, expected: bytes, confirmation: bytes | None) -> bytes:
        """Check the peer's confirmation, if there is one, and return the agreed key."""
        if confirmation is not None and not hmac.compare_digest(expected, confirmation):
            advice = self._exchange.advice(self._exchange.key, self._exchange.terms)
            failure = KeyExchangeError(f"key confirmation failed: {advice}")
            raise with_format_hint(failure, confirmation)
        self._agreed.append(key)
        return key

    def __reduce__(self) -> NoReturn:
        raise TypeError("a key exchange cannot be copied or pickled, as it may finish only once")


class Initiator(_Side[Ephemeral]):
    """The side that starts an exchange. Send `message`, then call `finish` with the reply."""

    __slots__ = ()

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
        return self._exchange.finish.one(self._exchange.key, (self, message, confirmation))


class Responder(_Side[Agreement]):
    """The side that answers. Send `message` and `confirmation`, then call `finish`."""

    __slots__ = ()

    def __init__(self, exchange: Exchange, point: bytes, state: Agreement) -> None:
        super().__init__(exchange, point, state)
        self._confirmation = state.from_responder

    @property
    def confirmation(self) -> bytes:
        """The 32 bytes to send to the initiator with `message`."""
        return self._confirmation

    def finish(self, confirmation: Bytes | None) -> bytes:
        """Return the shared key, or raise KeyExchangeError. Pass None to skip confirmation."""
        claimed = _as_confirmation(confirmation)
        agreement = self._take()
        return self._confirm(agreement.key, agreement.from_initiator, claimed)


def _as_confirmation(value: object) -> bytes | None:
    return None if value is None else as_bytes(value, "confirmation")


def check_reply(key: Key, given: object, options: None) -> tuple[object, Ephemeral, bytes]:
    """The `check_item` of (initiator, message, confirmation). It uses the initiator up."""
    side, message, confirmation = as_fields(given, "initiator", "message", "confirmation")
    if not isinstance(side, Initiator) or (
        side._exchange.key is not key and side._exchange.key._record() != key._record()
    ):
        raise TypeError("an item's initiator must come from this key's initiate")
    reply, _ = as_bytes(message, "message"), _as_confirmation(confirmation)
    return side._exchange.terms, side._take(), reply


def accept_reply(
    key: Key, given: tuple[Initiator, Bytes, object], item: object, _: None, agreed: Agreement
) -> bytes:
    """Check the responder's confirmation (SM9's A6, SM2's A9), and return the shared key."""
    side, _message, confirmation = given
    side._confirm(agreed.key, agreed.from_responder, _as_confirmation(confirmation))
    side._confirmation = agreed.from_initiator
    return agreed.key


def take(side: Initiator | Responder) -> tuple[Any, Ephemeral | Agreement]:
    """Use up one side of an exchange, and return its terms and its secret state."""
    return side._exchange.terms, side._take()
