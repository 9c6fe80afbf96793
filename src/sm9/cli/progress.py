"""A progress bar on standard error, for a terminal only and only once the work proves long."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator

import click

from sm9.cli.terminal import is_terminal

_DELAY_SECONDS = 0.3
_BAR_COLUMNS = 60


@contextlib.contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done. `total` is None if unknown."""
    if not is_terminal(sys.stderr):
        yield lambda amount: None
        return
    bar = None
    done, due = 0, 0.0

    def advance(amount: int) -> None:
        nonlocal bar, done, due
        done += amount
        # The wait for a pipe's first data is not this command's work.
        due = due or time.monotonic() + _DELAY_SECONDS
        if bar is None and amount and time.monotonic() >= due:
            unknown = total is None
            steps = itertools.count() if unknown else None
            bar = stack.enter_context(
                click.progressbar(steps, total, label, show_pos=unknown, width=24, file=sys.stderr)
            )
        if bar is not None:
            bar.update(done - bar.pos)

    with contextlib.ExitStack() as stack:
        yield advance


def clear_bar() -> None:
    """Make room for a line of text. The bar comes back below it."""
    if is_terminal(sys.stderr):
        click.echo(f"\r{' ' * _BAR_COLUMNS}\r", nl=False, err=True)
