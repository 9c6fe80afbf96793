"""`sm9 token`, and reading the tokens file that it writes."""

import functools
import os

import click

from sm9.cli.command import command
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import inputs
from sm9.cli.terminal import note, say
from sm9.errors import FormatError
from sm9.service.access import tokens


def read_entries(path: str) -> list[tokens.Entry]:
    entries: list[tokens.Entry] = []
    with inputs.source(path) as file:
        for number, line in inputs.lines(file, path):
            if not line.strip():
                continue
            try:
                entry = tokens.read_entry(line)
            except FormatError as error:
                raise inputs.line_failure(path, number, str(error)) from None
            if any(entry.name == e.name or entry.digest == e.digest for e in entries):
                problem = "an earlier line has this name or hash; remove one of the two"
                raise inputs.line_failure(path, number, problem)
            entries.append(entry)
    return entries


def _scopes(grants: tuple[str, ...]) -> dict[str, list[str]]:
    allow: dict[str, list[str]] = {}
    for grant in grants:
        scopes, has_pattern, pattern = grant.partition("=")
        for scope in scopes.split(","):
            allow.setdefault(scope, []).extend([pattern] if has_pattern else [])
    return allow


def _append(path: str, line: str) -> None:
    with open(path, "a+b", opener=functools.partial(os.open, mode=0o600)) as file:
        file.seek(max(file.tell() - 1, 0))
        separator = "" if file.read(1) in (b"", b"\n") else "\n"
        file.write(f"{separator}{line}\n".encode())


@command("sm9 token mailer --tokens tokens.jsonl --allow 'sign,decrypt=*@example.com'")
@click.argument("name")
@click.option(
    "--tokens",
    "path",
    required=True,
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="The file to create or add to.",
)
@click.option(
    "--allow",
    "grants",
    required=True,
    multiple=True,
    metavar="SCOPES=PATTERN",
    help=f"What it may do, and with which identities; repeatable. {', '.join(tokens.SCOPES)}.",
)
def token(name: str, path: str, grants: tuple[str, ...]) -> None:
    """Print a new bearer token for `sm9 serve`, and add its hash to a tokens file.

    NAME appears in the audit log. A PATTERN is an exact identity, or has one * for any printable
    text without an @. A lone * is every identity. The scope metrics takes no pattern.
    """
    if path == "-":
        raise click.UsageError("--tokens must name a file, as the token goes to standard output.")
    secret, line = tokens.generate(name, _scopes(grants))
    tokens.read_entry(line)
    if os.path.exists(path) and any(entry.name == name for entry in read_entries(path)):
        raise Failure(
            f"{show_path(path)} has a token of this name; pick another, or delete its line"
        )
    _append(path, line)
    say(secret)
    note("Only its hash is stored, so keep the token now. A server accepts it after a restart.")
