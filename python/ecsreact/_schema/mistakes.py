"""Judges what may be a mistake with a type or its values, and words the warning."""

import dataclasses
import enum
import types
import weakref
from collections import deque
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import Instance, Schema
from .._warnings import warn_once
from .deep import is_deep

if TYPE_CHECKING:
    from .layout import Layout

_CONTAINERS = (list, dict, set, frozenset, tuple, deque, bytearray)
_REFERENCES: tuple[type, ...] = (type, enum.Enum, types.FunctionType, types.ModuleType)
_IN_PLACE_OPERATORS = ("__iadd__", "__isub__", "__imul__", "__ior__")

# A long list is data, and looking through all of it would slow every call that stores one.
_MOST_ITEMS_JUDGED = 32

_NATIVE_ANNOTATIONS = {
    np.float64: "float",
    np.float32: "f32",
    np.int64: "int",
    np.int32: "i32",
    np.int16: "i16",
    np.int8: "i8",
    np.uint64: "u64",
    np.uint32: "u32",
    np.uint16: "u16",
    np.uint8: "u8",
    np.bool_: "bool",
    np.floating: "float",
    np.unsignedinteger: "u64",
    np.integer: "int",
    np.number: "float",
}

_namesakes: weakref.WeakSet[type] = weakref.WeakSet()


def warn_of_assigning_back(schema: Schema, index: int, value: object) -> None:
    """`value` is assigned to the field that holds it. The core asks once for each class of it."""
    cls = schema.layout.cls
    if is_deep(cls) or isinstance(value, _CONTAINERS) or not _is_edited_in_place(type(value)):
        return
    warn_once(
        cls,
        "assigned back",
        f"{schema.layout.fields[index].label} was assigned the {type(value).__name__} that it "
        "already holds, as by +=. An edit made in place has no old value to report or restore; "
        f"annotate a vector field as Vec2 or Vec3, or declare {cls.__name__} with @deep",
    )


def _is_edited_in_place(cls: Any) -> bool:
    """Whether instances look like mutable values, and not like constants or mere references."""
    if issubclass(cls, _REFERENCES):
        return False
    if any(hasattr(cls, operator) for operator in _IN_PLACE_OPERATORS):
        return True
    if hasattr(cls, "__dataclass_params__"):
        return not cls.__dataclass_params__.frozen
    if cls.__hash__ is not object.__hash__:
        return cls.__hash__ is None
    # Of what is compared by identity, only an object with attributes has anything to look into.
    return bool(cls.__dictoffset__ or getattr(cls, "__slots__", ()))


def warn_of_sharing(schema: Schema, index: int, container: object) -> None:
    """A batch gives this list, dict or set to several entities."""
    cls = schema.layout.cls
    if is_deep(cls):
        return
    name = cls.__name__
    holders = "edges" if schema.layout.role == "relation" else "entities"
    if schema.layout.role == "plain":
        place, remedy = "a component", f"give each its own with arrays({name}, object=...)"
    elif schema.layout.role == "relation":
        place, remedy = schema.layout.fields[index].label, f"give each its own with arrays({name})"
    else:
        place = schema.layout.fields[index].label
        remedy = f"declare {name} with @deep, or give each its own with arrays({name})"
    warn_once(
        cls,
        "shared",
        f"this batch gives one {type(container).__name__} to several {holders} as {place}, "
        f"so an edit to it shows in all of them; {remedy}",
    )


def warn_of_missing_star(items: list[object] | tuple[object, ...]) -> None:
    """This list or tuple is about to be stored as one component."""
    judged = items[:_MOST_ITEMS_JUDGED]
    classes = [item if isinstance(item, type) else type(item) for item in judged]
    cls = next((cls for cls, item in zip(classes, judged, strict=True) if _is_part(item)), None)
    # Any object can be a component. Dataclasses that all differ are more likely to be than not.
    if cls is None and len(set(classes)) == len(classes) > 1:
        cls = classes[0] if all(map(dataclasses.is_dataclass, classes)) else None
    if cls is not None:
        container = type(items).__name__
        warn_once(
            cls,
            f"in a {container}",
            f"a {container} of components is stored as one component, of the type {container}; "
            "unpack it with *, as in spawn(*components)",
        )


def _is_part(item: object) -> bool:
    """Whether this is a component, an edge's value, a tag or the result of `arrays()`."""
    cls = item if isinstance(item, type) else type(item)
    if hasattr(cls, "__ecs_not_a_component__"):
        return True
    role = getattr(cls, "__ecs_role__", None)
    return role in ("component", "relation") if isinstance(item, Instance) else role == "tag"


def top_level_name(cls: type) -> str | None:
    """A class's module and name, unless it was defined inside a function or a class."""
    return None if "." in cls.__qualname__ else f"{cls.__module__}.{cls.__qualname__}"


def warn_of_namesake(cls: type, earlier: type) -> None:
    """A world that has `earlier` meets another class of the same module and name."""
    warn_once(
        cls,
        "namesake",
        f"this world already has another class named {cls.__module__}.{cls.__qualname__}, as "
        "after a reload or a notebook cell run again. They are different types, and the world "
        "keeps what it was given; make a new world",
    )
    _namesakes.update((cls, earlier))


def namesake_note(*classes: object) -> str:
    """What an error about these classes adds to its message, if one has been defined twice."""
    for cls in classes:
        if isinstance(cls, type) and cls in _namesakes:
            return (
                f". A world has met two classes named {cls.__name__}, as after a reload or a "
                "notebook cell run again; make a new world"
            )
    return ""


def warn_of_numpy_annotations(layout: "Layout") -> None:
    """Warn if a class that is being declared would keep numbers as objects."""
    for field in layout.fields:
        annotation = field.annotation
        if not isinstance(annotation, type) or issubclass(annotation, np.timedelta64):
            continue
        for scalar, native in _NATIVE_ANNOTATIONS.items():
            if issubclass(annotation, scalar) and not issubclass(annotation, np.complexfloating):
                warn_once(
                    layout.cls,
                    "NumPy annotation",
                    f"{field.label} is annotated with numpy.{annotation.__name__}, so it is "
                    f"stored as an object, unchecked and slowly; annotate it as {native} "
                    "(the native numbers are float, int, f32, i32 and so on)",
                )
                return


def warn_of_skipped_post_init(layout: "Layout", given: Collection[str]) -> None:
    """Warn if `arrays()` leaves out a field that `__post_init__` may be there to compute."""
    cls: Any = layout.cls
    if layout.role == "plain" or not hasattr(cls, "__post_init__"):
        return
    names = [field.name for field in dataclasses.fields(cls)]
    given = {name.partition(".")[0] for name in given}
    if left_out := [name for name in names if name not in given]:
        warn_once(
            cls,
            "__post_init__",
            f"arrays({cls.__name__}) leaves out {', '.join(left_out)}, and does not run "
            f"{cls.__name__}.__post_init__; give every field",
        )
