"""`sm9 token`, and reading the tokens file that it writes."""

import json
import os
import sys
from typing import BinaryIO

import click

from sm9 import periods
from sm9.centre import appending, blank_line, open_locked
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.errors import Failure, about, show_path
from sm9.cli.files import inputs
from sm9.cli.terminal import note, say
from sm9.formats import LineError, parsed_lines
from sm9.service.access import tokens

_EXAMPLE = """
sm9 token mailer --tokens tokens.jsonl --allow 'sign,decrypt=*@example.com'
sm9 token enrol --tokens tokens.jsonl --allow 'extract-sign=dev-*' --period year --wrapped-only
sm9 token --tokens tokens.jsonl --list
sm9 token mailer --tokens tokens.jsonl --revoke
"""
_RELOAD = "a restart" if os.name == "nt" else "SIGHUP or a restart"


def read_entries(path: str) -> dict[bytes, tokens.TokenEntry]:
    """Return the entries of a tokens file, by their hashes."""
    with inputs.opened(path) as file:
        return {entry.digest: entry for entry in _entries_by_line(file, path).values()}


def _entries_by_line(file: BinaryIO, path: str) -> dict[int, tokens.TokenEntry]:
    entries: dict[int, tokens.TokenEntry] = {}
    taken: set[str | bytes] = set()
    with about(path):
        for number, entry in parsed_lines(inputs.Source(file), tokens.read_entry):
            if entry.name in taken or entry.digest in taken:
                raise LineError(number, "an earlier line has this name or hash; remove one of them")
            entries[number] = entry
            taken |= {entry.name, entry.digest}
    return entries


@command(_EXAMPLE)
@click.argument("name", required=False)
@click.option(
    "--tokens",
    "path",
    required=True,
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="The tokens file, which the first token creates.",
)
@click.option(
    "--allow",
    "grants",
    multiple=True,
    metavar="SCOPES=PATTERN",
    help=f"What it may do, and with which identities; repeatable. {', '.join(tokens.SCOPES)}.",
)
@options.choice(
    "--period",
    periods.UNITS,
    "Cover only identities dated by this unit, as NAME|2027-03; patterns then apply to the name.",
)
@click.option("--wrapped-only", is_flag=True, help="Issue keys only wrapped to an SM2 public key.")
@click.option("--list", "listing", is_flag=True, help="Show what each token may do.")
@options.as_json
@click.option("--revoke", is_flag=True, help="Remove the token called NAME.")
def token(
    name: str | None,
    path: str,
    grants: tuple[str, ...],
    period: str | None,
    wrapped_only: bool,
    listing: bool,
    as_json: bool,
    revoke: bool,
) -> None:
    """Print a new bearer token for `sm9 serve`, and add its hash to a tokens file.

    NAME appears in the logs. A PATTERN is an exact identity, or has one * for any printable text
    without an @. A lone * is every identity. The scope metrics takes no pattern.
    """
    if path == "-":
        raise click.UsageError("--tokens must name a file, as the token goes to standard output.")
    if bool(grants) + listing + revoke != 1:
        raise click.UsageError("give one of --allow, --list and --revoke.")
    if not grants:
        options.refuse("goes with --allow", period=period, wrapped_only=wrapped_only)
    if listing:
        return _list(path, name, as_json)
    options.refuse("goes with --list", json=as_json)
    if name is None:
        raise click.UsageError("give the token's NAME.")
    if revoke:
        return _revoke(path, name)
    _add(path, *tokens.generate(name, _scopes(grants), period, wrapped_only))


def _scopes(grants: tuple[str, ...]) -> dict[str, list[str]]:
    allow: dict[str, list[str]] = {}
    for grant in grants:
        scopes, has_pattern, pattern = grant.partition("=")
        for scope in scopes.split(","):
            allow.setdefault(scope, []).extend([pattern] if has_pattern else [])
    return allow


def _add(path: str, secret: str, line: str) -> None:
    new = tokens.read_entry(line)
    if new.wrapped_only and not new.extracts:
        raise click.UsageError("--wrapped-only limits extraction, which no --allow grants.")
    if sys.stdout is None:
        raise Failure("standard output is closed, so the token would be lost")
    with open_locked(path, "a+b") as file:
        file.seek(0)
        if any(entry.name == new.name for entry in _entries_by_line(file, path).values()):
            raise Failure(f"{show_path(path)} has a token of this name; pick another, or revoke it")
        with appending(file, f"{line}\n".encode()):
            say(secret)  # A token that cannot be shown is taken back.
    note(f"Only its hash is stored, so keep the token now. A server accepts it after {_RELOAD}.")


def _find(file: BinaryIO, path: str, name: str) -> tuple[int, tokens.TokenEntry]:
    for number, entry in _entries_by_line(file, path).items():
        if entry.name == name:
            return number, entry
    raise Failure(f"{show_path(path)} has no token named {name!r}; --list shows the names")


def _revoke(path: str, name: str) -> None:
    with open_locked(path, "r+b") as file:
        blank_line(file, _find(file, path, name)[0])
    note(f"Revoked {name!r}. A running server accepts it until {_RELOAD}.")


def _list(path: str, name: str | None, as_json: bool) -> None:
    with inputs.opened(path) as file:
        found = _entries_by_line(file, path) if name is None else dict([_find(file, path, name)])
    for entry in found.values():
        if as_json:
            limits = {"period": entry.period, "wrapped_only": entry.wrapped_only}
            say(json.dumps({"name": entry.name, "allow": entry.allow, **limits}))
            continue
        period = f"  --period {entry.period}" if entry.period else ""
        say(entry.name + period + "  --wrapped-only" * entry.wrapped_only)
        for scope, patterns in entry.allow.items():
            shown = ", ".join(json.dumps(pattern, ensure_ascii=False) for pattern in patterns)
            say(f"  {scope}  {shown}".rstrip())
