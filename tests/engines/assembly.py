"""Assembly listings, which are kept in the code cache as the engine's own code is."""

import hashlib
import json
import zlib

from sm9.engines import llvm
from sm9.engines.code_cache import CodeCache


def routines_of(kernels):
    return list({r.symbol: r for kernel in kernels for r in kernel.closure()}.values())


def listings(kernels, target, assemble):
    """Return `assemble(routine)` by symbol, for all routines. `target` must fix what that does."""
    routines, cache = routines_of(kernels), CodeCache(llvm.VERSION, repr(target))
    name = hashlib.sha256("".join(routine.module() for routine in routines).encode()).hexdigest()
    if stored := cache.read(name):
        return json.loads(zlib.decompress(stored))
    made = {routine.symbol: assemble(routine) for routine in routines}
    cache.write(name, zlib.compress(json.dumps(made).encode(), 1))
    return made
