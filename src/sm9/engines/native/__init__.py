"""The native engine: the library's formulas, compiled for this CPU on first use.

It starts on the CPU's best feature level. If a kernel cannot be compiled there, or fails its
known-answer test, the whole engine moves down to the first level where that kernel passes.
"""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from sm9.engines import code_cache
from sm9.engines.compile_thread import exclusive
from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler.kernels import Program
from sm9.engines.compiler.programs import with_widths_of
from sm9.engines.interface import Engine
from sm9.engines.loader import Kernel
from sm9.engines.native import bulk
from sm9.engines.native.bulk import BulkKernels
from sm9.engines.native.jit import HostLoader
from sm9.engines.native.levels import BULK_LEVELS, IFMA, LEVELS, Ladder, Level, supported

_LANES_THRESHOLD = 8  # The fewest items for which a batch uses lanes.


def _loaders(level: Level) -> list[HostLoader]:
    """Return a level's loaders for single calls and for batches."""
    return [HostLoader(backend, level) for backend in (level.single, level.batches or level.single)]


class _Proxy(CompiledEngine):
    """Stands for one level's engine, which a fallback replaces. Keys keep their tables under it."""

    def __init__(self, loader: HostLoader, owner: "NativeEngine") -> None:
        self._owner, self.bulk = owner, owner.bulk
        self._adopt(CompiledEngine("native", loader))

    def _adopt(self, form: CompiledEngine) -> None:
        super().__init__(form.name, form.loader)
        self._form = form

    @exclusive
    def _load(self, program: Program) -> Kernel:
        owner = self._owner
        load = functools.partial(owner._load_on, self, program)
        kernel = owner._ladder.descend(load, owner.level)
        self.kernels.update(self._form.kernels)
        return kernel


class NativeEngine(_Proxy):
    bulk: BulkKernels

    def __init__(self, levels: Sequence[Level]) -> None:
        """`levels` are those that it may run on, best first."""
        single, batches = _loaders(levels[0])
        self.bulk = BulkKernels(supported(BULK_LEVELS))
        super().__init__(single, self)
        self._batches = _Proxy(batches, self) if levels[0].batches else self
        self._ladder, self.level = Ladder(levels), levels[0]

    def for_batch(self, count: int) -> Engine:
        return self._batches if count >= _LANES_THRESHOLD else self

    def _load_on(self, proxy: _Proxy, program: Program, level: Level) -> Kernel:
        """Load a proxy's kernel on a level. If that succeeds, the whole engine moves there."""
        if level is self.level:
            return proxy._form._load(program)
        single, batches = (CompiledEngine("native", loader) for loader in _loaders(level))
        kernel = (single if proxy is self else batches)._load(program)
        self.level = level
        self._batches._adopt(batches)
        self._adopt(single)
        return kernel

    def fill_cache(self, all_cpus: bool) -> tuple[Path, list[str]]:
        """Cache the kernels loaded so far, and all for bulk data, for this level or for all.

        Return the cache's folder and the levels' names.
        """
        levels = LEVELS if all_cpus else [self.level]
        for level in levels:
            for loader, proxy in zip(_loaders(level), (self, self._batches)):
                for kernel in list(proxy.kernels.values()):
                    loader.compile(with_widths_of(loader.backend, kernel.program))
        bulk_levels = BULK_LEVELS if all_cpus else self.bulk.levels[:1]
        for bulk_level in bulk_levels:
            for name in bulk.PROGRAMS:
                bulk.compile(bulk_level, name)
        return code_cache.folder(), [x.name for x in levels] + [x.name for x in bulk_levels]


def create() -> NativeEngine:
    allows_ifma = os.environ.get("SM9_IFMA") != "0"
    return NativeEngine([level for level in supported(LEVELS) if allows_ifma or level is not IFMA])
