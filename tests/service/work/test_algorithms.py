"""Each route against the library."""

import io
import json

import pytest

import sm9
from sm9 import sm2, sm3, sm4
from sm9.service.work.routes import ROUTES
from sm9.service.work.served_keys import ServedKey
from sm9.service.work.worker import BatchWorker
from tests.service.support import (
    ALICE,
    BOB,
    MASTERS,
    b64,
    bearer,
    refused,
    statuses,
    task_for,
    unb64,
)

SIGN, ENCRYPT = MASTERS["sign"], MASTERS["encrypt"]


def test_health_and_master_public_keys_need_no_token(server):
    assert server.http.get("/health").json() == {"status": "ok"}
    keys = server.http.get("/v1/keys").json()
    assert {scheme: key["hid"] for scheme, key in keys.items()} == {
        "sign": 1,
        "encrypt": 3,
        "exchange": 3,
    }
    for scheme, master in MASTERS.items():
        assert sm9.load_key(keys[scheme]["pem"]) == master.public_key()
        assert unb64(keys[scheme]["raw"]) == master.public_key().to_bytes()
        assert keys[scheme]["fingerprint"] == master.fingerprint()


@pytest.mark.parametrize("scheme", MASTERS)
def test_each_extraction_uses_its_own_master_key(server, scheme):
    names = {ALICE: ALICE, " 张三 ": " 张三 ", b"\xff\0": {"base64": b64(b"\xff\0")}}
    results = server.batch(f"extract-{scheme}", [{"identity": value} for value in names.values()])
    for identity, result in zip(names, results, strict=True):
        key = sm9.load_key(result["pem"])
        key.check_identity()
        assert (
            unb64(result["raw"]) == key.to_bytes() == MASTERS[scheme].extract(identity).to_bytes()
        )


def test_a_batch_mixes_identities_and_options_and_keeps_its_order(server):
    cases = [(name, format) for name in (ALICE, BOB, ALICE) for format in ("der", "raw")]
    items = [
        {"identity": name, "message": b64(bytes([i])), "format": format}
        for i, (name, format) in enumerate(cases)
    ]
    for i, ((name, format), result) in enumerate(
        zip(cases, server.batch("sign", items), strict=True)
    ):
        signature = unb64(result["signature"])
        SIGN.public_key().verify(name, bytes([i]), signature)
        assert (len(signature) == 97) == (format == "raw")


def test_a_bad_signature_is_never_a_success(server):
    good = {"identity": ALICE, "message": "", "signature": b64(SIGN.extract(ALICE).sign(b""))}
    assert server.call("verify", **good) == {"valid": True}
    refused(server.post("verify", **{**good, "identity": BOB}), 422, "signature")
    items = [good, {**good, "message": "AA=="}, {**good, "signature": "AA=="}, good]
    assert statuses(server.batch("verify", items)) == [200, 422, 422, 200]


@pytest.mark.parametrize("layout", [{}, {"mode": "sm4-cbc", "format": "raw", "mac": "gmssl"}])
def test_encryption(server, layout):
    mode = layout.get("mode")
    made = server.call("encrypt", identity=BOB, message=b64(b"hello"), **layout)["ciphertext"]
    assert ENCRYPT.extract(BOB).decrypt(unb64(made), mode=mode) == b"hello"
    assert len(unb64(made)) == len(ENCRYPT.public_key().encrypt(BOB, b"hello", **layout))
    assert server.call("decrypt", identity=BOB, ciphertext=made, mode=mode) == {
        "message": "aGVsbG8="
    }
    refused(server.post("decrypt", identity=ALICE, ciphertext=made, mode=mode), 422, "failed;")


def test_a_pinned_length_refuses_a_ciphertext_that_was_cut_short(server):
    # K2 follows K1 in one stream, so known plaintext at the end gives the MAC key of a shorter C2.
    whole = ENCRYPT.public_key().encrypt(BOB, b"pin:1234" + bytes(32), format="raw")
    c1, c2, k2 = whole[:64], whole[96:104], whole[104:]
    cut = {"identity": BOB, "ciphertext": b64(c1 + sm3.new(c2 + k2).digest() + c2)}
    pins = {"mode": "xor", "length": 40}
    items = [
        {**cut, "mode": "xor"},
        cut,
        {**cut, **pins},
        {**cut, **pins, "ciphertext": b64(whole)},
    ]
    results = server.batch("decrypt", [*items, {**cut, "length": -1}])
    assert statuses(results) == [200, 422, 422, 200, 400]
    assert unb64(results[0]["message"]) == b"pin:1234"


