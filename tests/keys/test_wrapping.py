import re
from functools import partial

import pytest

import sm9
from sm9 import sm2
from sm9.formats.keyfiles import armour
from tests.support import VECTORS, Example, invalid_cases

SIGN = sm9.SignMasterKey.load(Example("sm9", "signature").ks)
ENCRYPT = sm9.EncryptMasterKey.load(Example("sm9", "kem").ke)
DEVICE = sm2.PrivateKey.load(Example("sm2", "signature").d)
OTHER = sm2.PrivateKey.load(bytes(range(1, 33)))
BOB = ENCRYPT.extract("Bob")
FILE = BOB.wrap(DEVICE.public_key())


unwrap = partial(sm9.load_key, unwrap=DEVICE, master_public=ENCRYPT.public_key())


def holding(content, file=FILE):
    """The same file, with the ciphertext of other content."""
    block = armour.decode(file)[0]
    forged = armour.encode_pem(block.label, DEVICE.public_key().encrypt(content), None, None)
    return forged + file[file.index(b"SM9-Identity") :]


@pytest.mark.parametrize("master", [SIGN, ENCRYPT], ids=["sign", "encrypt"])
@pytest.mark.parametrize("identity", ["张 三|2027", b"\xff\nSM9-Hid: 1\n-----END"])
def test_a_key_arrives_with_all_that_it_needs(engine, master, identity):
    key = master.extract(identity, hid=2)
    file = key.wrap(DEVICE.public_key())
    assert file.isascii()
    for load in (sm9.load_key, type(key).load):
        found = load(file, unwrap=DEVICE, master_public=master.public_key())
        assert (found, found.identity, found.hid) == (key, key.identity, 2)
        assert found.master_public_key() == master.public_key()


def test_the_first_block_is_the_standards_ciphertext_of_the_raw_key():
    assert DEVICE.decrypt(armour.decode(FILE)[0].body) == Example("sm9", "kem").de
    assert BOB.wrap(DEVICE.public_key()) != FILE


def test_either_sm2_key_may_be_given_as_data():
    assert unwrap(BOB.wrap(DEVICE.public_key().to_pem()), unwrap=DEVICE.to_pem()) == BOB


def test_the_password_opens_the_sm2_key():
    assert unwrap(FILE, "sesame", unwrap=DEVICE.to_pem("sesame")) == BOB


def test_the_file_as_people_save_it():
    text = "\ufeffYour key:\r\n\r\n" + FILE.decode().replace("\n", " \r\n\r\n")
    text = text.replace(DEVICE.fingerprint(), DEVICE.fingerprint().upper())
    assert unwrap(text) == BOB


@pytest.mark.parametrize("load", [sm9.load_key, sm9.EncryptKey.load])
@pytest.mark.parametrize("file", [FILE, BOB.to_pem()], ids=["wrapped", "plain"])
def test_unwrapping_needs_the_trusted_master_public_key(load, file):
    with pytest.raises(sm9.FormatError, match="master_public="):
        load(file, unwrap=DEVICE)
    assert load(file, unwrap=DEVICE, master_public=ENCRYPT.public_key()) == BOB


FOREIGN = sm9.EncryptMasterKey.generate().extract("Bob")


@pytest.mark.parametrize(
    ("file", "says"),
    [
        (FOREIGN.to_pem(), "another master key"),
        (FOREIGN.to_pem(dialect="bouncycastle"), "not issued"),
        (ENCRYPT.extract("Eve").to_pem().replace(b"Eve", b"Bob"), "not issued"),
        (BOB.to_der(), "identity="),
        (OTHER.to_pem(), "a wrapped user key was expected"),
        (ENCRYPT.to_pem(), "a wrapped user key was expected"),
    ],
)
def test_a_plain_file_in_the_place_of_a_wrapped_one_is_checked_too(file, says):
    with pytest.raises(sm9.FormatError, match=says):
        unwrap(file)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: sm9.load_key(FILE), "load it with that private key as unwrap="),
        (lambda: sm9.load_key(FILE, unwrap=OTHER), f"the one given is '{OTHER.fingerprint()[:16]}"),
        (lambda: sm9.load_key(FILE, unwrap=DEVICE.public_key()), "an SM2 private key is needed"),
        (lambda: sm9.SignKey.load(FILE, unwrap=DEVICE), "signing user key is needed"),
        (lambda: sm9.EncryptMasterKey.load(FILE), "master key is needed"),
        (lambda: unwrap(FILE, identity="bob"), "not issued to 'bob'"),
        (lambda: BOB.wrap(DEVICE), "an SM2 public key is needed"),
        (lambda: BOB.wrap(ENCRYPT.public_key()), "an SM2 public key is needed"),
        (lambda: sm9.load_key(BOB.to_der()).wrap(DEVICE.public_key()), "identity="),
        (
            lambda: sm9.load_key(BOB.to_der(), identity="Eve").wrap(DEVICE.public_key()),
            "not issued to 'Eve'",
        ),
    ],
)
def test_the_wrong_key(call, says):
    with pytest.raises(sm9.FormatError, match=says):
        call()


