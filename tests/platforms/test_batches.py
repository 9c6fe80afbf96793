"""Batches agree with single calls, in lanes and on threads."""

import pytest

import sm9
from sm9 import batch, sm2

pytestmark = pytest.mark.usefixtures("engine")

ALICE = "alice@example.com"
MESSAGES = [b"message %d" % n for n in range(43)]  # The last vector of lanes is not full.


def test_signatures():
    master = sm9.SignMasterKey.generate()
    names = [message.decode() for message in MESSAGES]
    assert batch.extract(master, names) == [master.extract(name) for name in names]
    signatures = batch.sign(master.extract(ALICE), MESSAGES)
    triples = [(ALICE, *pair) for pair in zip(MESSAGES, signatures)]
    for triple in triples:
        master.public_key().verify(*triple)
    results = batch.verify(master.public_key(), [("bob", MESSAGES[0], signatures[0]), *triples])
    assert results == [False] + [True] * len(triples)


def test_ciphertexts():
    master = sm9.EncryptMasterKey.generate()
    alice = master.extract(ALICE)
    ciphertexts = batch.encrypt(master.public_key(), [(ALICE, message) for message in MESSAGES])
    assert list(map(alice.decrypt, ciphertexts)) == MESSAGES
    # Enough work for several chunks.
    *messages, junk = batch.decrypt(alice, [*ciphertexts * 12, b"junk"])
    assert messages == MESSAGES * 12
    assert isinstance(junk, sm9.DecryptionError)


def test_sm2_with_a_key_for_each_item():
    keys = [sm2.PrivateKey.generate() for _ in MESSAGES]
    publics = [key.public_key() for key in keys]
    pairs = list(zip(MESSAGES, batch.sign(keys, MESSAGES)))
    assert batch.verify(publics, pairs) == [True] * len(pairs)
    assert batch.verify(publics[1:] + publics[:1], pairs) == [False] * len(pairs)
    assert batch.decrypt(keys, batch.encrypt(publics, MESSAGES)) == MESSAGES
