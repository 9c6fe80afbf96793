import json
from pathlib import Path

import pytest

import sm9
from tests.cli.support import MESSAGE, finish, launch


def inspected(run, line, **settings):
    (description,) = json.loads(run(f"inspect --json {line}", **settings).stdout)
    return description


@pytest.mark.parametrize(
    ("line", "summary"),
    [
        ("convert sign.pub", "SM9 signing master public key"),
        ("sign --key alice.pem m", "SM9 signature"),
        ("sm2 sign --key carol.pem m --encoding hex", "SM2 signature"),
        ("encrypt --public enc.pub --id bob m", "SM9 envelope"),
        ("encrypt --public enc.pub --id bob --format raw m", "SM9 ciphertext"),
        ("sm2 encrypt --public carol.pub m", "SM2 envelope"),
    ],
)
def test_inspect(run, line, summary):
    data = run(line).stdout_bytes
    assert run("inspect", input=data).stdout.startswith(summary + "\n")
    assert inspected(run, "", input=data)["summary"] == summary


@pytest.mark.parametrize("name", ["alice.pem", "locked.pem", "alice.raw"])
@pytest.mark.parametrize("style", ["", "--json"])
def test_secrets_show_only_on_request(run, name, style):
    secret = Path("alice.raw").read_bytes().hex()
    assert secret not in run(f"inspect {style} {name}", SM9_PASSWORD="sésame").stdout
    assert secret in run(f"inspect {style} {name} --show-secrets", SM9_PASSWORD="sésame").stdout


def test_a_bare_key_in_a_pem_block(run):
    body = run("convert enc.pub --dialect gmsm --format der --encoding base64").stdout
    pem = f"-----BEGIN PUBLIC KEY-----\n{body}-----END PUBLIC KEY-----\n"
    assert "SM9 encryption master public key" in run("inspect", input=pem).stdout
    assert run("convert --kind encrypt-public", input=pem).stdout == Path("enc.pub").read_text()


def test_inspect_advises_on_utf_16(run):
    run("inspect", 2, "saved as UTF-8", input=Path("enc.pub").read_text().encode("utf-16"))


def test_inspect_an_encrypted_key(run):
    assert " 2 iterations" in run("inspect locked.pem").stdout
    assert inspected(run, "locked.pem", SM9_PASSWORD="sésame")["kind"] == "sign-user"
    run("inspect locked.pem --show-secrets", 2, "--password-file")


def test_inspect_checks_an_identity(run):
    assert inspected(run, "--check locked.pem", SM9_PASSWORD="sésame")["checked"]
    assert "issued this key" in run("inspect bob.der --id bob").stdout
    run("inspect bob.der --id eve", 2, "not issued to 'eve'")
    run("inspect bob.der --check", 2, "give it with --id")
    run("inspect sign.pub --check", 2, "only an SM9 user key")
    run("inspect m", 2, "'m': this is not an SM9 or SM2 key")


@pytest.mark.parametrize("style", ["", "--json"])
def test_an_identity_stays_text(run, style):
    run(
        ["encrypt", "--public", "enc.pub", "--id", '"pem":\x1b]0;x\x07\n\x9b\u202e', "m", "-o", "c"]
    )
    output = run(f"inspect {style} c").stdout
    assert all(line.isprintable() for line in output.split("\n"))
    assert "]0;x" in output


@pytest.mark.parametrize(
    ("private", "public"),
    [("sign.pem", "sign.pub"), ("bob.pem", "enc.pub"), ("carol.pem", "carol.pub")],
)
def test_export_a_public_key(run, private, public):
    assert run(f"convert {private} --public-only").stdout_bytes == Path(public).read_bytes()


@pytest.mark.parametrize(
    "layout", ["--format raw --encoding hex", "--dialect bouncycastle --format der"]
)
def test_a_key_there_and_back(run, layout):
    run(f"convert alice.pem {layout} --no-password -o k")
    back = "convert k --kind sign-user --public sign.pub --no-password"
    assert run(f"{back} --id alice").stdout_bytes == Path("alice.pem").read_bytes()
    run(f"{back} --id bob", 2, "not issued to 'bob'")


def test_change_a_password(run):
    pem = run("convert locked.pem", SM9_PASSWORD="sésame", SM9_NEW_PASSWORD="new").stdout_bytes
    assert sm9.load_key(pem, "new").to_pem() == Path("alice.pem").read_bytes()


def test_messages_there_and_back(run):
    for make, back in [
        ("sign --key alice.pem m", ""),
        ("sm2 sign --key carol.pem m", ""),
        ("encrypt --public enc.pub --id bob --format der --mode sm4-ofb m", "--mode sm4-ofb"),
        ("sm2 encrypt --public carol.pub --format der m", "--order c1c3c2"),
    ]:
        der = run(make).stdout_bytes
        confirmed = back if back.startswith("--mode") else ""
        text = run(f"convert --format raw --encoding hex {confirmed}", input=der).stdout_bytes
        assert run(f"convert {back}", input=text).stdout_bytes == der
    run("convert", 2, "give --order", input=text)
    assert run("sm2 decrypt --key carol.pem", input=text).stdout_bytes == MESSAGE


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("alice.raw --no-password", "say which with `sm9 convert --kind`"),
        ("alice.raw --kind sign-user --no-password", "give it with --public"),
        ("alice.pem", "--no-password"),
        ("alice.pem --format raw", "cannot be encrypted"),
        ("alice.pem --format r-s", "one of pem, der, raw"),
        ("alice.pem --encoding hex", "PEM is text already"),
        ("alice.pem --mode xor", "--mode is not for a key"),
        ("sign.pub --hid 0", "--hid is for SM9 user keys only"),
        ("signature --dialect gmsm", "--dialect is for keys only"),
        ("signature --format pem", "choose from der"),
        ("signature --mode xor", "only an SM9 ciphertext has a mode"),
        ("signature --order c1c3c2", "only a raw SM2 ciphertext"),
        ("sm2 --format raw --order c1c2c3", "a format such as 04-c1c2c3"),
        ("sm2 --mode xor", "only an SM9 ciphertext has a mode"),
        ("envelope", "no other layout"),
        ("m", "is not an SM9 or SM2"),
    ],
)
def test_convert_refuses(run, line, says):
    run("sign --key alice.pem m -o signature")
    run("encrypt --public enc.pub --id bob m -o envelope")
    run("sm2 encrypt --public carol.pub --format der m -o sm2")
    run(f"convert {line} -o out", 2, says)


def test_a_real_process_stretches_a_password_in_full(run):
    assert finish(launch("convert bob.pem --new-password-file m -o k"))[0] == 0
    assert "600000 iterations" in run("inspect k").stdout


def test_convert_picks_the_key_of_a_period(run):
    for period in "month", "next-month":
        line = f"extract --master enc.pem --ids - --period {period} --no-password -o {period}"
        assert "Warning" not in run(line, input="a\nb").stderr
    Path("keys").write_bytes(Path("month").read_bytes() + Path("next-month").read_bytes())
    run("convert keys --id b --period next-month --no-password -o k")
    assert sm9.load_key(Path("k").read_bytes()).identity == sm9.dated(b"b", "next-month")
    run("convert k --period month", 2, "--period needs --id")
