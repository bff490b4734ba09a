"""Finds what a type checker takes a name for, where the running program has no such name.

These are the names under `if TYPE_CHECKING:`. A module is often imported there because it is slow
to load or would close a cycle, so its source is read instead. It is imported only for an
`IntEnum`, whose members a column needs.
"""

import ast
import builtins
import contextlib
import dis
import enum
import functools
import importlib
import importlib.machinery
import importlib.util
import linecache
import re
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

from . import kinds

_WELL_KNOWN: dict[str, Any] = {
    **{name: getattr(typing, name) for name in ("Annotated", "Final", "Optional", "Union")},
    **{
        name: getattr(kinds, name)
        for name in ("Entity", "f32", "i8", "i16", "i32", "u8", "u16", "u32", "u64")
    },
}


class _AbsorbsEverything(type):
    """Makes a class its own attribute, item and result, so that any annotation can use it."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, item: object) -> Any:
        return cls

    def __call__(cls, *arguments: object, **keywords: object) -> Any:
        return cls


class Unknown(metaclass=_AbsorbsEverything):
    """Stands for a name that cannot be found, such as the `B` of `list[B]`."""


class _GuessesWellKnownNames(_AbsorbsEverything):
    def __getattr__(cls, name: str) -> Any:
        return _WELL_KNOWN.get(name) or super().__getattr__(name)


class _UnknownModule(metaclass=_GuessesWellKnownNames):
    """Stands for the `ecs` of `ecs.u8`, where there is no source to say what it is."""


class SourceModule:
    """A module's names as attributes, whether or not it has run the statements that bind them."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Any:
        variables = getattr(sys.modules.get(self._name), "__dict__", {})
        if name in variables:
            return variables[name]
        if self._name in ("typing", "typing_extensions"):
            return getattr(typing, name, Unknown)
        found = self.find_in_source(name)
        if found is Unknown and _find_spec(f"{self._name}.{name}"):
            return SourceModule(f"{self._name}.{name}")
        return getattr(builtins, name, Unknown) if found is Unknown else found

    def find_in_source(self, name: str) -> Any:
        """What the module's source binds to the name, or `Unknown`."""
        for statement in _statements(_source_of(self._name)):
            # What a program never runs may be anything, even a name defined by itself.
            with contextlib.suppress(Exception):
                if (found := self._bound_by(statement, name)) is not Unknown:
                    return found
        return Unknown

    def _bound_by(self, statement: Any, name: str) -> Any:
        """What one statement binds to the name, or `Unknown`."""
        match statement:
            case ast.Import(names=aliases):
                for alias in aliases:
                    if name == (alias.asname or alias.name.partition(".")[0]):
                        return SourceModule(alias.name if alias.asname else name)
            case ast.ImportFrom(names=aliases, module=source, level=level):
                for alias in aliases:
                    if name == (alias.asname or alias.name):
                        return self.find_imported(source, level, alias.name)
                    if alias.name == "*":
                        return self.find_imported(source, level, name)
            case (
                ast.Assign(targets=[ast.Name(id=target)], value=value)
                | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
            ) if target == name:
                return self._evaluate(value)
            case ast.ClassDef(name=target, bases=bases) if target == name:
                ancestors = [cls for base in bases for cls in self._evaluate(base).__mro__]
                if enum.IntEnum in ancestors:
                    return getattr(importlib.import_module(self._name), name)
            case _ if type(statement).__name__ == "TypeAlias" and statement.name.id == name:
                return self._make_alias(statement)
        return Unknown

    def _make_alias(self, statement: Any) -> Any:
        """The alias that a `type` statement would make."""
        parameters: dict[str, Any] = {}
        for parameter in statement.type_params:
            options = {}
            if default := getattr(parameter, "default_value", None):
                options["default"] = self._evaluate(default, parameters)
            parameters[parameter.name] = typing.TypeVar(parameter.name, **options)
        value = self._evaluate(statement.value, parameters)
        # An alias belongs to the module that makes it, where its quoted names are sought.
        names = {
            "__name__": self._name,
            "TypeAliasType": vars(typing)["TypeAliasType"],
            "name": statement.name.id,
            "value": value,
            "parameters": tuple(parameters.values()),
        }
        make = eval("lambda: TypeAliasType(name, value, type_params=parameters)", names)
        return make()

    def find_quoted_in_alias(self, name: str) -> Any:
        """Find a name that an imported alias quotes, as `Optional["Entity"]` quotes `Entity`."""
        variables = getattr(sys.modules.get(self._name), "__dict__", {})
        for statement in _statements(_source_of(self._name)):
            if isinstance(statement, ast.ImportFrom):
                for alias in statement.names:
                    value = variables.get(alias.asname or alias.name)
                    is_alias = isinstance(value, str) or typing.get_origin(value)
                    if is_alias and name in re.findall(r"\w+", repr(value)):
                        return self.find_imported(statement.module, statement.level, name)
        return Unknown

    def find_imported(self, source: str | None, level: int, name: str) -> Any:
        """What `from source import name` would give here. `level` counts the leading dots."""
        spec = _find_spec(self._name) if level else None
        package = spec.parent if spec else None
        source = importlib.util.resolve_name("." * level + (source or ""), package)
        return (
            SourceModule(f"{source}.{name}") if source == self._name else SourceModule(source)[name]
        )

    def _evaluate(self, expression: ast.expr, given: dict[str, Any] | None = None) -> Any:
        given = given or {}
        used = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
        names = {name: given[name] if name in given else self[name] for name in used}
        return eval(ast.unparse(expression), names)


