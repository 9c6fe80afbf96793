from pathlib import Path

import pytest

import sm9
from sm9 import engines

pytest.importorskip("llvmlite")

ONE = "extract --master sign.pem --no-password -o k --id a"
LIST = "extract --master sign.pem --no-password -o k --ids m"


@pytest.mark.parametrize(
    ("line", "variable", "expected"),
    [
        (ONE, None, "gmp"),
        (ONE, "", "gmp"),
        (ONE, "auto", "native"),
        (ONE, "native", "native"),
        (f"{ONE} --engine auto", None, "native"),
        (f"--engine auto {ONE}", "gmp", "native"),
        (LIST, None, "native"),
        (LIST, "gmp", "gmp"),
        ("extract --master sign.pem -o k --devices table", None, "native"),
    ],
)
def test_only_long_work_loads_the_default_engine(run, monkeypatch, line, variable, expected):
    seen, load = [], sm9.load_key
    point = load(Path("carol.pub").read_bytes()).to_bytes().hex()
    Path("table").write_text(f"identity,public_key\na,{point}")
    monkeypatch.setattr(sm9, "load_key", lambda *a: seen.append(sm9.current_engine()) or load(*a))
    engines._chosen = None
    run(line, SM9_ENGINE=variable)
    assert seen == [expected]


def test_the_choice_of_a_one_off_command_ends_with_it(run):
    engines._chosen = None
    run(ONE, SM9_ENGINE=None)
    assert "native engine" in run("demo", SM9_ENGINE=None).stdout
