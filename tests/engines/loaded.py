"""The programs that the protocols really load."""

import functools
from unittest import mock

from sm9 import engines
from sm9.cli.commands.compile import use_every_kernel
from sm9.curves.parameters import SM2
from sm9.engines import native
from sm9.engines.compiler import programs


@functools.cache
def _loaded():
    engine = native.create()
    with mock.patch.multiple(engines, _loaded={"native": engine}, _chosen="native"):
        use_every_kernel()
    return [kernel.program for kernel in engine.kernels.values()]


def is_for_public_scalars(program):
    """Only SM2's verification may use a kernel whose time depends on its scalars."""
    return (
        program.make is programs.multiples
        and program.settings[:2] == (SM2, True)
        and len(program.settings) == 4  # A sum of two multiples.
    )


def protocol_programs(backend=None):
    """List the kernels that the schemes load and may give secrets, with a backend's widths."""
    return [
        programs.with_widths_of(backend, program) if backend else program
        for program in _loaded()
        if not is_for_public_scalars(program)
    ]
