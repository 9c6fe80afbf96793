"""Several master keys for a scheme, and what is kept for an identity: nothing."""

import gc
import tracemalloc

import pytest

import sm9
from sm9.fields.prime import N
from sm9.primitives.hashing import hash_to_scalar
from sm9.service.work.routes import ROUTES
from sm9.service.work.served_keys import ServedKey
from sm9.service.work.worker import BatchWorker
from tests.service.support import (
    ALICE,
    EVERY_MASTER,
    MASTERS,
    any_item,
    b64,
    refused,
    serving,
    statuses,
    task_for,
)
from tests.support import number, scalar

EARLIER = {scheme: type(master).generate() for scheme, master in MASTERS.items()}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rotated")
    for scheme, master in EARLIER.items():
        (folder / f"old-{scheme}.pem").write_bytes(master.to_pem())
    earlier = [f"--{scheme}-master=old-{scheme}.pem" for scheme in EARLIER]
    with serving(folder, *EVERY_MASTER, *earlier, "--engine=gmp", "--access-log=access") as server:
        yield server


def test_the_list_of_keys_has_the_current_one_where_it_always_was(server):
    def listed(master, hid):
        public = master.public_key()
        forms = {"pem": public.to_pem().decode(), "raw": b64(public.to_bytes())}
        return {**forms, "fingerprint": master.fingerprint(), "hid": hid}

    assert server.http.get("/v1/keys").json() == {
        scheme: {**listed(MASTERS[scheme], hid), "earlier": [listed(EARLIER[scheme], hid)]}
        for scheme, hid in {"sign": 1, "encrypt": 3, "exchange": 3}.items()
    }


@pytest.mark.parametrize(
    ("route", "scheme", "make"),
    [
        ("verify", "sign", lambda m: {"message": b"", "signature": m.extract(ALICE).sign(b"")}),
        ("decrypt", "encrypt", lambda m: {"ciphertext": m.public_key().encrypt(ALICE, b"a")}),
        ("unseal", "encrypt", lambda m: {"sealed": m.public_key().seal(ALICE, b"a")}),
    ],
)
def test_an_earlier_key_verifies_and_opens_only_when_it_is_named(server, route, scheme, make):
    masters = MASTERS[scheme], EARLIER[scheme]
    names = None, masters[0].fingerprint(), masters[1].fingerprint().upper(), "0" * 16
    items = [
        {"identity": ALICE, "master": name, **{k: b64(v) for k, v in make(master).items()}}
        for master in masters
        for name in names
    ]
    assert statuses(server.batch(route, items)) == [200, 200, 422, 400, 422, 422, 200, 400]


def test_an_earlier_key_decapsulates_and_the_log_names_it(server):
    master = EARLIER["encrypt"]
    key, capsule = master.public_key().encapsulate(ALICE, 16)
    item = {"identity": ALICE, "capsule": b64(capsule), "length": 16}
    assert server.call("decapsulate", **item, master=master.fingerprint()) == {"key": b64(key)}
    assert server.records("access")[-1]["master"] == master.fingerprint()


def test_an_earlier_key_does_nothing_else(server):
    for operation in ROUTES:
        if operation.name not in ("verify", "decrypt", "unseal", "decapsulate"):
            item = {**any_item(operation), "master": EARLIER[operation.scheme].fingerprint()}
            refused(server.post(operation.name, **item), 403, "earlier master key")
            item["master"] = MASTERS[operation.scheme].fingerprint()
            assert server.post(operation.name, **item).status_code in (200, 422)


def sign(worker, key, identities):
    routes, tasks = zip(*(task_for("sign", key, identity=name, message="") for name in identities))
    return worker.run(routes[0], tasks)


def test_an_identity_that_can_have_no_key_fails_alone():
    h1 = number(hash_to_scalar(b"\1unlucky", b"\1", int(N)))
    master = sm9.SignMasterKey.load(scalar(N - h1))
    key = ServedKey(master, 1)
    results = sign(BatchWorker(None, None), key, ["a", "unlucky", "b"])
    assert [isinstance(result, sm9.Error) for result in results] == [False, True, False]


def test_nothing_is_kept_for_an_identity():
    def held_after(numbers):
        sign(worker, key, [f"{n:04}" * 1000 for n in numbers])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    worker, master = BatchWorker(None, None), MASTERS["sign"]
    key, budget = ServedKey(master, 1), sm9.set_table_budget(0)
    sign(worker, key, ["first"] * 20)
    tracemalloc.start()
    try:
        assert held_after(range(20)) < 40_000  # Half of what the identities themselves take.
    finally:
        tracemalloc.stop()
        sm9.set_table_budget(budget)
