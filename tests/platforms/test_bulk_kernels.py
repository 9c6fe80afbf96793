"""The kernels for SM4 and SM3 agree with OpenSSL, in this platform's forms."""

import ctypes
import platform
import sys

import pytest

pytest.importorskip("llvmlite")

from sm9.engines.native import levels
from tests.engines.bulk_twins import CHECKS, on_level


def runnable():
    if (sys.platform, platform.machine()) != ("linux", "aarch64"):
        return levels.supported(levels.BULK_LEVELS)
    # LLVM reads /proc/cpuinfo, which under QEMU may be the host's. AT_HWCAP is the guest's.
    aes_and_pmull = 0b11000
    has_both = ctypes.CDLL(None).getauxval(16) & aes_and_pmull == aes_and_pmull
    return levels.BULK_LEVELS if has_both else []


@pytest.mark.parametrize("level", runnable(), ids=lambda level: level.name)
def test_edges(level):
    engine = on_level(level)
    for check in CHECKS:
        check(engine)
