"""The choice of a feature level, and the fallback from one that fails."""

import subprocess
import sys
import warnings

import pytest

pytest.importorskip("llvmlite")

import sm9
from sm9 import batch, engines
from sm9.curves.parameters import G1, G2
from sm9.engines import llvm, native
from sm9.engines.compiler import programs
from sm9.engines.compiler.kernels import Program, cpu_kernel
from sm9.engines.elements import GT, Base, forget_shared
from sm9.engines.native import levels
from sm9.engines.native.jit import HostLoader, Linker
from tests.engines.host import BEST, SUPPORTED
from tests.engines.support import by_table
from tests.support import element_of, scalar

gmp = engines.load_engine("gmp")
x86 = pytest.mark.skipif(not levels.TRIPLE.startswith("x86_64"), reason="needs x86-64")
by_level = {"ids": lambda level: level.name}


@x86
@pytest.mark.parametrize(
    ("hidden", "setting", "expected"),
    [
        ("", "1", "avx512-ifma"),
        ("", "0", "avx512"),
        ("avx512ifma", "1", "avx512"),
        *((name, "", "avx2-adx") for name in ("fma", "f16c", "avx512f", "avx512dq", "avx512vl")),
        ("adx", "", "avx2"),
        *((name, "", "adx") for name in ("avx", "avx2", "sse4.1", "movbe")),
        ("bmi2", "", "x86-64"),
    ],
)
def test_the_level_follows_the_cpu_and_the_environment(hidden, setting, expected, monkeypatch):
    features = {name: name != hidden for name in levels.IFMA.features}
    monkeypatch.setattr(llvm.binding, "get_host_cpu_features", lambda: features)
    monkeypatch.setenv("SM9_IFMA", setting)
    assert native.create().level.name == expected


@x86
@pytest.mark.parametrize("level", levels.LEVELS, **by_level)
def test_a_level_lists_every_feature_that_its_code_needs(level):
    # Turning a feature off turns off all that imply it, so the code would change, or LLVM abort.
    everywhere = {"64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2"}
    others = set(llvm.binding.get_host_cpu_features()) - everywhere - set(level.features)
    features = ",".join([*(f"+{name}" for name in level.features), *(f"-{n}" for n in others)])
    usual, strict = (Linker(level) for _ in range(2))
    strict.machine = llvm.target_machine(levels.TRIPLE, levels.BASELINE_CPU, features, jit=True)
    kernel = cpu_kernel(level.batches or level.single, Program(programs.negate, (G1,)))
    assert usual.compile(kernel) == strict.compile(kernel)


@x86
def test_levels_share_no_code_in_memory_or_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SM9_CACHE_DIR", str(tmp_path))
    program = Program(programs.multiples, (G1, False, 7))
    best, least = (
        HostLoader(levels.PORTABLE, level).compile(program)[1]
        for level in (levels.LEVELS[0], levels.LEVELS[-1])
    )
    assert best.keys() == least.keys() and best != least


def test_the_cache_serves_another_cpu_of_the_same_level(tmp_path, monkeypatch):
    monkeypatch.setenv("SM9_CACHE_DIR", str(tmp_path))
    native.create().negate(G1, [G1.generator])
    features = {**llvm.binding.get_host_cpu_features(), "sha": False, "gfni": True}
    monkeypatch.setattr(llvm.binding, "get_host_cpu_name", lambda: "a neighbour")
    monkeypatch.setattr(llvm.binding, "get_host_cpu_features", lambda: features)
    native.create().negate(G1, [G1.generator])
    assert len(list(tmp_path.iterdir())) == 1


@pytest.fixture
def install(monkeypatch):
    """Make a new engine the default one, with no tables left from another."""

    def install(engine):
        forget_shared()
        monkeypatch.setitem(engines._loaded, "native", engine)
        monkeypatch.setattr(engines, "_chosen", "native")
        return engine

    return install


@pytest.mark.parametrize("level", SUPPORTED[1:], **by_level)
def test_the_standards_examples_on_each_lower_level(level, install):
    engine = install(native.NativeEngine([level]))
    sm9.self_test()
    assert all(form.kernels for form in engine.forms())


# Lanes and words store their tables in different forms, on any CPU.
FIRST = BEST._replace(name="first", single=levels.LANES_4, batches=levels.LANES_4)
SECOND = BEST._replace(name="second", single=levels.PORTABLE, batches=None)
THIRD = BEST._replace(name="third", single=levels.PORTABLE, batches=levels.LANES_4)


@pytest.fixture
def faults(monkeypatch):
    """Pairs of a level and a program. Such a kernel gets one bit of its results wrong."""
    faults, create, load = set(), HostLoader.__init__, HostLoader.load

    def note_level(loader, backend, level):
        create(loader, backend, BEST)
        loader.level = level

    def load_badly(loader, program):
        def damaged(*arguments):
            return bytes(byte ^ (i % 32 == 9) for i, byte in enumerate(launch(*arguments)))

        launch = load(loader, program)
        return damaged if (loader.level, program.make) in faults else launch

    monkeypatch.setattr(HostLoader, "__init__", note_level)
    monkeypatch.setattr(HostLoader, "load", load_badly)
    return faults


