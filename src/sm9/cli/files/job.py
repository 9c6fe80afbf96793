"""What `sign`, `encrypt` and `decrypt` do with their FILE arguments: one file, or --each."""

import os
import stat
import sys
from collections.abc import Callable, Sequence
from functools import partial

import click

from sm9.cli import options
from sm9.cli.errors import show_path
from sm9.cli.files import inputs, overwrite_guard
from sm9.cli.files.outputs import Output, WriteMany, WriteOne
from sm9.cli.terminal import is_terminal, note


def _or_standard_input(context: click.Context, _: object, files: Sequence[str]) -> Sequence[str]:
    # `sm2 verify --digest` reads no file.
    return files if files or context.params.get("digest") else ("-",)


def files_and_each(help: str) -> Callable[[options.F], options.F]:
    files = click.argument(
        "files", type=inputs.FILE, nargs=-1, metavar="[FILE]...", callback=_or_standard_input
    )
    return options.together(files, click.option("--each", "is_each", is_flag=True, help=help))


def check_files(files: Sequence[str], is_each: bool, output: str | None) -> None:
    """Refuse FILE and -o unless they suit --each, or its absence."""
    if not is_each:
        if files[1:] or (files and files[0] != "-" and os.path.isdir(files[0])):
            what = "one file too many" if files[1:] else "a folder"
            advice = "name a file, or add --each for several or a folder"
            raise click.UsageError(f"{show_path(files[-1])} is {what}; {advice}.")
    elif "-" in files:
        raise click.UsageError("--each needs files or folders, and cannot read standard input.")
    elif output == "" or (output and os.path.exists(output) and not os.path.isdir(output)):
        raise click.UsageError(f"with --each, -o names a folder, and '{output}' is not one.")


def name_beside(path: str, suffix: str) -> str | None:
    """Return FILE.sig or FILE.sm9, or None if FILE is standard input, a pipe or a device."""
    is_file = inputs.stream_of(path) is None and stat.S_ISREG(os.stat(path).st_mode)
    return path + suffix if is_file else None


class FileJob:
    """The files that a command works on, and where their outputs go.

    The `verb`, such as Sign, is for messages. An output's name has the `suffix` added or removed.
    """

    def __init__(
        self,
        verb: str,
        suffix: str,
        removes_suffix: bool,
        files: Sequence[str],
        is_each: bool,
        force: bool,
        output: str | None,
    ) -> None:
        check_files(files, is_each, output)
        if not is_each and (output is not None or removes_suffix):
            options.refuse("needs --each here; -o already replaces its file", force=force)
        self._verb, self._suffix, self._files, self.is_each = verb, suffix, files, is_each
        self._removes_suffix, self._force = removes_suffix, force
        self._output, self._chosen_name = output, ""

    def check_output(self, *, binary: bool) -> None:
        """Refuse a bad output. Call this before `run`, and before a password is asked for."""
        if self.is_each:
            return
        if binary and self._output is None and is_terminal(sys.stdout):
            self._chosen_name = name = name_beside(self._files[0], self._suffix) or ""
            if os.path.lexists(name):
                overwrite_guard.check_chosen_name(name, os.lstat(name), self._force)
        path = (self._chosen_name or "-") if self._output is None else self._output
        self._target = Output(path, binary=binary)

    def run(self, one: WriteOne, many: WriteMany | None = None) -> None:
        if self.is_each:
            from sm9.cli.files import each, folders  # A command on one file does not load these.

            search = folders.FolderSearch(self._files, self._suffix, self._output)
            return each.write(self._verb, self._removes_suffix, search, one, many, self._force)
        with self._target.open() as sink, inputs.source(self._files[0], f"{self._verb}ing") as file:
            one(file, sink)
        if self._chosen_name:
            note(f"Wrote {show_path(self._chosen_name)}.")


def job_options(
    verb: str, suffix: str, *, removes_suffix: bool = False
) -> Callable[[options.F], options.F]:
    """Declare FILE, --each, --force and -o, which a command receives as its `job`."""
    each_help = f"{verb} each FILE, or the files in each folder, to NAME{suffix}."
    beside = f", or FILE{suffix} if that is a terminal"
    if removes_suffix:
        each_help, beside = f"{verb} each NAME{suffix}, also in folders, to a new file NAME.", ""
    return options.bundle(
        "job",
        partial(FileJob, verb, suffix, removes_suffix),
        files_and_each(each_help),
        click.option("--force", is_flag=True, help="Replace outputs whose names sm9 chooses."),
        options.output_file(
            f"Where to write; else standard output{beside}. With --each, a folder."
        ),
    )
