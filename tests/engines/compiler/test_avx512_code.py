"""The machine code that a CPU with AVX-512 gets, which any CPU can compile and read."""

import functools
import re
import shutil
import subprocess

import pytest

pytest.importorskip("llvmlite")

from sm9.engines.compiler import programs
from sm9.engines.compiler.ir import Emitter, Place
from sm9.engines.compiler.kernels import Program, cpu_kernel
from sm9.engines.compiler.vector_ir import Builder
from sm9.engines.cuda import GPU
from sm9.engines.elements import GT
from sm9.engines.native import bulk, levels
from sm9.engines.native.jit import HostLoader, Linker
from tests.engines import gfni, ifma
from tests.engines.assembly import listings, routines_of
from tests.engines.compiler.taint import leaks
from tests.engines.loaded import protocol_programs

pytestmark = pytest.mark.skipif(
    not levels.TRIPLE.startswith("x86_64"), reason="needs the assembler for x86-64"
)
BACKENDS = levels.SLICED, levels.IFMA_LANES
EMULATED = ifma.SLICED, ifma.LANES
forms = pytest.mark.parametrize("form", [0, 1], ids=["sliced", "batches"])
PADDING = re.compile(r"\bnop|^xchg +%ax,%ax")


def kernels_of(backend):
    return [cpu_kernel(backend, program) for program in protocol_programs(backend)]


@functools.cache
def kernels(form, emulated=False):
    backend = (EMULATED if emulated else BACKENDS)[form]
    return kernels_of(backend)


@functools.cache
def linker(level):
    linker = Linker(level)
    linker.machine.set_asm_verbosity(True)  # The comments say which accesses are spills.
    return linker


def listings_of(kernels, level=levels.IFMA):
    def assemble(routine):
        return linker(level).machine.emit_assembly(linker(level).module(routine))

    return listings(kernels, level.name, assemble)


def leaks_of(kernels, level=levels.IFMA, trusting=()):
    arities = {routine.symbol: routine.declaration.count("%") for routine in routines_of(kernels)}
    texts = listings_of(kernels, level)
    found = {symbol: leaks(text, arities, symbol in trusting) for symbol, text in texts.items()}
    return {symbol: faults for symbol, faults in found.items() if faults}


@forms
def test_only_counters_decide_branches_and_addresses(form):
    assert leaks_of(kernels(form)) == {}
    assert re.search(r"vpmadd52huq.*%zmm", "".join(listings_of(kernels(form)).values()))


@pytest.mark.parametrize("form", ["single", "batches"])
def test_the_same_holds_without_ifma(form):
    (level,) = (level for level in levels.LEVELS if level.name == "avx512")
    backend = getattr(level, form)
    assert leaks_of(kernels_of(backend), level) == {}


@functools.cache
def step(text):
    return re.findall(r"%\w+", text), text.startswith(("j", "call"))


def steps(instructions):
    """Return each instruction's registers and whether it jumps or calls, leaving out padding."""
    return [step(text) for text in instructions if not PADDING.search(text)]


@forms
@pytest.mark.skipif(not shutil.which("objdump"), reason="needs objdump")
def test_the_object_code_is_the_listing_that_was_checked(form, tmp_path):
    loader = HostLoader(BACKENDS[form], levels.IFMA)
    for program in protocol_programs(loader.backend):
        for symbol, code in loader.compile(program)[1].items():
            (tmp_path / symbol).write_bytes(code)
    routines, texts = routines_of(kernels(form)), listings_of(kernels(form))
    command = ["objdump", "-d", "--no-show-raw-insn", *(routine.symbol for routine in routines)]
    dumps = subprocess.check_output(command, text=True, cwd=tmp_path).split("file format")[1:]
    for routine, dump in zip(routines, dumps, strict=True):
        found = re.findall(r"^ *\w+:\t(.+)", dump, re.M)
        listed = re.findall(r"^\t([a-z][^#\n]*)", texts[routine.symbol], re.M)
        assert steps(found) == steps(listed) != []


def test_only_lengths_decide_branches_and_addresses_on_gfni():
    (level,) = gfni.REAL
    entries = [bulk.trace(level, name) for name in bulk.PROGRAMS]
    hashes = [bulk.trace(level, name) for name in bulk.PROGRAMS if name[0] == "sm3"]
    # A kernel reads its lengths from memory, and SM3's routines keep addresses there too.
    trusting = [*entries, *(r for r in routines_of(hashes) if "to_scalar" not in r.symbol)]
    assert leaks_of(entries, level, {routine.symbol for routine in trusting}) == {}
    code = "".join(listings_of(entries, level).values())
    assert re.search(r"vgf2p8affineinvqb.*%zmm", code) and re.search(r"vpclmul.*%zmm", code)


