"""Describes a class to the core: its role, and how each field is stored."""

import dataclasses
import functools
import gc
import inspect
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass
from typing import Any, Final, Literal

import numpy as np

from .._core import Instance, Schema
from .._errors import EcsAttributeError, EcsTypeError, EcsValueError, shown
from .accepted_types import AcceptedTypes
from .annotations import AnnotationScope, is_postponed, kind_of, resolve_field
from .kinds import OBJECT, FieldKind
from .mistakes import warn_of_numpy_annotations
from .vectors import VectorLayout, axes_of, vector_items

MAX_FIELDS = 1024

_CONTAINERS = (Instance, list, tuple, dict, set, frozenset)

Role = Literal["component", "frozen", "plain", "tag", "relation", "event"]
"""What a class is to a world. A `plain` one is any other class, whose instances are kept whole."""


@dataclass(frozen=True)
class FieldLayout:
    """One field of a component or an event, or one axis of a vector field: `pos.x`."""

    index: int
    name: str
    label: str
    """How messages name the field: `Position.x`."""
    annotation: Any
    """The annotation, evaluated and unwrapped."""
    kind: FieldKind
    has_default: bool = False
    default: Any = None
    factory: Callable[[], Any] | None = None
    vector: VectorLayout | None = None
    """The vector of which this is an axis. The default factory is the vector's."""

    @property
    def storage(self) -> str:
        """The name of the field's kind, by which the core and the files know it."""
        return self.kind.name

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.kind.dtype

    @functools.cached_property
    def accepted(self) -> AcceptedTypes:
        """The classes of value that the annotation accepts."""
        defaults_to_none = self.has_default and self.default is None
        return AcceptedTypes(self.annotation, defaults_to_none=defaults_to_none)


@dataclass(frozen=True)
class Layout:
    """All that the core needs to know of a class. Its `Schema` is made from this."""

    cls: type
    role: Role
    fields: tuple[FieldLayout, ...] = ()
    """One for each column, and so one for each axis of a vector."""
    has_plain_constructor: bool = False
    """Whether calling the class does no more than store its arguments."""
    rules: tuple[bool, bool, bool] = (False, False, False)
    """Whether a relation is exclusive, is acyclic, and cascades."""
    bubble: type | None = None
    """The relation along which an event goes on to ancestors."""
    is_symmetric: bool = False
    """Whether a relation keeps each edge together with its reverse."""
    is_frozen: bool = False
    """Whether a relation's values are read and replaced whole."""
    has_defaults: bool = False
    """Whether the class of a relation that has fields can be called with no arguments."""

    @property
    def is_component(self) -> bool:
        return self.role in ("component", "frozen", "plain")

    @functools.cached_property
    def vectors(self) -> tuple[VectorLayout, ...]:
        """The vector fields, in their order."""
        by_name = {field.vector.name: field.vector for field in self.fields if field.vector}
        return tuple(by_name.values())

    @functools.cached_property
    def by_name(self) -> dict[str, FieldLayout | VectorLayout]:
        """Every field, axis and vector."""
        return {field.name: field for field in self.fields} | {
            vector.name: vector for vector in self.vectors
        }

    @property
    def names(self) -> tuple[str, ...]:
        """The names that the class declares, among which a vector has one."""
        return tuple(dict.fromkeys((field.vector or field).name for field in self.fields))

    def vector(self, name: str) -> VectorLayout | None:
        """The vector field of this name, if there is one."""
        for vector in self.vectors:
            if vector.name == name:
                return vector
        return None

    def field(self, name: str, error: type[Exception] = EcsAttributeError) -> FieldLayout:
        for field in self.fields:
            if field.name == name:
                return field
        names = ", ".join(self.names) or "none"
        raise error(f"{self.cls.__name__} has no field {shown(name)}; its fields are: {names}")


