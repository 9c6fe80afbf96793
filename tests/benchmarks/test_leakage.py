import pytest

from benchmarks.sections.leakage import welch


def test_welchs_t():
    # Means 2 and 5, variances 1 and 20/3: t = -3/√(1/3 + 5/3).
    assert welch([1, 2, 3], [2, 4, 6, 8]) == pytest.approx(-3 / 2**0.5)
