"""The cuda engine: one item a thread, with 32-bit limbs, 8-bit tables and hashing on the device."""

import itertools
from collections.abc import Sequence
from typing import cast

from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.hash_programs import hash_range, kdf_blocks, kdf_buffers
from sm9.engines.compiler.limbs.words import HalfWords
from sm9.engines.interface import Column
from sm9.engines.loader import Loader
from sm9.engines.native import WIDTHS
from sm9.engines.native.bulk import BulkKernels
from sm9.engines.native.jit import HostLoader
from sm9.engines.native.levels import scalar_backend
from sm9.engines.native.symmetric import NativeSymmetric
from sm9.primitives.hashing import Prefix

_HASHING_THRESHOLD = 256
_LONGEST_KEY = 1024  # Each block hashes its input anew, so long key streams stay on the host.


class CudaEngine(NativeSymmetric, CompiledEngine):
    def __init__(self, loader: Loader) -> None:
        # Tables and lines are long serial chains, which one CPU core builds sooner than one thread.
        builder = CompiledEngine("cuda", HostLoader(scalar_backend()), WIDTHS)
        super().__init__("cuda", loader, dict.fromkeys(WIDTHS, 8), builder)
        self.bulk = BulkKernels()  # Ciphers, MACs and the other hashes run on the host.
        self.shortest_run = _HASHING_THRESHOLD  # Fewer items are not worth a launch of their own.

    def _hash_blocks(self, blocks: int, *parts: Column) -> bytes:
        """Return the first `blocks` KDF blocks of each item's parts, all joined."""
        count = len(parts[0]) * blocks
        return self.kernel(kdf_blocks).joined(*kdf_buffers(blocks, *parts), count=count)

    def hash_to_scalar(self, prefixes: Sequence[Prefix], suffixes: Column) -> Column:
        if len(prefixes) < _HASHING_THRESHOLD or set(map(type, prefixes)) != {bytes}:
            return super().hash_to_scalar(prefixes, suffixes)
        blocks = self._hash_blocks(2, cast("Column", prefixes), suffixes)
        return self.kernel(hash_range)([blocks], count=len(prefixes))

    def kdf(self, inputs: Column, lengths: Sequence[int]) -> Column:
        if len(inputs) < _HASHING_THRESHOLD or max(lengths) > _LONGEST_KEY:
            return super().kdf(inputs, lengths)
        blocks = -(-max(lengths) // 32)
        streams = self._hash_blocks(blocks, inputs)
        starts = itertools.count(0, 32 * blocks)
        return [streams[start : start + length] for start, length in zip(starts, lengths)]


def gpu_backend() -> Backend:
    return Backend("half-words", HalfWords, gpu=True)


def create() -> CudaEngine:
    # Only a real device needs NVIDIA's bindings. The tests run the rest on the CPU.
    from sm9.engines.cuda.device import DeviceLoader

    return CudaEngine(DeviceLoader(gpu_backend()))
