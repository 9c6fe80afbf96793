"""Files that this library has written must open for ever. See vectors/README.md."""

import hmac
import io

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import sm9
from sm9 import sm2, sm3
from sm9.formats.keyfiles.keys import DIALECTS
from tests.support import VECTORS, Example

FOLDER = VECTORS / "formats"
SIGN = sm9.SignMasterKey.load(Example("sm9", "signature").ks)
ENCRYPT = sm9.EncryptMasterKey.load(Example("sm9", "kem").ke)
SM2 = sm2.PrivateKey.load(Example("sm2", "signature").d)
KEYS = {
    "sign-master": SIGN,
    "sign-public": SIGN.public_key(),
    "sign-user": SIGN.extract("Alice"),
    "encrypt-master": ENCRYPT,
    "encrypt-public": ENCRYPT.public_key(),
    "encrypt-user": ENCRYPT.extract("Bob"),
    "sm2-private": SM2,
    "sm2-public": SM2.public_key(),
}
MESSAGE = bytes(range(256)) * 256 + b"the second chunk"


@pytest.mark.parametrize("path", sorted((FOLDER / "keys").iterdir()), ids=lambda path: path.name)
def test_key_files(path):
    kind, dialect, *encrypted = path.stem.split("_")
    data, expected = path.read_bytes(), KEYS[kind]
    key = type(expected).load(data, "sample 密码" if encrypted else None)
    assert key == expected
    if kind.endswith("user") and path.suffix == ".pem":
        assert (key.identity, key.hid) == (expected.identity, expected.hid)
    if not encrypted:
        save = expected.to_pem if path.suffix == ".pem" else expected.to_der
        assert save(dialect=dialect) == data


@pytest.mark.parametrize("kind", KEYS)
def test_every_pem_that_we_write_has_a_sample(kind):
    samples = [path.read_bytes() for path in (FOLDER / "keys").glob(f"{kind}_*.pem")]
    for dialect in DIALECTS:
        if dialect != "openssl" or kind.startswith("sm2"):
            assert KEYS[kind].to_pem(dialect=dialect) in samples


@pytest.mark.parametrize(
    ("name", "key"),
    [("sm9", KEYS["encrypt-user"]), ("sm9", ENCRYPT.extract("张三")), ("sm2", SM2)],
)
def test_envelopes(name, key):
    target = io.BytesIO()
    with (FOLDER / f"envelope-v1-{name}.bin").open("rb") as source:
        sm9.decrypt_stream(key, source, target)
    assert target.getvalue() == MESSAGE


def test_the_documented_steps_open_an_envelope():
    data = (FOLDER / "envelope-v1-sm9.bin").read_bytes()
    assert data[:10] == bytes.fromhex("89 53 4d 39 0d 0a 1a 0a 01 01")
    assert data[14:52] == b"\x03" + bytes.fromhex(ENCRYPT.fingerprint()) + b"\x00\x03Bob"
    mask = KEYS["encrypt-user"].decapsulate(data[52:116], 32)
    file_key = bytes(a ^ b for a, b in zip(data[116:148], mask))
    end = 14 + int.from_bytes(data[10:14], "big")
    mac, payload = data[end : end + 32], data[end + 32 :]
    assert mac == hmac.new(file_key, b"\x01" + data[:end], sm3).digest()
    key = hmac.new(file_key, b"\x02" + mac, sm3).digest()[:16]
    message = b""
    for nonce, chunk in [(bytes(12), payload[:65552]), (bytes(10) + b"\x01\x01", payload[65552:])]:
        decryptor = Cipher(algorithms.SM4(key), modes.GCM(nonce, chunk[-16:])).decryptor()
        message += decryptor.update(chunk[:-16]) + decryptor.finalize()
    assert message == MESSAGE
