"""The SM9 papers' loops, chains and engine, against the library and the plain exponent."""

import pytest
from hypothesis import given, settings

from benchmarks.algorithms import miller, tower
from benchmarks.algorithms.hard_part import scott_chain, xie_chain
from benchmarks.algorithms.multiplication import binary
from benchmarks.harness.run import Run
from benchmarks.harness.timing import alternate
from benchmarks.papers import xie_counts, xie_schemes
from benchmarks.papers.pairings import EASY_VALUE, TOWER, completed
from benchmarks.workload import shared_keys
from sm9 import engines, groups
from sm9.curves.parameters import G1, G2
from sm9.fields.prime import N, Q
from tests.support import residues

LOOPS = {
    "stored": lambda t, q, p: miller.on_lines(t, miller.store_lines(t, q), p),
    "signed": miller.signed_sparse,
    "binary": miller.binary_dense,
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
@settings(max_examples=4)
@given(a=residues(N).filter(bool), b=residues(N).filter(bool))
def test_loop_gives_the_pairing(loop, a, b):
    p, q = groups.G1.generator() * a, groups.G2.generator() * b
    f = loop(TOWER, G2.read(q.to_bytes()[1:]), G1.read(p.to_bytes()[1:]))
    assert completed(f) == groups.pairing(p, q).to_bytes()


def test_chains_raise_to_the_exact_exponent():
    expected = binary(tower.OrdinarySquares(), EASY_VALUE, int((Q**4 - Q**2 + 1) // N))
    assert xie_chain(TOWER, EASY_VALUE) == expected
    assert scott_chain(TOWER, EASY_VALUE) == expected
    assert scott_chain(TOWER, EASY_VALUE, binary) == expected


def test_the_papers_engine_gives_the_librarys_bytes_in_all_seven_algorithms(monkeypatch):
    monkeypatch.setattr(engines, "_chosen", engines._chosen)  # A run changes the engine in use.
    # No time is read here, so one call of each contender will do, with no wide tables.
    monkeypatch.setattr(Run, "compare", lambda run, contenders: alternate(contenders, 0, 0))
    for key in vars(shared_keys()).values():
        monkeypatch.setattr(type(key), "precompute", lambda key: key)
    run = Run(quick=True, wanted_engines=["gmp"])
    xie_schemes.table_3(run)
    assert (run.checks, run.disagreements) == (7, [])


def test_counts_match_the_paper_but_for_its_frobenius_maps_and_its_baselines_squares():
    rows = xie_counts.operation_counts().rows
    assert [(r["Job"], r["Operation"]) for r in rows if r["Paper"] != r["As written"]] == [
        ("Hard part, Scott et al.'s chain", "cyclotomic squares"),
        ("Hard part, Scott et al.'s chain", "Frobenius maps"),
        ("Hard part, the paper's chain", "Frobenius maps"),
    ]


def test_sizes_match_the_paper():
    rows = xie_counts.table_sizes().rows
    assert [round(row["As written kB"], 1) for row in rows] == [row["Paper kB"] for row in rows]
