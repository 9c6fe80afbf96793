"""Bearer tokens, and the entries and patterns that say what each may do."""

import hashlib
import itertools
import json
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sm9 import periods
from sm9.arguments import as_choice
from sm9.errors import FormatError
from sm9.formats import read_fields, read_identity
from sm9.service.wire import Refusal

EXTRACTION_SCOPES = ("extract-sign", "extract-encrypt", "extract-exchange")
METRICS_SCOPE = "metrics"
SCOPES = (
    *EXTRACTION_SCOPES,
    *("sign", "verify", "encrypt", "decrypt", "encapsulate", "decapsulate", "exchange"),
    *("seal", "unseal"),
    METRICS_SCOPE,
)
# These only read what was made before, so they may reach an earlier period or master key.
READING_SCOPES = ("verify", "decrypt", "decapsulate", "unseal")

_REQUIRED_FIELDS = {"name", "sha256", "allow"}
_FIELDS = {*_REQUIRED_FIELDS, "period", "wrapped_only"}


@dataclass(frozen=True)
class Pattern:
    """One exact identity, or with a `suffix`, those of the form prefix + * + suffix."""

    prefix: bytes
    suffix: bytes | None = None

    @classmethod
    def read(cls, value: object) -> "Pattern":
        """Read an identity's JSON value. Only in text is a `*` a wildcard."""
        data = read_identity(value)
        parts = data.split(b"*") if isinstance(value, str) else [data]
        if len(parts) > 2:
            raise FormatError("a pattern has at most one *")
        return cls(*parts)

    def matches(self, identity: bytes) -> bool:
        if self.suffix is None:
            return identity == self.prefix
        if not self.prefix and not self.suffix:
            return True
        start, end = len(self.prefix), len(identity) - len(self.suffix)
        return (
            start < end
            and identity.startswith(self.prefix)
            and identity.endswith(self.suffix)
            and _is_plain(identity[start:end])
        )


def _is_plain(part: bytes) -> bool:
    """Refuse what could make a reader see another name: a zero byte, a line end, a second @."""
    return b"@" not in part and part.decode(errors="surrogateescape").isprintable()


@dataclass(frozen=True)
class TokenEntry:
    """One line of a tokens file."""

    name: str
    digest: bytes = field(repr=False)
    allow: Mapping[str, Sequence[object]]
    """Each scope's patterns, as the file has them."""
    scopes: Mapping[str, Sequence[Pattern]]
    period: str | None = None
    """The unit by which every identity must be dated."""
    wrapped_only: bool = False

    @property
    def extracts(self) -> bool:
        return not self.scopes.keys().isdisjoint(EXTRACTION_SCOPES)

    def check(self, scope: str, identity: bytes) -> None:
        """Raise a 403 unless a scope covers an identity."""
        name = self.name_of(scope, identity, "identity")
        for pattern in self.scopes.get(scope, ()):
            if pattern.matches(name):
                return
        raise Refusal(403, f"this token's {scope} scope does not cover this identity")

    def name_of(self, scope: str, identity: bytes, role: str) -> bytes:
        """Return an identity less its period. Raise a 403 unless a scope covers that period."""
        if (unit := self.period) is None:
            return identity
        name, period = periods.split(identity)
        if period is None or period.unit != unit or periods.split(name)[1] is not None:
            raise Refusal(
                403,
                f"this token needs the {role} to be dated by {unit}, as in "
                f"{periods.dated('NAME', unit)}; for any other, use a token without --period",
            )
        ahead = period.from_now()
        if scope in EXTRACTION_SCOPES:
            allowed, also = ahead in (0, 1), " and the next"
        elif scope in READING_SCOPES:
            allowed, also = ahead <= 0, " and earlier ones"
        else:
            allowed, also = ahead == 0, ""
        if not allowed:
            raise Refusal(
                403,
                f"this token's {scope} scope covers only the current {unit} "
                f"({periods.read(unit)}){also}; the {role} needs a key of such a period",
            )
        return name


def _digest(token: bytes) -> bytes:
    # A token has 256 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(token).digest()


def generate(
    name: str,
    allow: Mapping[str, Sequence[str]],
    period: str | None = None,
    wrapped_only: bool = False,
) -> tuple[str, str]:
    """Return a new token and its line for the tokens file."""
    token = "sm9_" + secrets.token_urlsafe(32)
    fields = {"name": name, "sha256": _digest(token.encode()).hex(), "allow": allow}
    limits = {"period": period, "wrapped_only": wrapped_only}
    return token, json.dumps(fields | {key: value for key, value in limits.items() if value})


def find(entries: Mapping[bytes, TokenEntry], token: bytes) -> TokenEntry | None:
    """Look a token up by its hash. The time can reveal only hashes, from which no token follows."""
    return entries.get(_digest(token))


def read_entry(line: str) -> TokenEntry:
    if not (fields := read_fields(line)).keys() >= _REQUIRED_FIELDS:
        raise FormatError("expected JSON with name, sha256 and allow, as `sm9 token` writes it")
    if unknown := fields.keys() - _FIELDS:
        raise FormatError(f"the field {min(unknown)[:40]!r} is unknown; correct or remove it")
    name, digest, allow = fields["name"], fields["sha256"], fields["allow"]
    if not (isinstance(name, str) and name and name.isprintable()):
        raise FormatError("a token's name must be printable text")
    if not (isinstance(digest, str) and re.fullmatch("[0-9a-fA-F]{64}", digest)):
        raise FormatError("sha256 must be the token's hash, in 64 hex digits")
    if not (isinstance(allow, dict) and all(isinstance(v, list) for v in allow.values())):
        raise FormatError("allow must give a list of patterns for each scope")
    scopes = {scope: _read_patterns(scope, values) for scope, values in allow.items()}
    period, wrapped_only = fields.get("period"), fields.get("wrapped_only", False)
    if period is not None and period not in periods.UNITS:
        raise FormatError("period must be year, month or day")
    if not isinstance(wrapped_only, bool):
        raise FormatError("wrapped_only must be true or false")
    if period is not None and any(map(_is_dated, itertools.chain(*scopes.values()))):
        raise FormatError("with a period, a pattern applies to the name; leave out the date")
    return TokenEntry(name, bytes.fromhex(digest), allow, scopes, period, wrapped_only)


def _is_dated(pattern: Pattern) -> bool:
    end = pattern.prefix if pattern.suffix is None else b"*" + pattern.suffix
    return periods.split(end)[1] is not None


def _read_patterns(scope: str, values: list[object]) -> list[Pattern]:
    if as_choice(scope, "scope", SCOPES) == METRICS_SCOPE:
        if values:
            raise FormatError(f"the scope {scope} takes no pattern")
    elif not values:
        raise FormatError(f"the scope {scope} needs a pattern; * stands for every identity")
    return [Pattern.read(value) for value in values]
