"""Bearer tokens, and the entries that say what each may do."""

import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sm9.arguments import as_choice
from sm9.errors import FormatError
from sm9.service.access.patterns import Pattern

EXTRACTION_SCOPES = ("extract-sign", "extract-encrypt", "extract-exchange")
METRICS_SCOPE = "metrics"
SCOPES = (
    *EXTRACTION_SCOPES,
    *("sign", "verify", "encrypt", "decrypt", "encapsulate", "decapsulate", "exchange"),
    METRICS_SCOPE,
)


@dataclass(frozen=True)
class Entry:
    """One line of a tokens file."""

    name: str
    digest: bytes = field(repr=False)
    scopes: Mapping[str, Sequence[Pattern]]

    @property
    def extracts(self) -> bool:
        return not self.scopes.keys().isdisjoint(EXTRACTION_SCOPES)

    def allows(self, scope: str, identity: bytes) -> bool:
        return any(pattern.matches(identity) for pattern in self.scopes.get(scope, ()))


def _digest(token: str) -> bytes:
    # A token has 256 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(token.encode()).digest()


def generate(name: str, allow: Mapping[str, Sequence[str]]) -> tuple[str, str]:
    """Return a new token and its line for the tokens file."""
    token = "sm9_" + secrets.token_urlsafe(32)
    return token, json.dumps({"name": name, "sha256": _digest(token).hex(), "allow": allow})


def find(entries: Iterable[Entry], token: str) -> Entry | None:
    """Return a token's entry. Every entry is compared, and each in constant time."""
    digest = _digest(token)
    found = [entry for entry in entries if hmac.compare_digest(entry.digest, digest)]
    return found[0] if found else None


def read_entry(line: str) -> Entry:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.keys() != {"name", "sha256", "allow"}:
        raise FormatError("expected JSON with name, sha256 and allow, as `sm9 token` writes it")
    name, digest, allow = fields["name"], fields["sha256"], fields["allow"]
    if not (isinstance(name, str) and name and name.isprintable()):
        raise FormatError("a token's name must be printable text")
    if not (isinstance(digest, str) and re.fullmatch("[0-9a-fA-F]{64}", digest)):
        raise FormatError("sha256 must be the token's hash, in 64 hex digits")
    if not (isinstance(allow, dict) and all(isinstance(v, list) for v in allow.values())):
        raise FormatError("allow must give a list of patterns for each scope")
    scopes = {scope: _read_patterns(scope, values) for scope, values in allow.items()}
    return Entry(name, bytes.fromhex(digest), scopes)


def _read_patterns(scope: str, values: list[object]) -> list[Pattern]:
    if as_choice(scope, "scope", SCOPES) == METRICS_SCOPE:
        if values:
            raise FormatError(f"the scope {scope} takes no pattern")
    elif not values:
        raise FormatError(f"the scope {scope} needs a pattern; * stands for every identity")
    return [Pattern.read(value) for value in values]
