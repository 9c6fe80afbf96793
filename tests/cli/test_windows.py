"""What differs on Windows, imitated on any system. `tests/platforms` runs the real thing."""

import ctypes
import io
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

import sm9
from sm9.cli import main, terminal
from sm9.cli.commands import sums
from sm9.cli.errors import Failure
from sm9.cli.files import outputs
from sm9.cli.files.passwords import Passwords

CONSOLE, NUL = 101, 102


def changed(module, **values):
    """A module as another one sees it, with some attributes replaced."""

    class View(SimpleNamespace):
        def __getattr__(self, name):
            return getattr(module, name)

    return View(**values)


@pytest.mark.parametrize("identity", ["PC$OS", "${OS}", "~", "*.pem", "alic?.pem", "[m]"])
def test_an_identity_arrives_as_typed(monkeypatch, identity):
    monkeypatch.setenv("OS", "Windows_NT")
    monkeypatch.setattr(click.core, "os", changed(os, name="nt"))
    line = ["sm9", "extract", "--master", "sign.pem", "--id", identity, "--no-password", "-o", "k"]
    monkeypatch.setattr(sys, "argv", line)
    main(standalone_mode=False)
    assert sm9.load_key(Path("k").read_bytes()).identity == identity.encode()


def test_sums_take_wildcards_but_brackets_are_part_of_a_name(run, monkeypatch):
    for name in ["b.txt", "a.txt", "[a].txt"]:
        Path(name).touch()

    def summed(pattern):
        return [line[66:] for line in run(["sm3", pattern]).stdout.splitlines()]

    monkeypatch.setattr(sums, "sys", changed(sys, platform="linux"))
    run("sm3 *.txt", 2, "'*.txt'")
    monkeypatch.setattr(sums, "sys", changed(sys, platform="win32"))
    assert summed("*.txt") == ["[a].txt", "a.txt", "b.txt"]
    assert summed("?.txt") == ["a.txt", "b.txt"]
    assert summed("[a].txt") == summed("[a].*") == ["[a].txt"]
    run("sm3 *.doc", 2, "'*.doc'")


class Device(io.BytesIO):
    """A character device, all of which Windows calls terminals."""

    def __init__(self, descriptor):
        super().__init__()
        self.fileno, self.isatty = lambda: descriptor, lambda: True


@pytest.fixture
def devices(monkeypatch):
    kernel = SimpleNamespace(GetConsoleMode=lambda handle, _: handle.value == CONSOLE)
    monkeypatch.setattr(terminal, "sys", changed(sys, platform="win32"))
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel), raising=False)
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(get_osfhandle=int))


def test_nobody_is_prompted_at_nul(devices, monkeypatch):
    monkeypatch.setattr(click, "prompt", lambda *_, **__: "typed")
    monkeypatch.setattr(sys, "stderr", Device(NUL))
    monkeypatch.setattr(sys, "stdin", Device(NUL))
    with pytest.raises(Failure, match="needs a password"):
        Passwords(None).new()
    monkeypatch.setattr(sys, "stdin", Device(CONSOLE))
    assert Passwords(None).new() == "typed"


def test_binary_goes_to_nul_but_not_to_a_console(run, devices, monkeypatch):
    for descriptor, status in [(NUL, 0), (CONSOLE, 2)]:
        monkeypatch.setattr(outputs, "open", lambda *_, d=descriptor: Device(d), raising=False)
        run(["sign", "--key", "alice.pem", "m", "-o", os.devnull], status)
    monkeypatch.setattr(sys, "stdout", Device(NUL))
    outputs.Output("-", binary=True)
    monkeypatch.setattr(sys, "stdout", Device(CONSOLE))
    with pytest.raises(Failure, match="not for a terminal"):
        outputs.Output("-", binary=True)
