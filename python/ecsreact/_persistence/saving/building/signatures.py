"""Reads from annotations what a constructor or a `decode=` takes, and what a value may be."""

import dataclasses
import functools
import inspect
import types
import typing
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple, NotRequired, Required, TypeVar

from ...._checks import signature_of
from ...._core import Instance
from ...._schema import generics, kinds
from ...._schema.annotations import AnnotationScope, resolve
from ...._schema.id_places import Places
from ...._schema.layout import layout_of
from ...._schema.type_checking_names import Unknown

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Fields(NamedTuple):
    """What a table may give to a class."""

    annotations: dict[str, Any]
    required: list[str]


def alternatives_of(annotation: Any, scope: AnnotationScope) -> Iterator[Any]:
    """The members of a union, or else the annotation alone. Only `u8` and its like stay wrapped."""
    annotation = resolve(annotation, scope, lenient=True)
    origin = typing.get_origin(annotation)
    parts = typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        for part in parts:
            yield from alternatives_of(part, scope)
    elif origin in (Required, NotRequired) or repr(origin).endswith(".ReadOnly"):
        yield from alternatives_of(parts[0], scope)
    elif isinstance(annotation, TypeVar):
        for part in annotation.__constraints__ or [annotation.__bound__ or Any]:
            yield from alternatives_of(part, scope)
    elif isinstance(annotation, dataclasses.InitVar):
        yield from alternatives_of(annotation.type, scope)
    elif annotation is typing.LiteralString:
        yield str
    else:
        yield types.NoneType if annotation is None else annotation


def fields_of(cls: Any, type_arguments: tuple[Any, ...]) -> Fields:
    """The keys of a `TypedDict`, or the parameters of a class that has named fields."""
    annotations, required = (_keys if issubclass(cls, dict) else _parameters)(cls)
    return Fields(generics.specialised(annotations, cls, type_arguments), required)


@functools.lru_cache(maxsize=1024)
def _keys(cls: Any) -> Fields:
    hints = Places(cls).hints(cls)
    # `__required_keys__` misses what a postponed annotation says.
    required = [
        key
        for key, hint in hints.items()
        if typing.get_origin(hint) is Required
        or (key in cls.__required_keys__ and typing.get_origin(hint) is not NotRequired)
    ]
    return Fields(hints, required)


@functools.lru_cache(maxsize=1024)
def _parameters(cls: Any) -> Fields:
    hints = _field_annotations(cls)
    declared = getattr(cls, "__dataclass_fields__", {})
    scope = vars(cls).get("__ecs_scope__") or AnnotationScope(cls.__module__)
    fields = Fields({}, [])
    for name, parameter in _signature(cls).parameters.items():
        if parameter.kind not in _BY_NAME:
            continue
        annotation = hints.get(name, Any)
        # An `__init__` that the program wrote may take other values than the fields hold.
        as_declared = (parameter.empty, getattr(declared.get(name), "type", None))
        if dataclasses.is_dataclass(cls) and parameter.annotation not in as_declared:
            annotation = resolve(parameter.annotation, scope, lenient=True)
        if parameter.default is None:
            annotation = typing.Optional[annotation]  # noqa: UP045
        elif parameter.default is parameter.empty:
            fields.required.append(name)
        fields.annotations[name] = annotation
    return fields


def _field_annotations(cls: Any) -> dict[str, Any]:
    """By the name that the constructor has for each."""
    hints = Places(cls).hints(cls)
    for attribute in getattr(cls, "__attrs_attrs__", ()):
        hints[attribute.alias] = hints[attribute.name]
    if issubclass(cls, Instance):
        layout = layout_of(cls)
        for field in layout.fields:
            is_int = field.kind is kinds.INT64
            hints[field.name] = (
                Annotated[int, kinds.Stored("int64")] if is_int else field.annotation
            )
        hints |= {vector.name: vector.cls for vector in layout.vectors}
    return hints


def _signature(function: Any) -> inspect.Signature:
    if isinstance(function, type) and dataclasses.is_dataclass(function):
        # A metaclass or a native `__new__` may hide the parameters of the class itself.
        return signature_of(types.MethodType(function.__init__, function))
    return signature_of(function)


def taken_by(decode: Callable[[Any], Any]) -> Any:
    """The annotation of what a `decode=` is given, or `Any` if it does not say."""
    try:
        first = next(iter(_signature(decode).parameters.values()))
    except (ValueError, StopIteration):
        return Any  # It is a built-in with no signature.
    if first.annotation is first.empty:
        return Any
    scope = AnnotationScope(getattr(decode, "__module__", None) or "builtins")
    annotation = resolve(first.annotation, scope, lenient=True)
    return Any if annotation is Unknown else annotation
