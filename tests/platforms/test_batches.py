"""Batches agree with single calls, in lanes, on threads and in worker processes."""

import pytest

import sm9
from sm9 import batch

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
    # Enough work for the gmp engine to start its workers.
    *messages, junk = batch.decrypt(alice, [*ciphertexts * 12, b"junk"])
    assert messages == MESSAGES * 12
    assert isinstance(junk, sm9.DecryptionError)
