"""`sm9 compile`, and the recipe for containers in docs/platforms.md."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytest.importorskip("llvmlite")

from sm9.curves.parameters import G1
from sm9.engines import code_cache, native, notices
from sm9.engines.elements import GT, Base
from sm9.engines.native import bulk, levels
from sm9.engines.native.jit import HostLoader
from tests.engines.host import SUPPORTED
from tests.support import ROOT, blocks, element_of, scalar

# Python may be installed where only root can read it, so the user changes after the imports.
SERVICE = """
import os, sys, sm9
from sm9.engines import notices
sm9.use_engine("gmp")
sm9.self_test()
saved = sm9.EncryptMasterKey.generate().extract("a").to_pem()
sm9.load_key(saved)
sm9.use_engine("native")
os.setgroups([]), os.setgid(int(sys.argv[1])), os.setuid(int(sys.argv[1]))
notices.on_compile.append(lambda: print("compiled"))
key = sm9.EncryptKey.load(saved)
assert key.unseal(key.master_public_key().seal("a", b"m")) == b"m"
sm9.self_test()
print(os.geteuid())
"""


def run(*arguments, **settings):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **settings)


@contextlib.contextmanager
def borrowing(shared, folder):
    """Lend the other tests' code to a new cache, and take back all that was not asked for.

    Reading an entry sets its time, so what stays is what a run on an empty folder would leave.
    """
    shared.mkdir(0o755, parents=True, exist_ok=True)
    folder.mkdir(0o755, parents=True)
    for entry in shared.glob("*.sm9-code"):
        with contextlib.suppress(FileNotFoundError):  # Another test may be writing or pruning.
            os.utime(shutil.copy(entry, folder), (0, 0))
    yield
    for entry in list(folder.iterdir()):
        if entry.stat().st_mtime == 0:
            entry.unlink()
        elif not (shared / entry.name).exists():
            shutil.copy(entry, shared)


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="needs root, to be two users")
def test_the_recipe_for_containers():
    (recipe,) = blocks(ROOT / "docs" / "platforms.md", "dockerfile")
    cache, command, user = re.search(
        r"ENV SM9_CACHE_DIR=/(.*)\nRUN (.*)\nUSER (\d+)\n", recipe
    ).groups()
    with tempfile.TemporaryDirectory() as image:
        os.chmod(image, 0o755)
        environment = {**os.environ, "SM9_CACHE_DIR": str(Path(image, cache)), "HOME": "/"}
        with borrowing(code_cache.folder(), Path(image, cache)):
            built = run("-m", *shlex.split(command), env=environment, umask=0o022)
        assert built.returncode == 0, built.stderr
        assert all(level.name in built.stderr for level in levels.LEVELS)
        for level in SUPPORTED:
            cpu = f"""
from llvmlite import binding
binding.get_host_cpu_features = lambda: dict.fromkeys({level.features}, True)
"""
            result = run("-c", cpu + SERVICE, user, env=environment, cwd=image)
            assert (result.stdout, result.stderr) == (f"{user}\n", "")


@pytest.mark.skipif(not SUPPORTED[0].batches, reason="needs a level with lanes")
def test_a_cpu_without_lanes_compiles_the_wider_tables_of_those_with_them(monkeypatch):
    engine, best = native.NativeEngine(SUPPORTED[-1:]), native.create().for_batch(8)
    for form in engine, best:
        form.multiply_fixed(Base(GT, element_of(GT)), [scalar(1)])
    compiled = set()
    monkeypatch.setattr(bulk, "PROGRAMS", {})
    monkeypatch.setattr(HostLoader, "compile", lambda it, p: compiled.add((it.backend.name, p)))
    engine.fill_cache(all_cpus=True)
    wanted = {(best.loader.backend.name, kernel.program) for kernel in best.kernels.values()}
    assert len(wanted) == 3 and wanted <= compiled


def test_the_command_fails_if_it_cannot_keep_the_code(tmp_path):
    (tmp_path / "file").touch()
    environment = {**os.environ, "SM9_CACHE_DIR": str(tmp_path / "file" / "cache")}
    result = run("-m", "sm9", "compile", env=environment)
    assert result.returncode == 2
    assert "cannot write its code cache" in result.stderr and "SM9_CACHE_DIR" in result.stderr


def test_without_the_extra_the_command_says_how_to_install_it():
    script = """
import sys
sys.modules["llvmlite"] = sys.modules["platformdirs"] = None
from sm9.cli import main
main(["compile"])
"""
    result = run("-c", script)
    assert result.returncode == 2 and 'pip install ".[native]"' in result.stderr


@pytest.mark.parametrize("all_cpus", [False, True])
def test_other_levels_are_compiled_only_when_asked_for(all_cpus, tmp_path, monkeypatch):
    def use(engine):
        for form in engine.forms():
            form.negate(G1, [G1.generator])

    monkeypatch.setenv("SM9_CACHE_DIR", str(tmp_path))
    use(engine := native.NativeEngine(SUPPORTED))
    assert engine.fill_cache(all_cpus)[0] == tmp_path
    missing = set()
    monkeypatch.setattr(notices, "on_compile", [lambda: missing.add(level)])
    for level in SUPPORTED:
        use(native.NativeEngine([level]))
    assert missing == set(() if all_cpus else SUPPORTED[1:])
