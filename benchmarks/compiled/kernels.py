"""Timed chains of SM2 field and point operations, and FBPSW's steps, as machine code.

`sm2_engine(variant)` is a whole engine, for multiples and signatures; `chain` times what is too
short to call by itself. Points are bare bytes and scalars 32 bytes, as everywhere in an engine.
"""

import functools
from collections.abc import Callable

from benchmarks.compiled.qiao_limbs import with_qiao_reduction
from sm9.curves.multiplication import multiply_secret
from sm9.curves.parameters import SM2
from sm9.engines import compile_thread
from sm9.engines.columns import Column
from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler import programs
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.groups import traced
from sm9.engines.compiler.kernels import KernelSpec, Program, cpu_kernel
from sm9.engines.elements import RECODING
from sm9.engines.loader import Kernel
from sm9.engines.native import levels
from sm9.engines.native.jit import HostLoader

VARIANTS = ("montgomery", "qiao", "portable", "lanes")
"""What ships; the same with Qiao's reduction; without assembly; and four vector lanes."""

CHAIN_LENGTH = 512


class _Loader(HostLoader):
    """Caches a kernel under the hash of its code, as the library's source does not fix these."""

    @compile_thread.exclusive
    def compile(self, program):
        kernel = cpu_kernel(self.backend, program)
        return self.linker.fetch(f"{self.backend.name} {kernel.symbol}", lambda: kernel)


@functools.cache
def sm2_engine(variant: str) -> CompiledEngine:
    level = levels.supported(levels.LEVELS)[0]
    backend = levels.scalar_backend(level)
    if variant == "qiao":
        backend = Backend("qiao", functools.partial(with_qiao_reduction, backend.limbs))
    others = {"portable": levels.PORTABLE, "lanes": levels.LANES_4}
    return CompiledEngine(variant, _Loader(others.get(variant, backend), level))


@functools.cache
@compile_thread.exclusive
def _kernel(variant: str, make: Callable[..., KernelSpec], *settings) -> Callable[..., Column]:
    engine = sm2_engine(variant)
    return Kernel(engine, engine.loader, Program(make, settings)).run


def _chain(backend: Backend, operation: str, length: int) -> KernelSpec:
    def body(out, point):
        group = traced(backend, SM2)
        entry = x, y = group.decode(point)
        if operation == "multiply":
            for _ in range(length):
                x = x * y % SM2.p
            group.encode(out, (x, y))
            return
        total = group.double(group.lift(entry))
        for _ in range(length):
            total = group.add(total, entry) if operation == "add" else group.double(total)
        group.encode(out, group.normalise([total])[0])

    return KernelSpec(64, [64], body)


def chain(variant: str, operation: str, length: int = CHAIN_LENGTH) -> Callable[..., Column]:
    """Return a function of a list of points that repeats one operation `length` times on each.

    From P = (x, y), "multiply" gives (x·y^length, y), "add" gives [length + 2]P, and "double"
    gives [2^(length + 1)]P. A chain of length 0 times the fixed cost. Lanes take four at once.
    """
    return _kernel(variant, _chain, operation, length)


def _half_digits(k):
    # Signed windows spell odd numbers, here k | 1; the kernel takes P off again for an even k.
    bits = ((k | 1) + (2**128 - 1)) >> 1
    return [bits >> start & 15 for start in range(0, 128, 4)]


def _half(backend: Backend) -> KernelSpec:
    def body(out, point, scalar, even):
        group = traced(backend, SM2)
        entry, digits = group.decode(point), programs.recode(backend, "half", _half_digits, scalar)
        total = multiply_secret(group, entry, RECODING[SM2], digits)
        less = group.add_complete(total, group.negate(entry))
        total = group.field.if_zero(group.field.decode(even), total, less)
        group.encode(out, group.normalise([total])[0])

    return KernelSpec(64, [64, 32, 32], body)


def multiply_half(point: bytes, k: int) -> bytes:
    """Return [k]P for k below 2¹²⁸, in half the doublings of a whole multiple."""
    scalars = ([value.to_bytes(32, "big")] for value in (k, 1 - k % 2))
    return _kernel("montgomery", _half)([point], *scalars)[0]


def shift_half(point: bytes) -> bytes:
    """Return [2¹²⁸]P."""
    return chain("montgomery", "double", 127)([point])[0]


def add(point: bytes, other: bytes) -> bytes:
    return sm2_engine("montgomery").add(SM2, [point], [other])[0]
