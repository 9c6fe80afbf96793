"""The decision on each request and item: by its token, and by the deny list."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sm9.formats.centre.deny_list import DenyList
from sm9.service.access import tokens
from sm9.service.access.access_log import AccessLog, Event
from sm9.service.wire import Refusal


class Caller(NamedTuple):
    token: tokens.Entry
    client: str


@dataclass
class AccessPolicy:
    """A reload replaces `entries` or `denied` whole, from another thread."""

    entries: Mapping[bytes, tokens.Entry]
    denied: DenyList
    log: AccessLog | None

    def authenticate(self, secret: str, client: str, operation: str, scope: str) -> Caller:
        """Return who holds a token that has this scope, or record and raise a refusal."""
        token = tokens.find(self.entries, secret) if secret else None
        if token is None:
            challenge = {"WWW-Authenticate": 'Bearer realm="sm9"'}
            refusal = Refusal(401, "send a valid token as `Authorization: Bearer TOKEN`", challenge)
        elif scope not in token.scopes:
            refusal = Refusal(403, f"this token lacks the {scope} scope")
        else:
            return Caller(token, client)
        name = token.name if token else None
        self.record([Event(refusal.status, name, client, operation, reason=str(refusal))])
        raise refusal

    def check(self, token: tokens.Entry, scope: str, identity: bytes, is_wrapped: bool) -> None:
        """Raise a 403 unless a token may ask for an item."""
        token.check(scope, identity)
        if identity in self.denied:
            raise Refusal(403, "this identity is on the deny list")
        if token.wrapped_only and scope in tokens.EXTRACTION_SCOPES and not is_wrapped:
            step = "set the `to` field to an SM2 public key"
            raise Refusal(403, f"this token extracts only wrapped keys; {step}")

    def check_peer(self, token: tokens.Entry, scope: str, peer: bytes) -> None:
        """Raise a 403 unless a token may agree a key with a peer."""
        token.name_of(scope, peer, "peer")
        if peer in self.denied:
            raise Refusal(403, "this peer is on the deny list")

    def record(self, refusals: Iterable[Event]) -> None:
        if self.log is not None:
            self.log.refused(refusals)
