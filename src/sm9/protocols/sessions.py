"""The two sides of a key exchange, for SM9 and SM2 alike."""

import hmac
from dataclasses import dataclass, field
from typing import Any, Generic, NoReturn, TypeVar

from sm9 import engines
from sm9.arguments import Bytes, as_bytes
from sm9.curves.encoding import check_point, decode_point, encode_point
from sm9.curves.parameters import Curve
from sm9.errors import FormatError, KeyExchangeError
from sm9.protocols.columns import only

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
        raise KeyExchangeError(f"the peer's message is malformed: {error}") from None


def as_confirmation(value: object) -> bytes | None:
    return None if value is None else as_bytes(value, "confirmation")


class _Side(Generic[S]):
    __slots__ = ("_key", "_message", "_state", "_terms")

    def __init__(self, key: Any, terms: Any, point: bytes, state: S) -> None:
        """Made by a private key's `initiate` or `respond`, not directly."""
        self._key = key
        self._terms = terms
        self._message = encode_point(key._EXCHANGE_CURVE, point)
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
            advice = self._key._exchange_advice(self._terms)
            raise KeyExchangeError(f"key confirmation failed: {advice}")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a key exchange cannot be copied or pickled, as it may finish only once")


class Initiator(_Side[Opening]):
    """The side that starts an exchange. Send `message`, then call `finish` with the reply."""

    __slots__ = ("_confirmation",)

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
        engine = engines.current()
        agreement = only(self._key._conclude(engine, [(self._terms, self._take(), reply)]))
        return self._accept(agreement, claimed)

    def _accept(self, agreement: Agreement, confirmation: bytes | None) -> bytes:
        self._confirm(agreement.from_responder, confirmation)
        self._confirmation: bytes = agreement.from_initiator
        return agreement.key


class Responder(_Side[Agreement]):
    """The side that answers. Send `message` and `confirmation`, then call `finish`."""

    __slots__ = ("_confirmation",)

    def __init__(self, key: Any, terms: Any, point: bytes, state: Agreement) -> None:
        super().__init__(key, terms, point, state)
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
