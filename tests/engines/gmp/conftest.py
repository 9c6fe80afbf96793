import sys

import gmpy2
import pytest

import sm9.engines.gmp.engine  # noqa: F401


@pytest.fixture(autouse=True)
def pack_refuses_an_empty_list(monkeypatch):
    """`gmpy2.pack([])` is 0 on x86-64 Linux, but raises on ARM and kills the process on Windows."""

    def pack(numbers, bits):
        assert numbers, "gmpy2.pack was given an empty list"
        return gmpy2.pack(numbers, bits)

    for name, module in list(sys.modules.items()):
        if name.startswith("sm9.") and vars(module).get("pack") is gmpy2.pack:
            monkeypatch.setattr(module, "pack", pack)