def test_a_device_can_pin_its_key_centre():
    forged = sm9.EncryptMasterKey.generate().extract("Bob").wrap(DEVICE.public_key())
    assert sm9.load_key(FILE, unwrap=DEVICE, master_public=ENCRYPT.public_key()) == BOB
    with pytest.raises(sm9.FormatError, match="another master key"):
        sm9.load_key(forged, unwrap=DEVICE, master_public=ENCRYPT.public_key())


@pytest.mark.parametrize(
    "file",
    [
        FILE.replace(b"Identity: Bob", b"Identity: Eve"),
        FILE.replace(b"Hid: 3", b"Hid: 2"),
        FILE.replace(
            ENCRYPT.public_key().to_pem(), sm9.EncryptMasterKey.generate().public_key().to_pem()
        ),
        holding(ENCRYPT.extract("Eve").to_bytes()),
    ],
    ids=["identity", "hid", "centre", "point"],
)
def test_a_pairing_checks_the_key(engine, file):
    with pytest.raises(sm9.FormatError, match=r"was not issued|another master key"):
        unwrap(file)


@pytest.mark.parametrize("point", invalid_cases("sm9_g2_point"))
def test_the_point_is_validated(point):
    with pytest.raises(sm9.FormatError) as caught:
        unwrap(holding(point or b"\0"))
    assert "was not issued" not in str(caught.value)


@pytest.mark.parametrize("line", range(FILE.count(b"\n")))
def test_every_line_is_needed(line):
    lines = FILE.splitlines(keepends=True)
    with pytest.raises(sm9.FormatError):
        unwrap(b"".join(lines[:line] + lines[line + 1 :]))


def test_a_changed_ciphertext():
    block = armour.decode(FILE)[0]
    body = block.body[:-1] + bytes([block.body[-1] ^ 1])
    file = armour.encode_pem(block.label, body, None, None) + FILE[FILE.index(b"SM9-Id") :]
    with pytest.raises(sm9.FormatError, match="damaged"):
        unwrap(file)


def test_a_batch(engine):
    devices = [sm2.PrivateKey.generate() for _ in range(20)]
    keys = [(SIGN, ENCRYPT)[n % 2].extract(str(n)) for n in range(20)]
    files = sm9.batch.wrap([device.public_key() for device in devices], keys)
    for file, device, key in zip(files, devices, keys, strict=True):
        assert unwrap(file, unwrap=device, master_public=key.master_public_key()) == key
    good, *bad = sm9.batch.wrap(DEVICE.public_key(), [BOB, sm9.load_key(BOB.to_der()), ENCRYPT])
    assert unwrap(good) == BOB
    assert [type(error) for error in bad] == [sm9.FormatError] * 2


@pytest.mark.parametrize(("name", "key"), [("sign", SIGN.extract("Alice")), ("encrypt", BOB)])
def test_version_1_stays_readable_and_is_still_what_is_written(name, key):
    sample = (VECTORS / "formats" / "wrapped" / f"{name}-v1.pem").read_bytes()
    found = unwrap(sample, master_public=key.master_public_key())
    assert (found, found.identity, found.hid) == (key, key.identity, key.hid)
    ciphertext = re.compile(rb"(?<=PRIVATE KEY-----\n)[\w+/=\n]+(?=-----END)")
    assert ciphertext.sub(b"", key.wrap(DEVICE.public_key())) == ciphertext.sub(b"", sample)
