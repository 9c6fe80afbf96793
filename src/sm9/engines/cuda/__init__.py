"""The cuda engine: one item a thread, with 32-bit limbs, 8-bit tables and hashing on the device."""

import functools
from collections.abc import Sequence
from typing import TypeGuard, cast

from sm9.engines.columns import Column, split_streams, words
from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.limbs.words import HalfWords
from sm9.engines.compiler.sm3_programs import LONGEST_GPU_INPUT, hash_parts, text_buffers
from sm9.engines.cuda.columns import Concatenation, LazyKernel, Results, is_held_by
from sm9.engines.loader import Buffer, Loader
from sm9.engines.native.bulk import BulkKernels
from sm9.engines.native.jit import HostLoader
from sm9.engines.native.levels import BULK_LEVELS, LEVELS, scalar_backend, supported
from sm9.primitives.hashing import Prefix

_HASHING_THRESHOLD = 256  # Fewer inputs are hashed on the host.
_LONGEST_STREAM = 1024  # Every item gets a key stream as long as the longest.

GPU = Backend("half-words", HalfWords, widths=(8, 8), gpu=True)


class CudaEngine(CompiledEngine):
    _kernel_type = LazyKernel

    def __init__(self, loader: Loader) -> None:
        # Tables and lines are long serial chains, which one CPU core builds sooner than one thread.
        level = supported(LEVELS)[0]
        builder = CompiledEngine("cuda", HostLoader(scalar_backend(level), level))
        super().__init__("cuda", loader, builder)
        # Ciphers, MACs and the other hashes run on the host.
        self.bulk = BulkKernels(supported(BULK_LEVELS))
        self.shortest_run = _HASHING_THRESHOLD  # Fewer items are not worth a launch of their own.

    def concatenate(self, *columns: Column) -> Column:
        return Concatenation(*columns)

    def _hash_on_device(self, inputs: Column, blocks: int, scalars: bool) -> Buffer | None:
        """Return what `hash_parts` writes, or None if the inputs are too few or too long."""
        if (count := len(inputs)) < _HASHING_THRESHOLD:
            return None
        parts, longest = Concatenation(inputs).parts, 0
        buffers: list[Buffer] = [words([blocks, scalars])]
        for part in parts:
            if is_held_by(part, self.loader):
                buffers += words(range(0, len(part.buffer) + 1, part.size)), part.buffer
                longest += part.size
            else:
                buffers += text_buffers(part)
                longest += max(map(len, part))
        if longest > LONGEST_GPU_INPUT:
            return None
        size = 32 * count * (1 if scalars else blocks)
        return self.kernels[hash_parts, len(parts)].launch(count, size, buffers)

    def hash_to_scalar(self, prefixes: Sequence[Prefix], suffixes: Column) -> Column:
        if set(map(type, prefixes)) == {bytes}:
            inputs = Concatenation(cast("Column", prefixes), suffixes)
            if out := self._hash_on_device(inputs, 2, scalars=True):
                return Results(self.loader, out, 32)
        return super().hash_to_scalar(prefixes, suffixes)

    def kdf(self, inputs: Column, lengths: Sequence[int]) -> Column:
        longest = max(lengths, default=0)
        blocks = -(-longest // 32)
        if 0 < longest <= _LONGEST_STREAM and (out := self._hash_on_device(inputs, blocks, False)):
            return split_streams(bytes(out), lengths)
        return super().kdf(inputs, lengths)


def create() -> CudaEngine:
    # Only a real device needs NVIDIA's bindings. The tests run the rest on the CPU.
    from sm9.engines.cuda.device import DeviceLoader

    return CudaEngine(DeviceLoader(GPU))
