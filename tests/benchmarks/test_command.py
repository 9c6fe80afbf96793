"""`python -m benchmarks`, on its shorter sections."""

import json
import sys

import pytest
from click.testing import CliRunner

import sm9
from benchmarks import sections, workload
from benchmarks.__main__ import main
from benchmarks.algorithms import qiao
from benchmarks.harness import machine, settings
from benchmarks.peers import packages
from benchmarks.peers.absence import Absent
from benchmarks.sections import speed
from benchmarks.workload import Keys
from sm9 import engines


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run the command with no peer programs, and return its result and its JSON."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(engines, "_chosen", engines._chosen)  # A run changes the engine in use.

    def run(*arguments):
        options = ["--quick", "--engine", "gmp", "--output", str(tmp_path)]
        result = CliRunner().invoke(main, [*arguments, *options], catch_exceptions=False)
        return result, json.loads((tmp_path / "results.json").read_text("utf-8"))

    return run


def test_a_run_writes_its_tables_and_plots(command, tmp_path):
    pytest.importorskip("matplotlib")
    result, document = command("gaps")
    assert (result.exit_code, document["disagreements"]) == (0, [])
    algorithms, blocks = document["sections"]["gaps"]
    assert (len(algorithms["rows"]), len(blocks["rows"])) == (9, 14)
    assert all(row["As written ms"] > 0 for row in blocks["rows"])
    text = (tmp_path / "results.md").read_text("utf-8")
    assert "python -m benchmarks gaps --quick --engine=gmp" in text
    assert "(gaps-table-5.png)" in text
    assert (tmp_path / "gaps-table-5.png").read_bytes().startswith(b"\x89PNG")


def test_the_compiled_rows_agree_with_gmp(command):
    pytest.importorskip("llvmlite")
    result, document = command("fbpsw", "qiao", "--engine", "native")
    assert (result.exit_code, document["disagreements"]) == (0, [])
    split = document["sections"]["fbpsw"][1]
    assert {row["Engine"] for row in split["rows"]} == {"gmp", "native"}
    assert "Table 5" in document["sections"]["qiao"][-1]["title"]


def test_an_absent_peer_costs_a_notice(command):
    result, document = command("speed", "--operation", "sign")
    assert result.exit_code == 0
    assert "Skipped gmsm and gnark-crypto: `go` is not on the PATH" in document["notices"]
    ((row,),) = (table["rows"] for table in document["sections"]["speed"])
    assert row["gmp target"].endswith("not measured")


def test_a_wrong_algorithm_fails_the_run(command, monkeypatch):
    right = qiao.subtract_multiple
    monkeypatch.setattr(qiao, "subtract_multiple", lambda z: (right(z) + 1) % qiao.P)
    result, document = command("qiao")
    assert result.exit_code == 1
    assert "SM2 field product: reduction, both differs from original" in document["disagreements"]
    assert "DISAGREEMENT" in result.stderr


def test_an_absent_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gmalg", None)
    with pytest.raises(Absent, match="not installed"):
        packages.gmalg(Keys())


def test_help_lists_every_section():
    output = CliRunner().invoke(main, ["--help"]).output
    assert all(f"\n  {name} " in output for name in (*sections.NAMES, *sections.GROUPS))


def test_every_row_of_the_speed_section_runs(command):
    pytest.importorskip("llvmlite")
    for name in speed.OPERATIONS:
        assert workload.operations("native")[name].seconds(1) > 0


def test_the_default_engine_is_measured_with_nothing_chosen(command):
    default = settings.default_engine()
    sm9.use_engine("gmp")
    settings.choose(default)
    assert sm9.use_engine("auto") == "auto"


def test_the_ifma_targets_apply_unless_it_is_hidden(monkeypatch):
    monkeypatch.setattr(machine, "_cpu_fact", lambda name: "avx512f avx512ifma")
    monkeypatch.delenv("SM9_IFMA", raising=False)
    assert speed.OPERATIONS["decrypt"].target("native") == 0.25
    monkeypatch.setenv("SM9_IFMA", "0")
    assert speed.OPERATIONS["decrypt"].target("native") == 0.48


def test_bulk_data_and_files_without_their_peers(command):
    result, document = command("bulk", "files")
    assert (result.exit_code, document["disagreements"]) == (0, [])
    assert "Skipped age: `age-keygen` is not on the PATH" in document["notices"]
    assert all(row["gmp MB/s"] > 0 for row in document["sections"]["bulk"][0]["rows"])
    assert all(row["sm9 MB/s"] > 0 for row in document["sections"]["files"][1]["rows"])
