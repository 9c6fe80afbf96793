"""GmSSL's C library, through the package gmssl-pyx, in both directions."""

import pytest
from click.testing import CliRunner

import sm9
from sm9 import sm2
from sm9.cli import main
from sm9.formats import pbes2
from tests.support import Example

gmssl = pytest.importorskip("gmssl_pyx")

IDENTITY, PASSWORD = "张三@example.com".encode(), "P@ssw0rd"
MESSAGES = pytest.mark.parametrize("message", [b"hi", bytes(range(255))], ids=len)

# Fixed, since this GmSSL cannot load a master key whose scalar has a leading zero byte.
MASTER = sm9.EncryptMasterKey.load(bytes(range(1, 33)))
PUBLIC, USER = MASTER.public_key(), MASTER.extract(IDENTITY)
SM2 = sm2.PrivateKey.load(Example("sm2", "signature").d)
SM2_POINT = SM2.public_key().to_bytes()[1:]

PRIVATE_KEYS = pytest.mark.parametrize(
    ("key", "cls"), [(MASTER, gmssl.SM9MasterKey), (USER, gmssl.SM9PrivateKey)]
)


@pytest.fixture(autouse=True)
def least_stretching(monkeypatch):
    monkeypatch.setattr(pbes2, "ITERATIONS", 10_000)  # GmSSL refuses fewer.


def test_gmssl_accepts_our_number_of_iterations(least_stretching, full_stretching):
    theirs = gmssl.SM9MasterKey.decrypt_from_der(PASSWORD, MASTER.to_der(PASSWORD))
    assert theirs.to_der() == MASTER.to_der()


def test_both_sides_derive_the_same_keys():
    master = gmssl.SM9MasterKey.from_der(MASTER.to_der())
    assert master.public_key().to_der() == PUBLIC.to_der()
    assert master.extract_key(IDENTITY).to_der() == USER.to_der()


def test_public_key_files(tmp_path):
    ours, theirs = tmp_path / "ours.pem", tmp_path / "theirs.pem"
    ours.write_bytes(PUBLIC.to_pem())
    gmssl.SM9MasterPublicKey.from_pem(str(ours)).to_pem(str(theirs))
    assert sm9.load_key(theirs.read_bytes()) == PUBLIC


@PRIVATE_KEYS
def test_encrypted_der(key, cls):
    theirs = cls.decrypt_from_der(PASSWORD, key.to_der(PASSWORD))
    assert sm9.load_key(theirs.encrypt_to_der(PASSWORD), PASSWORD) == key


@PRIVATE_KEYS
def test_encrypted_pem_with_the_identity_below_it(key, cls, tmp_path):
    ours, theirs = tmp_path / "ours.pem", tmp_path / "theirs.pem"
    ours.write_bytes(key.to_pem(PASSWORD, dialect="gmssl-3.1"))
    cls.decrypt_from_pem(PASSWORD, str(ours)).encrypt_to_pem(PASSWORD, str(theirs))
    assert sm9.load_key(theirs.read_bytes(), PASSWORD) == key


@MESSAGES
def test_sm9_ciphertexts(message):
    theirs = gmssl.SM9MasterPublicKey.from_der(PUBLIC.to_der()).encrypt(IDENTITY, message)
    assert USER.decrypt(theirs, mode="xor") == message
    ours = PUBLIC.encrypt(IDENTITY, message, mac="gmssl")
    assert gmssl.SM9PrivateKey.from_der(USER.to_der()).decrypt(IDENTITY, ours) == message


@MESSAGES
def test_sm2_signatures(message):
    theirs = gmssl.sm2_sign(SM2.to_bytes(), SM2_POINT, message, IDENTITY)
    SM2.public_key().verify(message, theirs, identity=IDENTITY)
    assert gmssl.sm2_verify(SM2_POINT, message, SM2.sign(message))


@MESSAGES
def test_sm2_ciphertexts(message):
    assert SM2.decrypt(gmssl.sm2_encrypt(SM2_POINT, message)) == message
    assert gmssl.sm2_decrypt(SM2.to_bytes(), SM2.public_key().encrypt(message)) == message


def test_the_command_line_writes_for_it_only_when_asked(tmp_path):
    (tmp_path / "public").write_bytes(PUBLIC.to_pem())
    theirs = gmssl.SM9PrivateKey.from_der(USER.to_der())

    def encrypt(*options):
        line = ["encrypt", "--public", str(tmp_path / "public"), "--id", IDENTITY.decode()]
        result = CliRunner().invoke(main, [*line, *options], b"hi")
        assert result.exit_code == 0
        return result.stdout_bytes

    assert theirs.decrypt(IDENTITY, encrypt("--format", "der", "--mac", "gmssl")) == b"hi"
    with pytest.raises((gmssl.GmsslInnerError, gmssl.InvalidValueError)):
        theirs.decrypt(IDENTITY, encrypt())
