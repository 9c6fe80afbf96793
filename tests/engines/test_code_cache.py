import os
import shutil
import stat
import subprocess
import sys
import threading

import pytest

from sm9.curves.parameters import G1
from sm9.engines import code_cache, notices
from sm9.engines.code_cache import CodeCache
from sm9.fields.prime import N
from tests.support import scalar

BUNDLE = {"callee": b"one", "kernel": b"two"}
posix = pytest.mark.skipif(os.name != "posix", reason="checks POSIX owners and modes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SM9_CACHE_DIR", str(tmp_path / "cache"))
    CodeCache("llvm", "cpu").write("name", BUNDLE)
    return tmp_path / "cache"


def read():
    return CodeCache("llvm", "cpu").read("name")


def test_code_is_keyed_by_name_target_and_source(folder, monkeypatch):
    assert list(read().items()) == list(BUNDLE.items())
    assert CodeCache("llvm", "cpu").read("other") is None
    assert CodeCache("llvm", "other").read("name") is None
    monkeypatch.setattr(code_cache, "_source_digest", lambda: b"edited")
    assert read() is None


def test_the_key_covers_every_source_file(tmp_path, monkeypatch):
    copy = tmp_path / "sm9"
    shutil.copytree(code_cache._PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code_cache, "_PACKAGE", copy)
    digest = code_cache._source_digest.__wrapped__
    digests, samples = {digest()}, {path.parent: path for path in copy.rglob("*.py")}
    for path in samples.values():
        path.write_bytes(path.read_bytes() + b"#")
        digests.add(digest())
    assert len(digests) == len(samples) + 1


FACTOR = 2


def scaled(x):
    return x * FACTOR


def test_a_formula_from_outside_the_package_is_never_stale(folder, monkeypatch):
    native = pytest.importorskip("sm9.engines.native")
    for factor in (2, 3):
        monkeypatch.setitem(globals(), "FACTOR", factor)
        assert native.create().evaluate(scaled, N, [scalar(5)]) == [scalar(5 * factor)]
    assert len(list(folder.iterdir())) == 1


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    (first,) = folder.iterdir()
    (folder / "not ours").write_bytes(bytes(1000))
    monkeypatch.setattr(code_cache, "_LARGEST_FOLDER", 2 * first.stat().st_size)
    cache = CodeCache("llvm", "cpu")
    cache.write("second", BUNDLE)
    for path in folder.iterdir():
        os.utime(path, (0, 1000 if path == first else 2000))
    assert read() == BUNDLE
    cache.write("third", BUNDLE)
    assert [cache.read(name) for name in ("name", "second", "third")] == [BUNDLE, None, BUNDLE]
    assert (folder / "not ours").exists()


@posix
def test_the_cache_is_private(folder):
    assert [stat.S_IMODE(p.stat().st_mode) for p in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize("damage", [lambda d: d[:-1], lambda d: b"", lambda d: d[:-3] + b"xyz"])
def test_a_damaged_file_is_ignored_and_replaced(folder, damage):
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert read() is None
    CodeCache("llvm", "cpu").write("name", BUNDLE)
    assert read() == BUNDLE


@posix
@pytest.mark.parametrize("which", ["folder", "file"])
def test_what_others_can_write_is_ignored(folder, which):
    (folder if which == "folder" else next(folder.iterdir())).chmod(0o777)
    assert read() is None


@posix
def test_another_users_cache_is_neither_read_nor_written(folder, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    CodeCache("llvm", "cpu").write("second", BUNDLE)
    assert read() is None
    assert len(list(folder.iterdir())) == 1


def test_a_failed_write_leaves_nothing_behind(folder, monkeypatch):
    def full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "replace", full)
    CodeCache("llvm", "cpu").write("second", BUNDLE)
    assert len(list(folder.iterdir())) == 1


def test_a_second_process_compiles_nothing_and_an_unusable_folder_only_recompiles(tmp_path):
    pytest.importorskip("llvmlite")
    script = """
import sm9, sm9.engines.native.jit as jit
compiled, compile = [], jit.Host.compile
jit.Host.compile = lambda *arguments: compiled.append(1) or compile(*arguments)
sm9.use_engine("native")
print(sm9.sm2.PrivateKey.load(bytes(31) + b"\\2").fingerprint(), len(compiled))
"""

    def run(folder):
        environment = {**os.environ, "SM9_CACHE_DIR": str(folder)}
        return subprocess.check_output([sys.executable, "-c", script], env=environment).split()

    (tmp_path / "file").touch()
    runs = [run(tmp_path / name) for name in ("cache", "cache", "file/cache")]
    assert [count for _, count in runs] == [b"3", b"0", b"3"]  # The multiple, and two for a table.
    assert len({fingerprint for fingerprint, _ in runs}) == 1


def test_a_compile_is_announced_on_the_calling_thread_and_a_cache_hit_is_not(folder, monkeypatch):
    native = pytest.importorskip("sm9.engines.native")
    threads = []
    monkeypatch.setattr(notices, "on_compile", [lambda: threads.append(threading.get_ident())])
    for _ in range(2):
        native.create().negate(G1, [G1.generator])
        assert threads == [threading.get_ident()]
