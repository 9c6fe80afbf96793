"""The cuda engine: the library's formulas on an NVIDIA GPU, one item a thread."""

from sm9.engines.cuda.engine import CudaEngine


def create() -> CudaEngine:
    from sm9.engines.cuda.device import DeviceRunner

    return CudaEngine(DeviceRunner())
