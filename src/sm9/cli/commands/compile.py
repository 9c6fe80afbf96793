"""`sm9 compile`: filling the native engine's code cache ahead of time."""

import warnings

import click

import sm9
from sm9 import engines, groups, joint
from sm9.cli.command import command
from sm9.cli.engine import expect_many_calls
from sm9.cli.errors import Failure

_FILLS_LANES = 16


def use_every_kernel() -> None:
    """Run enough of each scheme to load every kernel that it can need."""
    sm9.self_test()
    for point in groups.G1.generator(), groups.G2.hash(b"", "sm9 compile"):
        groups.multi_multiply([point] * _FILLS_LANES, range(_FILLS_LANES))
    sm9.combine(sm9.SignMasterKey.generate().split(2, 2))
    device = sm9.sm2.PrivateKey.generate()
    for master in sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate():
        group, members = joint.deal(master, 3)
        answers = [member.answer("device", device.public_key()) for member in members]
        group.assemble("device", answers, device)
        members[0].answer_many([("device", device.public_key())] * _FILLS_LANES)
        group.assemble_many([("device", answers, device)] * _FILLS_LANES)


@command("sm9 compile")
@click.option("--all-cpus", is_flag=True, help="Compile for every CPU of this architecture.")
def compile(all_cpus: bool) -> None:
    """Compile the native engine's code now, so that no later start has to.

    The code goes to SM9_CACHE_DIR, or else to the user's cache folder. Every user can read what
    root compiles.
    """
    expect_many_calls()
    previous = sm9.use_engine("native")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", engines.CacheWarning)
            use_every_kernel()
            folder, levels = engines.fill_cache(all_cpus)
    except engines.CacheWarning as warning:
        raise Failure(str(warning)) from None
    finally:
        sm9.use_engine(previous)
    click.echo(f"Compiled for {', '.join(levels)} in {folder}", err=True)
