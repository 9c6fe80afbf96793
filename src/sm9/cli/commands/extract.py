"""`sm9 extract`: issuing users' keys."""

import contextlib
import itertools
import os
from collections.abc import Generator
from typing import Any

import click

import sm9
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.files import inputs, keys, saving
from sm9.cli.files.outputs import Output
from sm9.cli.files.passwords import Passwords
from sm9.cli.progress import progress
from sm9.cli.terminal import note
from sm9.errors import Error, FormatError
from sm9.keys.base import kind_of

# The first chunk is short, so that the progress bar starts early.
_FIRST_CHUNK, _CHUNK = 2_000, 20_000


@command(
    """
    sm9 extract --master centre.pem --id bob@example.com -o bob.pem
    sm9 extract --master centre.pem --ids staff.txt -o staff.jsonl
    """
)
@options.input_file("--master", "The key centre's master key.", required=True)
@options.identity("Who the key is for, exactly: case and spaces count.")
@options.input_file("--ids", "A UTF-8 list, one identity a line; the output is then JSON Lines.")
@options.hid("By default 1 for signing keys and 3 for encryption keys.")
@options.output_file("The file to write, which must not exist.", required=True)
@options.password_file
@options.new_password
@saving.dialect
def extract(
    master: str,
    identity: bytes | None,
    ids: str | None,
    hid: int | None,
    output: str,
    password_file: str | None,
    new_password_file: str | None,
    no_password: bool,
    dialect: str | None,
) -> None:
    """Issue the private key of one identity, or the keys of a list.

    The commands that take a key also take a key list with --id, or one line of a key list.
    """
    if (identity is None) == (ids is None):
        raise click.UsageError("give either --id for one key or --ids for a list.")
    target = Output(output, private=True)
    total = None if ids is None else _count(ids)
    passwords = Passwords(password_file, new_password_file, no_password)
    centre = keys.load(_load_master, master, passwords)
    password = passwords.new()
    if password in passwords.used.values():
        note(
            "Warning: the master key's password also protects what is issued. Give users another "
            "with --new-password-file or SM9_NEW_PASSWORD."
        )
    if ids is None:
        settings = {} if hid is None else {"hid": hid}
        target.write(centre.extract(identity, **settings).to_pem(password, dialect=dialect))
    else:
        _write_list(_issue(centre, ids, total, hid), target, password, dialect)


def _load_master(data: bytes, password: str | None) -> Any:
    key = sm9.load_key(data, password)
    if not isinstance(key, sm9.SignMasterKey | sm9.EncryptMasterKey):
        raise FormatError(
            f"this is an {kind_of(key).value}, but a key centre's private master key is needed; "
            "use the file that `sm9 setup` wrote with -o"
        )
    return key


def _count(path: str) -> int | None:
    """Count a list that can be read twice, which finds a bad line before any key is made."""
    from sm9.cli.files import identity_list

    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        return None
    with inputs.source(path, "Checking") as source:
        return sum(1 for _ in identity_list.read(source, path))


def _issue(
    centre: Any, path: str, total: int | None, hid: int | None
) -> Generator[Any, None, None]:
    """Yield the key of each identity in a list, holding one chunk of them at a time."""
    from sm9.cli.files import identity_list

    with inputs.opened(path) as file, progress("Extracting", total) as advance:
        identities = identity_list.read(inputs.Source(file), path)
        advance(0)
        size = _FIRST_CHUNK
        while chunk := list(itertools.islice(identities, size)):
            for key in sm9.batch.extract(centre, chunk, hid=hid):
                if isinstance(key, Error):
                    raise key
                yield key
            advance(len(chunk))
            size = _CHUNK


def _write_list(
    issued: Generator[Any, None, None], target: Output, password: str | None, dialect: str | None
) -> None:
    from sm9.cli.files import key_list

    with target.open() as file, contextlib.closing(issued):
        count = key_list.write(issued, file, password, dialect)
    note(f"Issued {count} key{'' if count == 1 else 's'}.")
