"""From an exception to one line on standard error and an exit status."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterator

import click

from sm9.cli.terminal import printable
from sm9.errors import DecryptionError, Error, FormatError, InvalidSignature, PasswordError

REJECTED = 1
FAILED = 2

# The library's advice names its own arguments; these are the same steps on the command line.
_FLAGS = {
    "load it with identity=": "give it with --id",
    "give that when loading the key": "give it with --id",
    "load it with master_public=": "give it with --public",
    "load it as one of those": "say which with `sm9 convert --kind`",
    "give it when loading the key": "give it with --public",
    "this is an SM2 private key,": "this is an SM2 private key, for the `sm9 sm2` commands,",
    "this is an SM2 public key,": "this is an SM2 public key, for the `sm9 sm2` commands,",
    "use encrypt_stream": "use --format envelope",
    "export the public key from": "use `sm9 convert --public-only` to export the public key from",
    "give the scheme": "give --scheme",
    "give the order it has now": "give --order with the order it has now",
    "and the mode of a raw": "and the --mode of a raw",
}
_SYSTEM_ADVICE = {
    errno.ENOENT: "check the path",
    errno.ENOTDIR: "check the path",
    errno.EISDIR: "name a file",
    errno.EACCES: "check the permissions of the file and its folder",
    errno.ENOSPC: "free some space or write elsewhere",
    errno.EROFS: "write elsewhere",
}


class Failure(click.ClickException):
    """Ends a command. The message names the cause and then the next step."""

    def __init__(self, message: str, status: int = FAILED) -> None:
        super().__init__(printable(message))
        self.exit_code = status  # type: ignore[misc]


def show_path(path: str) -> str:
    return "standard input" if path == "-" else f"'{path}'"


def explain(error: Error | OSError) -> str:
    """Word an error of the library or of the operating system for the command line."""
    if isinstance(error, OSError):
        place = "" if error.filename is None else f"{show_path(str(error.filename))}: "
        advice = _SYSTEM_ADVICE.get(error.errno or 0)
        return f"{place}{error.strerror or error}" + (f"; {advice}" if advice else "")
    message = str(error)
    for phrase, replacement in _FLAGS.items():
        message = message.replace(phrase, replacement)
    return message


@contextlib.contextmanager
def about(path: str) -> Iterator[None]:
    """Name the file in an error about its content."""
    try:
        yield
    except (FormatError, PasswordError) as error:
        raise Failure(f"{show_path(path)}: {explain(error)}") from None


@contextlib.contextmanager
def reported() -> Iterator[None]:
    """Give each error its exit status. Left alone, click and Python would use 1 for most."""
    try:
        yield
    except (click.exceptions.Exit, click.exceptions.NoArgsIsHelpError, Failure):
        raise
    except click.ClickException as error:
        error.message = printable(error.message)  # type: ignore[misc]
        error.exit_code = FAILED  # type: ignore[misc]
        raise
    except (InvalidSignature, DecryptionError) as error:
        raise Failure(explain(error), REJECTED) from None
    except BrokenPipeError:
        _drop_unwritable_output()
        raise click.exceptions.Exit(FAILED) from None
    except (Error, OSError) as error:
        _drop_unwritable_output()
        raise Failure(explain(error)) from None
    except (KeyboardInterrupt, click.Abort):
        raise Failure("interrupted") from None
    except Exception:
        sys.excepthook(*sys.exc_info())
        raise Failure("this is a fault in sm9; please report it with the lines above") from None


def _drop_unwritable_output() -> None:
    """Keep Python from failing on standard output again, with another status, as it exits."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
