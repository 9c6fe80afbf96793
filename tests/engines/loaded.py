"""The programs that the protocols really load."""

import functools
from unittest import mock

from sm9 import engines
from sm9.cli.commands.compile import use_every_kernel
from sm9.engines import native
from sm9.engines.compiler import programs


@functools.cache
def protocol_programs():
    """Run every scheme on a new native engine, and list the kernels that may be given secrets."""
    engine = native.create()
    with mock.patch.multiple(engines, _loaded={"native": engine}, _chosen="native"):
        use_every_kernel()
    return [program for program in engine._kernels if program.make is not programs.public_sum]
