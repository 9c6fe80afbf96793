"""LLVM's code generator, through llvmlite."""

import atexit
import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

from llvmlite import binding

from sm9.errors import EngineError

VERSION = ".".join(map(str, binding.llvm_version_info))
if binding.llvm_version_info < (22,):
    raise EngineError(f"compiled engines need llvmlite 0.48 or later; this one has LLVM {VERSION}")

_LOCK = threading.RLock()
# A child would inherit a lock that nobody releases, and exiting tears LLVM down under a thread
# that is inside it. So both wait for a compile to end.
atexit.register(_LOCK.acquire)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire,
        after_in_parent=_LOCK.release,
        after_in_child=_LOCK.release,
    )


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Trace, compile or link, which only one thread may do at a time."""
    with _LOCK:
        try:
            yield
        except RuntimeError as error:
            raise EngineError(f"LLVM {VERSION} failed: {error}") from error


@functools.cache
def target_machine(triple: str, cpu: str, features: str = "", jit: bool = False) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    target = binding.Target.from_triple(triple)
    model = "jitdefault" if jit else "default"
    return target.create_target_machine(cpu, features, opt=2, codemodel=model, jit=jit)


def parse(text: str, machine: Any) -> Any:
    """Return a checked module for a machine.

    No optimiser runs on it. The tracer has already removed what is redundant, and passes that
    rewrite masks into branches are best kept away from secrets.
    """
    module = binding.parse_assembly(text)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    return module