@pytest.mark.parametrize(
    ("mode", "format"), [("sm4-ecb", "raw"), ("sm4-ofb", "der"), ("xor", "der")]
)
def test_a_mode_that_could_pass_for_another_must_be_named(server, mode, format):
    ciphertext = ENCRYPT.public_key().encrypt(BOB, b"hello", mode=mode, format=format)
    item = {"identity": BOB, "ciphertext": b64(ciphertext)}
    suggested = mode if format == "der" else "xor"
    refused(server.post("decrypt", **item), 422, f'add "mode": "{suggested}"')
    assert server.call("decrypt", **item, mode=mode) == {"message": b64(b"hello")}


@pytest.mark.parametrize(
    ("layout", "mode"), [({}, "sm4-cbc"), ({"format": "raw"}, "xor"), ({"mac": "gmssl"}, "xor")]
)
def test_the_default_mode_is_the_library_s(server, layout, mode):
    made = server.call("encrypt", identity=BOB, message=b64(b"hello"), **layout)["ciphertext"]
    assert ENCRYPT.extract(BOB).decrypt(unb64(made), mode=mode) == b"hello"


def test_sealing(server):
    made = server.call("seal", identity=BOB, message="", associated_data=b64(b"row 7"))["sealed"]
    assert ENCRYPT.extract(BOB).unseal(unb64(made), b"row 7") == b""
    theirs = b64(ENCRYPT.public_key().seal(ALICE, b"hello"))
    items = [
        {"identity": BOB, "sealed": made, "associated_data": b64(b"row 7")},
        {"identity": ALICE, "sealed": theirs},
        {"identity": BOB, "sealed": made, "associated_data": b64(b"row 8")},
        {"identity": BOB, "sealed": theirs},
    ]
    results = server.batch("unseal", items)
    assert results[:2] == [{"message": ""}, {"message": b64(b"hello")}]
    assert statuses(results[2:]) == [422, 422]


@pytest.mark.parametrize(
    ("route", "field", "rest"),
    [
        ("decrypt", "ciphertext", {}),
        ("unseal", "sealed", {}),
        ("decapsulate", "capsule", {"length": 32}),
        ("verify", "signature", {"message": ""}),
    ],
)
def test_an_envelope_and_doubly_encoded_bytes_are_named(server, route, field, rest):
    envelope = io.BytesIO()
    sm9.encrypt_stream(ENCRYPT.public_key(), BOB, io.BytesIO(b"hello"), envelope)
    response = server.post(route, identity=BOB, **{field: b64(envelope.getvalue())}, **rest)
    refused(response, 422, "is an envelope")
    refused(response, 422, "use `sm9 decrypt`")
    text = ENCRYPT.public_key().encrypt(BOB, b"hello").hex().encode()
    refused(server.post(route, identity=BOB, **{field: b64(text)}, **rest), 422, "bytes themselves")


@pytest.mark.parametrize("scheme", MASTERS)
def test_wrapped_and_plain_keys_share_a_batch(server, scheme):
    devices = [sm2.PrivateKey.generate() for _ in range(3)]
    a, b, c = (device.public_key() for device in devices)
    spellings = [a.to_pem().decode(), None, b.to_bytes().hex(), "00", b64(c.to_der())]
    items = [{"identity": f"dev-{n}", "to": to} for n, to in enumerate(spellings)]
    results = server.batch(f"extract-{scheme}", items)
    assert statuses(results) == [200, 200, 200, 400, 200]
    assert sm9.load_key(results[1]["pem"]) == MASTERS[scheme].extract("dev-1")
    for n, device in zip((0, 2, 4), devices):
        assert list(results[n]) == ["wrapped"]
        key = sm9.load_key(
            results[n]["wrapped"], unwrap=device, master_public=MASTERS[scheme].public_key()
        )
        assert (key, key.identity) == (MASTERS[scheme].extract(f"dev-{n}"), b"dev-%d" % n)
    recorded = [record.get("to") for record in server.records("audit.jsonl")[-4:]]
    assert recorded == [a.fingerprint(), None, b.fingerprint(), c.fingerprint()]


def test_only_an_sm2_public_key_will_do_for_wrapping(server):
    private = sm2.PrivateKey.generate()
    pems = private.to_pem(), private.to_pem("sesame"), ENCRYPT.public_key().to_pem()
    for to in *(pem.decode() for pem in pems), "", "\ud800", 7, "04" + "01" * 64:
        body = json.dumps({"identity": BOB, "to": to})
        response = server.http.post("/v1/extract-sign", content=body, headers=bearer())
        refused(response, 400, "to: ")
        assert pems[0].decode().splitlines()[1] not in response.text


def test_a_token_may_be_limited_to_wrapped_keys(server):
    to = sm2.PrivateKey.generate().public_key().to_pem().decode()
    items = [{"identity": "dev-1", **rest} for rest in ({}, {"to": None}, {"to": to})]
    for scheme in MASTERS:
        assert statuses(server.batch(f"extract-{scheme}", items, "enrol")) == [403, 403, 200]


