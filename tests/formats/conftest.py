from tests.interop.conftest import stretching_once  # noqa: F401
