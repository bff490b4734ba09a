"""Lets `cloudpickle` send a component or event class to a process that cannot import it.

`cloudpickle` makes a blank class, or finds the one that it has met before. It unpickles the
attributes in the order of their names, and then assigns each. Any of them may hold an instance, so
every class has an attribute that comes first, whose unpickling gives the blank class its fields.
"""

import copyreg
import dataclasses
from typing import Any

from .. import _core
from . import layout as _layout

KEY = "(parcel)"
"""The name of that attribute, which sorts before every identifier."""

CONSTRUCTION = ("__new__", "__init__", "__post_init__", "__setattr__")
"""The methods that decide whether calling a class does more than store its arguments."""

_DECLARATION = ("__dataclass_fields__", "__dataclass_params__", "__ecs_scope__")


class Parcel:
    """Carries the declaration of the class that holds it."""

    def __init__(self, body: dict[str, Any]) -> None:
        self.is_blank = body.keys() <= {"__module__", "__orig_bases__"}
        """Whether the class may yet be given fields."""
        self._delivered: dict[str, Any] = {}

    def __set_name__(self, cls: type, name: str) -> None:
        self._cls: Any = cls

    def __reduce__(self) -> tuple[Any, ...]:
        cls, self.is_blank = self._cls, False
        is_abstract = bool(cls.__abstractmethods__)
        layout = _layout.describe(cls, lenient=True) if is_abstract else _layout.layout_of(cls)
        names = (*_DECLARATION, *CONSTRUCTION, "__ecs_plain__")
        attributes = {name: vars(cls)[name] for name in names if name in vars(cls)}
        return _unpack, (layout, is_abstract), (layout, attributes)

    def __setstate__(self, state: tuple[_layout.Layout, dict[str, Any]]) -> None:
        layout, attributes = state
        if self.is_blank:
            _mend_fields(attributes["__dataclass_fields__"], layout)
        for name, value in attributes.items():
            if self.is_blank or name not in _DECLARATION:
                type.__setattr__(self._cls, name, value)
        if not attributes["__ecs_plain__"]:
            _core.use_python_constructor(self._cls)
        self.is_blank, self._delivered = False, attributes

    def has_delivered(self, name: str, value: object) -> bool:
        """Whether this is `cloudpickle` assigning what has been seen to already."""
        return name in self._delivered and self._delivered[name] is value


def _unpack(layout: _layout.Layout, is_abstract: bool) -> Parcel:
    parcel: Parcel = vars(layout.cls)[KEY]
    if parcel.is_blank:
        for field in layout.fields:
            _core.add_field(layout.cls, field.name)
        if not is_abstract:
            _layout.keep_schema(layout)
    return parcel


def _mend_fields(fields: dict[str, Any], layout: _layout.Layout) -> None:
    """For subclasses: `MISSING` arrives as a copy, and postponed names mean nothing here."""
    for field in fields.values():
        for option in ("default", "default_factory"):
            if type(getattr(field, option)) is type(dataclasses.MISSING):
                setattr(field, option, dataclasses.MISSING)
    for own in layout.fields:
        fields[own.name].type = own.annotation


copyreg.pickle(_core.Schema, lambda schema: (_layout.schema_of, (schema.layout.cls,)))
