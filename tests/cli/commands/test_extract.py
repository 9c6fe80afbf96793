"""Periods, wrapping, the deny list and the audit log. Plain issuing is in test_keys.py."""

import datetime
import getpass
import json
import os
import re
from pathlib import Path

import pytest

import sm9
from sm9 import periods
from sm9.centre import checked_list
from tests.cli.support import MESSAGE
from tests.support import VECTORS, Example

EXTRACT = "extract --master enc.pem"


def load(name, **settings):
    return sm9.load_key(Path(name).read_bytes(), **settings)


def lines(name):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def table(*rows):
    cells = [f"{identity};{load(key).to_bytes().hex()}" for identity, key in rows]
    return "\n".join(["Identity;Public key", *cells])


def test_periods(run):
    run("extract --master sign.pem --id a --period month --no-password -o s.pem")
    run("sign --key s.pem m -o s")
    month = load("s.pem").identity.decode().removeprefix("a|")
    verify = "verify --public sign.pub --id a --signature s m"
    assert f"'a|{month}'" in run(f"{verify} --period {month}").stdout
    run(f"{verify} --period 2001-01", 1)
    run(verify, 1)
    Path("ids").write_text("b\nc\n")
    run(f"{EXTRACT} --ids ids --period 2027-03-15 --no-password -o keys")
    run("encrypt --public enc.pub --id b --ids - --period 2027-03-15 m -o c", input="c")
    for name in "bc":
        assert run(f"decrypt --key keys --id {name}|2027-03-15 c").stdout_bytes == MESSAGE


def test_the_clock_is_read_once_for_a_list(run, monkeypatch):
    days = (datetime.date(2027, 1, day) for day in range(20, 30))
    monkeypatch.setattr(periods, "today", days.__next__)
    run(f"{EXTRACT} --ids - --period day --no-password -o keys", input="a\nb")
    assert [entry["identity"] for entry in lines("keys")] == ["a|2027-01-20", "b|2027-01-20"]


@pytest.mark.parametrize("who", ["--id a", "--ids -"])
@pytest.mark.parametrize(
    ("period", "doubt"), [("2027-02", "is over;"), ("2072-02", "is over two years away;")]
)
def test_an_unlikely_period_gets_a_warning(run, monkeypatch, who, period, doubt):
    monkeypatch.setattr(periods, "today", lambda: datetime.date(2027, 3, 1))
    line = f"{EXTRACT} {who} --no-password --period"
    run(f"{line} {period} -o k", 0, f"Warning: the period {period} {doubt}", input="a")
    assert "Warning" not in run(f"{line} next-year -o other", input="a").stderr


def unwrapped(entry, device):
    return sm9.load_key(entry["pem"], unwrap=load(device), master_public=load("enc.pub"))


def test_every_command_unwraps(run):
    Path("device.pem").write_bytes(load("carol.pem").to_pem("sésame"))
    run("extract --master sign.pem --id a --to carol.pub -o s.key")
    run(f"{EXTRACT} --id b --to carol.pub -o e.key")
    run("sign --key s.key --unwrap device.pem --public sign.pub m -o s", SM9_PASSWORD="sésame")
    run("verify --public sign.pub --id a --signature s m")
    run("encrypt --public enc.pub --id b m -o c")
    assert run("decrypt --key e.key --unwrap carol.pem --public enc.pub c").stdout_bytes == MESSAGE
    run("convert e.key --unwrap carol.pem --public enc.pub --no-password -o e.pem")
    assert load("e.pem") == load("enc.pem").extract("b")
    (found,) = json.loads(run("inspect --json e.key").stdout)
    assert (found["identity"], found["wrapped_to"]) == ("b", load("carol.pub").fingerprint())
    line = "inspect --json --show-secrets --unwrap carol.pem --public enc.pub e.key"
    (found,) = json.loads(run(line).stdout)
    assert (found["checked"], found["private_key"]) == (True, load("e.pem").to_bytes().hex())
    for line in ["decrypt c --key", "inspect --check", "convert --no-password"]:
        run(f"{line} e.key", 2, "'e.key': the key is wrapped to an SM2 key; give that private key")
        run(f"{line} e.key --unwrap dave.pem", 2, "but the one given is")
        run(f"{line} e.key --unwrap carol.pem", 2, "master public key with --public")
    run("decrypt --key bob.pem c -o e.key", 2, "already exists")


