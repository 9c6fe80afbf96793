"""The machine code under valgrind, with every input undefined.

Memcheck then reports each branch and each address that depends on an input, secret or not.
"""

import shutil
import subprocess

import pytest

pytest.importorskip("llvmlite")

from sm9.engines import llvm
from sm9.engines.compiler import programs
from sm9.engines.compiler.kernels import Program, cpu_kernel
from sm9.engines.cuda import gpu_backend
from sm9.engines.elements import GT
from sm9.engines.native import levels
from sm9.engines.native.jit import HostLoader
from tests.engines.backends import BACKENDS
from tests.engines.loaded import protocol_programs

pytestmark = pytest.mark.skipif(
    not (shutil.which("valgrind") and shutil.which("cc")), reason="needs valgrind and a linker"
)

# Valgrind cannot run AVX-512.
LEVELS = [level for level in levels.supported() if "avx512f" not in level.features]
FORMS = {
    f"{level.name}-{make().name}": (make, level)
    for level in LEVELS
    for make in filter(None, (level.single, level.batches))
} | {f"emulated-{name}": (BACKENDS[name], LEVELS[0]) for name in ("sliced", "ifma")}


def memcheck(backend, level, kernels, folder):
    """Link the kernels to a `main` that runs each on fresh memory, and return valgrind's report."""
    linker = HostLoader(backend, level).linker
    routines, calls = {}, []
    for program in kernels:
        kernel = cpu_kernel(backend, program)
        routines.update((routine.symbol, routine) for routine in kernel.closure())
        inputs = ", ptr %in" * len(program.spec(backend).inputs)
        calls.append(f"call void @{kernel.symbol}(i64 3, ptr %out{inputs})")
    main = [
        *(routine.declaration for routine in routines.values()),
        "declare ptr @malloc(i64)",
        "define i32 @main() {",
        *(f"%{name} = call ptr @malloc(i64 4000000)" for name in ("in", "out")),
        *calls,
        "ret i32 0 }",
    ]
    modules = [llvm.parse("\n".join(main), linker.machine), *map(linker.module, routines.values())]
    for i, module in enumerate(modules):
        (folder / f"{i}.o").write_bytes(linker.machine.emit_object(module))
    subprocess.run(["cc", "-no-pie", *folder.glob("*.o"), "-o", folder / "run"], check=True)
    return subprocess.run(["valgrind", "-q", folder / "run"], capture_output=True, text=True)


@pytest.mark.parametrize(("make", "level"), FORMS.values(), ids=FORMS)
def test_no_branch_or_address_depends_on_an_input(make, level, tmp_path):
    result = memcheck(make(), level, protocol_programs(), tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_check_sees_a_table_that_is_indexed_directly(tmp_path):
    result = memcheck(
        gpu_backend(), LEVELS[0], [Program(programs.multiply_fixed, (GT, 8))], tmp_path
    )
    assert "uninitialised value" in result.stderr
