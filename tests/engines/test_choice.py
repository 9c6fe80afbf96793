import io
import os
import subprocess
import sys

import pytest

import sm9
from sm9 import engines
from sm9.batch import dispatch


def run(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True
    )


@pytest.fixture
def auto(monkeypatch):
    """Leave the choice open, as in a new process."""
    pytest.importorskip("llvmlite")
    monkeypatch.setattr(engines, "_chosen", "")
    monkeypatch.setattr(engines, "_unusable", {})
    monkeypatch.delenv("SM9_GPU", raising=False)


def test_the_default_is_native_where_installed_and_else_silently_gmp():
    pytest.importorskip("llvmlite")
    script = "import sm9; sm9.SignMasterKey.generate(); print(sm9.current_engine())"
    without = "import sys; sys.modules['llvmlite'] = None; "
    results = [run(before + script, SM9_ENGINE="") for before in ("", without)]
    assert [(r.stdout, r.stderr) for r in results] == [("native\n", ""), ("gmp\n", "")]


def refuse(*_):
    raise sm9.EngineError("a wrong answer")


def test_a_kernel_that_fails_late_costs_one_warning_and_no_input(auto, monkeypatch):
    key = sm9.SignMasterKey.generate().extract("a")
    monkeypatch.setattr(engines.load_engine("native"), "evaluate", refuse)
    with pytest.warns(RuntimeWarning, match="runs on gmp.*a wrong answer") as caught:
        signatures = [key.sign(io.BytesIO(b"read once")), *sm9.batch.sign(key, [b"read once"])]
    assert (len(caught), sm9.current_engine()) == (1, "gmp")
    for signature in signatures:
        key.master_public_key().verify("a", b"read once", signature)
    with pytest.raises(sm9.EngineError):
        sm9.batch.sign(key, [b"m"], engine="native")


def test_a_fault_that_is_not_the_engines_does_not_cost_the_engine(auto):
    with pytest.raises(sm9.EngineError):
        engines.run(refuse)
    assert sm9.current_engine() == "native"


def test_a_gpu_is_touched_only_when_allowed_and_for_a_large_batch(auto, monkeypatch):
    def load(name):
        asked.append(name)
        return refuse() if name == "cuda" else real(name)

    asked, real, master = [], engines.load_engine, sm9.SignMasterKey.generate()
    monkeypatch.setattr(engines, "_loaded", {"native": real("native")})
    monkeypatch.setattr(engines, "load_engine", load)
    monkeypatch.setattr(dispatch, "_GPU_THRESHOLD", 200)
    sm9.batch.extract(master, ["a"] * 100)
    monkeypatch.setenv("SM9_GPU", "1")
    sm9.batch.extract(master, ["a"] * 10)
    assert "cuda" not in asked
    with pytest.warns(RuntimeWarning, match="cuda engine"):
        assert sm9.batch.extract(master, ["a"] * 100) == [master.extract("a")] * 100
    sm9.batch.extract(master, ["a"] * 100)
    assert asked.count("cuda") == 1


def test_a_batch_keeps_to_the_engine_chosen_by_name(engine, monkeypatch):
    monkeypatch.setenv("SM9_GPU", "1")
    monkeypatch.setattr(dispatch, "_GPU_THRESHOLD", 0)
    sm9.batch.extract(sm9.SignMasterKey.generate(), ["a"] * 20)
    assert dispatch.last_engine.get() == engine.name


def test_the_environment_chooses_and_never_falls_back():
    result = run("import sm9; sm9.SignMasterKey.generate()", SM9_ENGINE="quick")
    assert "EngineError: unknown engine 'quick'; choose from gmp, native, cuda" in result.stderr


@pytest.mark.parametrize("name", ["native", "cuda"])
def test_a_missing_extra_says_how_to_install_it_and_the_rest_works(name):
    script = f"""
import sys
sys.modules["llvmlite"] = sys.modules["cuda"] = None
import sm9
print(len(sm9.batch.extract(sm9.EncryptMasterKey.generate(), ["a"] * 2000)))
sm9.use_engine("{name}")
"""
    result = run(script, SM9_ENGINE="")
    assert result.stdout == "2000\n"
    assert f'pip install ".[{name}]"' in result.stderr


def test_a_refused_choice_changes_nothing(engine):
    with pytest.raises(sm9.EngineError):
        sm9.use_engine("quick")
    with pytest.raises(TypeError):
        sm9.use_engine(None)
    assert sm9.engines.current() is engine


def test_a_choice_can_be_undone(engine):
    previous = sm9.use_engine("auto")
    assert (previous, sm9.engines.chosen_name()) == (engine.name, None)
    assert sm9.use_engine(previous) == "auto"


def test_an_error_on_the_next_engine_does_not_blame_the_one_that_failed(monkeypatch):
    def work(engine):
        raise LookupError if engine.name == "gmp" else sm9.EngineError("broken")

    monkeypatch.setattr(engines, "_chosen", "auto")
    with pytest.raises(LookupError) as caught:
        engines.run(work)
    assert caught.value.__context__ is None


def test_a_product_of_pairings_of_no_items(engine):
    term = [], engines.GENERATOR[sm9.curves.G2]
    assert engine.pair(term, term) == []
