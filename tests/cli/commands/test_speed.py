import json

import pytest

import sm9
from sm9.cli.commands import speed
from sm9.engines.tables import Slot
from sm9.groups import counting

BOTH = ["sign", "verify", "encrypt", "decrypt", "key exchange, both sides"]
SM9 = ["extract a signing key", "extract an encryption key", "encapsulate", "decapsulate"]


def test_speed(run):
    report = json.loads(run("speed --engine gmp --seconds 0 --json").stdout)
    results = report["results"]
    assert list(report) == ["version", "engine", "python", "machine", "results"]
    assert report["engine"] == "gmp"
    assert sorted((r["scheme"], r["operation"]) for r in results) == sorted(
        [("SM9", name) for name in [*BOTH, *SM9, "seal", "unseal"]]
        + [("SM2", name) for name in [*BOTH, "generate a key"]]
    )
    assert all(r["cold_ms"] > 0 < r["warm_ms"] and "warm_per_second" in r for r in results)


def test_speed_of_one_scheme(run):
    table = run("speed sm2 --engine gmp --seconds 0").stdout
    assert "SM2 verify" in table
    assert "SM9" not in table


def test_each_unit_cost_is_of_what_counting_calls_by_that_name(run):
    table = run("speed groups --engine gmp --seconds 0").stdout
    for row in speed._group_rows():
        with counting() as counts:
            row.run(*row.subjects)
        assert counts == {row.name: 1}
        assert f"\n{row.name}  " in table
    assert sm9.set_table_budget(256_000_000) == 256_000_000


@pytest.mark.parametrize("scheme", ["sm9", "sm2", "groups"])
def test_cold_calls_find_no_table_however_often_they_repeat(run, monkeypatch, scheme):
    found, use, series = [], Slot.use, []

    def timed(function, *subjects):
        found.clear()
        function(*subjects)
        series[-1].append((found.count(None), len(found)))
        return None, 1.0

    def median(sample, seconds):
        series.append([])
        return max(sample() for _ in range(45))

    monkeypatch.setattr(Slot, "use", lambda *a: found.append(use(*a)) or found[-1])
    monkeypatch.setattr(speed, "timed", timed)
    monkeypatch.setattr(speed, "_median", median)
    run(f"speed {scheme} --engine gmp")
    with_subjects = series[:8] if scheme == "groups" else series
    for cold, warm in zip(with_subjects[::2], with_subjects[1::2]):
        assert len(set(cold)) == 1
        assert cold[0][0] == cold[0][1]
        assert warm[0][0] == 0
    assert any(asked for cold in with_subjects[::2] for _, asked in cold)
