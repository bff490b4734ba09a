"""The shapes of classes with named fields, which are matched by name."""

import functools
from collections import deque
from collections.abc import Callable, Iterable
from itertools import repeat
from operator import attrgetter, is_, itemgetter
from typing import Any

import msgspec

from ...._core import Instance
from ...._errors import shown
from ...._schema import class_fields
from ...formats import messagepack, value_forms
from ...formats.messagepack import Buffer
from ...formats.value_forms import Classed, Named
from .. import attribute_names, equality
from .base import Groups, Shape, decode_directly, rows_of
from .containers import TupleShape

Columns = dict[str, list[Any]]


def _exhaust(calls: Iterable[Any]) -> None:
    """Runs a `map` for its effects, which is quicker than a loop in Python."""
    deque(calls, maxlen=0)


class InstanceShape(Shape):
    """What dataclasses, attrs classes, Structs and named tuples share."""

    def __init__(self, cls: type, shapes: dict[str, Shape]) -> None:
        self.cls = cls
        self._shapes = shapes
        self._defaults = class_fields.defaults(cls)
        self._keys = {name: name for name in shapes}
        """What each field is stored under."""
        self.has_other_attributes = bool(class_fields.slot_names(cls) - shapes.keys())
        """Whether an instance that it has written may have had an attribute that is no field."""

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls is not self.cls:
            raise self.misfit(cls)
        forms: list[dict[str, Any]] = [{} for _ in values]
        for name, shape in self._shapes.items():
            column = shape.write(list(map(attrgetter(name), values)))
            _exhaust(map(dict.__setitem__, forms, repeat(self._keys[name]), column))
        if not self.has_other_attributes:
            self.has_other_attributes = attribute_names.has_any_besides_fields(cls, values)
        return forms

    def reads(self, kind: type) -> bool:
        return kind in (dict, Named)

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if not self.reads(kind):
            raise self.misfit(kind)
        if kind is Named:
            forms = [form.fields for form in forms]
        elif kind is not dict:
            forms = list(map(self._by_position, forms))
        names = {key: name for name, key in self._keys.items()}
        values = Groups(forms, map(tuple, forms))
        for keys, alike in values:
            columns = {}
            others = {}
            for key in keys:
                column = list(map(itemgetter(key), alike))
                if key in names:
                    columns[names[key]] = self._shapes[names[key]].read(column)
                else:
                    others[key] = column
            values.put(keys, self._checked(columns, others, len(alike)))
        return values.result()

    def _positions(self) -> list[str]:
        return list(self._keys.values())

    def _by_position(self, items: list[Any]) -> dict[str, Any]:
        if len(items) > len(keys := self._positions()):
            raise ValueError(f"{self.label} has {len(keys)} fields, and {len(items)} were saved")
        return dict(zip(keys, items, strict=False))

    def _checked(self, columns: Columns, others: Columns, count: int) -> list[Any]:
        """The instances, unless a field would be lost. `others` holds forms that have no field."""
        if others:
            raise self._lost(next(iter(others)))
        return self._built(columns, count)

    def _lost(self, key: object) -> ValueError:
        name = key if isinstance(key, str) else shown(key)
        return ValueError(f"it holds {self.label}.{name}, and that class has no such field")

    def _default(self, name: str, instance: Any) -> Any:
        if name not in self._defaults:
            raise ValueError(f"{self.label}.{name} has no saved value and no default")
        return self._defaults[name](instance)

    def _built(self, columns: Columns, count: int) -> list[Any]:
        raise NotImplementedError


