"""What every command shares: `--engine`, an example in its help, and error reporting."""

import atexit
import contextlib
import gc
import importlib
import inspect
import io
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial

import click

from sm9.cli import errors
from sm9.cli.engine import engine_option, start_engine
from sm9.cli.files import inputs, passwords


class _WithExample(click.Command):
    """A command or a group whose `epilog` is an example."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            for line in inspect.cleandoc(self.epilog or "").splitlines():
                formatter.write(f"  {line}\n")  # Unwrapped, so that it can be pasted.


class Command(_WithExample):
    """A command that does work."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a repeated option, of which click would silently keep the last value."""
        if not ctx.resilient_parsing:
            given = self.make_parser(ctx).parse_args(list(args))[2]
            for option in self.params:
                repeatable = option.multiple or getattr(option, "is_flag", False)
                if not repeatable and given.count(option) > 1:
                    ctx.fail(f"{option.opts[-1]} was given more than once; it takes one value.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        for path in inputs.paths(ctx):
            inputs.claim(path)
        start_engine(ctx)
        _make_streams_block(ctx)
        super().invoke(ctx)
        passwords.refuse_unused_file()  # Commands that write a file check this earlier too.


class CommandGroup(_WithExample, click.Group):
    """Commands given by name as ("module:attribute", summary), by default under `commands`."""

    def __init__(
        self, name: str, *, subcommands: Mapping[str, tuple[str, str]], help: str, example: str
    ) -> None:
        super().__init__(name, help=help, epilog=example)
        self.context_settings["help_option_names"] = ["-h", "--help"]
        self._subcommands = subcommands
        engine_option(self)

    def __call__(self, *arguments: object, **settings: object) -> object:
        """Run as a program, which ends its process unless click's `standalone_mode` is off."""
        if settings.get("standalone_mode", True):
            # Modules are not garbage, and searching them as they load and again at exit would take
            # a fifth of a short command's time.
            gc.set_threshold(50_000)
            atexit.register(gc.freeze)
        # On Windows, click would expand $, %, ~ and * in an identity.
        return super().__call__(*arguments, windows_expand_args=False, **settings)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._subcommands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._subcommands:
            return None
        module, attribute = self._subcommands[cmd_name][0].split(":")
        module = module if "." in module else f"sm9.cli.commands.{module}"
        return getattr(importlib.import_module(module), attribute)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, text) for name, (_, text) in self._subcommands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with errors.reported():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with errors.reported():
            return super().invoke(ctx)


def command(*example: str) -> Callable[[Callable[..., None]], Command]:
    """Like `click.command`, for a command whose help ends in these lines of an `example`."""
    declare = click.command(cls=Command, epilog="\n".join(example))
    return lambda function: engine_option(declare(function))


def _make_streams_block(context: click.Context) -> None:
    """Make the standard streams block, and standard output report a write that was cut short.

    Otherwise a pause in the input would pass for its end, and a full disk for success.
    """
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # Under PYTHONUNBUFFERED, a write that fills the disk returns a count and raises nothing.
        buffered = os.fdopen(sys.stdout.fileno(), "wb", closefd=False)
        sys.stdout = io.TextIOWrapper(buffered, sys.stdout.encoding, sys.stdout.errors)
    for stream in sys.stdin, sys.stdout:
        # A stream may be closed or have no descriptor, and Windows may lack these calls.
        with contextlib.suppress(AttributeError, OSError):
            if not os.get_blocking(descriptor := stream.fileno()):
                os.set_blocking(descriptor, True)
                # The caller shares the stream, so it gets its own setting back.
                context.call_on_close(partial(os.set_blocking, descriptor, False))
