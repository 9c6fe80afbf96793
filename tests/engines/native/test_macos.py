"""What macOS tells the native engine, imitated on any system."""

import ctypes
import plistlib
from types import SimpleNamespace

import pytest

pytest.importorskip("llvmlite")

import sm9
from sm9.engines import llvm
from sm9.engines.native import jit, levels

APPLE = "arm64-apple-darwin24.0.0"
HARDENED, ORDINARY = 0x22011311, 0x22020201
PREFIX = "com.apple.security.cs."


@pytest.mark.parametrize(
    ("triple", "expected"), [(APPLE, ["neon-aes"]), ("aarch64-unknown-linux-gnu", [])]
)
def test_only_apple_silicon_is_assumed_to_have_aes(triple, expected, monkeypatch):
    monkeypatch.setattr(llvm.binding, "get_host_cpu_features", dict)
    monkeypatch.setattr(llvm, "TRIPLE", triple)
    assert [level.name for level in levels.supported(levels._BULK_AARCH64)] == expected


@pytest.mark.parametrize(
    ("flags", "entitlements", "may_run"),
    [
        (ORDINARY, None, True),
        (HARDENED, None, False),
        (HARDENED, {PREFIX + "allow-jit": True}, False),
        (HARDENED, {PREFIX + "allow-unsigned-executable-memory": False}, False),
        (HARDENED, {PREFIX + "allow-unsigned-executable-memory": True}, True),
        (HARDENED, {PREFIX + "disable-executable-page-protection": True}, True),
    ],
)
def test_a_process_that_the_probe_would_kill_is_refused_first(
    flags, entitlements, may_run, monkeypatch
):
    def csops(pid, part, buffer, size):
        text = plistlib.dumps(entitlements or {})
        blob = bytes.fromhex("fade7171") + (8 + len(text)).to_bytes(4, "big") + text
        buffer.raw = {0: flags.to_bytes(4, "little"), 7: blob if entitlements else b""}[part]

    probes = []
    monkeypatch.setattr(jit, "TRIPLE", APPLE)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(csops=csops))
    monkeypatch.setattr(llvm.binding, "check_jit_execution", lambda: probes.append(1))
    if may_run:
        jit._check_executable()
    else:
        with pytest.raises(sm9.EngineError, match=r"sign with .*allow-unsigned-executable-memory"):
            jit._check_executable()
    assert bool(probes) == may_run
