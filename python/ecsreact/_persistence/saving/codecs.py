"""`CodecRegistry`: the types that may be saved, under which names, and how."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any, Generic, TypeVar

import numpy as np

from ..._checks import as_count, check_callback
from ..._errors import EcsKeyError, EcsTypeError, EcsValueError, FormatError, shown
from ..._schema.bases import BUILT_IN
from ..._schema.kinds import OBJECT
from ..._schema.layout import FieldLayout, Layout, layout_of
from ..._schema.mistakes import namesake_note
from ..formats import records
from ..formats.column_bytes import as_bytes
from . import enum_numbers, generators, lost_attributes
from .building import build_components
from .object_columns import EncodedColumn, ObjectColumn
from .shapes import NO_ENCODINGS, Encoding, Encodings

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)

_MAX_VERSION = 2**32 - 1

ColumnsByName = Mapping[str, Any]
"""For each field, an array or a list."""


class Codec(Generic[_T_co]):
    """How one type is saved. Made by `CodecRegistry.register`."""

    def __init__(
        self,
        cls: type[_T_co],
        name: str,
        version: int,
        migrate: Callable[..., Any] | None = None,
        encode: Callable[[Any], Any] | None = None,
        decode: Callable[[Any], Any] | None = None,
        encodings: Encodings = NO_ENCODINGS,
    ) -> None:
        self._type = cls
        self._layout = layout_of(cls)
        self._migrate = migrate
        self._encode = encode
        self._decode = decode
        self._encoding = Encoding(cls, name, version, migrate, encode, decode)
        self._encodings = encodings
        role: Any = "component" if self._layout.is_component else self._layout.role
        if role == "event":
            raise EcsTypeError(
                f"{cls.__name__} is an event, and events are not saved; leave it out"
            )
        has_value = role == "component" or bool(self._layout.fields)
        # A later version of a relation may have dropped all its fields.
        had_value = role == "relation" and version > 1
        if not has_value and (encode or (migrate and not had_value)):
            raise EcsTypeError(f"{cls.__name__} is a {role}, with no value to encode or migrate")
        is_symmetric = self._layout.is_symmetric
        self._objects: dict[str, ObjectColumn]
        if encode is not None and decode is not None:
            label = f"the encoded {cls.__name__}"
            self._objects = {"value": EncodedColumn(label, self._encoding, encodings)}
            described = [records.FieldInfo("value", OBJECT.name)]
            self._info = records.TypeInfo(name, role, version, described, True, [], is_symmetric)
            return
        fields = self._layout.fields
        self._objects = {
            field.name: ObjectColumn(field.label, field.annotation, encodings)
            for field in fields
            if field.kind.is_object
        }
        is_plain = self._layout.role == "plain" and dataclasses.is_dataclass(cls)
        attributes = [field.name for field in dataclasses.fields(cls)] if is_plain else []  # type: ignore[arg-type]
        described = [_describe(field) for field in fields]
        self._info = records.TypeInfo(
            name, role, version, described, False, attributes, is_symmetric
        )

    @property
    def type(self) -> type[_T_co]:
        """The class."""
        return self._type

    @property
    def name(self) -> str:
        """What the class is called in files and deltas."""
        return self._info.name

    @property
    def version(self) -> int:
        """The version that is written with its values."""
        return self._info.version

    def __repr__(self) -> str:
        return f"<Codec of {self._type.__name__} as {self.name!r}, version {self.version}>"

    def _use(self, encodings: Encodings) -> None:
        """From now on, the values inside its fields are saved with these."""
        self._encodings = encodings
        for column in self._objects.values():
            column.encodings = encodings

    def _write(self, columns: ColumnsByName) -> list[memoryview]:
        """The bytes that are stored for each column."""
        if self._encode is not None:
            encoded = [self._encode(value) for value in self._instances(columns)]
            return [self._objects["value"].encode(encoded)]
        return [
            self._objects[name].encode(list(column)) if name in self._objects else as_bytes(column)
            for name, column in columns.items()
        ]

    def _write_resource(self, value: Any) -> list[memoryview]:
        columns = self._columns([value])
        # A component with a mixin may have attributes, which a resource keeps and no column does.
        if self._layout.role != "plain" and self._encode is None and hasattr(value, "__dict__"):
            lost_attributes.warn_of_any(
                [value], self._instances(columns, 1), self._encodings.encoded
            )
        return self._write(columns)

    def _instances(self, columns: ColumnsByName, count: int = 0) -> list[Any]:
        """Values from columns, which may lack fields that have defaults.

        A vector has a column for each axis, or one of whole vectors.
        """
        if self._layout.role == "plain":
            return list(columns["object"])
        lists = {
            name: column.tolist() if isinstance(column, np.ndarray) else column
            for name, column in columns.items()
        }
        for vector in self._layout.vectors:
            axes = [self._layout.fields[axis].name for axis in vector.axes]
            if axes[0] in lists:
                lists[vector.name] = list(map(vector.cls, *(lists[axis] for axis in axes)))
        names = self._layout.names
        values = []
        for row in range(max(map(len, lists.values()), default=count)):
            value: Any = self._type.__new__(self._type)
            for name in names:
                item = lists[name][row] if name in lists else default_of(self._layout, name)
                object.__setattr__(value, name, item)
            values.append(value)
        return values

    def _columns(self, values: list[Any]) -> dict[str, Any]:
        """The reverse of `_instances`."""
        for value in values:
            if type(value) is not self._type:
                raise EcsTypeError(f"{shown(value)} is not exactly a {self._type.__name__}")
        if self._layout.role == "plain":
            return {"object": values}
        columns: dict[str, Any] = {}
        for field in self._layout.fields:
            column = list(map(attrgetter(field.name), values))
            if field.kind.is_object:
                columns[field.name] = column
            else:
                numbers = [0 if value is None else value for value in column]
                columns[field.name] = np.array(numbers, field.dtype)
        return columns


def check_has_default(field: FieldLayout) -> None:
    """Raises `FormatError` if a field that was not saved, or an axis of one, has no default."""
    declared = field.vector or field
    if declared.factory is None and not field.has_default:
        raise FormatError(
            f"{declared.label} has no saved value and no default; give it a default, or a migrate="
        )


def default_of(layout: Layout, name: str) -> Any:
    """The value for a declared field that was not saved."""
    vector = layout.vector(name)
    fields = [layout.fields[axis] for axis in vector.axes] if vector else [layout.field(name)]
    check_has_default(fields[0])
    if factory := (vector or fields[0]).factory:
        return factory()
    return [field.default for field in fields] if vector else fields[0].default


def _describe(field: FieldLayout) -> records.FieldInfo:
    return records.FieldInfo(field.name, field.storage, enum_numbers.numbers_of(field))


class CodecRegistry:
    """The types that can be saved and replicated. Built-in tags and `ChildOf` are always known.

    Iterating gives the codecs registered, and `codecs[T]` gives one.

    Examples:
        >>> import io
        >>> from ecsreact import CodecRegistry, Component, World
        >>> class Health(Component):
        ...     points: int
        >>> codecs = CodecRegistry(Health)
        >>> world = World()
        >>> player = world.spawn(Health(70))
        >>> file = io.BytesIO()
        >>> world.save(file, codecs)
        >>> World.load(io.BytesIO(file.getvalue()), codecs).get(player, Health).points
        70
    """

    def __init__(self, *types: type) -> None:
        self._by_type: dict[type, Codec[Any]] = {}
        self._encodings = NO_ENCODINGS
        self._built_in: dict[type, Codec[Any]] = {
            cls: Codec(cls, f"ecsreact.{cls.__name__}", 1) for cls in BUILT_IN
        }
        self._by_name: dict[str, Codec[Any]] = {
            codec.name: codec for codec in self._built_in.values()
        }
        for cls in types:
            self.register(cls)

    def register(
        self,
        type: type[_T],
        *,
        name: str | None = None,
        version: int = 1,
        migrate: Callable[..., Any] | None = None,
        encode: Callable[[_T], Any] | None = None,
        decode: Callable[[Any], _T] | None = None,
    ) -> Codec[_T]:
        """Add a component, tag, relation or resource class, and return its codec.

        Args:
            name: What it is called in files. The default is the class's name.
            version: Raise it when older data needs `migrate`.
            migrate: Called as `migrate(data, version)` on each value saved by an older version.
                `data` is a dict of the saved fields, or what `encode` gave. It returns such data
                for this version, or an instance.
            encode: Turns a value into built-in types, bytes and NumPy arrays. It is also used
                inside other types' fields. `random.Random` and NumPy's `Generator` need none.
            decode: The reverse of `encode`.
        """
        name = layout_of(type).cls.__name__ if name is None else name
        if type in self._built_in:
            return self._built_in[type]
        if not isinstance(name, str) or not name or not name.isprintable():
            raise EcsTypeError(f"name= takes printable text, not {shown(name)}")
        if (encode is None) != (decode is None):
            raise EcsTypeError("encode= and decode= undo each other; give both or neither")
        if encode is None:
            encode, decode = generators.functions_for(type)
        for label, function in ("migrate=", migrate), ("encode=", encode), ("decode=", decode):
            if function is not None:
                check_callback(function, label)
        if (version := as_count(version, "version=")) > _MAX_VERSION:
            raise EcsValueError(f"version= can be at most {_MAX_VERSION}; use a smaller number")
        codec = Codec(type, name, version, migrate, encode, decode, self._encodings)
        if type in self._by_type:
            raise EcsValueError(f"{type.__name__} already has a codec; register each class once")
        if name in self._by_name:
            raise EcsValueError(
                f"two classes would be saved as {name!r}; register one with name="
                + namesake_note(type)
            )
        self._by_type[type] = self._by_name[name] = codec
        if encode is not None or migrate is not None:
            self._encodings = self._encodings.plus(codec._encoding)
            for each in self._by_type.values():
                each._use(self._encodings)
        return codec

    def build(self, data: Mapping[str, object]) -> list[Any]:
        """Turn plain data, from TOML, JSON or YAML, into a list of components and tags.

        Each key is a codec's name. A component takes a table of its fields, which are read by
        their annotations, and a tag takes `true` or `false`. What does not fit raises a
        `FormatError` with the path to the value.

        Examples:
            >>> from ecsreact import CodecRegistry, Component, Tag, Vec2
            >>> class Body(Component):
            ...     pos: Vec2
            ...     mass: float = 1.0
            >>> class Boss(Tag): ...
            >>> CodecRegistry(Body, Boss).build({"Body": {"pos": [3, 4]}, "Boss": False})
            [Body(pos=Vec2(3.0, 4.0), mass=1.0)]
        """
        return build_components(self._all(), self._encodings, data)

    def __getitem__(self, type: type[_T]) -> Codec[_T]:
        codec = self._by_type.get(type) or self._built_in.get(type)
        if codec is None:
            raise EcsKeyError(
                f"{getattr(type, '__name__', shown(type))} has no codec; register() it first"
                + namesake_note(type)
            )
        return codec

    def __contains__(self, type: object) -> bool:
        return type in self._by_type or type in self._built_in

    def __iter__(self) -> Iterator[Codec[Any]]:
        return iter(list(self._by_type.values()))

    def __len__(self) -> int:
        return len(self._by_type)

    def __repr__(self) -> str:
        return f"CodecRegistry({', '.join(cls.__name__ for cls in self._by_type)})"

    def _all(self) -> list[Codec[Any]]:
        return list(self._by_name.values())


def check_registry(codecs: object) -> CodecRegistry:
    if not isinstance(codecs, CodecRegistry):
        raise EcsTypeError(
            f"codecs must be a CodecRegistry, as in CodecRegistry(Position), not {shown(codecs)}"
        )
    return codecs
