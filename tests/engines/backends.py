"""Every limb layer as an engine that runs on this CPU."""

import functools

import pytest

pytest.importorskip("llvmlite")

from sm9.engines import load_engine, native
from sm9.engines.compiled import CompiledEngine
from sm9.engines.cuda import CudaEngine, gpu_backend
from sm9.engines.native.jit import HostLoader, host

BACKENDS = {
    "portable": native.portable_backend,
    "lanes": lambda: native.lanes_backend(4),
    "sliced": lambda: native.ifma_backends(emulated=True)[0],
    "ifma": lambda: native.ifma_backends(emulated=True)[1],
}
if host().features.get("avx512ifma"):
    # "native" is then the sliced form, on the real instructions.
    BACKENDS |= {"scalar": native.scalar_backend, "real-ifma": lambda: native.ifma_backends()[1]}

NAMES = ["native", *BACKENDS, "gpu-on-host"]


@functools.cache
def compiled(name):
    if name == "native":
        return load_engine("native")
    if name == "gpu-on-host":
        return CudaEngine(HostLoader(gpu_backend()))
    return CompiledEngine(name, HostLoader(BACKENDS[name]()), native.WIDTHS)
