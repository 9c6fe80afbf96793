"""The engines that do the arithmetic, and the choice between them.

The packages above import what they need of an engine from this module.
"""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast, get_args

from sm9.choices import EngineName
from sm9.engines.columns import Column, split
from sm9.engines.compile_thread import LOADING
from sm9.engines.elements import GENERATOR, GT, IDENTITY, Base, Fixed, Space, centre, forget_shared
from sm9.engines.gmp.engine import GmpEngine
from sm9.engines.interface import Engine
from sm9.engines.notices import CacheWarning, on_compile, short_process
from sm9.engines.tables import Table
from sm9.errors import EngineError, OutOfDeviceMemory

if TYPE_CHECKING:
    from sm9.engines.native import NativeEngine

T = TypeVar("T")

ENGINE_NAMES = get_args(EngineName)[1:]  # All but "auto".
_loaded: dict[str, Engine] = {}
_chosen: str | None = None
_unusable: dict[str, object] = {}
"""The engines that "auto" has given up on."""


def as_name(name: object) -> str:
    """Return a caller's argument if it names an engine, and otherwise raise."""
    if not isinstance(name, str):
        raise TypeError(f"an engine's name must be a str, not {type(name).__name__}")
    if name not in ENGINE_NAMES:
        raise EngineError(f"unknown engine {name!r}; choose from {', '.join(ENGINE_NAMES)}")
    return name


def _create(name: str) -> Engine:
    """Make an engine. The compiled ones are imported only now, as they need optional packages."""
    if name == "gmp":
        return GmpEngine()
    try:
        with LOADING:
            if name == "native":
                from sm9.engines import native

                return native.create()
            from sm9.engines import cuda

            return cuda.create()
    except ModuleNotFoundError as error:
        raise EngineError(
            f"the {name} engine needs the package {error.name}: install sm9 with its "
            f'"{name}" extra, as in pip install ".[{name}]"'
        ) from error
    except (ImportError, OSError) as error:
        raise EngineError(f"a package of the {name} engine is broken: {error}") from error


def load_engine(name: str) -> Engine:
    """Return the engine of this name, or raise EngineError. There is no fallback."""
    return _loaded.get(as_name(name)) or _loaded.setdefault(name, _create(name))


def use_engine(name: EngineName) -> EngineName:
    """Run every later operation of this process on "gmp", "native" or "cuda".

    "auto" returns to the default: native where that is installed and runs, and else gmp. This
    overrides the environment variable SM9_ENGINE, and returns the previous setting. It raises
    EngineError if the engine cannot run here, and the setting then stays as it was.
    """
    global _chosen
    if name != "auto":
        load_engine(name)
    previous, _chosen = chosen_name() or "auto", name
    return cast(EngineName, previous)


def chosen_name() -> str | None:
    """Return the engine that the user asked for by name, if any. SM9_ENGINE is read once."""
    global _chosen
    _chosen = _chosen or os.environ.get("SM9_ENGINE") or "auto"
    return None if _chosen == "auto" else _chosen


def _give_up(name: str, error: EngineError) -> None:
    if isinstance(error, OutOfDeviceMemory):
        warnings.warn(f"sm9 runs this batch on the CPU: {error}", RuntimeWarning, stacklevel=1)
        return
    is_first = _unusable.setdefault(name, mark := object()) is mark
    if is_first and not (name == "native" and isinstance(error.__cause__, ModuleNotFoundError)):
        instead = "gmp, which is slower and not constant-time" if name == "native" else "the CPU"
        message = f"sm9 cannot use its {name} engine, and runs on {instead}: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


def run(
    work: Callable[..., T], *arguments: object, named: str | None = None, gpu: bool = False
) -> T:
    """Return `work(engine, *arguments)`, on the engine named here or chosen for the process.

    If no engine was named, try cuda (if `gpu` allows it), native and gmp in turn, and stop using
    any that fails. So the work must be safe to repeat.
    """
    name = chosen = named or _chosen or chosen_name() or "auto"
    if chosen == "auto":
        name = "cuda" if gpu and "cuda" not in _unusable else "native"
        name = "gmp" if name in _unusable else name
    try:
        return work(_loaded.get(name) or load_engine(name), *arguments)
    except EngineError as error:
        if name in (chosen, "gmp"):
            raise
        failure = error
    # If gmp fails too, the fault is not this engine's, and so it stays in use.
    result = run(work, *arguments, named="gmp" if name == "native" else "auto")
    _give_up(name, failure)
    return result


def in_g2(point: bytes) -> bool:
    """Say whether 128 bytes are a point of G2, on the engine in use."""
    return run(lambda engine: engine.in_g2(point))


def current() -> Engine:
    """Return the engine that a single call would use."""
    return run(lambda engine: engine)


def current_engine() -> EngineName:
    """Return the name of the engine that a single call would use."""
    return cast(EngineName, current().name)


def fill_cache(all_cpus: bool) -> tuple[Path, list[str]]:
    """Cache the native kernels loaded so far. Return the cache's folder and the levels' names."""
    return cast("NativeEngine", load_engine("native")).fill_cache(all_cpus)
