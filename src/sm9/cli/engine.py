"""Which engine a command runs on, and whether it compiles more than a few calls need.

A command is taken to make a few calls on the default engine, unless it says otherwise here.
"""

import contextlib
import functools
import os
import sys

import click

from sm9 import engines
from sm9.cli.terminal import is_terminal, note

_NAMED, _SHORT_PROCESS = "sm9.engine", "sm9.short process"


def _keep_name(context: click.Context, _: click.Parameter, name: str | None) -> None:
    if name is not None:
        context.meta[_NAMED] = name


engine_option = click.option(
    "--engine",
    type=click.Choice(["auto", *engines.ENGINE_NAMES]),
    callback=_keep_name,
    expose_value=False,
    help="What does the arithmetic; overrides SM9_ENGINE.",
)


def start_engine(context: click.Context) -> None:
    """Use the engine of --engine, compile only the kernels that run, and announce compiling."""

    @functools.cache  # It is said only once.
    def announce_compile() -> None:
        if is_terminal(sys.stderr):
            note("Compiling for this processor. It takes some seconds, and is done only once.")

    if _NAMED in context.meta:
        engines.use_engine(context.meta[_NAMED])
    engines.on_compile.append(announce_compile)
    context.call_on_close(lambda: engines.on_compile.remove(announce_compile))
    context.meta[_SHORT_PROCESS] = short = context.with_resource(contextlib.ExitStack())
    short.enter_context(engines.short_process())


def expect_many_calls() -> None:
    """Say that the running command makes many calls, so that compiling for tables pays."""
    click.get_current_context().meta[_SHORT_PROCESS].close()


def prefer_gmp() -> None:
    """Run on gmp unless an engine was named. It starts sooner, but must not be given a secret."""
    context = click.get_current_context()
    if not (_NAMED in context.meta or os.environ.get("SM9_ENGINE") or engines.chosen_name()):
        previous = engines.use_engine("gmp")
        context.call_on_close(lambda: engines.use_engine(previous))