def schema_of(cls: Any) -> Schema:
    """The schema of any class that a world can use. Anything else is refused."""
    if not isinstance(cls, type):
        remedy = (
            f"pass {type(cls).__name__} itself" if isinstance(cls, Instance) else "pass a class"
        )
        raise EcsTypeError(f"{shown(cls)} is not a type; {remedy}")
    if "__ecs_schema__" in vars(cls):
        schema: Schema = vars(cls)["__ecs_schema__"]
        return schema
    if "__ecs_base__" in vars(cls) or cls is Instance:
        raise EcsTypeError(f"{cls.__name__} is a base class; declare a subclass and use that")
    if issubclass(cls, Instance):
        return declare(cls, lenient=True)
    if role := getattr(cls, "__ecs_role__", None):
        return Schema(_describe_relation(cls) if role == "relation" else Layout(cls, role))
    check_storable_class(cls)
    field = FieldLayout(0, "object", f"{cls.__name__}.object", cls, OBJECT)
    return Schema(Layout(cls, "plain", (field,)))


def layout_of(cls: Any) -> Layout:
    return schema_of(cls).layout


def component_schema(cls: Any, caller: str) -> Schema:
    """Like `schema_of`, but refuse a class that has no columns, in the name of `caller`."""
    schema = schema_of(cls)
    if not schema.layout.is_component:
        raise EcsTypeError(
            f"{cls.__name__} is no component ({schema.layout.role}s have no columns); "
            f"{caller} takes a component class"
        )
    return schema


def declare(cls: Any, *, lenient: bool) -> Schema:
    """Make the schema of a component or event class, and keep it on the class.

    Unless `lenient`, an annotation that names what is not defined yet raises `NameError`.
    """
    if cls.__abstractmethods__:
        raise EcsTypeError(
            f"{cls.__name__} is abstract; use a subclass that defines "
            + ", ".join(sorted(cls.__abstractmethods__))
        )
    layout = describe(cls, lenient=lenient)
    warn_of_numpy_annotations(layout)
    keep_schema(layout)
    return schema_of(cls)


def keep_schema(layout: Layout) -> None:
    """Keep a schema with this layout on its class, unless the class has one."""
    cls: Any = layout.cls
    # Resolving annotations may have let another thread get here first.
    if "__ecs_schema__" not in vars(cls):
        cls.__ecs_schema__ = Schema(layout)
        for base in cls.__mro__:
            for name, value in list(vars(base).items()):
                show_to_collector(cls, name, value)


def show_to_collector(cls: type, name: str, value: object) -> None:
    """Let a class be freed though this attribute holds its instances, or may come to.

    An instance of native fields is hidden from the garbage collector, which makes it quicker.
    """
    if name.startswith("__") or not isinstance(value, _CONTAINERS):
        return
    if "__ecs_schema__" in vars(cls) and isinstance(value, list | dict | set):
        schema_of(cls).track_new_instances()
    waiting = [value]
    seen = set()
    while waiting:
        held = waiting.pop()
        if isinstance(held, Instance):
            schema_of(type(held)).track(held)
        if isinstance(held, _CONTAINERS) and id(held) not in seen:
            seen.add(id(held))
            waiting += gc.get_referents(held)


def describe(cls: Any, *, lenient: bool) -> Layout:
    """The layout of a component or event class."""
    declared = dataclasses.fields(cls)
    fields = _with_axes(
        [_describe_field(cls, index, field, lenient) for index, field in enumerate(declared)]
    )
    check_field_count(cls.__name__, len(fields))
    role = cls.__ecs_role__
    if role == "component" and cls.__dataclass_params__.frozen:
        role = "frozen"
    is_plain = cls.__ecs_plain__ and all(field.init and not field.kw_only for field in declared)
    if role == "relation":
        return dataclasses.replace(
            _describe_relation(cls),
            fields=fields,
            has_plain_constructor=is_plain,
            is_frozen=cls.__dataclass_params__.frozen,
            has_defaults=_needs_no_arguments(cls),
        )
    return Layout(cls, role, fields, is_plain, bubble=getattr(cls, "__ecs_bubble__", None))


def _describe_relation(cls: Any) -> Layout:
    """The layout of a relation, without its fields."""
    return Layout(cls, "relation", rules=cls.__ecs_rules__, is_symmetric=cls.__ecs_symmetric__)