class NamedTupleShape(InstanceShape):
    """Version 1 stored it as an array, which is read by position."""

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls in (tuple, list):
            forms = TupleShape(list(self._shapes.values())).write(list(map(tuple, values)))
            return [Classed(cls, form) for form in forms]
        return list(map(Named, super().write_alike(cls, values)))

    def reads(self, kind: type) -> bool:
        return kind in (dict, Named, list, tuple, Classed)

    @functools.cached_property
    def _row_type(self) -> type | None:
        """A Struct that takes exactly this class's fields, if msgspec alone can decode each."""
        if not all(shape.direct for shape in self._shapes.values()):
            return None
        # A named tuple may have a field whose name a Struct cannot use.
        names = {f"field{index}": name for index, name in enumerate(self._shapes)}
        fields = [(alias, self._shapes[name].direct) for alias, name in names.items()]
        return msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)

    def read_column(self, data: Buffer) -> list[Any] | None:
        if self._row_type is None:
            return None
        contents = value_forms.contents_of_tags(data, value_forms.NAMED)
        if contents is None or (maps := messagepack.as_array(contents)) is None:
            return None
        has_floats = any(shape.has_direct_floats for shape in self._shapes.values())
        rows = decode_directly(maps, self._row_type, has_floats=has_floats)
        if rows is None:
            return None
        return list(map(tuple.__new__, repeat(self.cls), map(msgspec.structs.astuple, rows)))

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is Classed:
            return TupleShape(list(self._shapes.values())).read_alike(kind, forms)
        return super().read_alike(kind, forms)

    def _built(self, columns: Columns, count: int) -> list[Any]:
        ordered = [
            columns[name] if name in columns else [self._default(name, None)] * count
            for name in self._shapes
        ]
        return list(map(tuple.__new__, repeat(self.cls), rows_of(ordered, count)))


class DataclassShape(InstanceShape):
    """A dataclass or an attrs class. It is built without its `__init__`.

    Its `__post_init__` runs, to make the attributes that are no fields, and then the saved fields
    win over whatever that did to them.
    """

    _set: Callable[[Any, str, Any], None] = staticmethod(object.__setattr__)

    def __init__(self, cls: type, shapes: dict[str, Shape]) -> None:
        super().__init__(cls, shapes)
        self._is_attrs = hasattr(cls, "__attrs_attrs__")
        self._hook = getattr(
            cls, "__attrs_post_init__" if self._is_attrs else "__post_init__", None
        )
        self._needs_arguments = class_fields.has_init_variables(cls)
        self._has_properties = not issubclass(cls, Instance) and any(
            map(_is_computed, (_class_attribute(cls, name) for name in shapes))
        )

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        forms = super().write_alike(cls, values)
        if self._needs_arguments:
            for value in values:
                if extra := getattr(value, "__dict__", {}).keys() - self._shapes.keys():
                    raise ValueError(
                        f"{self.label}.{min(extra)} is no field, "
                        "and cannot be made again without an InitVar"
                    )
        return forms

    def _checked(self, columns: Columns, others: Columns, count: int) -> list[Any]:
        if not (others and self._is_attrs):
            return super()._checked(columns, others, count)
        # Version 1 also stored an attrs instance's other attributes, which its hook makes again.
        instances = self._built(columns, count)
        for key in others:
            if not all(hasattr(instance, key) for instance in instances):
                raise self._lost(key)
        return instances

    def _built(self, columns: Columns, count: int) -> list[Any]:
        hooked = columns if self._hook is not None else {}
        saved = {name: self._encoded(name, column) for name, column in hooked.items()}
        instances = self._constructed(columns, count)
        self._put_back(instances, hooked, saved)
        if self._has_properties:
            self._check_kept(instances, columns)
        return instances

    def _check_kept(self, instances: list[Any], columns: Columns) -> None:
        for name, column in columns.items():
            if not equality.same(list(map(attrgetter(name), instances)), column):
                raise ValueError(f"{self.label}.{name} does not keep the value that it is given")

    def _constructed(self, columns: Columns, count: int) -> list[Any]:
        is_native = issubclass(self.cls, Instance | BaseException)
        new: Callable[[Any], Any] = self.cls.__new__ if is_native else object.__new__
        instances = list(map(new, repeat(self.cls, count)))
        if self._is_attrs and "_attrs_cached_hash" in _names_used(self.cls.__hash__):
            _exhaust(map(self._set, instances, repeat("_attrs_cached_hash"), repeat(None)))
        for name, column in columns.items():
            _exhaust(map(self._set, instances, repeat(name), column))
        for name in self._shapes:
            if name not in columns:
                for instance in instances:
                    self._set(instance, name, self._default(name, instance))
        if self._hook is not None and not self._needs_arguments:
            self._run_class_code(map(self._hook, instances))
        return instances

    def _run_class_code(self, calls: Iterable[Any]) -> list[Any]:
        try:
            return list(calls)
        except (MemoryError, RecursionError):
            raise
        except Exception as error:
            raise ValueError(f"building a {self.label} raises {error!r}") from error

    def _put_back(
        self, instances: list[Any], columns: Columns, saved: dict[str, bytearray]
    ) -> None:
        """Undoes what the hook did to the fields. One that it left equal keeps its object."""
        for name, column in columns.items():
            if self._was_edited(name, column, saved[name]):
                column = columns[name] = self._shapes[name].read(value_forms.decode(saved[name]))
            found = list(map(getattr, instances, repeat(name), repeat(NotImplemented)))
            if not all(map(is_, found, column)):
                for instance, now, value in zip(instances, found, column, strict=True):
                    if not equality.same(now, value):
                        self._set(instance, name, value)

    def _encoded(self, name: str, column: list[Any]) -> bytearray:
        return value_forms.encode(self._shapes[name].write(column))

    def _was_edited(self, name: str, column: list[Any], before: bytearray) -> bool:
        try:
            return self._encoded(name, column) != before
        except (*value_forms.ERRORS, RecursionError):
            return True


