import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given, settings
from hypothesis import strategies as st

import sm9
from sm9.groups import G1, G2, ORDER, h1, kdf, pairing
from tests.support import VECTORS, Example, damaged, nonces, residues, scalar

pytestmark = pytest.mark.usefixtures("engine")

KEM = Example("sm9", "kem")
MASTER = sm9.EncryptMasterKey.load(KEM.ke)
PUBLIC, BOB = MASTER.public_key(), MASTER.extract("Bob")
SEALED = (VECTORS / "formats/sealed-v1.bin").read_bytes()


@settings(max_examples=10)
@given(st.binary(max_size=40), st.binary(max_size=20), residues(ORDER).filter(bool))
def test_the_format_is_as_specified(message, bound, r):
    ppub = G1.from_bytes(PUBLIC.to_bytes())
    c, w = (G1.generator() * h1("Bob", 3) + ppub) * r, pairing(ppub, G2.generator()) ** r
    k = kdf(b"sm9 seal\1" + c.to_bytes()[1:] + w.to_bytes() + b"Bob", 28)
    gcm = Cipher(algorithms.SM4(k[:16]), modes.GCM(k[16:])).encryptor()
    gcm.authenticate_additional_data(bound)
    expected = b"\1" + c.to_bytes(compressed=True) + gcm.update(message) + gcm.finalize() + gcm.tag
    with nonces(scalar(r)):
        assert PUBLIC.seal("Bob", message, bound) == expected
    assert len(expected) == len(message) + 50
    assert BOB.unseal(expected, bound) == message


def test_the_frozen_sample_opens():
    assert BOB.unseal(SEALED, b"row 7") == b"a sealed value"


@given(damaged(SEALED))
def test_a_damaged_value_fails(sealed):
    with pytest.raises(sm9.DecryptionError):
        BOB.unseal(sealed, b"row 7")


def test_other_associated_data_key_or_hid_fail_with_one_message():
    keys = [BOB, BOB, MASTER.extract("bob"), MASTER.extract("Bob", hid=2), BOB]
    items = [SEALED, (SEALED, b"row 8"), *[(SEALED, b"row 7")] * 2, (SEALED[:49], b"row 7")]
    results = sm9.batch.unseal(keys, items)
    assert {(type(result), str(result)[:16]) for result in results} == {
        (sm9.DecryptionError, "unsealing failed")
    }
    assert len(set(map(str, results))) == 1
    assert keys[3].unseal(PUBLIC.seal("Bob", b"", hid=2)) == b""


def test_decapsulating_its_capsule_does_not_open_it():
    sealed = PUBLIC.seal("Bob", b"a sealed value")
    stream = BOB.decapsulate(sealed[1:34], 128)
    for start in range(100):
        key, iv = stream[start : start + 16], stream[start + 16 : start + 28]
        opened = Cipher(algorithms.SM4(key), modes.GCM(iv)).decryptor().update(sealed[34:-16])
        assert opened != b"a sealed value"


@pytest.mark.parametrize("other", [b"", PUBLIC.encrypt("Bob", b"m")])
def test_what_is_not_a_sealed_value_is_called_that(other):
    with pytest.raises(sm9.DecryptionError, match="not a sealed value"):
        BOB.unseal(other)


@pytest.mark.parametrize("length", [0, 200])
def test_a_sealed_value_given_to_decrypt_is_named(length):
    with pytest.raises(sm9.DecryptionError, match="a sealed value; use unseal"):
        BOB.decrypt(PUBLIC.seal("Bob", bytes(length)))


def test_text_is_named():
    with pytest.raises(sm9.DecryptionError, match="hex or base64 text"):
        BOB.unseal(SEALED.hex().encode())


def test_an_identity_with_no_key_is_refused():
    public = sm9.EncryptMasterKey.load(scalar(ORDER - h1("Bob", 3))).public_key()
    with pytest.raises(sm9.Error, match="t1 = 0"):
        public.seal("Bob", b"m")
