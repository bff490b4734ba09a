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


class _Anything(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, item: object) -> Any:
        return cls

    def __call__(cls, *arguments: object, **keywords: object) -> Any:
        return cls


class Unknown(metaclass=_Anything):
    """Stands for a name that cannot be found, such as the `B` of `list[B]`."""


class _Guessed(_Anything):
    def __getattr__(cls, name: str) -> Any:
        return _WELL_KNOWN.get(name) or super().__getattr__(name)


class _UnknownModule(metaclass=_Guessed):
    """Stands for the `ecs` of `ecs.u8`, where there is no source to say what it is."""


class Module:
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
        found = self._from_source(name)
        if found is Unknown and _find_spec(f"{self._name}.{name}"):
            return Module(f"{self._name}.{name}")
        return getattr(builtins, name, Unknown) if found is Unknown else found

    def _from_source(self, name: str) -> Any:
        for statement in _statements(_source_of(self._name)):
            # What a program never runs may be anything, even a name defined by itself.
            with contextlib.suppress(Exception):
                if (found := self._bound_by(statement, name)) is not Unknown:
                    return found
        return Unknown

    def _bound_by(self, statement: Any, name: str) -> Any:
        match statement:
            case ast.Import(names=aliases):
                for alias in aliases:
                    if name == (alias.asname or alias.name.partition(".")[0]):
                        return Module(alias.name if alias.asname else name)
            case ast.ImportFrom(names=aliases, module=source, level=level):
                for alias in aliases:
                    if name == (alias.asname or alias.name):
                        return self._imported(source, level, alias.name)
                    if alias.name == "*":
                        return self._imported(source, level, name)
            case (
                ast.Assign(targets=[ast.Name(id=target)], value=value)
                | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
            ) if target == name:
                return self._evaluate(value)
            case ast.ClassDef(name=target, bases=bases) if target == name:
                ancestors = [own for base in bases for own in self._evaluate(base).__mro__]
                if enum.IntEnum in ancestors:
                    return getattr(importlib.import_module(self._name), name)
            case _ if type(statement).__name__ == "TypeAlias" and statement.name.id == name:
                names = [parameter.name for parameter in statement.type_params]
                variables = {own: typing.TypeVar(own) for own in names}
                value = self._evaluate(statement.value, variables)
                # An alias belongs to the module that makes it, where its quoted names are sought.
                make = eval("lambda kind, *a, **k: kind(*a, **k)", {"__name__": self._name})
                kind = vars(typing)["TypeAliasType"]
                return make(kind, name, value, type_params=tuple(variables.values()))
        return Unknown

    def _quoted_in_alias(self, name: str) -> Any:
        """After `from units import Owner`, the `Entity` of its `Optional["Entity"]`."""
        variables = getattr(sys.modules.get(self._name), "__dict__", {})
        for statement in _statements(_source_of(self._name)):
            if isinstance(statement, ast.ImportFrom):
                for alias in statement.names:
                    value = variables.get(alias.asname or alias.name)
                    is_alias = isinstance(value, str) or typing.get_origin(value)
                    if is_alias and name in re.findall(r"\w+", repr(value)):
                        return self._imported(statement.module, statement.level, name)
        return Unknown

    def _imported(self, source: str | None, level: int, name: str) -> Any:
        spec = _find_spec(self._name) if level else None
        package = spec.parent if spec else None
        source = importlib.util.resolve_name("." * level + (source or ""), package)
        return Module(f"{source}.{name}") if source == self._name else Module(source)[name]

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
    """Those that bind a module's own names, in order."""

    def within(node: ast.AST) -> Iterator[ast.AST]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.If | ast.Try | ast.With):
                yield from within(child)
            else:
                yield child

    try:
        return list(within(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []


def _imported_by(code: types.CodeType, name: str, module: Module) -> Any:
    """Reads compiled code, which is all there is of a notebook's cell or of `python -c`."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if not step.opname.startswith("STORE_") or step.argval != name:
            continue
        if steps[at - 1].opname in ("IMPORT_NAME", "IMPORT_FROM"):
            start = max(own for own in range(at) if steps[own].opname == "IMPORT_NAME")
            level, members, source = (own.argval for own in steps[start - 2 : start + 1])
            if members is not None:
                return module._imported(source, level, steps[at - 1].argval)
            return Module(source.partition(".")[0] if start == at - 1 else source)
    return Unknown


def find(name: str, module_name: str, codes: tuple[types.CodeType, ...]) -> Any:
    """What a name means in a module, to the code that declared something there."""
    module = Module(module_name)
    for code in codes:
        with contextlib.suppress(ImportError):
            if (found := _imported_by(code, name, module)) is not Unknown:
                return found
    found = module._from_source(name)
    if found is Unknown:
        found = module._quoted_in_alias(name)
    is_bound = any(name in (*code.co_names, *code.co_varnames) for code in codes)
    if found is Unknown and not is_bound and not _source_of(module_name):
        # An earlier cell of a notebook may have held the import.
        return _WELL_KNOWN.get(name, _UnknownModule)
    return found


def alias_from_source(alias: Any) -> Any:
    """A `type` statement's alias, made again with the names that its value lacks at run time."""
    return Module(alias.__module__)._from_source(alias.__name__)
