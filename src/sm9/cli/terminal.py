"""What people see: lines in which no name can pass for a terminal's commands, and progress bars."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from typing import IO

import click

_DELAY_SECONDS = 0.3
_BAR_COLUMNS = 60


def printable(text: str) -> str:
    """Escape control characters, line ends included, and bytes that were not valid text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(line: str = "") -> None:
    """Print one line of a command's result, with escapes for what the output cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    click.echo(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def note(line: str) -> None:
    """Print one line on standard error, where it stays out of a pipe."""
    click.echo(printable(line), err=True)


def is_terminal(stream: IO[str] | IO[bytes] | None) -> bool:
    """Say whether a stream is a terminal. A standard stream that was closed is None."""
    if stream is None or not stream.isatty():
        return False
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        # There `isatty` is true of every character device, such as NUL. Only a console has a mode.
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


@contextlib.contextmanager
def taking_turns(terminal: IO[str]) -> Iterator[None]:
    """Wait until no other command asks a question on this terminal, as one in a pipeline may."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":  # There a prompt does not change the echo.
            import fcntl

            # Unlike flock, this lock tells apart processes that inherited one descriptor.
            with contextlib.suppress(OSError):
                fcntl.lockf(terminal, fcntl.LOCK_EX)
                stack.callback(fcntl.lockf, terminal, fcntl.LOCK_UN)
        yield


@contextlib.contextmanager
def progress(label: str | None, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done. `total` is None if unknown.

    Work that has a `label` and proves long gets a bar, if standard error is a terminal.
    """
    may_show, bar = label and is_terminal(sys.stderr), None
    done, due = 0, 0.0

    def advance(amount: int) -> None:
        nonlocal bar, done, due
        done += amount
        # The wait for a pipe's first data is not this command's work.
        due = due or time.monotonic() + _DELAY_SECONDS
        if may_show and bar is None and amount and time.monotonic() >= due:
            steps = itertools.count() if total is None else None
            new = click.progressbar(
                steps, total, label, show_pos=bool(steps), width=24, file=sys.stderr
            )
            bar = stack.enter_context(new)
        if bar is not None:
            bar.update(done - bar.pos)

    with contextlib.ExitStack() as stack:
        yield advance


def clear_bar() -> None:
    """Make room for a line of text. The bar comes back below it."""
    if is_terminal(sys.stderr):
        click.echo(f"\r{' ' * _BAR_COLUMNS}\r", nl=False, err=True)
