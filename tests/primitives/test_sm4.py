"""C2 in the SM4 modes."""

import pytest

from sm9 import DecryptionError, FormatError
from sm9.primitives import sm4

KEY = bytes.fromhex("0123456789abcdeffedcba9876543210")


@pytest.mark.parametrize("size", [0, 1, 15, 16, 17, 48])
@pytest.mark.parametrize("mode", ["sm4-ecb", "sm4-cbc", "sm4-ofb", "sm4-cfb"])
def test_round_trip_and_length(mode, size):
    c2 = sm4.encrypt(mode, KEY, b"m" * size)
    body = size // 16 * 16 + 16 if mode in ("sm4-ecb", "sm4-cbc") else size
    assert len(c2) == body + (0 if mode == "sm4-ecb" else 16)
    assert sm4.decrypt(mode, KEY, c2) == b"m" * size


def test_the_block_of_the_standard():
    assert sm4.encrypt("sm4-ecb", KEY, KEY)[:16].hex() == "681edf34d206965e86b3e94f536e4246"


@pytest.mark.parametrize("mode", ["sm4-cbc", "sm4-ofb", "sm4-cfb"])
def test_each_message_gets_a_new_iv(mode):
    assert sm4.encrypt(mode, KEY, b"m")[:16] != sm4.encrypt(mode, KEY, b"m")[:16]


@pytest.mark.parametrize(
    ("mode", "size"),
    [("sm4-ecb", size) for size in (0, 15, 16, 17)]
    + [("sm4-cbc", size) for size in (0, 15, 16, 31, 32)]
    + [("sm4-ofb", 15), ("sm4-cfb", 0)],
)
def test_bad_length_or_padding_is_refused(mode, size):
    with pytest.raises(FormatError, match=r"padding|bytes long"):
        sm4.decrypt(mode, KEY, bytes(size))


def test_gcm_gives_the_example_of_rfc_8998():
    nonce = bytes.fromhex("00001234567800000000abcd")
    associated = bytes.fromhex("feedfacedeadbeeffeedfacedeadbeefabaddad2")
    message = bytes.fromhex("".join(digit * 16 for digit in "abcdefea"))
    sealed = sm4.encrypt_gcm(KEY, nonce, message, associated)
    assert sealed[:8].hex() == "17f399f08c67d5ee"
    assert sealed[-16:].hex() == "83de3541e4c2b58177e065a9bf7b62ec"
    assert sm4.decrypt_gcm(KEY, nonce, sealed, associated) == message
    for data, other in [(sealed, b""), (sealed[:-1], associated), (sealed[:15], associated)]:
        with pytest.raises(DecryptionError):
            sm4.decrypt_gcm(KEY, nonce, data, other)
