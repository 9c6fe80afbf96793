"""The two ways to reach w' in a verification give the standard's value."""

import pytest
from hypothesis import example, given, settings

import sm9
from sm9.curves.parameters import G1, G2
from sm9.engines import load_engine
from sm9.engines.elements import GT, Base
from sm9.protocols.sm9.signature import recover_w, regular_point
from tests import oracle
from tests.support import element_of, residues, scalar

N = int(G1.order)
PPUB = oracle.repeat(G2, G2.generator, 99)


@pytest.mark.parametrize("sightings", [None, 1])
@settings(max_examples=4)
@given(h1=residues(N).filter(bool), h=residues(N).filter(bool))
@example(h1=N - 99, h=N - 1)  # Both P and S + [h]P1 are infinity.
def test_w(engine, sightings, h1, h, monkeypatch):
    monkeypatch.setattr(engine, "signer_sightings", sightings)
    w = recover_w(engine, [Base(G2, PPUB)], [scalar(h1)], [G1.generator], [scalar(h)])
    assert w == [oracle.repeat(GT, element_of(GT), (h1 + 99 + 99 * h) % N)]


def sighted(engine, public, h1, count):
    return regular_point(engine, [public] * count, [scalar(h1)] * count)


def test_a_signer_gets_a_point_only_once_regular_and_never_without_a_budget():
    gmp, public = load_engine("gmp"), Base(G2, PPUB)
    assert sighted(gmp, public, 1, gmp.signer_sightings - 1) is None
    assert sighted(gmp, public, 1, 1).value == oracle.repeat(G2, G2.generator, 100)
    previous = sm9.set_table_budget(0)
    try:
        assert sighted(gmp, public, 2, 1000) is None
    finally:
        sm9.set_table_budget(previous)
