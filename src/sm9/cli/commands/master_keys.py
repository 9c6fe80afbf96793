"""`setup`, `split` and `combine`: creating a key, backing a master key up, and restoring it."""

import functools
import os
from collections.abc import Callable, Sequence

import click

import sm9
from sm9 import limits
from sm9.choices import Dialect
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.errors import about, show_path
from sm9.cli.files import inputs, keys, passwords
from sm9.cli.files.outputs import Output, write_together
from sm9.cli.terminal import note
from sm9.keys import combine_named, shares

_NUMBER = click.IntRange(2, limits.SHARES)
_NO_PLAN = "give --threshold, and name the shares' files with --share."


class _KeyPairFiles:
    """Where and how to write a private key and its public key. Either may be left out."""

    def __init__(
        self,
        output: str | None,
        password_file: str | None,
        no_password: bool,
        dialect: Dialect | None,
        public: str | None = None,
    ) -> None:
        options.require_distinct([output, public])
        if output is None:
            reason = "is for the key in -o; see --share-password-file"
            options.refuse(reason, password_file=password_file)
        self.output, self.public, self.no_password = output, public, no_password
        self._private = None if output is None else Output(output, private=True)
        self._public = None if public is None else Output(public, key=True)
        self._passwords = passwords.Passwords(None, password_file, no_password or output is None)
        self._dialect = dialect

    @functools.cached_property
    def password(self) -> str | None:
        return self._passwords.new("--password-file", "SM9_PASSWORD")

    def files(self, key: keys.Master | sm9.sm2.PrivateKey) -> list[tuple[Output, bytes]]:
        public_pem = key.public_key().to_pem(dialect=self._dialect)
        files = [] if self._public is None else [(self._public, public_pem)]
        if self._private is not None:
            files.append((self._private, key.to_pem(self.password, dialect=self._dialect)))
        return files


def _pair_options(*files: Callable[[options.F], options.F]) -> Callable[[options.F], options.F]:
    """Declare the `files` to write and their protection, which a command receives as `pair`."""
    help = "Its first line is the new key's password; else SM9_PASSWORD or a prompt."
    protection = options.input_file("--password-file", help), options.no_password
    return options.bundle("pair", _KeyPairFiles, *files, *protection, options.dialect)


class _Backup:
    """The shares that the options ask for, if any. A bad plan is refused before any work."""

    def __init__(
        self,
        threshold: int | None,
        share: Sequence[str],
        count: int | None,
        share_password_file: Sequence[str],
        ask_passwords: bool,
        no_share_passwords: bool,
    ) -> None:
        has_passwords = bool(share_password_file) or ask_passwords
        is_wanted = threshold or share or count or has_passwords or no_share_passwords
        if is_wanted and not (threshold and share):
            raise click.UsageError(_NO_PLAN)
        if "-" in share:
            raise click.UsageError("each --share needs a file of its own, not standard output.")
        if count not in (None, len(share)):
            if len(share) != 1:
                raise click.UsageError("with --count, give --share once; its name is numbered.")
            stem, extension = os.path.splitext(share[0])
            share = [f"{stem}-{number + 1}{extension}" for number in range(count or 0)]
        self.paths, self._threshold = share, threshold or 0
        if self._threshold > len(share):
            raise click.UsageError(
                f"--threshold {threshold} needs that many shares; repeat --share, or add --count."
            )
        if share_password_file and (ask_passwords or len(share_password_file) != len(share)):
            raise click.UsageError(
                "give --share-password-file once for each share, or --ask-passwords instead."
            )
        if no_share_passwords and has_passwords:
            raise click.UsageError("give the shares passwords or --no-share-passwords, not both.")
        options.require_distinct(share)
        self._targets = [Output(path, private=True) for path in share]
        self._password_files = share_password_file
        self._ask, self._in_clear = ask_passwords, no_share_passwords

    def files(
        self, master: keys.Master, is_protected: bool, master_password: str | None
    ) -> list[tuple[Output, bytes]]:
        """Split a key. If it `is_protected`, so are its shares, but by other passwords."""

        def checked(password: str) -> str | None:
            if password == master_password:
                raise sm9.PasswordError(
                    "a share's holder would learn the master key's password; give the share another"
                )
            return password or None

        def ask(path: str) -> str | None:
            question = f"Password for {show_path(path)}{', or nothing for none' * self._ask}"
            otherwise = (
                "asking for the shares' passwords needs a terminal; give --share-password-file "
                "for each, or write them unprotected with --no-share-passwords"
            )
            return passwords.prompt(question, otherwise, checked, confirm=True, optional=self._ask)

        chosen = [checked(passwords.from_file(path)) for path in self._password_files]
        if not chosen and (self._ask or (is_protected and not self._in_clear)):
            chosen = [ask(path) for path in self.paths]
        made = master.split(self._threshold, len(self.paths), passwords=chosen or None)
        return list(zip(self._targets, made))

    def announce(self) -> None:
        note(
            f"Wrote {len(self.paths)} shares, of which any {self._threshold} restore the key. "
            "Each holder can run `sm9 inspect --check` on theirs."
        )


