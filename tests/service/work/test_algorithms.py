"""Each route against the library."""

import pytest

import sm9
from tests.service.support import ALICE, BOB, MASTERS, b64, refused, statuses, unb64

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
    refused(server.post("decrypt", identity=ALICE, ciphertext=made), 422, "decryption failed")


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
