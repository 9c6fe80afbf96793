"""The compiled engine as a GPU wants it: 8-bit tables, and hashing on the device."""

import itertools
import operator
from array import array
from collections.abc import Sequence
from typing import Any

from sm9.curves.parameters import G1, G2, SM2
from sm9.engines import load_engine
from sm9.engines.compiled import CompiledEngine, Kernel, Runner
from sm9.engines.compiler.hash_programs import hash_range, kdf_blocks
from sm9.engines.interface import GT, Column
from sm9.primitives.hashing import Prefix

_HASHING_PAYS = 256
_LONGEST_KEY = 1024  # Each block hashes its input anew, so long key streams stay on the host.


class CudaEngine(CompiledEngine):
    def __init__(self, runner: Runner) -> None:
        # Tables and lines are long serial chains, which one CPU core builds sooner than one thread.
        super().__init__("cuda", runner, dict.fromkeys((G1, G2, GT, SM2), 8), load_engine("native"))
        self.shortest_run = _HASHING_PAYS  # Fewer items are not worth a launch of their own.

    def hash_blocks(self, kernel: Kernel, inputs: Column, blocks: int) -> bytes:
        """Return the first `blocks` KDF blocks of each non-empty input, all joined."""
        directory = array("Q", [blocks, 0])
        directory.extend(itertools.accumulate(map(len, inputs)))
        return b"".join(kernel(directory.tobytes(), b"".join(inputs), count=len(inputs) * blocks))

    def hash_to_scalar(self, prefixes: Sequence[Prefix], suffixes: Column) -> Column:
        if len(prefixes) < _HASHING_PAYS or set(map(type, prefixes)) != {bytes}:
            return super().hash_to_scalar(prefixes, suffixes)
        inputs: list[Any] = list(map(operator.add, prefixes, suffixes))
        blocks = self.hash_blocks(self.kernel(kdf_blocks), inputs, 2)
        return self.kernel(hash_range)([blocks], count=len(inputs))

    def kdf(self, inputs: Column, lengths: Sequence[int]) -> Column:
        if len(inputs) < _HASHING_PAYS or max(lengths) > _LONGEST_KEY:
            return super().kdf(inputs, lengths)
        blocks = -(-max(lengths) // 32)
        streams = self.hash_blocks(self.kernel(kdf_blocks), inputs, blocks)
        starts = itertools.count(0, 32 * blocks)
        return [streams[start : start + length] for start, length in zip(starts, lengths)]
