"""Every limb layer as an engine that runs on this CPU."""

import functools

import pytest

pytest.importorskip("llvmlite")

from sm9.engines import load_engine, native
from sm9.engines.compiled import CompiledEngine
from sm9.engines.cuda import CudaEngine, gpu_backend
from sm9.engines.native import levels
from sm9.engines.native.jit import HostLoader

BACKENDS = {
    "portable": levels.portable_backend,
    "lanes": lambda: levels.lanes_backend(4),
    "sliced": lambda: levels.sliced_backend(emulated=True),
    "ifma": lambda: levels.ifma_backend(emulated=True),
}
if levels.IFMA in levels.supported():
    # "native" is then the sliced form, on the real instructions.
    BACKENDS |= {"scalar": levels.scalar_backend, "real-ifma": levels.ifma_backend}

NAMES = ["native", *BACKENDS, "gpu-on-host"]


@functools.cache
def compiled(name):
    if name == "native":
        return load_engine("native")
    if name == "gpu-on-host":
        return CudaEngine(HostLoader(gpu_backend()))
    return CompiledEngine(name, HostLoader(BACKENDS[name]()), native.WIDTHS)
