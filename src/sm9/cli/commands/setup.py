"""`sm9 setup`: a new key centre."""

import click

import sm9
from sm9.choices import Dialect
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.files import saving
from sm9.cli.files.backup import Backup, share_options
from sm9.cli.files.outputs import write_together
from sm9.cli.files.passwords import warn_if_short


@command("sm9 setup encrypt -o centre.pem --public centre.pub")
@click.argument("purpose", type=click.Choice(["sign", "encrypt"]))
@options.output_file("The master key's file, which must not exist. Shares can take its place.")
@saving.public_file
@saving.protection
@share_options
def setup(
    purpose: str,
    output: str | None,
    public: str | None,
    password_file: str | None,
    no_password: bool,
    dialect: Dialect | None,
    threshold: int | None,
    share: tuple[str, ...],
    count: int | None,
    share_password_file: tuple[str, ...],
    ask_passwords: bool,
    no_share_passwords: bool,
) -> None:
    """Create a key centre's master key, for signatures or for encryption.

    Whoever holds the master key can sign or decrypt as anyone. Give the public key to everybody.
    With --threshold and --share, the key is also written as shares, as by `sm9 split`.
    """
    sharing = threshold, share, count, share_password_file, ask_passwords, no_share_passwords
    backup = Backup(*sharing) if any(sharing) else None
    if backup is not None:
        saving.require_distinct([output, public, *backup.paths])
    elif output is None:
        raise click.UsageError("name the master key's file with -o.")
    if output is None:
        options.refuse(
            "is for the key in -o; see --share-password-file", password_file=password_file
        )
    pair = saving.Pair(output, public, password_file, no_password, dialect)
    master = (sm9.SignMasterKey if purpose == "sign" else sm9.EncryptMasterKey).generate()
    files = pair.files(master)
    shares = [] if backup is None else backup.files(master, not no_password, pair.password)
    write_together(shares + files)
    saving.announce(master)
    warn_if_short(pair.password)
    if backup is not None:
        backup.announce()
