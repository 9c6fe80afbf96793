"""The platform tests cannot see tables, so this checks that they call often enough to use each."""

import pytest

from sm9.curves.parameters import G1, G2, SM2
from sm9.engines.elements import GT
from tests.platforms.support import G2_USES, PAIRING_USES, POINT_USES
from tests.support import element_of


def calls_to_use_all(tiers, build):
    """On a slow machine each call takes only one step of a build."""
    calls = 0
    for tier in tiers:
        calls = max(calls, tier.threshold) + len(list(build(tier.width))) + 1
    return calls + 1


@pytest.mark.parametrize(
    ("space", "uses"), [(G1, POINT_USES), (SM2, POINT_USES), (GT, POINT_USES), (G2, G2_USES)]
)
def test_tables(engine, space, uses):
    def build(width):
        return engine.build_table(space, element_of(space), width)

    assert calls_to_use_all(engine.table_tiers(space), build) < uses


def test_lines(engine):
    def build(width):
        return engine.build_lines(G2.generator, width)

    calls = calls_to_use_all(engine.line_tiers, build)
    assert (engine.signer_sightings or 0) + calls < PAIRING_USES