def _names_used(function: Any) -> tuple[str, ...]:
    return function.__code__.co_names if hasattr(function, "__code__") else ()


def _class_attribute(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def _is_computed(attribute: Any) -> bool:
    return hasattr(attribute, "__set__") and type(attribute).__name__ != "member_descriptor"


class StructShape(DataclassShape):
    """A msgspec Struct, under its own names for its fields, and with its tag if it has one."""

    _set = staticmethod(msgspec.structs.force_setattr)

    def __init__(self, cls: Any, shapes: dict[str, Shape]) -> None:
        super().__init__(cls, shapes)
        self._keys = dict(zip(cls.__struct_fields__, cls.__struct_encode_fields__, strict=True))
        self._config = config = cls.__struct_config__
        self._tag = {} if config.tag is None else {config.tag_field: config.tag}

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        forms = super().write_alike(cls, values)
        forms = [self._tag | form for form in forms] if self._tag else forms
        return list(map(Named, forms)) if self._config.array_like else forms

    def reads(self, kind: type) -> bool:
        return super().reads(kind) or (self._config.array_like and kind in (list, tuple))

    def _constructed(self, columns: Columns, count: int) -> list[Any]:
        # A Struct can be made only by calling its class, which runs the hook.
        rows = rows_of(list(columns.values()), count)
        return self._run_class_code(
            self.cls(**dict(zip(columns, row, strict=True))) for row in rows
        )

    def _positions(self) -> list[str]:
        return [*self._tag, *super()._positions()]

    def _checked(self, columns: Columns, others: Columns, count: int) -> list[Any]:
        for key, tag in self._tag.items():
            for found in others.pop(key, ()):
                if found != tag:
                    raise ValueError(
                        f"expected the tag {tag!r} of {self.label}, got {shown(found)}"
                    )
        return super()._checked(columns, others, count)


def instance_shape_for(cls: type, shapes: dict[str, Shape]) -> InstanceShape:
    if class_fields.is_named_tuple(cls):
        return NamedTupleShape(cls, shapes)
    if issubclass(cls, msgspec.Struct):
        return StructShape(cls, shapes)
    return DataclassShape(cls, shapes)
