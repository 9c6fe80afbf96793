"""Passwords, from a file, the environment or a prompt. An argument would show in `ps`."""

import functools
import os
import sys
import warnings
from collections.abc import Callable
from typing import TypeVar

import click

from sm9.cli.errors import Failure, explain, show_path, termination_as_interrupt
from sm9.cli.files import inputs
from sm9.cli.terminal import is_terminal, note, printable, taking_turns
from sm9.errors import PasswordError
from sm9.formats import LineError, text_lines

T = TypeVar("T")

_SHORT = 10
_TRIES = 3


class Passwords:
    """The password that opens the keys a command reads, and the one for a key that it writes."""

    def __init__(
        self,
        password_file: str | None,
        new_password_file: str | None = None,
        no_password: bool = False,
    ) -> None:
        if new_password_file is not None and no_password:
            raise click.UsageError("give a password file for the new key or --no-password.")
        self._file, self.new_file = password_file, new_password_file
        self.no_password = no_password
        self.used: dict[str, str] = {}
        """The password of each encrypted key that was read, by its path."""

    @functools.cached_property
    def given(self) -> str | None:
        """The password from --password-file or SM9_PASSWORD, kept in case that file is a pipe."""
        return _look_up(self._file, "SM9_PASSWORD")

    def unlock(self, path: str, load: Callable[[str | None], T]) -> T:
        """Call `load` with no password, and again with one if the key at `path` needs it."""

        def open_with(password: str) -> T:
            key = load(password)
            self.used[path] = password
            return key

        try:
            key = load(None)
        except PasswordError:
            if password := self.used.get(path) or self.given:
                return open_with(password)
            name, advice = show_path(path), "give its password with --password-file or SM9_PASSWORD"
            return prompt(f"Password of {name}", f"{name} is encrypted; {advice}", open_with)
        if self._file is not None:
            _unused_files().setdefault(self._file, path)
        return key

    def new(
        self,
        flag: str = "--new-password-file",
        variable: str = "SM9_NEW_PASSWORD",
        unlike: str = "",
    ) -> str | None:
        """Return the password for a private key to be written, or None under --no-password.

        It must differ from the password of the file `unlike`, such as the issuing master key.
        """
        kept = self.used.get(unlike)

        def checked(password: str) -> str:
            if password == kept:
                raise PasswordError(
                    f"the new key's holder would learn the password of {show_path(unlike)}; "
                    f"give another with {flag} or {variable}"
                )
            return password

        if self.no_password:
            password = None
        elif password := _look_up(self.new_file, variable) or (None if kept else self.given):
            checked(password)
        else:
            otherwise = (
                f"the new private key needs a password of its own; give one with {flag} or "
                f"{variable}, or write the key unprotected with --no-password"
            )
            password = prompt("Password for the new key", otherwise, checked, confirm=True)
        refuse_unused_file()
        return password


def _unused_files() -> dict[str, str | None]:
    """Map each password file to the key that did not need it, or to None once it has been read."""
    context = click.get_current_context(silent=True)
    return {} if context is None else context.meta.setdefault("sm9.unused password files", {})


def refuse_unused_file() -> None:
    """Refuse a --password-file that had no use, since its key may have been swapped for another.

    Call this once every key is read, before the command has any effect.
    """
    for key in filter(None, _unused_files().values()):
        raise Failure(
            f"{show_path(key)} is not encrypted, so --password-file has no use; check that it is "
            "the right file, and then leave the option out"
        )


def warn_if_short(
    password: str | None, whose: str = "the master key's", remedy: str = "`sm9 convert` changes it"
) -> None:
    """Warn of a master key's short password: a copy of its file allows guesses without limit."""
    if password is not None and len(password) < _SHORT:
        note(
            f"Warning: {whose} password is so short that a copy of the file is soon "
            f"cracked. Choose several random words; {remedy}."
        )


def _look_up(path: str | None, variable: str) -> str | None:
    return (os.environ.get(variable) or None) if path is None else from_file(path)


def from_file(path: str) -> str:
    """Return the first line of a file."""
    _unused_files()[path] = None
    with inputs.parsing(path) as file:
        _, password = next(text_lines(file), (1, ""))
        if not password:
            raise LineError(1, "the line is empty; put the password on the first line")
    if password != password.strip():
        note(f"Warning: the white space around the password in {show_path(path)} is part of it.")
    return password


def prompt(
    question: str,
    otherwise: str,
    accept: Callable[[str], T],
    confirm: bool = False,
    optional: bool = False,
) -> T:
    """Ask for a password unseen, or fail with the message `otherwise` if there is no terminal.

    Return what `accept` makes of the password, and ask again if it raises PasswordError.
    """
    import getpass  # Most runs ask nothing, and start sooner without it.

    terminal = next(filter(is_terminal, [sys.stderr, sys.stdin]), None)
    if terminal is None:
        raise Failure(otherwise)

    def ask() -> T:
        # click calls `accept` first, so a refused password is not typed a second time to confirm.
        return click.prompt(
            printable(question),
            "" if optional else None,
            hide_input=True,
            confirmation_prompt=confirm,
            value_proc=accept,
            show_default=False,
            err=True,
        )

    # getpass turns the echo back on as an interrupt passes through it.
    with termination_as_interrupt(), taking_turns(terminal), warnings.catch_warnings():
        # With no terminal to open, getpass warns and then reads standard input, which is data.
        warnings.simplefilter("error", getpass.GetPassWarning)
        try:
            for _ in range(_TRIES - 1):
                try:
                    return ask()
                except PasswordError as error:
                    note(f"Try again: {explain(error)}")
            return ask()
        except getpass.GetPassWarning:
            raise Failure(otherwise) from None
        except UnicodeDecodeError:
            raise Failure("the password typed is not valid text; use --password-file") from None
