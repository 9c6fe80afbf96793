"""The machine code under valgrind, with every input undefined.

Memcheck then reports each branch and each address that depends on an input, secret or not.
"""

import shutil
import subprocess

import pytest

pytest.importorskip("llvmlite")

from sm9.engines import llvm
from sm9.engines.compiler import programs
from sm9.engines.compiler.kernels import Program
from sm9.engines.compiler.vector_ir import Builder
from sm9.engines.cuda import GPU
from sm9.engines.elements import GT
from sm9.engines.native import bulk
from sm9.engines.native.jit import HostLoader, shared_linker
from sm9.primitives import sm4
from tests.engines import gfni, ifma
from tests.engines.backends import BACKENDS
from tests.engines.host import BULK_SUPPORTED, WITHOUT_AVX512
from tests.engines.loaded import protocol_programs

pytestmark = pytest.mark.skipif(
    not (shutil.which("valgrind") and shutil.which("cc")), reason="needs valgrind and a linker"
)

# Valgrind cannot run AVX-512.
LEVELS = WITHOUT_AVX512
FORMS = {
    f"{level.name}-{backend.name}": (backend, level)
    for level in LEVELS
    for backend in filter(None, (level.single, level.batches))
} | {f"emulated-{name}": (BACKENDS[name], LEVELS[0]) for name in ("sliced", "ifma")}

CHEAP_IFMA = "%both = xor <8 x i64> %a, %b\n%sum = xor <8 x i64> %total, %both"
# Most instructions run only a few times, so valgrind's time goes into translating them. These
# options halve that. The first can only make more values count as undefined.
QUICKLY = (
    "--expensive-definedness-checks=no --read-inline-info=no "
    "--vex-iropt-level=1 --vex-guest-max-insns=16 --vex-guest-chase=no"
)


def memcheck(backend, level, kernels, folder):
    """Run each kernel on fresh memory, and return valgrind's report."""
    loader = HostLoader(backend, level)
    bundles = [loader.compile(program)[1] for program in kernels]
    items = min(3, backend.lanes)  # So some lanes have an item, and some lie past the end.
    lines = [f"%{name} = call ptr @malloc(i64 4000000)" for name in ("in", "out")]
    for program, bundle in zip(kernels, bundles):
        inputs = ", ptr %in" * len(program.spec(backend).inputs)
        lines.append(f"call void @{[*bundle][-1]}(i64 {items}, ptr %out{inputs})")
    # What the stand-ins for IFMA compute does not matter here, only that it is undefined too.
    for routine in (ifma.stand_in(half, CHEAP_IFMA) for half in "lh"):
        code = loader.linker.machine.emit_object(loader.linker.module(routine))
        bundles.append({routine.symbol: code})
    return run_main(loader.linker, bundles, lines, folder)


def run_main(linker, bundles, lines, folder):
    """Link the very object code that the engine would load."""
    objects = {symbol: code for bundle in bundles for symbol, code in bundle.items()}
    main = [
        *(f"declare void @{symbol}()" for symbol in objects),
        "declare ptr @malloc(i64)",
        "define i32 @main() {",
        *lines,
        "ret i32 0 }",
    ]
    objects["main"] = linker.machine.emit_object(llvm.parse("\n".join(main), linker.machine))
    for name, code in objects.items():
        (folder / f"{name}.o").write_bytes(code)
    subprocess.run(["cc", "-no-pie", *folder.glob("*.o"), "-o", folder / "run"], check=True)
    command = ["valgrind", "-q", "--partial-loads-ok=no", *QUICKLY.split(), folder / "run"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(("backend", "level"), FORMS.values(), ids=FORMS)
def test_no_branch_or_address_depends_on_an_input(backend, level, tmp_path):
    result = memcheck(backend, level, protocol_programs(backend), tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_check_sees_a_table_that_is_indexed_directly(tmp_path):
    result = memcheck(GPU, LEVELS[0], [Program(programs.multiples, (GT, False, 8))], tmp_path)
    assert "uninitialised value" in result.stderr


def bulk_calls(algorithm, decrypt):
    """Yield the lengths that a kernel is told, and the exact size of each of its buffers."""
    for size in 0, 1, 16, 61, 272, 1024, 1363:
        if algorithm == "sm3":
            lengths = [size + 7 * i for i in range(9)]
            for blocks, scalars in (0, 0), (2, 9), (13, 0):
                yield [9, blocks, scalars, *lengths], [9 * 32 * (blocks or 1), sum(lengths)]
        elif algorithm == "xor":
            yield [size], [size] * 3
        elif algorithm == "sm4-gcm":
            for nonce, stored, tag in (8, 0, 16), (12, 12, 16), (20, 0, 12):
                out, text = (size, stored + size + tag)[:: 1 if decrypt else -1]
                yield [stored, size, nonce, size, tag], [out, 16, nonce, size, text, tag]
        else:
            iv, is_padded = sm4.iv_length(algorithm), algorithm in sm4.PADDED
            if decrypt:
                yield [iv, size, 0], [size, 16, iv, iv + size + -size % 16 * is_padded, 0]
            else:
                whole, last = (size & -16, 16) if is_padded else (size, 0)
                yield [iv, whole, last], [iv + whole + last, 16, iv, size, last]


def memcheck_bulk(level, calls, folder):
    """Only the lengths are defined. Valgrind also reports any access outside a buffer."""
    lines = []
    for i, (bundle, lengths, sizes) in enumerate(calls):
        names = [f"%b{i}.{j}" for j in range(len(sizes) + 1)]
        for name, size in zip(names, [8 * len(lengths), *sizes]):
            lines.append(f"{name} = call ptr @malloc(i64 {size})")
        words = ", ".join(f"i64 {length}" for length in lengths)
        lines.append(f"store [{len(lengths)} x i64] [{words}], ptr {names[0]}")
        lines.append(f"call void @{[*bundle][-1]}({', '.join(f'ptr {name}' for name in names)})")
    linker = shared_linker(level)
    return run_main(linker, [bundle for bundle, _, _ in calls], lines, folder)


# Valgrind cannot run VAES or GFNI.
BULK_LEVELS = [level for level in BULK_SUPPORTED if "vaes" not in level.features]


@pytest.mark.parametrize("level", BULK_LEVELS + gfni.EMULATED, ids=lambda level: level.name)
def test_sm4_and_sm3_depend_on_lengths_alone(level, tmp_path):
    with gfni.emulating(level):
        bundles = {name: bulk.compile(level, name) for name in bulk.PROGRAMS}
    calls = [(bundle, *call) for name, bundle in bundles.items() for call in bulk_calls(*name)]
    result = memcheck_bulk(level, calls, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("level", BULK_LEVELS[:1], ids=lambda level: level.name)
def test_the_check_sees_an_s_box_in_memory(level, tmp_path):
    def substitute(builder, sizes, out, table):
        out.store((table + (out.load() & 255)).load("i8"))

    routine = Builder(level.instructions).routine(substitute)
    bundle = shared_linker(level).compile(routine)
    assert "uninitialised value" in memcheck_bulk(level, [(bundle, [0], [8, 256])], tmp_path).stderr
