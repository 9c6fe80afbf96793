"""The hardware and the versions behind a run's figures."""

import contextlib
import platform
import ssl
from importlib import metadata
from pathlib import Path

import gmpy2

import sm9
from sm9.batch.threads import cores

_PACKAGES = ("gmpy2", "cryptography", "llvmlite", "cuda-bindings", "gmssl-pyx", "gmalg", "gmssl")


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _packages() -> list[str]:
    found = [f"sm9 {sm9.__version__}"]
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return found


def describe() -> dict[str, str]:
    interpreter = f"{platform.python_implementation()} {platform.python_version()}"
    return {
        "Processor": f"{_processor()}, {cores()} logical cores",
        "System": f"{platform.system()} on {platform.machine()}",
        "Python": f"{interpreter}, with {gmpy2.mp_version()} and {ssl.OPENSSL_VERSION}",
        "Packages": ", ".join(_packages()),
    }
