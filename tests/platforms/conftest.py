"""What `.ci/platforms` runs under emulation. These tests use only the public interface."""

import pytest

import sm9

# Compiling takes minutes under emulation. So under `--dist loadgroup` each engine keeps to one
# worker, and nothing outside the group "native" may use that engine, not even on import.
ENGINES = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("gmp", "native")]


@pytest.fixture(autouse=True)
def use_engine(monkeypatch):
    """Name an engine for this process and its children. One that cannot run fails the test."""

    def use(name):
        previous = sm9.use_engine(name)
        monkeypatch.setenv("SM9_ENGINE", name)
        return previous

    previous = use("gmp")
    yield use
    sm9.use_engine(previous)


@pytest.fixture(params=ENGINES)
def engine(request, use_engine):
    use_engine(request.param)
    return request.param
