import random

import pytest

from benchmarks.sections import leakage


def test_welchs_t():
    # Means 2 and 5, variances 1 and 20/3: t = -3/√(1/3 + 5/3).
    assert leakage.welch([1, 2, 3], [2, 4, 6, 8]) == pytest.approx(-3 / 2**0.5)


@pytest.mark.parametrize("cost_of_a_bit", [0, 1])
def test_a_dependence_is_found_just_when_there_is_one(cost_of_a_bit, monkeypatch):
    now, noise = [0], random.Random(0)
    monkeypatch.setattr(leakage, "random", random.Random(1))
    monkeypatch.setattr(leakage.time, "perf_counter_ns", lambda: now[0])

    def call(secret):
        now[0] += noise.randrange(500) + cost_of_a_bit * secret.bit_length()

    t = leakage.dependence(lambda secrets: lambda: call(secrets[0]), 400)
    assert (t > leakage.THRESHOLD) == bool(cost_of_a_bit)
