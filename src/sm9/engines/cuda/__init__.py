"""The cuda engine: one item a thread, with 32-bit limbs, 8-bit tables and hashing on the device."""

from collections.abc import Sequence
from typing import cast

from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.hash_programs import hash_range, kdf_blocks, text_buffers, words
from sm9.engines.compiler.limbs.words import HalfWords
from sm9.engines.interface import Column
from sm9.engines.lazy_columns import Concatenation, Results, parts_of, streams
from sm9.engines.loader import Buffer, Loader
from sm9.engines.native import WIDTHS
from sm9.engines.native.bulk import BulkKernels
from sm9.engines.native.jit import HostLoader
from sm9.engines.native.levels import scalar_backend
from sm9.engines.native.symmetric import NativeSymmetric
from sm9.primitives.hashing import Prefix

_HASHING_THRESHOLD = 256
_LONGEST_TEXT = 1024
"""Each block hashes its input anew, so longer messages and key streams stay on the host."""


class CudaEngine(NativeSymmetric, CompiledEngine):
    def __init__(self, loader: Loader) -> None:
        # Tables and lines are long serial chains, which one CPU core builds sooner than one thread.
        builder = CompiledEngine("cuda", HostLoader(scalar_backend()), WIDTHS)
        super().__init__("cuda", loader, dict.fromkeys(WIDTHS, 8), builder)
        self.bulk = BulkKernels()  # Ciphers, MACs and the other hashes run on the host.
        self.shortest_run = _HASHING_THRESHOLD  # Fewer items are not worth a launch of their own.

    def concatenate(self, *columns: Column) -> Column:
        return Concatenation(columns)

    def _hash_blocks(self, blocks: int, column: Column) -> Results:
        """Return the first `blocks` KDF blocks of each item, reading each part where it lies."""
        parts = parts_of(column)
        buffers: list[Buffer] = [words([blocks])]
        for part in parts:
            if isinstance(part, Results) and part.loader is self.loader:
                buffers += words(range(0, part.size * len(part) + 1, part.size)), part.buffer
            else:
                buffers += text_buffers(part)
        out = self.kernel(kdf_blocks, len(parts)).results(*buffers, count=blocks * len(column))
        return Results(self.loader, cast(Results, out).buffer, 32 * blocks, len(column))

    def hash_to_scalar(self, prefixes: Sequence[Prefix], suffixes: Column) -> Column:
        texts = cast("Column", prefixes)
        is_worthwhile = len(texts) >= _HASHING_THRESHOLD and set(map(type, texts)) == {bytes}
        if not is_worthwhile or max(map(len, texts)) > 1 + _LONGEST_TEXT:
            return super().hash_to_scalar(prefixes, suffixes)
        blocks = self._hash_blocks(2, Concatenation([texts, suffixes]))
        return self.kernel(hash_range).run(blocks)

    def kdf(self, inputs: Column, lengths: Sequence[int]) -> Column:
        if len(inputs) < _HASHING_THRESHOLD or not 0 < (longest := max(lengths)) <= _LONGEST_TEXT:
            return super().kdf(inputs, lengths)
        return streams(bytes(self._hash_blocks(-(-longest // 32), inputs).buffer), lengths)


def gpu_backend() -> Backend:
    return Backend("half-words", HalfWords, gpu=True)


def create() -> CudaEngine:
    # Only a real device needs NVIDIA's bindings. The tests run the rest on the CPU.
    from sm9.engines.cuda.device import DeviceLoader

    return CudaEngine(DeviceLoader(gpu_backend()))
