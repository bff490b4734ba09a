"""Reads how a field is stored from its annotation."""

import builtins
import enum
import re
import sys
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Final, ForwardRef, NewType, Union

from ._numbers import Entity, Stored

_NATIVE: Final = {float: "float64", int: "int64", bool: "bool"}


class _Lenient(dict[str, Any]):
    """Gives `Any` for names that exist only for a type checker, such as the `B` of `list[B]`."""

    def __missing__(self, name: str) -> Any:
        return getattr(builtins, name, _Unknown)


class _Anything(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, item: object) -> Any:
        return cls


class _Unknown(metaclass=_Anything): ...


def resolve(annotation: Any, owner: type, scope: Mapping[str, Any], *, lenient: bool) -> Any:
    """Evaluate what is postponed. Unless `lenient`, a name not yet defined raises `NameError`."""
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    names = {**module, **scope, owner.__name__: owner}
    for name, value in vars(owner).items():
        if isinstance(value, type):
            names[name] = value
    holder = types.SimpleNamespace(__annotations__={"field": annotation})
    try:
        return typing.get_type_hints(holder, names, names, include_extras=True)["field"]
    except NameError:
        if not lenient:
            raise
    except (TypeError, AttributeError, SyntaxError):
        # Only a type checker can read it, so it is not one of the native types.
        return Any
    text = annotation.__forward_arg__ if isinstance(annotation, ForwardRef) else annotation
    try:
        return eval(text, {}, _Lenient(names)) if isinstance(text, str) else Any
    except (NameError, TypeError, AttributeError):
        return Any


def names_in(annotations: Iterable[Any], frame: types.FrameType) -> dict[str, Any]:
    """What the annotations name among the variables of the code that declares them."""
    named = set(re.findall(r"\w+", repr(list(annotations))))
    visible = {**frame.f_globals, **frame.f_locals}
    return {name: visible[name] for name in named & visible.keys()}


def is_postponed(annotation: Any) -> bool:
    return isinstance(annotation, str | ForwardRef) or any(
        map(is_postponed, typing.get_args(annotation))
    )


def unwrap(annotation: Any) -> Any:
    """The annotation without the wrappers that do not bear on its storage."""
    while True:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is Final or (
            origin is Annotated and not any(isinstance(note, Stored) for note in arguments)
        ):
            annotation = arguments[0]
        elif isinstance(annotation, NewType) and annotation is not Entity:
            annotation = annotation.__supertype__
        elif type(annotation).__name__ == "TypeAliasType":
            annotation = annotation.__value__
        else:
            return annotation


def optional_part(annotation: Any) -> Any:
    """The `X` of `X | None`, or else `None`."""
    if typing.get_origin(annotation) in (Union, types.UnionType):
        others = [part for part in typing.get_args(annotation) if part is not types.NoneType]
        if len(others) == 1:
            return unwrap(others[0])
    return None


def storage_of(annotation: Any) -> str:
    """A NumPy type's name, or `enum`, `entity` or `entity?`, for an unwrapped annotation."""
    if typing.get_origin(annotation) is Annotated:
        return next(n.dtype for n in typing.get_args(annotation) if isinstance(n, Stored))
    if annotation is Entity:
        return "entity"
    if optional_part(annotation) is Entity:
        return "entity?"
    if not isinstance(annotation, type):
        return "object"
    if issubclass(annotation, enum.IntEnum):
        fits = len(annotation) > 0 and all(-(2**63) <= member < 2**63 for member in annotation)
        return "enum" if fits else "object"
    return _NATIVE.get(annotation, "object")
