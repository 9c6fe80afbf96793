"""From an exception to one line on standard error and an exit status."""

import contextlib
import errno
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator

import click

from sm9.cli.terminal import note, printable
from sm9.errors import DecryptionError, Error, FormatError, InvalidSignature, PasswordError, Step
from sm9.formats import LineError

REJECTED = 1
FAILED = 2

# The library's advice names Python's keywords. This is the same advice for the command line.
_STEPS = {
    Step.GIVE_IDENTITY: "give it with --id",
    Step.CORRECT_IDENTITY: "give the right --id and --hid",
    Step.GIVE_MASTER_PUBLIC: "give it with --public",
    Step.GIVE_UNWRAP: "give that private key with --unwrap",
    Step.TRUST_CENTRE: "give the key centre's own master public key with --public",
    Step.GIVE_MODE: "give the mode that the sender chose with --mode",
    Step.ADD_MODE: (
        "if the sender chose that mode, add --mode {}, and --length if you know the size of the "
        "message"
    ),
    Step.REWIND: "name the file, instead of passing it on standard input",
    Step.COMBINE: "restore the key from enough shares with `sm9 combine`",
    Step.GIVE_KIND: "say which with `sm9 convert --kind`",
    Step.GIVE_SCHEME: "give --scheme",
    Step.GIVE_ORDER: "give --order with the order it has now, c1c3c2 or c1c2c3",
    Step.EXPORT_PUBLIC: "use `sm9 convert --public-only` to export the public key from it",
    Step.USE_SM2: "use it with the `sm9 sm2` commands, or check which file was given",
    Step.USE_ENVELOPE: "use --format envelope",
    Step.OPEN_ENVELOPE: "give it to `sm9 decrypt` or `sm9 sm2 decrypt`",
    Step.DECODE_TEXT: "decode it first, with `base64 -d` or `xxd -r -p`",
    Step.BE_LENIENT: "some banks and devices write such signatures, and --lenient accepts them",
    Step.CHECK_CIPHERTEXT: (
        "check that the data is whole and unchanged, that it was encrypted to this key's identity "
        "and hid under the same master key, the --mode of a raw ciphertext, and any --length"
    ),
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
    if isinstance(error, FileExistsError):
        return f"'{error.filename}' already exists; move it, or give the output another name"
    if isinstance(error, OSError):
        place = "" if error.filename is None else f"{show_path(str(error.filename))}: "
        advice = _SYSTEM_ADVICE.get(error.errno or 0)
        return f"{place}{error.strerror or error}" + (f"; {advice}" if advice else "")
    return error.worded(_STEPS)


def failure_of(error: BaseException) -> click.ClickException:
    """Give an error its words and its exit status."""
    match error:
        case Failure() | click.exceptions.NoArgsIsHelpError():
            return error
        case click.ClickException():
            error.message, error.exit_code = printable(error.message), FAILED  # type: ignore[misc]
            return error
        case InvalidSignature() | DecryptionError():
            return Failure(explain(error), REJECTED)
        case Error() | OSError():
            return Failure(explain(error))
        case MemoryError():
            return Failure("out of memory; give the command more, or less input at a time")
        case KeyboardInterrupt() | click.Abort():
            return Failure("interrupted")
    sys.excepthook(type(error), error, error.__traceback__)
    return Failure("this is a fault in sm9; please report it with the lines above")


@contextlib.contextmanager
def about(path: str) -> Iterator[None]:
    """Name the file in an error about its content."""
    try:
        yield
    except (FormatError, PasswordError) as error:
        separator = "," if isinstance(error, LineError) else ":"
        raise Failure(f"{show_path(path)}{separator} {explain(error)}") from None


@contextlib.contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put `path` in an error of the operating system, in place of a draft's or a partial name."""
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(path)
        raise


@contextlib.contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Let `kill` and a closed terminal unwind like Ctrl-C, so that the block can clean up."""
    numbers = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP", "SIGQUIT")
        and signal.getsignal(number) is signal.SIG_DFL
        and threading.current_thread() is threading.main_thread()
    ]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    with contextlib.suppress(OSError):
        note(f"Warning: {message}")


@contextlib.contextmanager
def reported() -> Iterator[None]:
    """Print warnings and errors as plain lines, and exit with an error's own status.

    That holds even if the error cannot be printed. Left alone, click and Python would exit with 1,
    which means "rejected" here.
    """
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    except click.exceptions.Exit:
        raise
    except (Exception, KeyboardInterrupt) as error:
        failure = failure_of(error)
        if not isinstance(error, BrokenPipeError):
            with contextlib.suppress(OSError):
                failure.show()
        # Keep Python from failing on a standard stream again, with another status, as it exits.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise click.exceptions.Exit(failure.exit_code) from None
