"""Writing keys."""

import os
from collections.abc import Callable
from typing import Any

import click

from sm9.cli import options
from sm9.cli.files.outputs import Output
from sm9.cli.files.passwords import Passwords
from sm9.cli.terminal import note
from sm9.formats.keyfiles.keys import DIALECTS

dialect = options.choice(
    "--dialect", DIALECTS, "Whose key layout to write; by default GmSSL 3.2's (gmssl)."
)
pair_options = options.together(
    options.output_file("The private key's file, which must not exist.", required=True),
    options.output_file("Also write the public key, to this new file.", "--public"),
    options.input_file(
        "--password-file",
        "Its first line is the new key's password; else SM9_PASSWORD or a prompt.",
    ),
    options.no_password,
    dialect,
)


def create_pair(
    generate: Callable[[], Any],
    output: str,
    public: str | None,
    password_file: str | None,
    no_password: bool,
    dialect: str | None,
) -> None:
    """Write a new private key and its public key: both files, or neither."""
    if public is not None and os.path.realpath(public) == os.path.realpath(output):
        raise click.UsageError("-o and --public name the same file; give each key its own.")
    private_file = Output(output, private=True)
    public_file = None if public is None else Output(public, key=True)
    key = generate()
    public_pem = key.public_key().to_pem(dialect=dialect)
    password = Passwords(None, password_file, no_password).new("--password-file", "SM9_PASSWORD")
    private_pem = key.to_pem(password, dialect=dialect)
    if public_file is None:
        private_file.write(private_pem)
    else:
        with public_file.staged(public_pem):
            private_file.write(private_pem)
    note(f"Created a key with the fingerprint {key.fingerprint()}")
