"""Every limb layer as an engine that runs on this CPU."""

import functools

import pytest

pytest.importorskip("llvmlite")

from sm9.engines import load_engine
from sm9.engines.compile_thread import exclusive
from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler.kernels import cpu_kernel
from sm9.engines.cuda import GPU, CudaEngine
from sm9.engines.native import levels
from sm9.engines.native.jit import HostLoader
from tests.engines import ifma
from tests.engines.host import BEST, SUPPORTED, WITHOUT_AVX512

BACKENDS = {
    "portable": levels.PORTABLE,
    "lanes": levels.LANES_4,
    "sliced": ifma.SLICED,
    "ifma": ifma.LANES,
}
if levels.IFMA in SUPPORTED:
    # "native" is then the sliced form, on the real instructions.
    BACKENDS |= {"scalar": levels.X86, "real-ifma": levels.IFMA_LANES}

NAMES = ["native", *BACKENDS, "gpu-on-host"]


class Loader(HostLoader):
    """Also caches the tests' own programs, under the symbol that is a hash of their code."""

    @exclusive
    def compile(self, program):
        if program.name():
            return super().compile(program)
        kernel = cpu_kernel(self.backend, program)
        return self.linker.fetch(f"{self.backend.name} {kernel.symbol}", lambda: kernel)


def every_backend():
    """For a Hypothesis test, whose examples cost more to draw than to run on every backend."""
    return map(compiled, NAMES)


@functools.cache
def compiled(name):
    if name == "native":
        return load_engine("native")
    if name == "gpu-on-host":
        return CudaEngine(Loader(GPU, BEST))
    shipping = [x for x in SUPPORTED if BACKENDS[name] in (x.single, x.batches)]
    level = [*shipping, WITHOUT_AVX512[0]][0]  # Other tests have compiled most kernels there.
    return CompiledEngine(name, Loader(BACKENDS[name], level))
