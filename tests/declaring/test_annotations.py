"""A field is stored in the same way however its annotation is spelt or imported."""

import importlib
import pickle
import sys
import textwrap
import types

import pytest

from ecsreact import CodecRegistry, EcsError, World
from ecsreact._schema.layout import layout_of

needs_type_statement = pytest.mark.skipif(sys.version_info < (3, 12), reason="no type statement")
needs_type_defaults = pytest.mark.skipif(sys.version_info < (3, 13), reason="no type defaults")
needs_deferral = pytest.mark.skipif(sys.version_info < (3, 14), reason="no deferred annotations")
needs_lazy_imports = pytest.mark.skipif(sys.version_info < (3, 15), reason="no lazy imports")

IMPORTS = """
import typing
import ecsreact
import ecsreact as ecs
from typing import Annotated, Final, Optional, Union
from ecsreact import Entity, f32, u8, u8 as byte
from spelt_package import units
from spelt_package.units import Hp, Owner, Side, Sprite, Entity as Creature
import spelt_package.units
"""

UNITS = """
import enum
from typing import NewType, Optional
from ecsreact import u8
import ecsreact

Hp = NewType("Hp", u8)
Owner = Optional[ecsreact.Entity]

class Ordered(enum.IntEnum): ...
class Side(Ordered):
    LEFT = 1

class Sprite: ...
class Entity: ...
"""