def _needs_no_arguments(cls: Any) -> bool:
    try:
        inspect.signature(cls.__init__).bind(None)
    except TypeError:
        return False
    return True


def _describe_field(
    cls: type, index: int, field: dataclasses.Field[Any], lenient: bool
) -> FieldLayout:
    # The annotation is read where it was written: in the base that first declared the field.
    owner = next(
        base
        for base in reversed(cls.__mro__)
        if vars(base).get("__dataclass_fields__", {}).get(field.name) is field
    )
    scope = vars(owner).get("__ecs_scope__") or AnnotationScope(owner.__module__)
    if is_postponed(field.type):
        scope = scope.within(owner)
    annotation = resolve_field(field.type, scope, lenient=lenient)
    if annotation is Final:
        # A type checker infers the type of a bare `Final` from the default.
        is_native = axes_of(type(field.default)) or not kind_of(type(field.default)).is_object
        annotation = type(field.default) if is_native else Any
    return FieldLayout(
        index=index,
        name=field.name,
        label=f"{cls.__name__}.{field.name}",
        annotation=annotation,
        kind=kind_of(annotation),
        has_default=field.default is not MISSING,
        default=field.default,
        factory=None if field.default_factory is MISSING else field.default_factory,
    )


def _with_axes(declared: list[FieldLayout]) -> tuple[FieldLayout, ...]:
    """The same fields, numbered anew, with one for each axis in place of each vector."""
    vector_index = sum(len(axes_of(field.annotation)) or 1 for field in declared)
    fields: list[FieldLayout] = []
    for field in declared:
        first = len(fields)
        if count := len(axes_of(field.annotation)):
            axes = range(first, first + count)
            vector = VectorLayout(
                vector_index, field.name, field.label, field.annotation, axes, field.factory
            )
            fields += _describe_axes(field, vector)
            vector_index += 1
        else:
            fields.append(dataclasses.replace(field, index=first))
    return tuple(fields)


def _describe_axes(field: FieldLayout, vector: VectorLayout) -> list[FieldLayout]:
    count = len(vector.axes)
    defaults = (
        vector_items(field.default, count, field.label) if field.has_default else (MISSING,) * count
    )
    axes = zip(vector.axes, axes_of(vector.cls).items(), defaults, strict=True)
    return [
        FieldLayout(
            index=index,
            name=f"{field.name}.{axis}",
            label=f"{field.label}.{axis}",
            annotation=number,
            kind=kind_of(number),
            has_default=field.has_default,
            default=default,
            vector=vector,
        )
        for index, (axis, number), default in axes
    ]


def check_field_count(name: str, count: int) -> None:
    if count > MAX_FIELDS:
        raise EcsValueError(
            f"{name} has {count} fields, past the limit of {MAX_FIELDS}; "
            "split it into several components, or keep an array in one field"
        )


def check_storable_class(cls: type) -> None:
    """Refuse a class whose instances are never meant as components."""
    if cls is type(None):
        raise EcsTypeError("None is not a component; leave it out")
    if remedy := getattr(cls, "__ecs_not_a_component__", None):
        raise EcsTypeError(remedy)


def check_storable(value: object) -> None:
    """Refuse, before its class is registered, what could only be given by mistake."""
    if not isinstance(value, type):
        check_storable_class(type(value))
    elif not hasattr(value, "__ecs_role__"):
        name = value.__name__
        raise EcsTypeError(f"{name} is a class but no Tag; pass an instance, as in {name}(...)")


def as_types(types: type | Iterable[type], option: str) -> tuple[type, ...]:
    """Check the value of an option that takes a type or several, and return it as a tuple."""
    if isinstance(types, type):
        return (types,)
    several: tuple[Any, ...] = (
        tuple(types) if isinstance(types, Iterable) and not isinstance(types, str) else (types,)
    )
    for cls in several:
        if not isinstance(cls, type):
            raise EcsTypeError(f"{option} takes a type or several, not {shown(cls)}")
    return several