def test_the_check_sees_an_s_box_even_where_it_trusts_lengths():
    def substitute(builder, sizes, out, table):
        out.store((table + (out.load("i32") & 255).cast("i64", "zext")).load("i8"))

    (level,) = gfni.REAL
    routine = Builder(level.instructions).routine(substitute)
    assert "an address from data" in str(leaks_of([routine], level, {routine.symbol}))


def branch_on_a_lane(f, vector, out):
    f.loop(f.value(f"extractelement <8 x i64> {vector}, i32 3"), [], lambda i: [])
    f.store("i64", 0, out)


def address_from_a_lane(f, vector, out):
    lane = f.value(f"extractelement <8 x i64> {vector}, i32 3")
    f.store("i64", 0, Place(f.index(out.base, lane)))


def lane_chosen_by_a_lane(f, vector, out):
    lane = f.value(f"extractelement <8 x i64> {vector}, i32 3")
    f.store("i64", f.value(f"extractelement <8 x i64> {vector}, i64 {lane}"), out)


def gather(f, vector, out):
    f.preamble.add("declare <8 x i64> @llvm.masked.gather.v8i64(<8 x ptr>, <8 x i1>, <8 x i64>)")
    places = f.value(f"getelementptr i64, ptr {out.base}, <8 x i64> {vector}")
    arguments = f"<8 x ptr> {places}, <8 x i1> splat (i1 1), <8 x i64> poison"
    f.store("<8 x i64>", f.value(f"call <8 x i64> @llvm.masked.gather.v8i64({arguments})"), out)


def masked_load(f, vector, out):
    wanted, entry = f.value(f"icmp eq <8 x i64> {vector}, splat (i64 1)"), f.load("<8 x i64>", out)
    kept = f.value(f"select <8 x i1> {wanted}, <8 x i64> {entry}, <8 x i64> zeroinitializer")
    f.store("<8 x i64>", kept, out.at(64))


def branch_after_a_spill(f, vector, out):
    lane = f.value(f"extractelement <8 x i64> {vector}, i32 3")
    saved = ",".join(f"~{{{r}}}" for r in ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp"])
    saved += "".join(f",~{{r{i}}}" for i in range(8, 16))
    f.loop(lane, [], lambda i: f.emit(f'call void asm sideeffect "", "{saved}"()') or [])


@pytest.mark.parametrize(
    ("write", "fault"),
    [
        (branch_on_a_lane, "a branch on data"),
        (branch_after_a_spill, "a branch on data"),
        (address_from_a_lane, "an address from data"),
        (lane_chosen_by_a_lane, "an address from data"),
        (gather, "an address from data"),
        (masked_load, "a masked access"),
    ],
)
def test_the_check_sees_each_kind_of_leak(write, fault):
    emitter = Emitter()

    def body(out, source):
        f = emitter.function
        vector = f.load("<8 x i64>", Place(source))
        write(f, f.value(f"mul <8 x i64> {vector}, {vector}"), Place(out))

    routine, _ = emitter.define("leak", "leak", ["ptr", "ptr"], body)
    assert fault in str(leaks_of([routine]))


def test_the_check_sees_a_table_that_is_indexed_directly():
    kernel = cpu_kernel(GPU, Program(programs.multiples, (GT, False, 8)))
    assert "an address from data" in str(leaks_of([kernel]))


@forms
def test_the_emulated_form_differs_only_in_the_two_instructions(form):
    def text(kernels):
        code = "\n".join(r.definition for r in routines_of(kernels) if "emulated" not in r.symbol)
        return re.sub(r"_[0-9a-f]{20}\b", "", code).splitlines()

    real, emulated = text(kernels(form)), text(kernels(form, emulated=True))
    assert real != emulated
    assert real == [line.replace("@emulated.", "@llvm.x86.avx512.") for line in emulated]


@forms
def test_the_stack_of_a_small_thread_is_enough(form):
    texts = listings_of(kernels(form))

    @functools.cache
    def depth(routine):
        frame = max(map(int, re.findall(r"subq\t\$(\d+), %rsp", texts[routine.symbol])), default=0)
        return frame + 256 + max(map(depth, routine.callees), default=0)

    assert 0 < max(map(depth, kernels(form))) < 16 << 10