def _find_spec(name: str) -> importlib.machinery.ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, this does not import the module's parents."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent = name.rpartition(".")[0]
    if not parent:
        return importlib.util.find_spec(name)
    folders = getattr(_find_spec(parent), "submodule_search_locations", None)
    return importlib.machinery.PathFinder.find_spec(name, folders) if folders else None


def _source_of(module: str) -> str:
    variables = getattr(sys.modules.get(module), "__dict__", {})
    path = variables.get("__file__") or getattr(_find_spec(module), "origin", None) or ""
    return "".join(linecache.getlines(path, variables))


@functools.lru_cache(maxsize=8)
def _statements(source: str) -> list[ast.AST]:
    """A module's top-level statements in order, with those under `if`, `try` and `with`."""

    def flattened(node: ast.AST) -> Iterator[ast.AST]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.If | ast.Try | ast.With):
                yield from flattened(child)
            else:
                yield child

    try:
        return list(flattened(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []


def _find_in_bytecode(code: types.CodeType, name: str, module: SourceModule) -> Any:
    """Find what compiled code imports as `name`. A notebook's cell or `python -c` has no source."""
    instructions = [
        instruction
        for instruction in dis.get_instructions(code)
        if instruction.opname != "EXTENDED_ARG"
    ]
    for position, instruction in enumerate(instructions):
        if not instruction.opname.startswith("STORE_") or instruction.argval != name:
            continue
        if instructions[position - 1].opname in ("IMPORT_NAME", "IMPORT_FROM"):
            start = position - 1
            while instructions[start].opname != "IMPORT_NAME":
                start -= 1
            # The two instructions before an import load its arguments.
            level = instructions[start - 2].argval
            members = instructions[start - 1].argval
            source = instructions[start].argval
            if members is not None:
                return module.find_imported(source, level, instructions[position - 1].argval)
            return SourceModule(source.partition(".")[0] if start == position - 1 else source)
    return Unknown


def find(name: str, module_name: str, codes: tuple[types.CodeType, ...]) -> Any:
    """What a name means in a module, to the code that declared something there."""
    module = SourceModule(module_name)
    for code in codes:
        with contextlib.suppress(ImportError):
            if (found := _find_in_bytecode(code, name, module)) is not Unknown:
                return found
    found = module.find_in_source(name)
    if found is Unknown:
        found = module.find_quoted_in_alias(name)
    is_bound = any(name in (*code.co_names, *code.co_varnames) for code in codes)
    if found is Unknown and not is_bound and not _source_of(module_name):
        # An earlier cell of a notebook may have held the import.
        return _WELL_KNOWN.get(name, _UnknownModule)
    return found


def alias_from_source(alias: Any) -> Any:
    """A `type` statement's alias, made again with the names that its value lacks at run time."""
    return SourceModule(alias.__module__).find_in_source(alias.__name__)
