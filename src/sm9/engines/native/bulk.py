"""Compiling and loading the kernels for SM4 and SM3, which take bytes of any length.

A kernel that fails on one level is tried on the next, and below the last is OpenSSL.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence

from sm9.engines import self_test
from sm9.engines.compile_thread import exclusive
from sm9.engines.compiler import sm3_programs, sm4_programs, vector_ir
from sm9.engines.compiler.ir import Routine
from sm9.engines.compiler.vector_ir import Builder, Instructions
from sm9.engines.native.jit import Bundle, shared_linker
from sm9.engines.native.levels import BulkLevel, Ladder
from sm9.engines.symmetric import HASH_LANES, HASH_ONE, XOR, Entries, KernelName, Symmetric
from sm9.primitives.sm4 import MODES

_OPENSSL = BulkLevel("OpenSSL's variable-time", (), "", Instructions("", 0, 0))

PROGRAMS: dict[KernelName, tuple[Callable[..., None], Sequence[object]]] = {
    HASH_ONE: (sm3_programs.hashes, [False]),
    HASH_LANES: (sm3_programs.hashes, [True]),
    XOR: (vector_ir.xor_kernel, []),
    **{("sm4-gcm", way): (sm4_programs.gcm, [way]) for way in (False, True)},
    **{(mode, way): (sm4_programs.blocks, [mode, way]) for mode in MODES for way in (False, True)},
}
"""What writes each kernel, and its settings."""

_builder = functools.cache(Builder)


def trace(level: BulkLevel, name: KernelName) -> Routine:
    write, settings = PROGRAMS[name]
    return _builder(level.instructions).routine(write, *settings)


def compile(level: BulkLevel, name: KernelName) -> Bundle:
    """Return a kernel's code, and leave it in the cache."""
    return shared_linker(level).fetch(repr(name), functools.partial(trace, level, name))[1]


@exclusive
def _load(level: BulkLevel, name: KernelName) -> Entries:
    address = shared_linker(level).link(compile(level, name))
    entries = ctypes.PYFUNCTYPE(None)(address), ctypes.CFUNCTYPE(None)(address)
    trial = Symmetric()
    trial.bulk = dict.fromkeys(PROGRAMS, entries)
    self_test.check_symmetric(trial, *name)
    return entries


class BulkKernels(dict[KernelName, Entries | None]):
    """The kernels by name. Each is loaded, and tested, when it is first asked for."""

    def __init__(self, levels: Sequence[BulkLevel]) -> None:
        """`levels` are those that it may run on, best first."""
        self.levels = levels
        self._ladder = Ladder([*levels, _OPENSSL])

    def __missing__(self, name: KernelName) -> Entries | None:
        def load(level: BulkLevel) -> Entries | None:
            return self.setdefault(name, None if level is _OPENSSL else _load(level, name))

        return self._ladder.descend(load, self._ladder.levels[0])
