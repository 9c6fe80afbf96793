import os
from pathlib import Path

import pytest

import sm9
from sm9 import limits
from sm9.formats.recognise import LONGEST
from tests.cli.support import MESSAGE

SIGNERS = [
    ("sign --key alice.pem", "verify --public sign.pub --id alice"),
    ("sign --key alice.raw --public sign.pub --id alice", "verify --public sign.pub --id alice"),
    ("sm2 sign --key carol.pem", "sm2 verify --public carol.pub"),
    ("sm2 sign --key carol.pem --id ''", "sm2 verify --public carol.pub --id ''"),
]
RECIPIENTS = [
    ("encrypt --public enc.pub --id bob", "decrypt --key bob.pem", "decrypt --key eve.pem"),
    ("sm2 encrypt --public carol.pub", "sm2 decrypt --key carol.pem", "sm2 decrypt --key dave.pem"),
]


@pytest.mark.parametrize("layout", ["", "--format raw --encoding hex", "--encoding base64"])
@pytest.mark.parametrize(("sign", "verify"), SIGNERS)
def test_signatures(run, sign, verify, layout):
    run(f"{sign} {layout} -o s", input=MESSAGE)
    assert run(f"{verify} --signature s m").stdout.startswith("Good signature from")
    assert not run(f"{verify} --signature s", 1, "does not match", input=b"other").stdout


def test_the_library_verifies_a_streamed_signature(run):
    message = os.urandom(600_000)
    signature = run("sign --key alice.pem", input=message).stdout_bytes
    assert sm9.load_key(Path("sign.pub").read_bytes()).verify("alice", message, signature) is None


def test_rejected_signatures(run):
    run("sign --key alice.pem m -o s")
    verify = "verify --public sign.pub m"
    run(f"{verify} --id Alice --signature s", 1, "identity")
    run(f"{verify} --id alice --hid 2 --signature s", 1, "hid")
    run(f"{verify} --id alice --signature -", 1, "malformed", input=b"")
    run(f"{verify} --id alice --signature -", 1, "too long", input=bytes(40000))
    run(f"{verify} --id alice --signature missing", 2, "No such file")


@pytest.mark.parametrize("layout", ["", "--format der", "--format raw --encoding base64"])
@pytest.mark.parametrize(("encrypt", "decrypt", "stranger"), RECIPIENTS)
def test_ciphertexts(run, encrypt, decrypt, stranger, layout):
    ciphertext = run(f"{encrypt} {layout} m").stdout_bytes
    if "raw" in layout and "sm2" not in encrypt:
        run(decrypt, 1, "add --mode xor, and --length", input=ciphertext)
        decrypt, stranger = f"{decrypt} --mode xor", f"{stranger} --mode xor"
    assert run(decrypt, input=ciphertext).stdout_bytes == MESSAGE
    run(f"{stranger} -o out", 1, input=ciphertext)
    run(f"{decrypt} -o out", 1, input=ciphertext[:-5])
    run(f"{decrypt} -o out", 1, input=b"")


@pytest.mark.parametrize("size", [0, 65_536, 200_001])
def test_an_envelope_for_several(run, size):
    message = os.urandom(size)
    Path("ids").write_bytes(b"eve\r\n")
    run("encrypt --public enc.pub --id bob --ids ids -o 9", input=message)
    run("sm2 encrypt --public carol.pub --public dave.pub -o 2", input=message)
    for name in ("bob", "eve"):
        assert run(f"decrypt --key {name}.pem 9").stdout_bytes == message
    for name in ("carol", "dave"):
        assert run(f"sm2 decrypt --key {name}.pem 2").stdout_bytes == message


@pytest.mark.parametrize(
    ("layout", "mode"), [("der", "sm4-cbc"), ("raw", "xor"), ("der --mac gmssl", "xor")]
)
def test_the_default_mode_is_the_library_s(run, layout, mode):
    run(f"encrypt --public enc.pub --id bob --format {layout} m -o c")
    assert run(f"decrypt --key bob.pem --mode {mode} c").stdout_bytes == MESSAGE


def test_a_raw_block_of_ecb_is_never_opened_as_xor(run):
    run("encrypt --public enc.pub --id bob --format raw --mode sm4-ecb m -o c")
    assert run("decrypt --key bob.pem c", 1, "--mode").stdout == ""


def test_an_envelope_ignores_the_mode_that_other_files_of_a_run_may_need(run):
    run("encrypt --public enc.pub --id bob m -o c")
    assert run("decrypt --key bob.pem --mode xor c").stdout_bytes == MESSAGE


def test_modes_and_macs(run):
    encrypt = "encrypt --public enc.pub --id bob m -o c"
    run(f"{encrypt} --format raw --mode sm4-cbc --mac gmssl")
    run("decrypt --key bob.pem c", 1, "--mode")
    assert run("decrypt --key bob.pem --mode sm4-cbc c").stdout_bytes == MESSAGE


@pytest.mark.parametrize("format", ["envelope", "der"])
def test_a_key_without_its_identity(run, format):
    run(f"encrypt --public enc.pub --id bob --format {format} m -o c")
    run("decrypt --key bob.der c", 2, "give it with --id")
    assert run("decrypt --key bob.der --id bob c").stdout_bytes == MESSAGE
    run("convert eve.pem --format der --no-password -o eve.der", says="will need --id")
    run("decrypt --key eve.der --id bob c", 1, "not issued to 'bob'")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("", "name a recipient"),
        ("--id a --mac gmssl", "--mac is not for an envelope"),
        ("--id a --encoding hex", "an envelope is binary"),
        ("--id a --id b --format der", "has one recipient"),
        ("--id a --format der --mode xor", "use --format envelope"),
    ],
)
def test_encrypt_refuses(run, options, says):
    run(f"encrypt --public enc.pub {options} -o c", 2, says, input=b"")


def test_limits(run):
    with open("big", "wb") as file:
        file.truncate(LONGEST + 1)
    encrypt = "encrypt --public enc.pub -o c"
    run(f"{encrypt} --id a --format der --mode sm4-ecb big", 2, "use --format envelope")
    run("decrypt --key bob.pem big -o c", 1, "too long")
    run(f"{encrypt} --ids - m", 2, "10000 recipients", input="a\n" * (limits.RECIPIENTS + 1))
    run(f"{encrypt} --id a --format der --encoding hex", 2, "limited", input=bytes(1 << 18))
