"""The named fields of dataclasses, attrs classes, msgspec Structs and named tuples."""

import dataclasses
import functools
from collections.abc import Callable
from types import MemberDescriptorType
from typing import Any

import msgspec

Default = Callable[[Any], Any]
"""Makes a field's default value for an instance that is being built."""


def is_named_tuple(cls: Any) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


@functools.lru_cache(maxsize=1024)
def field_names(cls: Any) -> tuple[str, ...] | None:
    """A class's fields in order, or `None` for a class of another sort."""
    if is_named_tuple(cls):
        return tuple(cls._fields)
    if issubclass(cls, msgspec.Struct):
        return tuple(cls.__struct_fields__)
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    if hasattr(cls, "__attrs_attrs__"):
        return tuple(field.name for field in cls.__attrs_attrs__)
    return None


def slot_names(cls: type) -> list[str]:
    """The attributes that `__slots__` declares, in the class and its bases."""
    return [
        name
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, slot in vars(base).items()
        if type(slot) is MemberDescriptorType
    ]


def defaults(cls: Any) -> dict[str, Default]:
    """The fields that have a default."""
    if is_named_tuple(cls):
        return {name: _constant(value) for name, value in cls._field_defaults.items()}
    if issubclass(cls, msgspec.Struct):
        return _declared_defaults(msgspec.structs.fields(cls), msgspec.NODEFAULT)
    if dataclasses.is_dataclass(cls):
        return _declared_defaults(dataclasses.fields(cls), dataclasses.MISSING)
    # The class was made by attrs, so attrs is installed.
    import attr

    return {
        field.name: _attrs_default(field.default)
        for field in cls.__attrs_attrs__
        if field.default is not attr.NOTHING
    }


def _declared_defaults(fields: Any, missing: object) -> dict[str, Default]:
    found = {}
    for field in fields:
        if field.default_factory is not missing:
            found[field.name] = _made_by(field.default_factory)
        elif field.default is not missing:
            found[field.name] = _constant(field.default)
    return found


def _attrs_default(default: Any) -> Default:
    if not hasattr(default, "takes_self"):
        return _constant(default)
    factory: Callable[..., Any] = default.factory
    return factory if default.takes_self else _made_by(factory)


def _constant(value: Any) -> Default:
    return lambda instance: value


def _made_by(factory: Callable[[], Any]) -> Default:
    return lambda instance: factory()


def has_init_variables(cls: Any) -> bool:
    """Whether it is a dataclass with an `InitVar`, which its instances do not keep."""
    fields = getattr(cls, "__dataclass_fields__", {}).values()
    return any(field._field_type.name == "_FIELD_INITVAR" for field in fields)
