import os
from pathlib import Path

import pytest

from sm9.cli.errors import Failure
from sm9.cli.files.outputs import Output
from tests.cli.support import MESSAGE, posix

SIGN = "sign --key alice.pem m -o"


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("alice.pem", "refusing to overwrite it"),
        ("locked.pem", "refusing to overwrite it"),
        ("enc.pem", "refusing to overwrite it"),
        ("bob.der", "refusing to overwrite it"),
        ("./m", "also an input"),
    ],
)
def test_output_spares_keys_and_inputs(run, name, says):
    before = Path(name).read_bytes()
    run(f"{SIGN} {name}", 2, says)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("encoding", ["hex", "base64"])
def test_output_spares_a_der_key_written_as_text(run, encoding):
    run(f"convert carol.pem --format der --encoding {encoding} --no-password -o k")
    run(f"{SIGN} k", 2, "refusing to overwrite it")


@pytest.mark.parametrize("name", [".", "new/", "''"])
def test_output_must_be_a_file(run, name):
    run(f"{SIGN} {name}", 2, "does not name a file")


def test_late_damage_harms_no_existing_file(run):
    envelope = run("encrypt --public enc.pub --id bob", input=bytes(200_000)).stdout_bytes
    run("decrypt --key bob.pem -o m", 1, "damaged", input=envelope[:-1])
    assert Path("m").read_bytes() == MESSAGE


@posix
def test_replacing_keeps_links_and_privacy(run):
    run(f"{SIGN} s")
    first = Path("s").read_bytes()
    os.chmod("s", 0o600)
    os.symlink("s", "link")
    run(f"{SIGN} link")
    assert Path("link").is_symlink()
    assert Path("s").read_bytes() != first
    assert os.stat("s").st_mode & 0o777 == 0o600


@posix
def test_a_named_pipe_is_written_not_replaced(run):
    os.mkfifo("pipe")
    with open("pipe", "rb", opener=lambda p, flags: os.open(p, flags | os.O_NONBLOCK)) as reader:
        run(f"{SIGN} pipe")
        assert len(reader.read()) == 104


def test_a_key_on_a_file_system_without_links(run, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    before = set(os.listdir())
    run("setup sign --no-password -o k")
    assert set(os.listdir()) == before | {"k"}


def test_a_key_that_appears_meanwhile_is_kept(folder):
    target = Output("k", private=True)
    Path("k").write_bytes(b"first")
    with pytest.raises(Failure, match="already exists"):
        target.write(b"second")
    assert Path("k").read_bytes() == b"first"
    assert not list(folder.glob(".*"))
