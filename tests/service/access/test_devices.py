"""`sm9 serve --devices`: a key goes to its row's SM2 key, and to no other."""

import pytest

import sm9
from tests.cli.support import posix
from tests.service.support import EVERY_MASTER, MASTERS, refused, serving, statuses

ONE, TWO = sm9.sm2.PrivateKey.generate(), sm9.sm2.PrivateKey.generate()
HEADER = "identity,public_key\n"


def point(device):
    return device.public_key().to_bytes().hex()


def unwrapped(reply, device, scheme="sign"):
    assert reply.keys() == {"wrapped"}
    return sm9.load_key(reply["wrapped"], unwrap=device, master_public=MASTERS[scheme].public_key())


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("enrolled")
    table = f"{HEADER}dev-1,{point(ONE)}\ndev-张三,{point(TWO)}\n"
    (folder / "devices.csv").write_bytes(table.encode("gbk"))
    options = "--devices=devices.csv", "--charset=gbk", "--access-log=access.jsonl", "--engine=gmp"
    with serving(folder, *EVERY_MASTER, *options) as server:
        yield server


@pytest.mark.parametrize("scheme", MASTERS)
@pytest.mark.parametrize("token", ["root", "enrol"])
def test_one_token_serves_every_device_with_its_own_key(enrolled, scheme, token):
    items = [{"identity": "dev-1"}, {"identity": "dev-张三", "to": point(TWO)}]
    items += [{"identity": "dev-1", "to": point(TWO)}, {"identity": "dev-3", "to": point(TWO)}]
    results = enrolled.batch(f"extract-{scheme}", [*items, {"identity": "dev-3"}], token)
    assert statuses(results) == [200, 200, 403, 403, 403]
    assert unwrapped(results[0], ONE, scheme) == MASTERS[scheme].extract("dev-1")
    assert unwrapped(results[1], TWO, scheme) == MASTERS[scheme].extract("dev-张三")
    logged = [record["to"] for record in enrolled.records("audit.jsonl")[-2:]]
    assert logged == [ONE.fingerprint(), TWO.fingerprint()]
    assert "device table" in enrolled.records("access.jsonl", 1)[0]["reason"]


def test_a_row_covers_only_the_periods_that_a_token_limits(enrolled):
    name = sm9.dated("dev-1", "month")
    reply = enrolled.call("extract-sign", token="monthly", identity=name)
    assert unwrapped(reply, ONE).identity == name.encode()
    refused(enrolled.post("extract-sign", identity=name), 403, "made with --period")
    refused(enrolled.post("extract-sign", "monthly", identity="dev-1|2099-01"), 403, "current")


def test_the_table_applies_only_to_extraction(enrolled):
    assert enrolled.call("sign", identity="dev-3", message="").keys() == {"signature"}


@posix
def test_reloading_the_table(tmp_path):
    table = tmp_path / "devices.csv"
    table.write_text(HEADER)
    with serving(tmp_path, EVERY_MASTER[0], "--devices=devices.csv", "--engine=gmp") as server:
        refused(server.post("extract-sign", identity="dev-1"), 403, "not in the device table")
        table.write_text(f"{HEADER}dev-1,{point(ONE)}\n")
        assert "Reloaded the device table" in server.reload()
        table.write_text(f"{HEADER}dev-1,{point(ONE)}\ndev-1,{point(TWO)}\n")
        assert "Kept the old device table: 'devices.csv', row 3" in server.reload()
        assert unwrapped(server.call("extract-sign", identity="dev-1"), ONE).identity == b"dev-1"
