import io
from concurrent.futures import ThreadPoolExecutor

import pytest

import sm9
from sm9 import batch
from tests.support import nonces, scalar

SIGN_MASTER, MASTER = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
SIGNER, PUBLIC = SIGN_MASTER.extract("Alice"), MASTER.public_key()
ALICE, BOB = MASTER.extract("Alice"), MASTER.extract("Bob")

# Eleven items fill two vectors of lanes and part of a third.
NAMES = [f"device {i}" for i in range(11)]
MESSAGES = [name.encode() * (i * 20 + 1) for i, name in enumerate(NAMES)]
SECRETS = [scalar(7**i) for i in range(80, 91)]

pytestmark = pytest.mark.usefixtures("engine")


def kinds(results):
    return [type(result) for result in results]


@pytest.mark.parametrize(("master", "hid"), [(SIGN_MASTER, 1), (MASTER, 3), (MASTER, 2)])
def test_extraction_equals_single_calls(master, hid):
    keys = batch.extract(master, iter(NAMES), hid=hid)
    assert [key.to_pem() for key in keys] == [master.extract(n, hid=hid).to_pem() for n in NAMES]
    assert batch.extract(master, []) == []


def test_randomised_results_equal_single_calls():
    with nonces(*SECRETS * 8):
        assert batch.sign(SIGNER, MESSAGES) == [SIGNER.sign(message) for message in MESSAGES]
        pairs = list(zip(NAMES, MESSAGES))
        singly = [PUBLIC.encrypt(*pair, mode="xor") for pair in pairs]
        assert batch.encrypt(PUBLIC, pairs, mode="xor") == singly
        assert batch.encapsulate(PUBLIC, NAMES, 20) == [PUBLIC.encapsulate(n, 20) for n in NAMES]
        messages = [side.message for side in batch.initiate(ALICE, NAMES)]
        assert messages == [ALICE.initiate(name).message for name in NAMES]


def test_verify_is_false_for_anything_but_a_valid_item():
    good = [("Alice", m, s) for m, s in zip(MESSAGES, batch.sign(SIGNER, MESSAGES))]
    bad = [("Bob", *good[0][1:]), ("Alice", b"", b"junk"), ("Alice", None, b""), ("", b"", b""), 7]
    assert batch.verify(SIGN_MASTER.public_key(), bad + good) == [False] * 5 + [True] * 11


def test_files_are_signed_and_verified_as_in_single_calls():
    closed = memoryview(b"m")
    closed.release()
    signature, failed = batch.sign(SIGNER, [io.BytesIO(b"m"), closed])
    assert isinstance(failed, sm9.FormatError)
    triples = [("Alice", message, signature) for message in (b"m", io.BytesIO(b"m"))]
    assert batch.verify(SIGN_MASTER.public_key(), triples) == [True, True]


def test_an_identity_is_checked_on_the_engine_of_the_batch(engine, monkeypatch):
    key = sm9.EncryptKey.load(BOB.to_der(), identity="Eve")
    monkeypatch.setattr(sm9.engines, "_chosen", "an engine that cannot run")
    assert "not issued to 'Eve'" in str(batch.decrypt(key, [b"junk"], engine=engine.name)[0])


def test_a_bad_ciphertext_spoils_no_other():
    sealed = batch.encrypt(PUBLIC, [("Bob", m) for m in MESSAGES], mode="sm4-cbc")
    other = PUBLIC.encrypt("Alice", b"x")
    results = batch.decrypt(BOB, [b"", *sealed[:5], other, "text", *sealed[5:]])
    assert results[1:6] + results[8:] == MESSAGES
    assert kinds(results[:1] + results[6:8]) == [sm9.DecryptionError] * 2 + [sm9.FormatError]


def test_a_bad_identity_message_or_capsule_fails_alone():
    unlucky = sm9.SignMasterKey.load(scalar(sm9.groups.ORDER - sm9.groups.h1(NAMES[3], 1)))
    keys = batch.extract(unlucky, [*NAMES, "", None])
    assert kinds([keys[3], *keys[11:]]) == [sm9.Error, sm9.FormatError, sm9.FormatError]
    assert keys[4:11] == [unlucky.extract(name) for name in NAMES[4:]]
    sealed = batch.encrypt(PUBLIC, [("Bob", b""), ("Bob", b"x"), ("Bob",)], mode="xor")
    assert kinds(sealed) == [sm9.FormatError, bytes, sm9.FormatError]
    secrets, capsules = zip(*batch.encapsulate(PUBLIC, ["Bob"] * 9, 16))
    first, *others = batch.decapsulate(BOB, [bytes(65), *capsules], 16)
    assert isinstance(first, sm9.DecryptionError) and tuple(others) == secrets


def test_both_exchange_steps():
    starts = batch.initiate(ALICE, ["Bob"] * 10, 24)
    *answers, junk = batch.respond(
        BOB, [*((a.message, "Alice") for a in starts), (b"", "Alice")], 24
    )
    triples = [(a, b.message, b.confirmation) for a, b in zip(starts, answers)]
    triples[0] = (*triples[0][:2], bytes(32))
    foreign = (BOB.initiate("Alice"), answers[0].message, None)
    failed, *keys, again, alien = batch.finish(ALICE, [*triples, triples[1], foreign])
    assert keys == [b.finish(a.confirmation) for a, b in zip(starts[1:], answers[1:])]
    assert len(set(keys)) == 9 and len(keys[0]) == 24
    assert kinds([junk, failed, again, alien]) == [sm9.KeyExchangeError] * 3 + [sm9.FormatError]


def test_a_large_batch_keeps_its_order_on_any_executor():
    messages = [b"%d" % i for i in range(400)]
    with ThreadPoolExecutor(2) as pool:
        sealed = batch.encrypt(PUBLIC, [("Bob", m) for m in messages])
        assert batch.decrypt(BOB, sealed, executor=pool) == messages


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: batch.sign(BOB, [b""]), TypeError),
        (lambda: batch.extract(MASTER, "Bob"), TypeError),
        (lambda: batch.extract(MASTER, ["Bob"], executor=4), TypeError),
        (lambda: batch.extract(MASTER, ["Bob"], engine="quick"), sm9.EngineError),
        (lambda: batch.sign(SIGNER, [b""], format="pem"), sm9.FormatError),
        (lambda: batch.decrypt(sm9.EncryptKey.load(BOB.to_bytes()), [b""]), sm9.FormatError),
    ],
)
def test_a_fault_in_the_key_or_an_option_raises(call, error):
    with pytest.raises(error):
        call()
