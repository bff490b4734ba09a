"""Makes a plain class that turns out to have fields into a record, as a component is.

`Relation` has no metaclass and no native layout, so that a subclass without fields may have any
metaclass and any mixin. One with fields needs both, and gets them while it is being defined.
"""

import gc
from typing import Any

from .. import _core
from .._errors import EcsTypeError
from . import cloudpickling
from .declaring import Declared, Record, finish_declaring, take_options


def adopt(cls: Any, keywords: dict[str, Any]) -> None:
    """Give a class `Record` as its last base, and declare its fields.

    The options of a dataclass are taken out of `keywords`.
    """
    _check_adoptable(cls)
    body = dict(vars(cls))
    if "__eq__" in body and body["__hash__"] is None:
        del body["__hash__"]  # Python put it there, and not the class's body.
    is_being_declared = isinstance(cls, Declared)
    _core.adopt_layout(cls, Record, type(cls) if is_being_declared else Declared)
    cls.__bases__ = (*cls.__bases__, Record)
    if is_being_declared:
        return
    declaration = cloudpickling.PickledDeclaration(body)
    declaration.__set_name__(cls, cloudpickling.ATTRIBUTE)
    setattr(cls, cloudpickling.ATTRIBUTE, declaration)
    cls.__abstractmethods__ = frozenset()
    _core.set_allocator(cls)
    finish_declaring(cls, body, take_options(keywords))


def _check_adoptable(cls: type) -> None:
    metaclass = type(cls)
    if not issubclass(Declared, metaclass) and not issubclass(metaclass, Declared):
        raise EcsTypeError(
            f"{cls.__name__} has fields, so its metaclass {metaclass.__name__} must derive from "
            "type(Component)"
        )
    for base in cls.__mro__[:-1]:
        slots = vars(base).get("__slots__", ())
        has_slots = bool(set(slots) - {"__dict__", "__weakref__"})
        if has_slots or base.__basicsize__ > _Plain.__basicsize__ or base.__itemsize__:
            raise EcsTypeError(
                f"{cls.__name__} has fields, so it cannot also have the slots or the built-in "
                f"state of {base.__name__}; declare what it holds as fields"
            )
    # An instance that a hook has made already would be too small for its class.
    if cls.__subclasses__() or any(type(holder) is cls for holder in gc.get_referrers(cls)):
        raise EcsTypeError(
            f"{cls.__name__} was used before its fields were declared; "
            "in __init_subclass__, call super().__init_subclass__() first"
        )


class _Plain:
    """Has instances of the size that a class without slots gives them."""