@pytest.mark.parametrize("count", [1, 9], ids=["single", "batch"])
@pytest.mark.parametrize("make", [programs.evaluate, programs.table_row, programs.lines])
def test_a_wrong_answer_costs_one_level_and_one_warning(make, count, faults, install):
    faults.add((FIRST, make))
    engine = install(native.NativeEngine([FIRST, SECOND, THIRD]))
    with pytest.warns(RuntimeWarning, match="first code.* second code.*known-answer") as caught:
        if count > 1:  # Let the batch meet the fault.
            engines._chosen = "gmp"
        key = sm9.SignMasterKey.generate().extract("a")
        signatures = batch.sign(key, [b"m"] * count, engine="native")
    assert (len(caught), engine.level) == (1, SECOND)
    assert [form.loader.backend.name for form in engine.forms()] == ["words", "words"]
    items = [("a", b"m", signature) for signature in signatures]
    assert batch.verify(key.master_public_key(), items, engine="gmp") == [True] * count


@pytest.mark.parametrize("count", [1, 9], ids=["single", "batch"])
def test_tables_from_before_a_fallback_still_serve(count, faults):
    def results(engine):
        return (
            engine.multiply_fixed(point, scalars),
            engine.power_fixed(value, scalars),
            engine.multiply_sum(point, scalars, point, scalars),
            engine.pair(([G1.generator] * count, twisted)),
        )

    engine = native.NativeEngine([FIRST, SECOND])
    form, scalars = engine.for_batch(count), [scalar(7**80)] * count
    point, twisted, value = (Base(space, element_of(space)) for space in (G1, G2, GT))
    kept = form.precompute(point), form.precompute_lines(twisted), form.precompute(value)
    assert results(form) == results(gmp)
    unfinished = form.build_table(G1, point.value, 7)
    next(unfinished)

    faults.add((FIRST, programs.negate))
    with pytest.warns(RuntimeWarning):
        assert engine.negate(G1, [point.value]) == gmp.negate(G1, [point.value])
    assert results(form) == results(gmp)
    assert point.tables[form].use(0) is kept[0]
    late = engines.tables.complete(unfinished)
    assert by_table(form, G1, late, scalars) == results(gmp)[0]


def test_later_faults_go_further_down_in_silence_and_the_last_raises(faults):
    engine, points = native.NativeEngine([FIRST, SECOND, THIRD]), [G1.generator]
    faults |= {(FIRST, programs.negate), (SECOND, programs.add), (THIRD, programs.g2_membership)}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert engine.negate(G1, points) == gmp.negate(G1, points)
        assert engine.add(G1, points, points) == gmp.add(G1, points, points)
        with pytest.raises(sm9.EngineError, match="known-answer"):
            engine.in_g2(G2.generator)
    assert (len(caught), engine.level) == (1, THIRD)


def test_a_level_that_llvm_cannot_compile_is_passed_over(faults, monkeypatch):
    def compile(loader, program, compile=HostLoader.compile):
        if loader.level is not THIRD:
            raise RuntimeError("cannot select")
        return compile(loader, program)

    monkeypatch.setattr(HostLoader, "compile", compile)
    engine = native.NativeEngine([FIRST, SECOND, THIRD])
    with pytest.warns(RuntimeWarning, match="third code.*cannot select"):
        assert engine.in_g2(G2.generator)


def test_nothing_is_linked_once_the_system_forbids_it(monkeypatch):
    def forbidden():
        raise PermissionError("no executable memory")

    engine = native.create()
    negated = engine.negate(G1, [G1.generator])
    monkeypatch.setattr(llvm.binding, "check_jit_execution", forbidden)
    with pytest.raises(sm9.EngineError, match="forbids code made at run time"):
        engine.in_g2(G2.generator)
    assert engine.negate(G1, negated) == [G1.generator]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's PR_SET_MDWE")
def test_a_process_that_gives_up_executable_memory_goes_on_with_gmp(monkeypatch):
    script = """
import ctypes, sys, sm9
sm9.sm2.PrivateKey.generate().public_key()
if ctypes.CDLL(None).prctl(65, *map(ctypes.c_ulong, (1, 0, 0, 0))):
    sys.exit(77)
sm9.SignMasterKey.generate().extract("a").sign(b"m")
print(sm9.current_engine())
"""
    monkeypatch.setenv("SM9_ENGINE", "")
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if result.returncode == 77:
        pytest.skip("this kernel has no PR_SET_MDWE")
    assert (result.returncode, result.stdout) == (0, "gmp\n")
    assert result.stderr.count("forbids code made at run time") == 1


def test_after_a_fallback_while_compiling_ahead_no_later_call_compiles(faults, install):
    faults.add((FIRST, programs.table_row))
    engine, base = install(native.NativeEngine([FIRST, SECOND])), Base(GT, element_of(GT))
    with pytest.warns(RuntimeWarning, match="first code"):
        engine.multiply_fixed(Base(GT, base.value), [scalar(5)])
    engine.multiply_fixed(base, [scalar(5)])  # Its table will have the second level's width.
    loaded = set(engine.kernels)
    for _ in range(100):
        engine.multiply_fixed(base, [scalar(5)])
    assert base.tables[engine].use(0) is not None and set(engine.kernels) == loaded
