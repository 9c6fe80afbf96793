import os
from pathlib import Path

import pytest

import sm9
from sm9 import limits
from tests.cli.support import posix


def load(name, password=None):
    return sm9.load_key(Path(name).read_bytes(), password)


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("setup sign", sm9.SignMasterKey),
        ("setup encrypt", sm9.EncryptMasterKey),
        ("sm2 setup", sm9.sm2.PrivateKey),
    ],
)
def test_setup(run, command, kind):
    run(f"{command} -o k --public p", 2, "--no-password")
    result = run(f"{command} -o k --public p", SM9_PASSWORD="secret")
    key = load("k", "secret")
    assert (type(key), key.public_key()) == (kind, load("p"))
    assert b"ENCRYPTED" in Path("k").read_bytes()
    assert key.fingerprint() in result.stderr


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("-o k --public sign.pub", "already exists"),
        ("-o k --public ./k", "the same file"),
        ("-o k --public nowhere/p", "does not exist"),
        ("-o k --public p --dialect openssl", "OpenSSL has no SM9"),
        ("-o k --password-file m", "or --no-password"),
    ],
)
def test_setup_writes_both_files_or_neither(run, options, says):
    run(f"setup sign --no-password {options}", 2, says)


@posix
@pytest.mark.parametrize(
    "line",
    [
        "setup sign",
        "extract --master sign.pem --id a",
        "extract --master sign.pem --ids m",
        "convert bob.pem",
    ],
)
def test_private_keys_are_for_their_owner_and_replace_nothing(run, line):
    run(f"{line} --no-password -o k")
    first = Path("k").read_bytes()
    assert os.stat("k").st_mode & 0o777 == 0o600
    run(f"{line} --no-password -o k", 2, "already exists")
    assert Path("k").read_bytes() == first
    os.symlink("elsewhere", "link")
    run(f"{line} --no-password -o link", 2, "already exists")


def test_extract(run):
    run("extract --master enc.pem --id ' 张三' --hid 2 --no-password -o k")
    key = load("k")
    assert key == load("enc.pem").extract(" 张三", hid=2)
    assert (key.identity, key.hid) == (" 张三".encode(), 2)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--master sign.pub --id a", "private master key is needed"),
        ("--master alice.pem --id a", "this is an SM9 signing user key"),
        ("--master sign.pem", "either --id"),
        ("--master sign.pem --id a --ids m", "either --id"),
        ("--master sign.pem --id ''", "empty"),
        ("--master sign.pem --id a --hid 256", "--hid"),
        (f"--master sign.pem --id {'a' * 8192}", "the limit is 8191"),
    ],
    ids=range(7),
)
def test_extract_refuses(run, options, says):
    run(f"extract {options} --no-password -o k", 2, says)


def test_the_new_key_has_its_own_password(run):
    run("setup sign -o master", SM9_PASSWORD="centre")
    Path("new").write_text("user\n")
    line = "extract --master master --id a"
    assert not run(f"{line} -o 1 --new-password-file new", SM9_PASSWORD="centre").stderr
    assert not run(f"{line} -o 2", SM9_PASSWORD="centre", SM9_NEW_PASSWORD="user").stderr
    assert load("1", "user") == load("2", "user")
    for more in "--id a", "--ids new":
        line = f"extract --master master {more} -o 3"
        run(line, 2, "give one with --new-password-file or SM9_NEW", SM9_PASSWORD="centre")
        same = dict.fromkeys(["SM9_PASSWORD", "SM9_NEW_PASSWORD"], "centre")
        run(line, 2, "would learn the password of 'master'", **same)


@pytest.mark.parametrize("text", ["sésame", "sésame\n", "sésame\r\n", "\ufeffsésame\r\n\r\nmore"])
def test_a_password_file_as_people_save_it_outranks_the_environment(run, text):
    Path("p").write_bytes(text.encode())
    assert run("sign --key locked.pem --password-file p m", SM9_PASSWORD="other").stdout_bytes


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"hunter2", "password is wrong"),
        (b"hunter2 \r\n", "white space around the password"),
        (b"\nhunter2", "first line"),
        (b"hunter2\xe9", "not UTF-8"),
        ("hunter2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_password_file(run, content, says):
    Path("p").write_bytes(content)
    assert "hunter2" not in run("sign --key locked.pem --password-file p m", 2, says).stderr


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("sign --key locked.pem m", "--password-file or SM9_PASSWORD"),
        ("sign --key sign.pub m", "'sign.pub': this is an SM9 signing master public key"),
        ("sign --key sign.pem m", "extract a key"),
        ("sign --key carol.pem m", "use it with the `sm9 sm2` commands"),
        ("sign --key alice.raw m", "give it with --public"),
        ("sign --key alice.raw --public sign.pub --id Alice m", "not issued to 'Alice'"),
        ("sign --key alice.pem --id bob m", "not issued to 'bob'"),
        ("sign --key missing m", "'missing': No such file"),
        ("sign --key m m", "'m': the text is not PEM"),
        ("encrypt --public enc.pem --id bob m", "sm9 convert --public-only"),
        ("sm2 decrypt --key carol.pub m", "use the private key's file"),
    ],
)
def test_the_wrong_key(run, line, says):
    run(line, 2, says)


def test_an_oversized_key_file(run):
    big = bytes(limits.KEY_FILE_BYTES + 1)
    Path("big").write_bytes(big)
    run("sign --key big m", 2, "at most 1048576 bytes")
    run("sign --key - m", 2, "at most 1048576 bytes", input=big)
