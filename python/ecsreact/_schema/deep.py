"""Deep types: those whose objects a world looks into, to find the edits made inside them."""

import weakref
from typing import TypeVar

from .._errors import EcsRuntimeError, EcsTypeError, shown

_Class = TypeVar("_Class", bound=type)

# A class carries its own mark, so that it stays deep when a decorator or cloudpickle makes it
# again. A class written in C takes no attributes, and is listed here.
_DEEP_BUILT_INS: weakref.WeakSet[type] = weakref.WeakSet()
_USED_AS_NOT_DEEP: weakref.WeakSet[type] = weakref.WeakSet()


def deep(cls: _Class) -> _Class:
    """Have worlds find the edits made inside the objects of a component class, and return it.

    A world looks for them at `tick()`, `checkpoint()`, `restore()` and `touch()`. Subclasses are
    deep too. Call it before any world uses the class.

    Examples:
        >>> from ecsreact import Component, World, deep
        >>> @deep
        ... class Inventory(Component):
        ...     items: list[str]
        >>> world = World()
        >>> player = world.spawn(Inventory([]))
        >>> checkpoint = world.checkpoint()
        >>> world.get(player, Inventory).items.append("sword")
        >>> world.restore(checkpoint)
        >>> world.get(player, Inventory).items
        []
    """
    if not isinstance(cls, type):
        raise EcsTypeError(f"deep() takes a component class, not {shown(cls)}")
    role = getattr(cls, "__ecs_role__", "component")
    if role == "relation" and hasattr(cls, "__ecs_plain__"):
        raise EcsTypeError(
            f"{cls.__name__} is a relation, and a world does not look into the objects on edges; "
            "assign a new object to the field, or keep it in a deep component"
        )
    if role != "component":
        raise EcsTypeError(
            f"{cls.__name__} is no component, and a world keeps no objects for {role}s; "
            "deep() takes a component class"
        )
    for used in list(_USED_AS_NOT_DEEP):
        if cls in used.__mro__:
            raise EcsRuntimeError(
                f"a world has already used {used.__name__} as not deep; "
                f"call deep({cls.__name__}) before its first use"
            )
    try:
        type.__setattr__(cls, "__ecs_deep__", True)
    except TypeError:
        _DEEP_BUILT_INS.add(cls)
    return cls


def is_deep(cls: type) -> bool:
    """Whether `deep` was called on this class or on one of its bases."""
    return any("__ecs_deep__" in vars(base) or base in _DEEP_BUILT_INS for base in cls.__mro__)


def settle_depth(cls: type) -> bool:
    """Say whether a class that a world is about to use is deep. The answer then holds for good."""
    if is_deep(cls):
        return True
    _USED_AS_NOT_DEEP.add(cls)
    return False
