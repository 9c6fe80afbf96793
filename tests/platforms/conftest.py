"""What `.ci/platforms` runs under emulation. These tests use only the public interface."""

import pytest

import sm9


# Under `--dist loadgroup` each engine keeps to one worker, so nothing is compiled twice.
@pytest.fixture(
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("gmp", "native")]
)
def engine(request, monkeypatch):
    """Name an engine for this process and its children. One that cannot run fails the test."""
    monkeypatch.setenv("SM9_ENGINE", request.param)
    previous = sm9.use_engine(request.param)
    yield request.param
    sm9.use_engine(previous)
