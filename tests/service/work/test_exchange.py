"""The key exchange, whose state the client keeps."""

import hmac
import time

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import sm9
from sm9.service import limits
from sm9.service.work import exchanges
from sm9.service.work.served_keys import ServedKey
from tests.service.support import (
    ALICE,
    BOB,
    MASTERS,
    b64,
    refused,
    serving,
    statuses,
    task_for,
    unb64,
)

MASTER = MASTERS["exchange"]


def answered(server):
    """Start as Alice, answer with the library as Bob, and return the item for `finish`."""
    start = server.call("initiate", identity=ALICE, peer=BOB, length=32)
    bob = MASTER.extract(BOB).respond(unb64(start["message"]), ALICE, 32)
    reply = {"message": b64(bob.message), "confirmation": b64(bob.confirmation)}
    return bob, {"identity": ALICE, "state": start["state"], **reply}


def test_another_instance_finishes_both_sides(server, tmp_path):
    bob, item = answered(server)
    alice = MASTER.extract(ALICE).initiate(BOB)
    reply = server.call("respond", identity=BOB, peer=ALICE, message=b64(alice.message))
    key = alice.finish(unb64(reply["message"]), unb64(reply["confirmation"]))
    with serving(tmp_path, "--exchange-master=exchange.pem", "--engine=gmp") as other:
        done = other.call("finish", **item)
        confirmation = b64(alice.confirmation)
        shared = other.call(
            "confirm", identity=BOB, state=reply["state"], confirmation=confirmation
        )
        refused(other.post("sign", identity=ALICE, message=""), 404, "master keys")
    assert bob.finish(unb64(done["confirmation"])) == unb64(done["key"])
    assert unb64(shared["key"]) == key


def test_a_replay_gives_the_same_key_and_a_bad_item_fails_alone(server):
    _, item = answered(server)
    state = unb64(item["state"])
    changes = [
        {},
        {"confirmation": None},
        {"confirmation": b64(bytes(32))},
        {"message": "AAAA"},
        {"identity": BOB},
        {"state": ""},
        {"state": b64(state[:-1] + bytes([state[-1] ^ 1]))},
    ]
    results = server.batch("finish", [{**item, **change} for change in changes])
    assert statuses(results) == [200, 200, 422, 422, 422, 422, 422]
    assert results[0] == results[1] == server.call("finish", **item)


def test_a_state_serves_one_token_and_one_role(server):
    _, item = answered(server)
    refused(server.post("finish", "mailer", **item), 422, "another token")
    confirm = server.post("confirm", identity=ALICE, state=item["state"], confirmation=None)
    refused(confirm, 422, "the one from `respond`")


def test_confirmation_is_skipped_only_by_an_explicit_null(server):
    message = server.call("initiate", identity=ALICE, peer=BOB)["message"]
    item = {"identity": BOB}
    item["state"] = server.call("respond", identity=BOB, peer=ALICE, message=message)["state"]
    refused(server.post("confirm", **item), 400, "confirmation: Field required")
    refused(server.post("confirm", **item, confirmation=""), 422, "confirmation failed")
    assert len(unb64(server.call("confirm", **item, confirmation=None)["key"])) == 16


def task(state=b"", master=MASTER):
    fields = {"identity": ALICE, "state": b64(state), "message": "", "confirmation": None}
    return task_for("finish", ServedKey(master, 3), **fields)[1]


def state_of(side):
    return exchanges.suspend(task(), side)[1]


def test_a_state_shows_no_secret():
    alice = MASTER.extract(ALICE).initiate(BOB)
    bob = MASTER.extract(BOB).respond(alice.message, ALICE)
    hidden = alice._state[0].secret, bob._state[0].key, bob._state[0].from_initiator
    sealed = state_of(alice) + state_of(bob)
    assert not any(secret[:8] in sealed for secret in hidden)


def test_a_state_expires_and_needs_its_master_key(monkeypatch):
    state = state_of(MASTER.extract(ALICE).initiate(BOB))
    assert exchanges.open_state(task(state)).peer == BOB.encode()
    with pytest.raises(sm9.KeyExchangeError, match="master key"):
        exchanges.open_state(task(state, MASTERS["encrypt"]))
    later = time.time() + limits.STATE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(sm9.KeyExchangeError, match="seconds old"):
        exchanges.open_state(task(state))


def test_each_state_has_its_own_key_which_takes_the_master_secret():
    """The nonce is fixed, so a key that served twice would give both states away."""
    key = MASTER.extract(ALICE)
    sealed = [state_of(key.initiate(BOB)) for _ in range(2)]
    assert sealed[0][:32] != sealed[1][:32]
    for state in sealed:
        secret = hmac.digest(MASTER.to_bytes(), b"sm9 exchange state 1" + state[:32], "sha256")
        binding = b"I" + task().caller.token.digest + b"\3" + ALICE.encode()
        assert BOB.encode() in AESGCM(secret).decrypt(bytes(12), state[32:], binding)
