import ast
import importlib

import pytest

import sm9
from tests.support import ROOT

PACKAGE = ROOT / "src" / "sm9"

# A module may import its own layer and those after it.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"service"},
    {"batch", "groups", "sm2", "sm3", "sm4"},
    {"envelope"},
    {"keys"},
    {"protocols"},
    {"formats"},
    {"engines"},
    {"pairing"},
    {"curves"},
    {"fields"},
    {"primitives", "periods"},
    {"arguments"},
    {"errors", "forks", "limits"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("owner", sorted(DEPTH))
def test_imports_point_down(owner):
    paths = [*PACKAGE.glob(f"{owner}.py"), *PACKAGE.glob(f"{owner}/**/*.py")]
    names = {name for path in paths for name in imported(path) if name.split(".")[0] == "sm9"}
    # Anything else in `sm9` is the public interface, which only front ends may use.
    depths = {name: DEPTH.get([*name.split("."), ""][1], DEPTH["service"]) for name in names}
    assert paths
    assert [name for name, depth in depths.items() if depth < DEPTH[owner]] == []


def test_every_module_has_a_layer():
    found = {path.stem for path in PACKAGE.iterdir()} - {"__init__", "__pycache__", "py"}
    assert found == set(DEPTH)


@pytest.mark.parametrize(
    "name", ["sm9", "sm9.batch", "sm9.groups", "sm9.sm2", "sm9.sm3", "sm9.sm4"]
)
def test_every_public_name_exists_and_is_in_the_reference(name):
    module, reference = importlib.import_module(name), (ROOT / "docs/api.md").read_text("utf-8")
    assert all(hasattr(module, public) for public in module.__all__)
    assert [public for public in module.__all__ if public not in reference] == []


def test_every_public_attribute_of_a_class_is_in_the_reference():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    values = [getattr(m, name) for m in (sm9, sm9.groups, sm9.sm2) for name in m.__all__]
    classes = [v for v in values if isinstance(v, type) and not issubclass(v, Exception)]
    names = {name for cls in classes for name in dir(cls) if not name.startswith("_")}
    assert [
        name for name in names if f"{name}(" not in reference and f"{name}`" not in reference
    ] == []
