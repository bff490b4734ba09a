"""Finds the attributes that instances have besides their fields."""

import functools
from collections.abc import Collection
from itertools import repeat
from typing import Any

from ..._core import with_other_attribute_count
from ..._schema import class_fields


def besides_fields(cls: Any, instances: list[Any]) -> set[str]:
    """The names in the instances' dictionaries that are no fields. Each field must be readable.

    Asking for a dictionary is slow, so it is left out for an instance that has just as many
    attributes as it is known to have.
    """
    if not cls.__dictoffset__ or not instances:
        return set()
    fields = class_fields.field_names(cls) or ()
    common: list[str] = []
    if _keeps_every_field_in_dictionary(cls):
        unusual = with_other_attribute_count(instances, len(fields))
        if len(unusual) == len(instances):
            common = [name for name in vars(instances[0]) if _is_on_all(cls, name, instances)]
        if common:
            unusual = with_other_attribute_count(instances, len(fields) + len(common))
        instances = unusual
    return set(common).union(*map(vars, instances)).difference(fields)


def has_any_besides_fields(cls: Any, instances: list[Any]) -> bool:
    """What `__post_init__` sets is on every instance, so the first often settles it."""
    return bool(besides_fields(cls, instances[:1]) or besides_fields(cls, instances))


def _is_on_all(cls: Any, name: str, instances: list[Any]) -> bool:
    """Whether each instance has an attribute of its own by this name, which is no field."""
    if name in (class_fields.field_names(cls) or ()) or hasattr(cls, name):
        return False
    return all(map(hasattr, instances, repeat(name)))


@functools.lru_cache(maxsize=1024)
def _keeps_every_field_in_dictionary(cls: Any) -> bool:
    """Whether it is a plain class, on which no field is left to a descriptor or a default."""
    is_plain = cls.__new__ is object.__new__ and not class_fields.slot_names(cls)
    if not is_plain or hasattr(cls, "__getattr__"):
        return False
    mentioned = _names_mentioned(cls.__init__)
    return all(
        name in mentioned and not hasattr(type(getattr(cls, name)), "__set__")
        for name in class_fields.field_names(cls) or ()
        if hasattr(cls, name)
    )


def _names_mentioned(function: Any) -> Collection[Any]:
    """A frozen class's `__init__` sets its attributes by names that are constants."""
    code = getattr(function, "__code__", None)
    return (*code.co_names, *code.co_consts) if code else ()
