import os
import shutil
import struct
from pathlib import Path

import pytest

from sm9.cli.files.outputs import Output
from tests.cli.support import MESSAGE, posix
from tests.support import ROOT

SIGN = "sign --key alice.pem m -o"
SAMPLES = ROOT / "vectors" / "formats"
PROTECTED = [
    *SAMPLES.glob("joint/**/*.*"),
    *(
        path
        for kind in ("keys", "key-list", "service", "shares", "wrapped")
        for path in (SAMPLES / kind).iterdir()
    ),
]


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


def test_output_spares_every_kind_of_key_and_record(run):
    for path in PROTECTED:
        shutil.copyfile(path, "taken")
        run(f"{SIGN} taken", 2, "refusing to overwrite it")
        assert Path("taken").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "sign --key alice.pem --format pem",
        "sign --key alice.pem --encoding base64",
        "encrypt --public enc.pub --id bob --armor",
        "encrypt --public enc.pub --id bob --format der",
        "sm2 sign --key carol.pem",
        "sm2 encrypt --public carol.pub --format der",
    ],
)
def test_signatures_ciphertexts_and_other_json_are_replaced(run, line):
    Path("out").write_text('{"time": 1, "name": "a", "identity": "b", "sha256": "c"}\n')
    for _ in range(2):
        before = Path("out").read_bytes()
        run(f"{line} m -o out")
        assert Path("out").read_bytes() != before


@pytest.mark.parametrize(("label", "status"), [("CERTIFICATE", 2), ("MESSAGE", 0)])
def test_a_pem_label_counts_more_than_the_structure_under_it(run, label, status):
    Path("out").write_text(Path("carol.pub").read_text().replace("PUBLIC KEY", label))
    run(f"{SIGN} out", status)


def test_output_spares_a_key_inside_other_text(run):
    Path("letter").write_text(f"Here is my key:\n{Path('carol.pub').read_text()}Carol\n")
    run(f"{SIGN} letter", 2, "refusing to overwrite it")


@pytest.mark.parametrize("encoding", ["hex", "base64"])
def test_output_spares_a_der_key_written_as_text(run, encoding):
    run(f"convert carol.pem --format der --encoding {encoding} --no-password -o k")
    run(f"{SIGN} k", 2, "refusing to overwrite it")


@pytest.mark.parametrize("name", [".", "new/", "''"])
def test_output_must_be_a_file(run, name):
    run(f"{SIGN} {name}", 2, "does not name a file")


def test_late_damage_harms_no_existing_file(run, either_draft):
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
def test_replacing_keeps_a_mode_that_the_umask_would_narrow(run, either_draft):
    Path("s").touch()
    os.chmod("s", 0o666)
    previous = os.umask(0o077)
    try:
        run(f"{SIGN} s")
    finally:
        os.umask(previous)
    assert os.stat("s").st_mode & 0o777 == 0o666


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root gives files away")
def test_replacing_keeps_the_owner_or_refuses(run, monkeypatch, either_draft):
    def refuse(*_):
        raise PermissionError

    Path("s").touch()
    os.chown("s", 1234, 5678)
    run(f"{SIGN} s")
    assert (os.stat("s").st_uid, os.stat("s").st_gid) == (1234, 5678)
    before = Path("s").read_bytes()
    monkeypatch.setattr(os, "fchown", refuse)
    run(f"{SIGN} s", 2, "'s': a new file cannot have its owner and group")
    assert Path("s").read_bytes() == before


def test_replacing_keeps_an_access_list(run):
    # One other user may read, and the file's group may not, though its mode shows 0640.
    entries = [(0x01, 6, -1), (0x02, 4, 1234), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    Path("s").touch()
    try:
        os.setxattr("s", "system.posix_acl_access", rights)
    except (AttributeError, OSError):
        pytest.skip("this disk has no access lists")
    run(f"{SIGN} s")
    assert os.getxattr("s", "system.posix_acl_access") == rights


@posix
def test_a_disk_without_modes_is_reported_for_a_private_key(run, monkeypatch):
    def open_to_all(path, flags, mode=0o777, **settings):
        descriptor = real(path, flags, mode, **settings)
        if flags & os.O_WRONLY:
            os.fchmod(descriptor, 0o755)
        return descriptor

    assert "Warning" not in run("setup sign --no-password -o good").stderr
    real = os.open
    monkeypatch.setattr(os, "open", open_to_all)
    result = run("setup sign --no-password -o k --public p", 0, "'k' could not be given mode 0600")
    assert result.stderr.count("Warning") == 1


@posix
def test_a_named_pipe_is_written_not_replaced(run):
    os.mkfifo("pipe")
    with open("pipe", "rb", opener=lambda p, flags: os.open(p, flags | os.O_NONBLOCK)) as reader:
        run(f"{SIGN} pipe")
        assert len(reader.read()) == 104


def test_a_key_on_a_file_system_without_links(run, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    monkeypatch.setattr(os, "link", refuse)
    before = set(os.listdir())
    run("setup sign --no-password -o k")
    assert set(os.listdir()) == before | {"k"}


def test_a_key_that_appears_meanwhile_is_kept(folder, either_draft):
    target = Output("k", private=True)
    Path("k").write_bytes(b"first")
    with pytest.raises(FileExistsError, match="'k'"):
        target.write(b"second")
    assert Path("k").read_bytes() == b"first"
    assert not list(folder.glob(".*"))
