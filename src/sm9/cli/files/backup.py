"""Writing a master key's shares, for `sm9 split` and `sm9 setup`."""

import os
from collections.abc import Sequence

import click

from sm9 import limits
from sm9.cli import options
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import passwords, saving
from sm9.cli.files.keys import Master
from sm9.cli.files.outputs import Output
from sm9.cli.terminal import note

_NUMBER = click.IntRange(2, limits.SHARES)

password_files = options.input_file(
    "--share-password-file",
    "Its first line is a share's password; repeat it, in the order of the shares.",
    multiple=True,
)
share_options = options.together(
    click.option("--threshold", type=_NUMBER, metavar="K", help="How many shares restore the key."),
    options.output_file("A share's new file; repeat it for each.", "--share", multiple=True),
    click.option(
        "--count", type=_NUMBER, metavar="N", help="Write N shares, numbering the one --share."
    ),
    password_files,
    click.option(
        "--ask-passwords", is_flag=True, help="Prompt for each share's password, or for none."
    ),
    click.option("--no-share-passwords", is_flag=True, help="Write the shares unencrypted."),
)


def _numbered(share: Sequence[str], count: int | None) -> Sequence[str]:
    if count is None or count == len(share):
        return share
    if len(share) != 1:
        raise click.UsageError("with --count, give --share once; its name is numbered.")
    stem, extension = os.path.splitext(share[0])
    return [f"{stem}-{number}{extension}" for number in range(1, count + 1)]


class Backup:
    """The shares that the options ask for. Making one refuses a bad plan before any work."""

    def __init__(
        self,
        threshold: int | None,
        share: Sequence[str],
        count: int | None,
        share_password_file: Sequence[str],
        ask_passwords: bool,
        no_share_passwords: bool,
    ) -> None:
        if threshold is None or not share:
            raise click.UsageError("give --threshold, and name the shares' files with --share.")
        if "-" in share:
            raise click.UsageError("each --share needs a file of its own, not standard output.")
        self.paths = _numbered(share, count)
        if threshold > len(self.paths):
            raise click.UsageError(
                f"--threshold {threshold} needs that many shares; repeat --share, or add --count."
            )
        if share_password_file and (ask_passwords or len(share_password_file) != len(self.paths)):
            raise click.UsageError(
                "give --share-password-file once for each share, or --ask-passwords instead."
            )
        if no_share_passwords and (share_password_file or ask_passwords):
            raise click.UsageError("give the shares passwords or --no-share-passwords, not both.")
        saving.require_distinct(self.paths)
        self._threshold = threshold
        self._targets = [Output(path, private=True) for path in self.paths]
        self._password_files = share_password_file
        self._ask, self._in_clear = ask_passwords, no_share_passwords

    def _passwords(self, is_protected: bool) -> Sequence[str | None] | None:
        if self._password_files:
            return [passwords.from_file(path) for path in self._password_files]
        if self._ask or (is_protected and not self._in_clear):
            return [_ask_new(path, optional=self._ask) for path in self.paths]
        return None

    def files(
        self, master: Master, is_protected: bool, password: str | None
    ) -> list[tuple[Output, bytes]]:
        """The shares of a key that `is_protected` need passwords too, and not its `password`."""
        chosen = self._passwords(is_protected)
        if password is not None and password in (chosen or ()):
            raise Failure(
                "a share's holder would learn the master key's password; give the share another"
            )
        shares = master.split(self._threshold, len(self.paths), passwords=chosen)
        return list(zip(self._targets, shares))

    def announce(self) -> None:
        note(
            f"Wrote {len(self.paths)} shares, of which any {self._threshold} restore the key. "
            "Each holder can run `sm9 inspect --check` on theirs."
        )


def _ask_new(path: str, optional: bool) -> str | None:
    question = f"Password for {show_path(path)}" + (", or nothing for none" if optional else "")
    otherwise = (
        "asking for the shares' passwords needs a terminal; give "
        "--share-password-file for each, or write them unprotected with --no-share-passwords"
    )
    return passwords.prompt(question, otherwise, confirm=True, optional=optional) or None
