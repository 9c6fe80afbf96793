import ast
import functools
import graphlib
import importlib
import re
from collections import Counter, defaultdict

import pytest

import sm9
from tests.support import ROOT

PACKAGE = ROOT / "src" / "sm9"

# A module may import its own layer and those after it.
LAYERS = [
    {"__main__", "_pyinstaller"},
    {"cli"},
    {"service"},
    {"joint", "trace"},  # But the joint centre's commands are part of the command line.
    {"centre"},
    {"groups", "sm2", "sm3", "sm4"},
    {"envelope"},
    {"batch"},
    {"keys"},
    {"protocols"},
    {"formats"},
    {"engines"},
    {"pairing"},
    {"curves"},
    {"fields"},
    {"primitives", "periods"},
    {"arguments"},
    {"choices", "disk", "errors", "limits"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


@functools.cache
def nodes(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def imported(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("owner", sorted(DEPTH))
def test_imports_point_down(owner):
    paths = [*PACKAGE.glob(f"{owner}.py"), *PACKAGE.glob(f"{owner}/**/*.py")]
    paths = [path for path in paths if not path.is_relative_to(PACKAGE / "joint/commands")]
    names = {name for path in paths for name in imported(path) if name.split(".")[0] == "sm9"}
    # Anything else in `sm9` is the public interface, which only applications may use.
    depths = {name: DEPTH.get([*name.split("."), ""][1], DEPTH["centre"]) for name in names}
    assert paths
    assert [name for name, depth in depths.items() if depth < DEPTH[owner]] == []


def test_every_module_has_a_layer():
    found = {path.stem for path in PACKAGE.iterdir()} - {"__init__", "__pycache__", "py"}
    assert found == set(DEPTH)


@pytest.mark.parametrize(
    "name", ["sm9", "sm9.batch", "sm9.groups", "sm9.joint", "sm9.sm2", "sm9.sm3", "sm9.sm4"]
)
def test_every_public_name_exists_and_is_in_the_reference(name):
    module, reference = importlib.import_module(name), (ROOT / "docs/api.md").read_text("utf-8")
    assert all(hasattr(module, public) for public in module.__all__)
    assert [public for public in module.__all__ if public not in reference] == []


def test_every_public_attribute_of_a_class_is_in_the_reference():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    values = [getattr(m, name) for m in (sm9, sm9.groups, sm9.joint, sm9.sm2) for name in m.__all__]
    classes = [v for v in values if isinstance(v, type) and not issubclass(v, Exception | tuple)]
    names = {name for cls in classes for name in dir(cls) if not name.startswith("_")}
    assert [
        name for name in names if f"{name}(" not in reference and f"{name}`" not in reference
    ] == []


MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def test_no_modules_import_each_other_in_a_circle():
    # The root only names the public interface.
    graph = {module: imported_modules(module) - {"sm9"} for module in MODULES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def imported_modules(module):
    """Return the modules of sm9 that a module imports."""
    names = {name for name in imported(MODULES[module]) if name.split(".")[0] == "sm9"}
    return {name if name in MODULES else name.rpartition(".")[0] for name in names}


APPLICATIONS = {"centre", "cli", "joint", "service", "trace"}


def top_of(module):
    return [*module.split("."), ""][1]


@functools.cache
def offered_by(module):
    imports = [node for node in nodes(MODULES[module]) if isinstance(node, ast.ImportFrom)]
    return {alias.asname or alias.name for node in imports for alias in node.names}


def opened_by(module):
    """Yield the modules of sm9 that this one imports, or the front doors that offer them."""
    for node in nodes(MODULES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom) and node.module in MODULES:
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                is_root = node.module == "sm9"
                is_offered = not is_root and alias.name in offered_by(node.module)
                yield inner if inner in MODULES and not is_offered else node.module


def test_applications_import_few_library_modules_and_only_front_doors():
    used = {
        name
        for module in MODULES
        if top_of(module) in APPLICATIONS
        for name in opened_by(module)
        if top_of(name) not in APPLICATIONS
    }
    assert [name for name in used if name.count(".") > 1] == []
    assert 10 < len(used) <= 20


def test_applications_use_each_other_only_through_front_doors():
    inner = {
        name
        for module in MODULES
        for name in opened_by(module)
        if top_of(name) in APPLICATIONS - {top_of(module)} and name.count(".") > 1
    }
    # `sm9 serve` puts the service together, and the joint centre has commands of its own.
    bridges = {name for name in inner if top_of(name) != "service"}
    assert bridges == {"sm9.cli.toolkit", "sm9.joint.commands.files"}


def test_only_its_commands_tie_the_joint_centre_to_the_command_line():
    for module in MODULES:
        if top_of(module) == "joint" and not module.startswith("sm9.joint.commands"):
            used = imported(MODULES[module])
            assert not any(name.startswith(("click", "sm9.joint.commands")) for name in used)


def test_no_python_is_generated_at_run_time():
    calls = [n for module in MODULES for n in nodes(MODULES[module]) if isinstance(n, ast.Call)]
    assert not {"exec", "eval"} & {getattr(call.func, "id", None) for call in calls}


def test_no_type_name_is_defined_twice():
    statements = [n for m in MODULES for n in nodes(MODULES[m])[0].body]
    assigned = [getattr(n.targets[0], "id", "") for n in statements if isinstance(n, ast.Assign)]
    names = [n.name for n in statements if isinstance(n, ast.ClassDef)]
    names += [name for name in assigned if re.match("[A-Z][a-z]", name)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_no_test_module_imports_another():
    names = {name for path in (ROOT / "tests").rglob("*.py") for name in imported(path)}
    assert [name for name in names if re.match(r"tests\..*\.?\btest_", name)] == []


def test_the_centre_s_public_names_are_in_its_manual():
    manual = (ROOT / "docs/key-centre.md").read_text("utf-8")
    names = [*sm9.centre.__all__, *vars(sm9.centre.DenyList), *vars(sm9.centre.AuditLog)]
    assert [name for name in names if not name.startswith("_") and name not in manual] == []


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def package_of(module):
    return module if MODULES[module].name == "__init__.py" else module.rpartition(".")[0]


def test_no_package_uses_the_underscore_names_of_another():
    own = defaultdict(lambda: {"_replace", "_asdict", "_fields", "_make", "_exit"})  # Python's
    used, taken = [], []
    for module in MODULES:
        package = package_of(module)
        for node in nodes(MODULES[module]):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                own[package].add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                own[package].add(node.id)
            elif isinstance(node, ast.Attribute) and is_private(node.attr):
                if getattr(node.value, "id", None) in ("self", "cls"):
                    own[package].add(node.attr)
                else:
                    used.append((package, module, node.attr))
            elif isinstance(node, ast.ImportFrom) and node.module in MODULES:
                foreign = package_of(node.module) != package
                taken += [(module, a.name) for a in node.names if foreign and is_private(a.name)]
    assert (
        taken + [(module, name) for package, module, name in used if name not in own[package]] == []
    )


def test_any_is_only_where_values_are_symbolic_or_a_library_has_no_types():
    symbolic = (
        "sm9.fields",
        "sm9.curves",
        "sm9.pairing",
        "sm9.engines.compiler",
    )
    # These hold values of llvmlite, marshal, ctypes and NVIDIA's bindings, or values whose types
    # differ from one operation to the next.
    untyped = (
        "sm9.protocols.columns",
        "sm9.keys.adapter",
        "sm9.keys.sessions",
        "sm9.engines.llvm",
        "sm9.engines.code_cache",
        "sm9.engines.native.jit",
        "sm9.engines.cuda.device",
        "sm9.service.http.connection",  # Options of asyncio that differ between Python versions.
    )
    users = [m for m, path in MODULES.items() if "typing.Any" in imported(path)]
    assert [
        module
        for module in users
        if module not in untyped and not f"{module}.".startswith(tuple(f"{s}." for s in symbolic))
    ] == []


def test_a_protocol_knows_no_engine():
    engines = tuple(f"sm9.engines.{name}" for name in ("gmp", "native", "cuda", "compile"))
    protocols = [path for module, path in MODULES.items() if module.startswith("sm9.protocols")]
    assert protocols
    assert [name for path in protocols for name in imported(path) if name.startswith(engines)] == []


def test_a_protocol_gives_no_hints_about_formats():
    for module, path in MODULES.items():
        if module.startswith(("sm9.protocols.sm9.", "sm9.protocols.sm2.")):
            assert not any("refusals" in name for name in imported(path)), module


def test_the_library_imports_only_the_compiled_engines_late():
    late = {
        (module, ast.unparse(node))
        for module in MODULES
        if not module.startswith("sm9.cli")
        for function in nodes(MODULES[module])
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom) and "llvmlite" not in ast.unparse(node)
    }
    assert sorted(found for found in late if "cuda" not in found[1]) == [
        ("sm9.engines", "from sm9.engines import native"),
    ]
    by_name = {module for module, path in MODULES.items() if "importlib" in imported(path)}
    assert by_name == {"sm9", "sm9.cli.command"}
