"""The machine code under valgrind, with every input undefined.

Memcheck then reports each branch and each address that depends on an input, secret or not.
"""

import shutil
import subprocess

import pytest

pytest.importorskip("llvmlite")

from sm9.engines import llvm, native
from sm9.engines.compiler import programs
from sm9.engines.compiler.kernels import Program, cpu_kernel
from sm9.engines.cuda import gpu_backend
from sm9.engines.elements import GT
from sm9.engines.native.jit import host
from tests.engines.backends import BACKENDS
from tests.engines.loaded import protocol_programs

pytestmark = pytest.mark.skipif(
    not (shutil.which("valgrind") and shutil.which("cc")), reason="needs valgrind and a linker"
)


def memcheck(backend, kernels, folder):
    """Link the kernels to a `main` that runs each on fresh memory, and return valgrind's report."""
    cpu = host()
    # This is the code that the engine runs, less AVX-512, which valgrind cannot.
    features = cpu.features.flatten().replace("+avx512", "-avx512").replace("+gfni", "-gfni")
    machine = llvm.target_machine(cpu.triple, cpu.cpu, features, True)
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
    for i, text in enumerate(["\n".join(main), *(r.module() for r in routines.values())]):
        (folder / f"{i}.o").write_bytes(machine.emit_object(llvm.parse(text, machine)))
    subprocess.run(["cc", "-no-pie", *folder.glob("*.o"), "-o", folder / "run"], check=True)
    return subprocess.run(["valgrind", "-q", folder / "run"], capture_output=True, text=True)


@pytest.mark.parametrize(
    "make",
    [native.scalar_backend, *map(BACKENDS.get, ["portable", "lanes", "sliced", "ifma"])],
    ids=["native", "portable", "lanes", "sliced", "ifma"],
)
def test_no_branch_or_address_depends_on_an_input(make, tmp_path):
    result = memcheck(make(), protocol_programs(), tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_check_sees_a_table_that_is_indexed_directly(tmp_path):
    result = memcheck(gpu_backend(), [Program(programs.multiply_fixed, (GT, 8))], tmp_path)
    assert "uninitialised value" in result.stderr
