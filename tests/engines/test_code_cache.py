import functools
import os
import shutil
import stat
import subprocess
import sys
import threading
from types import FunctionType

import pytest

pytest.importorskip("platformdirs")

from sm9.curves.parameters import G1
from sm9.engines import code_cache, notices, tables
from sm9.engines.code_cache import CodeCache
from sm9.engines.elements import Base
from sm9.engines.notices import CacheWarning
from sm9.fields.prime import N
from tests.support import scalar

BUNDLE = {"callee": b"one", "kernel": b"two"}
posix = pytest.mark.skipif(os.name != "posix", reason="checks POSIX owners and modes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SM9_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(code_cache, "_warned", False)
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
        # A new function of the same name, as a later process would have.
        monkeypatch.setitem(globals(), "scaled", FunctionType(scaled.__code__, globals()))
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
def test_only_its_owner_can_write_the_cache_whatever_the_umask(tmp_path, monkeypatch, request):
    request.addfinalizer(functools.partial(os.umask, os.umask(0)))
    monkeypatch.setenv("SM9_CACHE_DIR", str(folder := tmp_path / "cache"))
    CodeCache("llvm", "cpu").write("name", BUNDLE)
    assert [stat.S_IMODE(p.stat().st_mode) for p in (folder, *folder.iterdir())] == [0o755, 0o644]


@pytest.mark.parametrize("damage", [lambda d: d[:-1], lambda d: b"", lambda d: d[:-3] + b"xyz"])
def test_a_damaged_file_is_ignored_and_replaced(folder, damage):
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert read() is None
    CodeCache("llvm", "cpu").write("name", BUNDLE)
    assert read() == BUNDLE


@posix
@pytest.mark.parametrize("which", ["folder", "file"])
@pytest.mark.parametrize("mode", [0o775, 0o757])
def test_what_others_can_write_is_ignored_with_one_warning(folder, which, mode):
    (folder if which == "folder" else next(folder.iterdir())).chmod(mode)
    with pytest.warns(CacheWarning, match="other users can write to .*cache") as caught:
        assert read() is read() is None
    assert len(caught) == 1


@posix
@pytest.mark.parametrize("which", ["folder", "file"])
def test_another_users_cache_is_not_read(folder, which, monkeypatch):
    if os.geteuid() == 0:
        os.chown(folder if which == "folder" else next(folder.iterdir()), 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.warns(CacheWarning, match="belongs to neither this user nor root"):
        assert read() is None


@posix
def test_an_untrusted_folder_is_not_written(folder):
    folder.chmod(0o777)
    with pytest.warns(CacheWarning, match="cannot write .* other users can write"):
        CodeCache("llvm", "cpu").write("second", BUNDLE)
    assert len(list(folder.iterdir())) == 1


def test_a_failed_write_says_why_and_leaves_nothing_behind(folder, monkeypatch):
    def full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "replace", full)
    with pytest.warns(CacheWarning, match="no space left"):
        CodeCache("llvm", "cpu").write("second", BUNDLE)
    assert len(list(folder.iterdir())) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's folders")
def test_the_default_folder_and_a_user_with_no_home(folder, tmp_path, monkeypatch):
    monkeypatch.delenv("SM9_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert code_cache.folder() == tmp_path / "sm9"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 1234567)
    monkeypatch.chdir(folder)
    with pytest.warns(CacheWarning, match="home directory"):
        CodeCache("llvm", "cpu").write("second", BUNDLE)
    assert len(list(folder.iterdir())) == 1


def test_with_no_source_only_a_frozen_application_has_a_cache(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(code_cache, "_PACKAGE", tmp_path / "nothing")
    monkeypatch.setattr(code_cache, "_source_digest", code_cache._source_digest.__wrapped__)
    with pytest.warns(CacheWarning, match="without its source files"):
        assert read() is None
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(application := tmp_path / "application"))
    application.write_bytes(b"version 1")
    CodeCache("llvm", "cpu").write("name", BUNDLE)
    assert read() == BUNDLE
    application.write_bytes(b"version 2")
    assert read() is None


def test_a_second_process_compiles_nothing_and_an_unusable_folder_only_recompiles(tmp_path):
    pytest.importorskip("llvmlite")
    script = """
import sm9, sm9.engines.native.jit as jit
compiled, compile = [], jit.Linker.compile
jit.Linker.compile = lambda *arguments: compiled.append(1) or compile(*arguments)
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


def test_in_a_short_process_a_first_signature_compiles_only_what_it_runs():
    pytest.importorskip("llvmlite")
    script = """
import sm9
from sm9.engines.native.jit import HostLoader
sm9.use_engine("gmp")
pem = sm9.SignMasterKey.generate().extract("a").to_pem()
sm9.engines.elements.forget_shared()
load = HostLoader.load
HostLoader.load = lambda loader, program: print(program.name()) or load(loader, program)
sm9.use_engine("native")
with sm9.engines.short_process():
    key = sm9.load_key(pem)
    signature = key.sign(b"m")
sm9.use_engine("gmp")
key.master_public_key().verify("a", b"m", signature)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    names = [name.rpartition("programs.")[2] for name in loaded]
    multiples = [name for name in names if name.startswith("multiples")]
    assert multiples == ["multiples-GT-False-0", "multiples-G1-False-0"]
    assert not any(name.startswith(("pair", "lines", "table_row")) for name in names)


def test_only_the_first_key_centre_is_paired_on_gmp(monkeypatch):
    engine = pytest.importorskip("sm9.engines.native").create()
    monkeypatch.setattr(notices, "is_short_process", True)
    (first,) = engine.master_pairing([Base(G1, G1.generator)])
    assert not engine.kernels
    (second,) = engine.master_pairing([Base(G1, G1.generator)])
    assert engine.kernels and first.value == second.value


def test_a_table_budget_of_zero_does_not_make_a_process_short(monkeypatch):
    engine = pytest.importorskip("sm9.engines.native").create()
    monkeypatch.setattr(tables._budget, "limit", 0)
    engine.master_pairing([Base(G1, G1.generator)])
    assert [make.__name__ for make, *_ in engine.kernels] == ["pair"]
