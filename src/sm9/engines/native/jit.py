"""Loading kernels into this process."""

import ctypes
import functools
from typing import Any

from sm9.engines import llvm
from sm9.engines.code_cache import CodeCache
from sm9.engines.compile_thread import announce_compile, exclusive
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.ir import Routine
from sm9.engines.compiler.kernels import SCRATCH_ALIGNMENT, Program, cpu_kernel
from sm9.engines.llvm import binding
from sm9.engines.loader import Launch
from sm9.errors import EngineError

Bundle = dict[str, bytes]
"""Object code by symbol, with the kernel's own last."""


class Host:
    """This CPU, and the machine code that has been loaded for it. Code is never unloaded."""

    def __init__(self) -> None:
        self.triple = binding.get_process_triple()
        self.cpu = binding.get_host_cpu_name()
        self.features = binding.get_host_cpu_features()
        if not self.triple.startswith(("x86_64", "aarch64", "arm64")):
            raise EngineError(f"the native engine runs on x86-64 and AArch64, not {self.triple}")
        try:
            binding.check_jit_execution()
        except OSError as error:
            raise EngineError(f"this system forbids code made at run time: {error}") from None
        self._machine = llvm.target_machine(self.triple, self.cpu, self.features.flatten(), True)
        self._linker = binding.create_mcjit_compiler(llvm.parse("", self._machine), self._machine)
        self._loaded: Bundle = {}

    def compile(self, kernel: Routine) -> Bundle:
        """Return the object code of a routine and its callees. Each is compiled only once."""
        return {
            routine.symbol: self._loaded.get(routine.symbol)
            or self._machine.emit_object(llvm.parse(routine.module(), self._machine))
            for routine in kernel.closure()
        }

    def link(self, bundle: Bundle) -> int:
        """Load what is not yet loaded, and return the kernel's address."""
        for symbol, code in bundle.items():
            if symbol not in self._loaded:
                self._linker.add_object_file(binding.ObjectFileRef.from_data(code))
                self._loaded[symbol] = code
        self._linker.finalize_object()
        return self._linker.get_function_address(symbol)


@exclusive
@functools.cache
def host() -> Host:
    return Host()


class HostLoader:
    """Runs a backend's kernels on this CPU. ctypes releases the GIL during each call."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._host = cpu = host()
        self.cache = CodeCache(
            llvm.VERSION, cpu.triple, cpu.cpu, cpu.features.flatten(), backend.name
        )

    def share(self, data: bytes) -> bytes:
        return data

    @exclusive
    def load(self, program: Program) -> Launch:
        cached = self.cache.read(program.name())
        if cached is None:
            announce_compile()
            kernel = cpu_kernel(self.backend, program)
            cached = kernel.scratch + SCRATCH_ALIGNMENT, self._host.compile(kernel)
            self.cache.write(program.name(), cached)
        scratch, bundle = cached
        # Declared types would double the time of a call. Without them, the count is a C int.
        function = ctypes.CFUNCTYPE(None)(self._host.link(bundle))
        for_one = _buffer_type(program.spec(self.backend).output + scratch)

        def launch(count: int, size: int, *buffers: bytes) -> bytes:
            out = (for_one if count == 1 else _buffer_type(size + scratch))()
            function(count, out, *buffers)
            return out[:size]

        return launch


@functools.lru_cache(maxsize=64)
def _buffer_type(size: int) -> Any:
    return ctypes.c_char * size