def test_a_table_of_devices(run, monkeypatch):
    monkeypatch.setattr(checked_list, "_FIRST_CHUNK", 1)
    rows = [("a", "carol.pub"), ("b", "dave.pub"), ("b", "carol.pub")]
    run(f"{EXTRACT} --devices - -o one", says="Issued 2 keys", input=table(*rows[:2]))
    run(f"{EXTRACT} --devices - -o two", says="Issued 1 key.", input=table(rows[2]))
    Path("keys").write_bytes(Path("one").read_bytes() + Path("two").read_bytes())
    for entry, (name, public) in zip(lines("keys"), rows, strict=True):
        key = unwrapped(entry, public.replace("pub", "pem"))
        assert (entry["identity"], key) == (name, load("enc.pem").extract(name))
    run("encrypt --public enc.pub --id b m -o c")
    for choice in ["--unwrap dave.pem", "--unwrap carol.pem --id b"]:
        assert run(f"decrypt --key keys {choice} --public enc.pub c").stdout_bytes == MESSAGE
    run("decrypt --key keys --unwrap carol.pem c", 2, "pick one with --id")
    run("decrypt --key keys --unwrap dave.pem --id a c", 2, "no key for 'a' that is wrapped to")
    run("convert keys --id a -o a.key", says="still wrapped")
    assert Path("a.key").read_text() == lines("keys")[0]["pem"]
    run("convert a.key --id b -o b.key", 2, "--unwrap")


@pytest.mark.parametrize("respell", [str.upper, str.lower, lambda note: note.replace(" ", "  ")])
def test_a_list_reads_a_key_s_notes_as_its_own_file_does(run, respell):
    run(f"{EXTRACT} --devices - -o made", input=table(("a", "carol.pub"), ("b", "dave.pub")))
    note = re.compile("SM9-(Wrapped-To|Hid): [0-9a-f]+")
    Path("keys").write_text(note.sub(lambda found: respell(found[0]), Path("made").read_text()))
    run("encrypt --public enc.pub --id b m -o c")
    line = "decrypt --key keys --unwrap dave.pem --public enc.pub c --hid"
    assert run(f"{line} 3").stdout_bytes == MESSAGE
    run(f"{line} 2", 2, "no key with hid 2 that is wrapped to")


def test_a_list_can_be_wrapped_to_one_key(run):
    run(f"{EXTRACT} --ids - --to carol.pub -o keys", input="a\nb")
    keys = [unwrapped(entry, "carol.pem") for entry in lines("keys")]
    assert [key.identity for key in keys] == [b"a", b"b"]


def test_a_bad_row_is_refused_before_anything_is_written(run, monkeypatch):
    monkeypatch.setattr(checked_list, "_FIRST_CHUNK", 1)
    content = table(("a", "carol.pub"), ("b", "dave.pub"), ("c", "enc.pub"))
    line = f"{EXTRACT} --devices - --audit-log log -o -"
    assert run(line, 2, "standard input, row 4: its public_key", input=content).stdout == ""


@pytest.mark.parametrize(
    ("options", "input", "says"),
    [
        ("--id a --to enc.pub", "", "an SM2 public key is needed"),
        ("--id a --to carol.pub --new-password-file m", "", "not for wrapped keys"),
        ("--id a --to carol.pub --dialect gmsm", "", "not for wrapped keys"),
        ("--devices - --to carol.pub", "", "not for --devices"),
        ("--devices - --id a", "", "either --id"),
        ("--devices -", "a,b", "standard input: none of the first"),
        ("--devices -", "identity,public_key", "holds no identity"),
        ("--id a --period 2027-3", "", "is not a period"),
        ("--ids - --period 2027", "a\nb|2026", "line 2: 'b|2026' has a period already"),
        ("--id a --deny missing", "", "'missing'"),
        ("--id a --deny -", "b\na ", "is on the deny list"),
        ("--id a --deny - --period 2027", "a", "'a|2027' is on the deny list"),
        ("--id a|2027-03 --deny -", "\ufeffa\r\n", "is on the deny list"),
        ("--ids m --deny m", "", "holds no identity that is not on the deny list"),
        ("--ids m --charset hex", "", "not a text encoding"),
        ("--id a --audit-log -", "", "a file of its own"),
        ("--id a --audit-log ./k", "", "a file of its own"),
        ("--ids m --audit-log m", "", "a file of its own"),
        ("--id a --audit-log sign.pem", "", "a file of its own"),
        ("--id a --audit-log enc.pub", "", "a file of its own"),
        ("--id a --audit-log bob.der", "", "a file of its own"),
        ("--id a --audit-log nowhere/log", "", "'nowhere/log'"),
    ],
    ids=range(22),
)
def test_refusals(run, options, input, says):
    run(f"{EXTRACT} {options} -o k", 2, says, input=input, SM9_NEW_PASSWORD="secret")


def test_denied_names_are_left_out_of_a_list(run, monkeypatch):
    monkeypatch.setattr(checked_list, "_CHUNK", 4)
    monkeypatch.setattr(checked_list, "_FIRST_CHUNK", 4)
    Path("deny").write_text("\n".join(map(str, range(1, 14))))
    content = "\n".join(map(str, range(15)))
    line = f"{EXTRACT} --ids - --to carol.pub --period 2027 --deny deny --audit-log log -o keys"
    errors = run(line, says="3 more identities", input=content).stderr
    assert errors.count("is on the deny list") == 10
    for name in ("keys", "log"):
        assert [entry["identity"] for entry in lines(name)] == ["0|2027", "14|2027"]