_share_password_files = options.input_file(
    "--share-password-file",
    "Its first line is a share's password; repeat it, in the order of the shares.",
    multiple=True,
)
_backup_options = options.bundle(
    "backup",
    _Backup,
    click.option("--threshold", type=_NUMBER, metavar="K", help="How many shares restore the key."),
    options.output_file("A share's new file; repeat it for each.", "--share", multiple=True),
    click.option(
        "--count", type=_NUMBER, metavar="N", help="Write N shares, numbering one --share."
    ),
    _share_password_files,
    click.option("--ask-passwords", is_flag=True, help="Ask for each share's password, or none."),
    click.option("--no-share-passwords", is_flag=True, help="Write the shares unencrypted."),
)


@command("sm9 setup encrypt -o centre.pem --public centre.pub")
@click.argument("purpose", type=click.Choice(["sign", "encrypt"]))
@_pair_options(
    options.output_file("The master key's file, which must not exist. Shares can take its place."),
    options.public_file,
)
@_backup_options
def setup(purpose: str, pair: _KeyPairFiles, backup: _Backup) -> None:
    """Create a key centre's master key, for signatures or for encryption.

    Whoever holds the master key can sign or decrypt as anyone. Give the public key to everybody.
    With --threshold and --share, the key is also written as shares, as by `sm9 split`.
    """
    options.require_distinct([pair.output, pair.public, *backup.paths])
    if pair.output is None and not backup.paths:
        raise click.UsageError("name the master key's file with -o.")
    master = (sm9.SignMasterKey if purpose == "sign" else sm9.EncryptMasterKey).generate()
    files = pair.files(master)
    if backup.paths:
        files = backup.files(master, not pair.no_password, pair.password) + files
    write_together(files)
    note(f"Created a key with the fingerprint {master.fingerprint()}")
    passwords.warn_if_short(pair.password)
    if backup.paths:
        backup.announce()


@command("sm9 sm2 setup -o carol.pem --public carol.pub")
@_pair_options(
    options.output_file("The private key's file, which must not exist.", required=True),
    options.public_file,
)
def sm2_setup(pair: _KeyPairFiles) -> None:
    """Create an SM2 key pair."""
    key = sm9.sm2.PrivateKey.generate()
    write_together(pair.files(key))
    note(f"Created a key with the fingerprint {key.fingerprint()}")


@command(
    "sm9 split --master centre.pem --threshold 2 --count 3 --share centre.share "
    "--no-share-passwords"
)
@options.input_file("--master", "The key centre's master key.", required=True)
@_backup_options
@options.password_file
def split(master: str, backup: _Backup, password_file: str | None) -> None:
    """Write a master key as shares, of which any K restore it.

    All the files are written, or none. The example writes centre-1.share to centre-3.share.
    """
    if not backup.paths:
        raise click.UsageError(_NO_PLAN)
    opening = passwords.Passwords(password_file)
    key = keys.load_master(master, opening)
    write_together(backup.files(key, master in opening.used, opening.used.get(master)))
    backup.announce()


@command("sm9 combine centre-1.share centre-3.share --public centre.pub -o restored.pem")
@click.argument("paths", metavar="SHARES...", nargs=-1, required=True, type=inputs.FILE)
@click.option("--check", is_flag=True, help="Restore the key in memory only, as a drill.")
@options.input_file("--public", "The master public key that the shares must belong to.", "owner")
@_share_password_files
@_pair_options(options.output_file("The master key's file, which must not exist."))
def combine(
    paths: tuple[str, ...],
    check: bool,
    owner: str | None,
    share_password_file: tuple[str, ...],
    pair: _KeyPairFiles,
) -> None:
    """Restore a master key from SHARES, naming any that is wrong, repeated or foreign.

    Each encrypted share takes the next --share-password-file, or else a prompt.
    """
    if check == (pair.output is not None):
        raise click.UsageError("give either -o to write the key or --check for a drill.")
    trusted = None
    if owner is not None:
        trusted = show_path(owner), keys.load(sm9.load_key, owner).fingerprint()
    named = [(show_path(path), keys.load(bytes, path)) for path in paths]
    waiting = list(share_password_file)

    def password_of(position: int) -> str:
        if waiting:
            return passwords.from_file(waiting.pop(0))
        name, share = named[position]

        def tried(password: str) -> str:
            shares.check(share, password, None)  # Its holder is still at the keyboard.
            return password

        otherwise = f"{name} is encrypted; give its password with --share-password-file"
        with about(paths[position]):
            return passwords.prompt(f"Password of {name}", otherwise, tried)

    master = combine_named(named, password_of, trusted)
    if waiting:
        raise click.UsageError(
            "there are more --share-password-file than encrypted shares; check the shares, and "
            "give one only for each that is encrypted."
        )
    write_together(pair.files(master))
    verb = "The shares restore" if check else "Restored"
    note(f"{verb} the key with the fingerprint {master.fingerprint()}")
    passwords.warn_if_short(pair.password)
