"""Every limb layer as an engine that runs on this CPU."""

import functools

import pytest

pytest.importorskip("llvmlite")

from sm9.engines import load_engine, native
from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler.backend import Backend
from sm9.engines.compiler.limbs.ifma import Ifma
from sm9.engines.compiler.sliced import SlicedTarget
from sm9.engines.cuda.engine import CudaEngine
from sm9.engines.cuda.ptx import gpu_backend
from sm9.engines.native.jit import HostRunner

NAMES = ["native", "portable", "lanes", "ifma", "sliced", "gpu-on-host"]


@functools.cache
def compiled(name):
    if name == "native":
        return load_engine("native")
    if name == "gpu-on-host":
        return CudaEngine(HostRunner(gpu_backend()))
    if name == "ifma":
        backend = Backend("ifma-emulated", functools.partial(Ifma, emulated=True))
        return CompiledEngine(name, HostRunner(backend), native.WIDTHS)
    if name == "sliced":
        target = functools.partial(SlicedTarget, emulated=True)
        backend = Backend("sliced-emulated", native.X86Words, target=target)
        return CompiledEngine(name, HostRunner(backend), native.WIDTHS)
    backend = native.portable_backend() if name == "portable" else native.lanes_backend(4)
    return CompiledEngine(name, HostRunner(backend), native.WIDTHS)
