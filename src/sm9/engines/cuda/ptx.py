"""Kernels as PTX: the same programs as on a CPU, with 32-bit limbs and one item a thread."""

from sm9.engines import llvm
from sm9.engines.code_cache import CodeCache
from sm9.engines.compile_thread import announce_compile, exclusive
from sm9.engines.compiler.backend import Backend
from sm9.engines.compiler.kernels import Program, gpu_kernel
from sm9.engines.compiler.limbs.words import HalfWords

# The driver compiles PTX for this architecture on to any later one.
ARCHITECTURE = "sm_70"

CACHE = CodeCache(llvm.VERSION, ARCHITECTURE)


def gpu_backend() -> Backend:
    return Backend("half-words", HalfWords, gpu=True)


@exclusive
def emit(backend: Backend, program: Program) -> tuple[str, bytes]:
    """Return a kernel's symbol and its PTX module."""
    code = CACHE.read(program.name())
    if code is None:
        announce_compile()
        *callees, kernel = routines = gpu_kernel(backend, program).closure()
        preamble = sorted(set().union(*(routine.preamble for routine in routines)))
        local = [r.definition.replace("define", "define internal", 1) for r in callees]
        machine = llvm.target_machine("nvptx64-nvidia-cuda", ARCHITECTURE, "+ptx70")
        module = llvm.parse("\n".join([*preamble, *local, kernel.definition]), machine)
        code = kernel.symbol, machine.emit_assembly(module).encode()
        CACHE.write(program.name(), code)
    return code
