import pytest

from tests.service.support import EVERY_MASTER, serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), *EVERY_MASTER, "--engine=gmp") as running:
        yield running
        assert "Traceback" not in running.log()
