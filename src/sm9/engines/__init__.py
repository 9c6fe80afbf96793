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
    return _loaded[name]


def use_engine(name: str) -> None:
    """Run every later operation of this process on "gmp", "native" or "cuda".

    This overrides the environment variable SM9_ENGINE. Raises EngineError if the engine cannot
    run here; the choice then stays as it was.
    """
    global _chosen
    load_engine(name)
    _chosen = name


def chosen_name() -> str | None:
    """Return the engine that the user asked for by name, if any. SM9_ENGINE is read once."""
    global _chosen
    if _chosen is None:
        _chosen = os.environ.get("SM9_ENGINE", "")
    return _chosen or None


def current() -> "Engine":
    name = chosen_name() or "gmp"
    return _loaded.get(name) or load_engine(name)