SPELLINGS = {
    "u8": "uint8",
    "byte": "uint8",
    "ecsreact.u8": "uint8",
    "ecs.f32": "float32",
    "'u8'": "uint8",
    "Final[float]": "float64",
    "Final['u8']": "uint8",
    "typing.Final[Annotated[f32, 'metres']]": "float32",
    "Annotated[u8, Sprite()]": "uint8",
    "Entity": "entity",
    "Entity | None": "entity?",
    "None | ecs.Entity": "entity?",
    "Optional['Entity']": "entity?",
    "Union[None, Annotated[Entity, 'who']]": "entity?",
    "Annotated[Entity | None, 'who'] | None": "entity?",
    "Hp": "uint8",
    "units.Hp": "uint8",
    "spelt_package.units.Owner": "entity?",
    "Side": "enum",
    "Sprite": "object",
    "Creature | None": "object",
    "list[u8]": "object",
    "u8 | None": "object",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Return a function that runs source as a new module, with or without a file."""
    (tmp_path / "spelt_package").mkdir()
    (tmp_path / "spelt_package/__init__.py").touch()
    (tmp_path / "spelt_package/units.py").write_text(UNITS)
    monkeypatch.syspath_prepend(tmp_path)
    names = iter(range(100))

    def run(source, has_file=True):
        name, source = f"spelt_{next(names)}", textwrap.dedent(source)
        if has_file:
            (tmp_path / f"{name}.py").write_text(source)
            importlib.invalidate_caches()
            return importlib.import_module(name)
        sys.modules[name] = module = types.ModuleType(name)
        exec(source, vars(module))
        return module

    yield run
    for name in [name for name in sys.modules if name.startswith("spelt_")]:
        del sys.modules[name]


def program(annotations, imports=IMPORTS, hidden=False, postponed=True):
    return "\n".join(
        [
            "from __future__ import annotations" if postponed else "",
            "from typing import TYPE_CHECKING",
            "from ecsreact import Component",
            "if TYPE_CHECKING:" if hidden else "if True:",
            textwrap.indent(textwrap.dedent(imports), "    "),
            "class Holder(Component):",
            *(f"    field{at}: {text}" for at, text in enumerate(annotations)),
        ]
    )


def storages(cls):
    return [field.storage for field in layout_of(cls).fields]


@pytest.mark.parametrize("has_file", [True, False])
@pytest.mark.parametrize(("hidden", "postponed"), [(False, False), (False, True), (True, True)])
def test_every_spelling_gives_the_same_column(load, hidden, postponed, has_file):
    module = load(program(SPELLINGS, hidden=hidden, postponed=postponed), has_file)
    assert dict(zip(SPELLINGS, storages(module.Holder), strict=True)) == SPELLINGS


@pytest.mark.parametrize("hidden", [False, True])
def test_a_quoted_part_of_a_union_is_read(load, hidden):
    module = load(program(["'Entity' | None", "Final['Entity' | None]"], hidden=hidden))
    assert storages(module.Holder) == ["entity?", "entity?"]


def test_an_alias_or_a_star_import_may_be_hidden_too(load):
    imports = "from ecsreact import *\nLevel = u16\nMaybe: TypeAlias = 'Entity | None'"
    module = load(program(["i8", "Level", "Maybe"], imports, hidden=True))
    assert storages(module.Holder) == ["int8", "uint16", "entity?"]


def test_a_name_quoted_in_an_imported_alias_is_found_where_it_was_written(load):
    aliases = load(program([], "from ecsreact import Entity\nOwner = 'Entity | None'") + "    pass")
    module = load(program(["Owner"], f"from {aliases.__name__} import Owner"))
    assert storages(module.Holder) == ["entity?"]


def test_a_hidden_module_is_not_run_unless_it_has_the_enum(load):
    imports = IMPORTS + "from not_installed import Thing"
    module = load(program(["Hp", "Sprite | None", "Thing"], imports, hidden=True))
    assert storages(module.Holder) == ["uint8", "object", "object"]
    assert "spelt_package" not in sys.modules


def test_an_earlier_cell_of_a_notebook_may_hide_the_import(load):
    module = load(program(["u8", "ecs.Entity | None", "Thing"], "pass"), has_file=False)
    assert storages(module.Holder) == ["uint8", "entity?", "object"]


def test_one_quoted_name_may_differ_between_modules(load):
    first = load(program(["Optional['Entity']"], postponed=False))
    imports = "from typing import Optional\nclass Entity: ..."
    second = load(program(["Optional['Entity']"], imports, postponed=False))
    assert storages(first.Holder) + storages(second.Holder) == ["entity?", "object"]


def test_names_are_found_in_the_class_and_in_the_functions_around_it(load):
    module = load("""
        from __future__ import annotations
        import enum
        from typing import Final
        import ecsreact

        def outer():
            from ecsreact import u16

            def inner():
                class Holder(ecsreact.Component):
                    Level = ecsreact.i8
                    level: Level = 0
                    count: u16 = 0
                    side: Side = 1
                    size: Final = 1.0

                class Side(enum.IntEnum):
                    LEFT = 1

                return Holder()

            return inner()
    """)
    assert storages(type(module.outer())) == ["int8", "uint16", "enum", "float64"]


ALIASES = {
    "Byte": "uint8",
    "Quoted": "uint8",
    "Opt[Entity]": "entity?",
    "Opt[Opt[Entity]]": "entity?",
    "Opt['Entity'] | None": "entity?",
    "Same[Byte]": "uint8",
    "Second[str, Entity]": "entity?",
    "Opt[str]": "object",
    "Opt": "object",
    "Tree": "object",
}


@pytest.mark.parametrize("postponed", [False, True])
def test_the_aliases_of_typing_extensions_are_expanded(load, postponed):
    pytest.importorskip("typing_extensions")
    imports = """
        from typing_extensions import Optional, TypeAliasType, TypeVar
        from ecsreact import Entity, u8
        T, U = TypeVar("T"), TypeVar("U")
        Byte = TypeAliasType("Byte", u8)
        Quoted = TypeAliasType("Quoted", "u8")
        Opt = TypeAliasType("Opt", Optional[T], type_params=(T,))
        Same = TypeAliasType("Same", T, type_params=(T,))
        Second = TypeAliasType("Second", Opt[U], type_params=(T, U))
        Tree = TypeAliasType("Tree", Optional[list["Tree"]])
    """
    module = load(program(ALIASES, imports, postponed=postponed))
    assert dict(zip(ALIASES, storages(module.Holder), strict=True)) == ALIASES


@needs_type_statement
@pytest.mark.parametrize(("hidden", "postponed"), [(False, False), (False, True), (True, True)])
def test_type_statements_are_expanded(load, hidden, postponed):
    imports = """
        from ecsreact import Entity, u8
        type Byte = u8
        type Quoted = "u8"
        type Opt[T] = T | None
        type Same[T] = T
        type Second[T, U] = Opt[U]
        type Tree = list[Tree] | None
    """
    module = load(program(ALIASES, imports, hidden, postponed))
    assert dict(zip(ALIASES, storages(module.Holder), strict=True)) == ALIASES


@needs_type_statement
def test_a_type_statement_may_use_a_hidden_name(load):
    imports = "if TYPE_CHECKING: from ecsreact import Entity\ntype Owner = Entity | None"
    assert storages(load(program(["Owner"], imports)).Holder) == ["entity?"]
    with pytest.raises(EcsError, match="outside `if TYPE_CHECKING:`"):
        load(program(["Owner"], imports), has_file=False).Holder(None)


@needs_type_defaults
@pytest.mark.parametrize("hidden", [False, True])
def test_a_type_parameter_takes_its_default(load, hidden):
    imports = "from ecsreact import Entity\ntype Opt[T = Entity] = T | None"
    module = load(program(["Opt", "Opt[str]"], imports, hidden))
    assert storages(module.Holder) == ["entity?", "object"]


@needs_deferral
@pytest.mark.parametrize("has_file", [True, False])
def test_a_deferred_annotation_may_use_a_hidden_name(load, has_file):
    module = load(program(SPELLINGS, hidden=True, postponed=False), has_file)
    assert dict(zip(SPELLINGS, storages(module.Holder), strict=True)) == SPELLINGS


@needs_deferral
def test_a_deferred_annotation_may_name_a_later_local(load):
    module = load("""
        import enum
        from typing import Final
        from ecsreact import Component, Entity

        def declare():
            class Holder(Component):
                side: Side
                fixed: Final[Side]
                owner: Owner | None
                either: Entity | Holder

            class Side(enum.IntEnum):
                LEFT = 1

            Owner = Entity
            return Holder
    """)
    assert storages(module.declare()) == ["enum", "enum", "entity?", "object"]


@needs_lazy_imports
@pytest.mark.parametrize("postponed", [False, True])
def test_a_lazy_import_gives_the_same_column(load, postponed):
    imports = textwrap.indent(IMPORTS, "lazy ").replace("lazy import typing", "import typing")
    module = load(program(SPELLINGS, imports, postponed=postponed))
    assert dict(zip(SPELLINGS, storages(module.Holder), strict=True)) == SPELLINGS


@needs_lazy_imports
@pytest.mark.parametrize("postponed", [False, True])
def test_a_lazy_import_may_close_a_cycle(load, tmp_path, postponed):
    (tmp_path / "spelt_cycle.py").write_text(
        "from spelt_0 import Holder\nfrom ecsreact import u8\nLevel = u8"
    )
    module = load(program(["Level"], "lazy from spelt_cycle import Level", postponed=postponed))
    assert storages(module.Holder) == ["uint8"]


@needs_type_statement
@pytest.mark.parametrize("postponed", [False, True])
def test_a_type_parameter_of_the_class_hides_a_global_name(load, postponed):
    source = program(["u8", "Entity"], postponed=postponed).replace("Holder(", "Holder[Entity](")
    assert storages(load(source).Holder) == ["uint8", "object"]


@pytest.mark.parametrize("postponed", [True, pytest.param(False, marks=needs_deferral)])
def test_a_kernel_finds_a_component_that_is_hidden_from_it(load, postponed):
    holder = load(program(["float"])).Holder
    module = load(f"""
        {"from __future__ import annotations" if postponed else ""}
        from typing import TYPE_CHECKING
        from ecsreact import kernel
        if TYPE_CHECKING:
            from {holder.__module__} import Holder as Held

        @kernel
        def double(held: Held | None): held.field0 *= 2
    """)
    world = World()
    entity = world.spawn(holder(2))
    world.query(holder).run(module.double)
    assert world.get(entity, holder) == holder(4)


@pytest.mark.parametrize("way", ["file", "pickle"])
def test_what_was_stored_as_objects_loads_into_native_fields(load, tmp_path, way):
    annotations = ["u8", "Entity | None", "Entity | None", "Final[float]"]
    module = load(program(["object"] * len(annotations)))
    world = World()
    entity = world.spawn(module.Holder(200, None, 7, 3))
    world.save(tmp_path / "old.ecs", CodecRegistry(module.Holder))
    pickled = pickle.dumps(world)
    module.Holder = holder = load(program(annotations, hidden=True)).Holder
    if way == "file":
        loaded = World.load(tmp_path / "old.ecs", CodecRegistry(holder))
    else:
        loaded = pickle.loads(pickled)
    assert loaded.get(entity, holder) == holder(200, None, 7, 3.0)
