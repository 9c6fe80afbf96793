"""Text for people, in which an identity or a file name cannot pass for a terminal's commands."""

import sys

import click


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


def is_terminal(stream: object) -> bool:
    """Say whether a stream is a terminal. A standard stream that was closed is None."""
    return hasattr(stream, "isatty") and stream.isatty()
