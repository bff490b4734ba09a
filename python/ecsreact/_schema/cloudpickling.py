"""Lets `cloudpickle` send a component or event class to a process that cannot import it.

`cloudpickle` makes a blank class, or finds the one that it has met before. It unpickles the
attributes in the order of their names, and then assigns each. Any of them may hold an instance, so
every class has an attribute that comes first, whose unpickling gives the blank class its fields.
"""

import copyreg
import dataclasses
from typing import Any

from .. import _core
from .layout import Layout, describe, keep_schema, layout_of, schema_of

ATTRIBUTE = "(declaration)"
"""The name of that attribute, which sorts before every identifier."""

CONSTRUCTION_METHODS = ("__new__", "__init__", "__post_init__", "__setattr__")
"""The methods that decide whether calling a class does more than store its arguments."""

_DECLARING_ATTRIBUTES = ("__dataclass_fields__", "__dataclass_params__", "__ecs_scope__")


class PickledDeclaration:
    """Carries the declaration of the class that holds it."""

    def __init__(self, body: dict[str, Any]) -> None:
        self.is_blank = body.keys() <= {"__module__", "__orig_bases__"}
        """Whether the class may yet be given fields."""
        self._restored: dict[str, Any] = {}

    def __set_name__(self, cls: type, name: str) -> None:
        self._cls: Any = cls

    def __reduce__(self) -> tuple[Any, ...]:
        cls = self._cls
        self.is_blank = False
        is_abstract = bool(cls.__abstractmethods__)
        layout = describe(cls, lenient=True) if is_abstract else layout_of(cls)
        names = (*_DECLARING_ATTRIBUTES, *CONSTRUCTION_METHODS, "__ecs_plain__")
        attributes = {name: vars(cls)[name] for name in names if name in vars(cls)}
        return _give_fields, (layout, is_abstract), (layout, attributes)

    def __setstate__(self, state: tuple[Layout, dict[str, Any]]) -> None:
        layout, attributes = state
        if self.is_blank:
            _mend_fields(attributes["__dataclass_fields__"], layout)
        for name, value in attributes.items():
            if self.is_blank or name not in _DECLARING_ATTRIBUTES:
                type.__setattr__(self._cls, name, value)
        if not attributes["__ecs_plain__"]:
            _core.use_python_constructor(self._cls)
        self.is_blank = False
        self._restored = attributes

    def has_restored(self, name: str, value: object) -> bool:
        """Whether this is `cloudpickle` assigning a value that `__setstate__` has set already."""
        return name in self._restored and self._restored[name] is value


def _give_fields(layout: Layout, is_abstract: bool) -> PickledDeclaration:
    """Give a blank class its fields, before any attribute can need an instance of it."""
    declaration: PickledDeclaration = vars(layout.cls)[ATTRIBUTE]
    if declaration.is_blank:
        for name in layout.names:
            _core.add_field(layout.cls, name)
        if not is_abstract:
            keep_schema(layout)
    return declaration


def _mend_fields(fields: dict[str, Any], layout: Layout) -> None:
    """Make unpickled dataclass fields fit to be inherited.

    `MISSING` arrives as a copy, and a postponed annotation means nothing in this process.
    """
    for field in fields.values():
        for option in ("default", "default_factory"):
            if type(getattr(field, option)) is type(dataclasses.MISSING):
                setattr(field, option, dataclasses.MISSING)
    for field in layout.fields:
        if field.vector:
            fields[field.vector.name].type = field.vector.cls
        else:
            fields[field.name].type = field.annotation


copyreg.pickle(_core.Schema, lambda schema: (schema_of, (schema.layout.cls,)))
