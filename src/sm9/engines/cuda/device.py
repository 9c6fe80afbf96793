"""Loading and launching PTX through NVIDIA's driver bindings."""

import contextlib
import ctypes
import functools
import weakref
from collections.abc import Iterator
from typing import Any

from cuda.bindings import driver

from sm9.engines.compiler.kernels import Program
from sm9.engines.cuda import ptx
from sm9.engines.runner import Launch
from sm9.errors import EngineError

_THREADS_PER_BLOCK = 128


def _call(name: str, *arguments: Any) -> Any:
    """Call the driver, and return its result if it has one."""
    try:
        status, *results = getattr(driver, name)(*arguments)
    except RuntimeError:
        raise EngineError("the cuda engine needs an NVIDIA GPU, and found no driver") from None
    if int(status):
        raise EngineError(f"the cuda engine cannot run: {name} answered {status.name}")
    return results[0] if results else None


@contextlib.contextmanager
def _entered(context: Any) -> Iterator[None]:
    """Work in our context, and leave the thread's own as it was for any other library."""
    _call("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        _call("cuCtxPopCurrent")


class Memory:
    """An allocation on the device, which is freed with this object."""

    def __init__(self, context: Any, size: int) -> None:
        self.pointer = _call("cuMemAlloc", size)
        weakref.finalize(self, _free, context, self.pointer).atexit = False


def _free(context: Any, pointer: Any) -> None:
    # A context that has failed frees nothing.
    with contextlib.suppress(EngineError), _entered(context):
        _call("cuMemFree", pointer)


class DeviceRunner:
    """Runs kernels on the first GPU that CUDA_VISIBLE_DEVICES leaves visible."""

    def __init__(self) -> None:
        self.backend = ptx.gpu_backend()
        _call("cuInit", 0)
        self._context = _call("cuDevicePrimaryCtxRetain", _call("cuDeviceGet", 0))

    def share(self, data: bytes) -> Memory:
        with _entered(self._context):
            memory = Memory(self._context, len(data))
            _call("cuMemcpyHtoD", memory.pointer, data, len(data))
        return memory

    def load(self, program: Program) -> Launch:
        symbol, text = ptx.emit(self.backend, program)
        with _entered(self._context):
            module = _call("cuModuleLoadData", text + b"\0")
            function = _call("cuModuleGetFunction", module, symbol.encode())
        return functools.partial(self._launch, function)

    def _launch(self, function: Any, count: int, size: int, *buffers: bytes | Memory) -> bytes:
        inputs = [b if isinstance(b, Memory) else self.share(b) for b in buffers]
        grid, block = (-(-count // _THREADS_PER_BLOCK), 1, 1), (_THREADS_PER_BLOCK, 1, 1)
        result = bytearray(size)
        with _entered(self._context):
            out = Memory(self._context, size)
            values = (count, *(int(memory.pointer) for memory in (out, *inputs)))
            parameters = values, (ctypes.c_uint, *[ctypes.c_ulonglong] * (len(values) - 1))
            _call("cuLaunchKernel", function, *grid, *block, 0, 0, parameters, 0)
            _call("cuMemcpyDtoH", result, out.pointer, size)  # This waits for the kernel.
        return bytes(result)