def test_any_mix_of_identities_is_one_call_with_each_one_s_own_key(server):
    names = [f"user{n}" for n in range(9)]

    def each(route, items):
        calls = f'sm9_batch_size_count{{engine="gmp",operation="{route}"}}'
        before = server.metric(calls)
        results = server.batch(route, [{"identity": n, **item} for n, item in zip(names, items)])
        assert server.metric(calls) == before + 1
        assert statuses(results) == [200] * len(names)
        unseen.discard(route)
        return results

    unseen = {operation.name for operation in ROUTES if not operation.issues_keys}
    texts = [{"message": b64(name.encode())} for name in names]
    each("verify", [text | signed for text, signed in zip(texts, each("sign", texts))])
    assert each("decrypt", each("encrypt", texts)) == each("unseal", each("seal", texts)) == texts
    made = each("encapsulate", [{"length": 16}] * 9)
    opened = each("decapsulate", [{"length": 16, "capsule": r.pop("capsule")} for r in made])
    assert opened == made
    peers = [{"peer": name} for name in reversed(names)]
    starts = each("initiate", peers)
    replies = each("respond", [p | {"message": a["message"]} for p, a in zip(peers, starts[::-1])])
    ends = each("finish", [b | {"state": a["state"]} for a, b in zip(starts, replies[::-1])])
    last = [
        {"state": b["state"], "confirmation": a["confirmation"]}
        for a, b in zip(ends[::-1], replies)
    ]
    assert [r["key"] for r in each("confirm", last)] == [r["key"] for r in ends[::-1]]
    assert not unseen


def test_encapsulation(server):
    made = server.batch("encapsulate", [{"identity": BOB, "length": n} for n in (1, 32, 1024)])
    assert [len(unb64(result["key"])) for result in made] == [1, 32, 1024]
    assert ENCRYPT.extract(BOB).decapsulate(unb64(made[1]["capsule"]), 32) == unb64(made[1]["key"])
    items = [
        {"identity": BOB, "capsule": r["capsule"], "length": len(unb64(r["key"]))} for r in made
    ]
    assert server.batch("decapsulate", items) == [{"key": result["key"]} for result in made]
    refused(server.post("decapsulate", identity=BOB, capsule="AAAA", length=1), 422, "malformed")


def test_metrics_count_requests_items_and_engines(server):
    samples = {
        'sm9_requests_total{operation="encapsulate",status="200"}': 1,
        'sm9_request_duration_seconds_count{operation="encapsulate"}': 1,
        'sm9_batch_size_count{engine="gmp",operation="encapsulate"}': 1,
        'sm9_batch_size_sum{engine="gmp",operation="encapsulate"}': 3,
    }
    before = {sample: server.metric(sample) for sample in samples}
    server.batch("encapsulate", [{"identity": BOB, "length": 16}] * 3)
    assert {sample: server.metric(sample) - before[sample] for sample in samples} == samples


def test_items_with_different_pins_share_one_call(monkeypatch):
    calls, real, key = [], sm9.batch.run_as, ServedKey(ENCRYPT, 3)
    monkeypatch.setattr(sm9.batch, "run_as", lambda *a: calls.append(a) or real(*a))
    item = {"identity": "a", "ciphertext": b64(ENCRYPT.public_key().encrypt("a", b"four"))}
    (route, _), tasks = zip(*(task_for("decrypt", key, **item, length=n) for n in (4, 5)))
    good, bad = BatchWorker(None, None).run(route, tasks)
    assert len(calls) == 1
    assert good == {"message": b64(b"four")} and isinstance(bad, sm9.DecryptionError)


def test_an_iv_that_is_not_sent_is_given_with_its_item(server):
    # K1 is the start of the key that the same point gives as a capsule, and K2 follows it.
    (k, c1), iv = ENCRYPT.public_key().encapsulate(BOB, 16 + 32, format="raw-xy"), bytes(range(16))
    c2 = sm4.encrypt(k[:16], b"hello", mode="cbc", iv=iv)
    item = {"identity": BOB, "ciphertext": b64(c1 + sm3.new(c2 + k[16:]).digest() + c2)}
    pins = {"mode": "sm4-cbc", "iv": b64(iv)}
    items = [{**item, **pins, **change} for change in ({}, {"iv": "AA=="}, {"mode": None})]
    results = server.batch("decrypt", items)
    assert (results[0], statuses(results)) == ({"message": b64(b"hello")}, [200, 400, 400])


def test_an_envelope_s_statement_is_not_signed(server):
    statement = b64(b"sm9 signed envelope\2".ljust(93, b"."))
    refused(server.post("sign", identity=ALICE, message=statement), 400, "forge an envelope")
