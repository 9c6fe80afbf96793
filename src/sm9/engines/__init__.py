"""The engines that do the arithmetic, and the choice between them."""

import importlib
import os
from typing import TYPE_CHECKING

from sm9.errors import EngineError

if TYPE_CHECKING:
    from sm9.engines.interface import Engine

ENGINE_NAMES = ("gmp", "native", "cuda")

_loaded: dict[str, "Engine"] = {}
_chosen: str | None = None


def as_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"an engine's name must be a str, not {type(name).__name__}")
    if name not in ENGINE_NAMES:
        raise EngineError(f"unknown engine {name!r}; choose from {', '.join(ENGINE_NAMES)}")
    return name


def is_loaded(name: str) -> bool:
    return name in _loaded


def load_engine(name: str) -> "Engine":
    """Return the engine of this name, or raise EngineError. There is no fallback."""
    if as_name(name) not in _loaded:
        try:
            _loaded.setdefault(name, importlib.import_module(f"sm9.engines.{name}").create())
        except ModuleNotFoundError as error:
            raise EngineError(
                f"the {name} engine needs the package {error.name}: install sm9 with its "
                f'"{name}" extra, as in pip install ".[{name}]"'
            ) from None
        except (ImportError, OSError) as error:
            raise EngineError(f"a package of the {name} engine is broken: {error}") from error
    return _loaded[name]


def use_engine(name: str) -> str:
    """Run every later operation of this process on "gmp", "native" or "cuda".

    "auto" returns to the default: gmp for single calls, and a free choice for batches. This
    overrides the environment variable SM9_ENGINE, and returns the previous setting. It raises
    EngineError if the engine cannot run here, and the setting then stays as it was.
    """
    global _chosen
    if name != "auto":
        load_engine(name)
    previous, _chosen = chosen_name() or "auto", name
    return previous


def chosen_name() -> str | None:
    """Return the engine that the user asked for by name, if any. SM9_ENGINE is read once."""
    global _chosen
    if _chosen is None:
        _chosen = os.environ.get("SM9_ENGINE", "")
    return None if _chosen in ("", "auto") else _chosen


def current() -> "Engine":
    name = chosen_name() or "gmp"
    return _loaded.get(name) or load_engine(name)
