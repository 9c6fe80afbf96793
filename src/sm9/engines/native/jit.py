"""Compiling kernels for a feature level, and loading them into this process."""

import ctypes
import functools
import os
import re
from collections.abc import Callable
from typing import Any

from sm9.engines import llvm
from sm9.engines.code_cache import CodeCache
from sm9.engines.compile_thread import exclusive
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.ir import Routine
from sm9.engines.compiler.kernels import SCRATCH_ALIGNMENT, Program, cpu_kernel
from sm9.engines.llvm import TRIPLE, binding
from sm9.engines.loader import HostLaunch, Launch
from sm9.engines.native.levels import BASELINE_CPU, BulkLevel, Level
from sm9.errors import EngineError

Bundle = dict[str, bytes]
"""Object code by symbol, with the kernel's own last."""

_CS_OPS_STATUS, _CS_OPS_ENTITLEMENTS_BLOB, _CS_RUNTIME = 0, 7, 0x10000  # From macOS's codesign.h.
_ENTITLEMENT = "com.apple.security.cs.allow-unsigned-executable-memory"
_WIDER_ENTITLEMENT = "com.apple.security.cs.disable-executable-page-protection"


def _code_signature(part: int, size: int) -> bytes:
    """Ask macOS for a part of this process's code signature. A part that it lacks is all zeros."""
    buffer = ctypes.create_string_buffer(size)
    ctypes.CDLL(None).csops(os.getpid(), part, buffer, ctypes.c_size_t(size))
    return buffer.raw


def _lacks_entitlement() -> bool:
    """Say whether macOS's hardened runtime would kill this process for running unsigned code."""
    if not int.from_bytes(_code_signature(_CS_OPS_STATUS, 4), "little") & _CS_RUNTIME:
        return False
    entitlements = _code_signature(_CS_OPS_ENTITLEMENTS_BLOB, 1 << 17).decode("latin-1")
    granted = re.findall(r"<key>([^<]*)</key>\s*<true\s*/>", entitlements)
    return _ENTITLEMENT not in granted and _WIDER_ENTITLEMENT not in granted


def _check_executable() -> None:
    """Raise EngineError if linking would crash. A process can lose that right at any time."""
    if "-apple-" in TRIPLE and _lacks_entitlement():  # LLVM's probe below would itself be killed.
        raise EngineError(f"macOS forbids code made at run time; sign with {_ENTITLEMENT}")
    try:
        binding.check_jit_execution()
    except OSError as error:
        raise EngineError(f"this system forbids code made at run time: {error}") from None


class Linker:
    """The machine code of one feature level. Code is never unloaded.

    Levels share nothing, because a routine has the same symbol on each, but not the same code.
    """

    def __init__(self, level: Level | BulkLevel) -> None:
        _check_executable()
        enabled = ",".join(f"+{name}" for name in level.features)
        self.machine = llvm.target_machine(TRIPLE, BASELINE_CPU, enabled, jit=True)
        self._tuning = level.tuning
        self._cache = CodeCache(llvm.VERSION, TRIPLE, level.name)
        self._jit = binding.create_mcjit_compiler(llvm.parse("", self.machine), self.machine)
        self._compiled: Bundle = {}
        self._linked: set[str] = set()

    def module(self, routine: Routine) -> Any:
        return llvm.parse(routine.module(f'"tune-cpu"="{self._tuning}"'), self.machine)

    def compile(self, kernel: Routine) -> Bundle:
        """Return the object code of a routine and its callees. Each is compiled only once."""
        routines = kernel.closure()
        for routine in routines:
            if routine.symbol not in self._compiled:
                self._compiled[routine.symbol] = self.machine.emit_object(self.module(routine))
        return {routine.symbol: self._compiled[routine.symbol] for routine in routines}

    @exclusive
    def fetch(self, name: str | None, trace: Callable[[], Routine]) -> tuple[int, Bundle]:
        """Return a kernel's bytes of scratch memory and its code, and leave both in the cache."""

        def compile() -> tuple[int, Bundle]:
            kernel = trace()
            return kernel.scratch + SCRATCH_ALIGNMENT, self.compile(kernel)

        scratch, bundle = self._cache.fetch(name, compile)
        self._compiled.update(bundle)  # Another kernel may need the same routines.
        return scratch, bundle

    def link(self, bundle: Bundle) -> int:
        """Load what is not yet loaded, and return the kernel's address."""
        _check_executable()
        for symbol, code in bundle.items():
            if symbol not in self._linked:
                self._jit.add_object_file(binding.ObjectFileRef.from_data(code))
                self._linked.add(symbol)
        self._jit.finalize_object()
        return self._jit.get_function_address(symbol)


shared_linker = exclusive(functools.cache(Linker))


class HostLoader:
    """Runs a backend's kernels on this CPU. ctypes releases the GIL during each call."""

    def __init__(self, backend: Backend, level: Level) -> None:
        """For a level that this CPU lacks, call only `compile`."""
        self.backend, self.linker = backend, shared_linker(level)

    def share(self, data: bytes) -> bytes:
        return data

    def compile(self, program: Program) -> tuple[int, Bundle]:
        name = program.name()
        trace = functools.partial(cpu_kernel, self.backend, program)
        return self.linker.fetch(name and f"{self.backend.name} {name}", trace)

    @exclusive
    def load(self, program: Program) -> Launch:
        scratch, bundle = self.compile(program)
        # Declared types would double the time of a call. Without them, the count is a C int.
        return HostLaunch(ctypes.CFUNCTYPE(None)(self.linker.link(bundle)), scratch)
