"""What the standard's MAC leaves open, as docs/security.md tells it, and the pins that close it."""

import pytest

import sm9
from sm9 import sm3
from sm9.groups import G1
from sm9.primitives.hashing import xor

pytestmark = pytest.mark.usefixtures("engine")

MASTER = sm9.EncryptMasterKey.generate()
PUBLIC, BOB = MASTER.public_key(), MASTER.extract("Bob")
MESSAGE = b"secret: " + b"thirty-two bytes that are known." + b" and more"


def test_known_plaintext_forges_a_shorter_message_unless_the_length_is_pinned():
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE, format="raw")
    c1, c2 = ciphertext[:64], ciphertext[96:]
    k2, altered = xor(c2[8:40], MESSAGE[8:40]), xor(c2[:8], b"\x20" + bytes(7))
    forged = c1 + sm3.new(altered + k2).digest() + altered
    assert BOB.decrypt(forged) == b"Secret: "
    with pytest.raises(sm9.DecryptionError):
        BOB.decrypt(forged, length=len(MESSAGE))
    results = sm9.batch.decrypt(BOB, [forged, ciphertext], length=len(MESSAGE))
    assert isinstance(results[0], sm9.DecryptionError) and results[1] == MESSAGE


def test_a_shortened_xor_ciphertext_is_refused_before_any_use_of_the_key(engine, monkeypatch):
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE)
    monkeypatch.setattr(engine, "pair", lambda *_: pytest.fail("used the key"))
    with pytest.raises(sm9.DecryptionError):
        BOB.decrypt(ciphertext, length=len(MESSAGE) + 1)


@pytest.mark.parametrize("mode", ["sm4-ecb", "sm4-cbc", "sm4-ofb", "sm4-cfb"])
@pytest.mark.parametrize("size", [0, 15, 16])
def test_the_length_is_that_of_the_message_in_every_mode(mode, size):
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE[:size], mode=mode)
    assert BOB.decrypt(ciphertext, length=size) == MESSAGE[:size]
    with pytest.raises(sm9.DecryptionError):
        BOB.decrypt(ciphertext, length=size + 1)


def test_any_length_passes_the_mac_under_another_sm4_mode():
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE, mode="sm4-ofb", format="raw")
    assert BOB.decrypt(ciphertext, mode="sm4-cfb") != MESSAGE


def test_decapsulation_yields_the_key_stream_of_a_ciphertext():
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE, format="raw")
    assert xor(ciphertext[96:], BOB.decapsulate(ciphertext[:64], len(MESSAGE))) == MESSAGE


def test_decapsulation_refuses_a_key_of_zeros():
    key = sm9.EncryptMasterKey.load(bytes(31) + b"\7").extract("Bob")
    capsules = [(G1.generator() * r).to_bytes() for r in (214, 215)]
    assert key.decapsulate(capsules[1], 2)[0] == 0
    assert len(key.decapsulate(capsules[0], 1)) == 1
    with pytest.raises(sm9.DecryptionError):
        key.decapsulate(capsules[1], 1)
