import pytest

from sm9.formats import pbes2

_derive, _derived = pbes2._derive, {}


def _derive_once(password, prf, salt, iterations, cipher):
    settings = password, prf.name, salt, iterations, cipher.name
    if settings not in _derived:
        _derived[settings] = _derive(password, prf, salt, iterations, cipher)
    return _derived[settings]


@pytest.fixture(autouse=True)
def stretching_once(monkeypatch):
    """Stretch the password of each sample once, however many tests open it."""
    monkeypatch.setattr(pbes2, "_derive", _derive_once)
