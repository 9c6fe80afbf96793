"""`sm9 sm3`: SM3 sums, in the file format of sha256sum."""

import glob
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator

import click

from sm9.cli import errors, options
from sm9.cli.command import command
from sm9.cli.errors import FAILED, REJECTED, Failure, show_path
from sm9.cli.files import inputs
from sm9.cli.terminal import is_terminal, note, say
from sm9.formats import LineError, text_lines
from sm9.sm3 import new

_PLAIN = re.compile(r"\s*(?P<escaped>\\?)(?P<sum>[0-9a-fA-F]{64})[ \t][ *]?(?P<name>.+)")
_TAGGED = re.compile(r"\s*(?P<escaped>\\?)SM3 ?\((?P<name>.+)\) ?= (?P<sum>[0-9a-fA-F]{64})\s*")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}


@command("sm9 sm3 report.pdf > SM3SUMS", "sm9 sm3 --check SM3SUMS")
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option("-c", "--check", is_flag=True, help="Check the sums that FILES list.")
@click.option("--tag", is_flag=True, help='Print "SM3 (name) = sum".')
@click.option("--ignore-missing", is_flag=True, help="With --check, skip files that do not exist.")
@click.option("--quiet", is_flag=True, help="With --check, print only the files that fail.")
@click.option("--status", is_flag=True, help="With --check, print no results.")
def sm3(
    files: tuple[str, ...], check: bool, tag: bool, ignore_missing: bool, quiet: bool, status: bool
) -> None:
    """Print the SM3 sums of FILES, or of standard input, as sha256sum would; or check them.

    The exit status is 1 if a sum differs, and 2 if a file or a line could not be read.
    """
    paths = [path for name in files for path in _matches(name)] or ["-"]
    if check:
        options.refuse("is not for --check, which reads both styles", tag=tag)
        hidden = {"OK", "FAILED", "FAILED open or read"} if status else {"OK"} if quiet else set()
        results = [_check_list(path, ignore_missing, hidden) for path in paths]
    else:
        options.refuse("needs --check", ignore_missing=ignore_missing, quiet=quiet, status=status)
        results = [_print_sum(path, tag) for path in paths]
    click.get_current_context().exit(max(results))


def _matches(name: str) -> list[str]:
    """Expand * and ? on Windows, where the shell does not, and no file's name can hold them."""
    if sys.platform != "win32":
        return [name]
    return sorted(glob.glob(name.replace("[", "[[]"), recursive=True)) or [name]


def _digest(path: str) -> str | None:
    """Return a file's sum, or None after saying why it cannot be read."""
    inputs.claim(path)
    try:
        with inputs.source(path, "Hashing") as source:
            state = new()
            while block := source.read(1 << 16):
                state.update(block)
            return state.hexdigest()
    except OSError as error:
        note(f"Error: {errors.explain(error)}")
        return None


def _print(before: str, name: str, after: str = "") -> None:
    """Print a line around a name. A backslash in front says that the name has escapes."""
    escaped = name.translate(str.maketrans(_ESCAPES))
    line = ("" if escaped == name else "\\") + before + escaped + after
    if is_terminal(sys.stdout):
        say(line)
    else:
        click.echo(os.fsencode(line))


def _print_sum(path: str, tag: bool) -> int:
    if (digest := _digest(path)) is None:
        return FAILED
    before, after = ("SM3 (", f") = {digest}") if tag else (f"{digest}  ", "")
    _print(before, path, after)
    return 0


def _entries(path: str) -> Iterator[tuple[str, str]]:
    """Yield each name in a list with its sum."""
    inputs.claim(path)
    with inputs.parsing(path, None) as file:
        for number, line in text_lines(file, "surrogateescape"):
            if not line.strip() or line.startswith("#"):
                continue
            if not (match := _PLAIN.fullmatch(line) or _TAGGED.fullmatch(line)):
                problem = "this is not a sum of 64 hex digits and a file name; mend or remove it"
                raise LineError(number, problem)
            name = os.fsdecode(match["name"].encode(errors="surrogateescape"))
            if match["escaped"]:
                name = re.sub(r"\\[\\nr]", lambda escape: _UNESCAPES[escape[0]], name)
            yield name, match["sum"].lower()


def _check_list(path: str, ignore_missing: bool, hidden: set[str]) -> int:
    verdicts: Counter[str] = Counter()
    for name, expected in _entries(path):
        if ignore_missing and name != "-" and not os.path.lexists(name):
            continue
        digest = _digest(name)
        verdict = {None: "FAILED open or read", expected: "OK"}.get(digest, "FAILED")
        verdicts[verdict] += 1
        if verdict not in hidden:
            _print("", name, f": {verdict}")
    if not verdicts:
        raise Failure(f"{show_path(path)} lists no file that could be checked; check its content")
    if verdicts["FAILED"] and "FAILED" not in hidden:
        note(f"Warning: {verdicts['FAILED']} of {verdicts.total()} sums did not match.")
    return FAILED if verdicts["FAILED open or read"] else REJECTED if verdicts["FAILED"] else 0