def test_the_deny_lines_that_matched_nobody_are_reported(run):
    Path("deny").write_text("B|2026 stolen\n\ndev2\nb\n")
    line = f"{EXTRACT} --ids - --no-password --deny deny -o -"
    errors = run(line, says="line 3 of the deny list, 'dev2', matched nobody", input="a\nb").stderr
    assert errors.count("matched nobody") == 1
    Path("deny").write_text("\n".join(map(str, range(1, 14))))
    errors = run(line, says="3 of the deny list's earlier lines", input="a").stderr
    assert "'3'" not in errors and "'4'" in errors and "'13'" in errors


def test_the_audit_log_keeps_the_released_fields(run):
    released = (VECTORS / "formats" / "service" / "audit-v1.jsonl").read_bytes()
    Path("log").write_bytes(released)
    run("extract --master sign.pem --id 张三 --no-password --audit-log log -o a")
    run(f"{EXTRACT} --id b --hid 2 --to carol.pub --audit-log log -o b")
    run(f"{EXTRACT} --devices - --audit-log log -o c", input=table(("c", "dave.pub")))
    assert Path("log").read_bytes().startswith(released)
    *old, first, second, third = lines("log")
    assert first.keys() == {*old[0], "user"}
    assert (first["token"], first["client"], first["user"]) == (None, None, getpass.getuser())
    fields = ["operation", "identity", "hid", "master", "to"]
    sign, encrypt, carol, dave = (
        load(f"{name}.pub").fingerprint() for name in ("sign", "enc", "carol", "dave")
    )
    assert [[event.get(name) for name in fields] for event in (first, second, third)] == [
        ["extract-sign", "张三", 1, sign, None],
        ["extract-encrypt", "b", 2, encrypt, carol],
        ["extract-encrypt", "c", 3, encrypt, dave],
    ]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("who", ["--id a", "--ids m"])
def test_no_key_leaves_unrecorded(run, who):
    line = f"{EXTRACT} {who} --no-password --audit-log /dev/full -o -"
    assert run(line, 2, "No space left").stdout == ""


def test_a_wrapped_list_of_version_1_stays_readable(run):
    Path("device").write_text(Example("sm2", "signature").d.hex())
    path = str(VECTORS / "formats" / "key-list" / "encrypt-v1-wrapped.jsonl")
    line = ["convert", path, "--id=Bob", "--unwrap=device", "--format=raw", "--no-password"]
    Path("centre").write_text(Example("sm9", "kem").Ppub_e.hex())
    assert run([*line, "--public=centre"]).stdout_bytes == Example("sm9", "kem").de


def test_no_identity_makes_a_log_pass_for_a_key(run):
    names = [Path("carol.pem").read_text(), "bob"]
    for output, name in zip("kl", names):
        run([*EXTRACT.split(), f"--id={name}", "--no-password", "--audit-log=log", "-o", output])
    assert [line["identity"] for line in lines("log")] == names


@pytest.mark.parametrize(
    ("last", "says"),
    [
        (("a", "dave.pub"), "row 3: its identity is also on row 2"),
        (("b", "carol.pub"), "row 3: its public_key is also on row 2"),
    ],
)
@pytest.mark.parametrize("denied", ["", "a"])
def test_a_device_has_one_row(run, monkeypatch, last, says, denied):
    monkeypatch.setattr(checked_list, "_FIRST_CHUNK", 1)
    Path("deny").write_text(denied)
    content = table(("a", "carol.pub"), last)
    assert run(f"{EXTRACT} --devices - --deny deny -o -", 2, says, input=content).stdout == ""


def test_every_list_takes_a_charset(run):
    Path("table").write_bytes(table(("张三", "carol.pub"), ("李四", "dave.pub")).encode("gbk"))
    Path("deny").write_bytes("李四\r\n刘?".encode("gbk"))
    run(f"{EXTRACT} --devices table -o keys", 2, "--charset gbk")
    line = f"{EXTRACT} --devices table --deny deny --charset gbk -o keys"
    run(line, 2, "'deny', line 2: '刘?' may be a name that was destroyed")
    Path("deny").write_bytes("李四".encode("gbk"))
    run(line)
    assert [entry["identity"] for entry in lines("keys")] == ["张三"]
    run("encrypt --public enc.pub --ids table --charset gbk m -o c")
    decrypt = "decrypt --key keys --unwrap carol.pem --public enc.pub c"
    assert run(decrypt).stdout_bytes == MESSAGE


@pytest.mark.parametrize("sample", ["service/tokens-v1.jsonl", "key-list/sign-v1.jsonl"])
def test_the_audit_log_goes_into_no_other_file(run, sample):
    content = (VECTORS / "formats" / sample).read_bytes()
    Path("other").write_bytes(content)
    run(f"{EXTRACT} --id a --no-password --audit-log other -o k", 2, "not an audit log")
    assert Path("other").read_bytes() == content
