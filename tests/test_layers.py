"""Imports run one way: each part of the source uses only the parts listed after it."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# A module belongs to the longest name here that it starts with. So the first line holds the
# package's `__init__.py`, and any module that nobody has given a place, which none may import.
PYTHON_LAYERS = [
    "ecsreact",
    "ecsreact._inspector",
    "ecsreact._persistence.journals",
    "ecsreact._persistence.replication",
    "ecsreact._persistence.checks",
    "ecsreact._world",
    "ecsreact._checkpoints",
    "ecsreact._persistence.saving",
    "ecsreact._persistence.formats",
    "ecsreact._kernels",
    "ecsreact._systems",
    "ecsreact._watching",
    "ecsreact._display",
    "ecsreact._data",
    "ecsreact._schema",
    "ecsreact._core",
    "ecsreact._checks",
    "ecsreact._warnings",
    "ecsreact._errors",
]
RUST_LAYERS = [
    "crate",
    "crate.bindings",
    "crate.bindings.kernels",
    "crate.bindings.entity_set",
    "crate.bindings.watchers",
    "crate.bindings.calls",
    "crate.bindings.model",
    "crate.bindings.convert",
    "crate.bindings.vector",
    "crate.bindings.deep",
    "crate.bindings.snapshot",
    "crate.bindings.runtime",
    "crate.world",
    "crate.observers",
    "crate.views",
    "crate.tracking",
    "crate.query",
    "crate.storage",
    "crate.stack",
    "crate.shortcuts",
]


def place_of(name, layers):
    """Return the index of the layer that holds a module, or an item in one."""
    holders = [layer for layer in layers if f"{name}.".startswith(f"{layer}.")]
    return layers.index(max(holders, key=len))


def upward(module, imports, layers):
    """Return those of a module's imports that come from a layer above its own."""
    return [name for name in imports if place_of(name, layers) < place_of(module, layers)]


def nodes_that_run(node):
    """Walk a syntax tree, functions included, but not what only type checkers read."""
    yield node
    if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
        children = node.orelse
    else:
        children = ast.iter_child_nodes(node)
    for child in children:
        yield from nodes_that_run(child)


def python_imports(source, package):
    """Return the full name of all that a module of `package` imports from the library."""
    names = []
    for node in nodes_that_run(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{origin}.{alias.name}" for alias in node.names]
    return [name for name in names if name.partition(".")[0] == "ecsreact"]


def without_braces(source):
    """Spell each `a::{b, c}` out as `a::b, a::c`, the innermost first."""

    def spell_out(group):
        items = [item.strip() for item in group["items"].split(",")]
        return ", ".join(group["prefix"] + item for item in items if item)

    count = 1
    while count:
        source, count = re.subn(r"\b(?P<prefix>(\w+::)+)\{(?P<items>[^{}]*)\}", spell_out, source)
    return source


def rust_imports(source, module):
    """Return the full name of each `crate::` and `super::` path in the source of `module`."""
    code = without_braces(re.sub(r"//.*", "", source))
    names = []
    for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", code):
        parts = path.split("::")
        if parts[0] == "super":
            steps_up = parts.count("super")
            parts = module.split(".")[:-steps_up] + parts[steps_up:]
        names.append(".".join(parts))
    return names


def test_the_python_package_imports_one_way():
    files = sorted((ROOT / "python" / "ecsreact").rglob("*.py"))
    assert files
    faults = []
    for file in files:
        parts = file.relative_to(ROOT / "python").with_suffix("").parts
        module = ".".join(parts)
        imports = python_imports(file.read_text(encoding="utf-8"), ".".join(parts[:-1]))
        faults += [f"{module} imports {name}" for name in upward(module, imports, PYTHON_LAYERS)]
    assert not faults, "\n".join(faults)


def test_the_rust_crate_imports_one_way():
    files = sorted((ROOT / "src").rglob("*.rs"))
    assert files
    faults = []
    for file in files:
        parts = file.relative_to(ROOT / "src").with_suffix("").parts
        module = ".".join(["crate", *parts]).removesuffix(".mod").removesuffix(".lib")
        imports = rust_imports(file.read_text(encoding="utf-8"), module)
        faults += [f"{module} uses {name}" for name in upward(module, imports, RUST_LAYERS)]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from .._world import World", ["ecsreact._world.World"]),
        ("from .. import _errors, _display", ["ecsreact._display"]),
        ("import numpy, ecsreact", ["ecsreact"]),
        ("def late():\n    from .._systems import clock", ["ecsreact._systems.clock"]),
        ("if TYPE_CHECKING:\n    from .._world import World", []),
        ("from .cells import cell\nfrom .._schema import kinds", []),
    ],
)
def test_an_upward_import_is_found_in_python(source, expected):
    imports = python_imports(source, "ecsreact._data")
    assert upward("ecsreact._data.arrays", imports, PYTHON_LAYERS) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("use crate::world::World;", ["crate.world.World"]),
        ("use crate::{storage::{Row, Kind},\n  views::{History}};", ["crate.views.History"]),
        ("fn late() { super::super::world::tick() }", ["crate.world.tick"]),
        ("// See crate::world.\nuse super::Filter;\nuse crate::storage::Row;", []),
    ],
)
def test_an_upward_path_is_found_in_rust(source, expected):
    imports = rust_imports(source, "crate.query.condition")
    assert upward("crate.query.condition", imports, RUST_LAYERS) == expected
