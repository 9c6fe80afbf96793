import os
import subprocess
import sys

import pytest

import sm9


def run(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True
    )


def test_the_default_is_gmp_and_imports_no_compiler():
    script = "import sm9, sys; sm9.SignMasterKey.generate(); print(sm9.engines.current().name, "
    assert run(script + "'llvmlite' in sys.modules)", SM9_ENGINE="").stdout == "gmp False\n"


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
    assert sm9.engines.current().name == "gmp"
    assert sm9.use_engine(previous) == "auto"
