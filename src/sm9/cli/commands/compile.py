"""`sm9 compile`: filling the native engine's code cache ahead of time."""

import warnings
from typing import TYPE_CHECKING, cast

import click

import sm9
from sm9 import engines
from sm9.cli.command import command
from sm9.cli.errors import Failure
from sm9.engines.notices import CacheWarning

if TYPE_CHECKING:
    from sm9.engines.native import NativeEngine


@command("sm9 compile")
@click.option("--all-cpus", is_flag=True, help="Compile for every CPU of this architecture.")
def compile(all_cpus: bool) -> None:
    """Compile the native engine's code now, so that no later start has to.

    The code goes to SM9_CACHE_DIR, or else to the user's cache folder. Every user can read what
    root compiles.
    """
    previous = sm9.use_engine("native")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", CacheWarning)
            # Between them, these load every kernel that the schemes can need.
            sm9.self_test()
            sm9.combine(sm9.SignMasterKey.generate().split(2, 2))
            folder, levels = cast("NativeEngine", engines.current()).fill_cache(all_cpus)
    except CacheWarning as warning:
        raise Failure(str(warning)) from None
    finally:
        sm9.use_engine(previous)
    names = ", ".join(levels)
    click.echo(f"Compiled for {names} in {folder}", err=True)
