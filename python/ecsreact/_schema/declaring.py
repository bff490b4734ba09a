"""Turns the body of a component or event class into a dataclass whose fields the core holds."""

import abc
import contextlib
import copyreg
import dataclasses
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from .. import _core
from .._errors import (
    DeadEntityError,
    EcsFrozenError,
    EcsKeyError,
    EcsTypeError,
    MissingComponentError,
)
from . import cloudpickling
from .annotations import AnnotationScope
from .layout import check_field_count, declare, show_to_collector

_OPTIONS = ("frozen", "kw_only", "order")

_DECLARING_FUNCTIONS = ("__new__", "__init_subclass__", "adopt", "finish_declaring")


class _Absent:
    """Hides a method that a metaclass inherits."""

    def __get__(self, cls: object, metaclass: type) -> NoReturn:
        raise AttributeError("components and events have no virtual subclasses to register")


if TYPE_CHECKING:
    _ProtocolMeta = abc.ABCMeta
else:
    _ProtocolMeta = type(Protocol)


class _DropsImpliedBases(type):
    """Lets a program write `class Meta(ABCMeta, type(Component))`, though the first is implied."""

    def __new__(
        mcs, name: str, bases: tuple[type, ...], body: dict[str, Any]
    ) -> "_DropsImpliedBases":
        implied = {ancestor for base in bases for ancestor in base.__mro__[1:]}
        return super().__new__(
            mcs, name, tuple(base for base in bases if base not in implied), body
        )


class Declared(_ProtocolMeta, metaclass=_DropsImpliedBases):
    """The class of `Component` and `Event`, and of their subclasses.

    It derives from the metaclass of `ABC` and `Protocol`, so that those can be bases too.
    """

    # The inherited checks are slower, and `register` would pass for a field's default.
    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__
    register: Any = _Absent()

    def __new__(
        mcs, name: str, bases: tuple[type, ...], body: dict[str, Any], /, **keywords: Any
    ) -> "Declared":
        check_field_count(name, len(body.get("__annotations__", ())))
        options = take_options(keywords)
        is_base = "__ecs_base__" in body
        declaration = cloudpickling.PickledDeclaration(body)
        added: dict[str, Any] = {} if is_base else {cloudpickling.ATTRIBUTE: declaration}
        added["__slots__"] = ()
        cls: Any = super().__new__(mcs, name, bases, added | body, **keywords)
        _core.set_allocator(cls)
        if not is_base:
            finish_declaring(cls, body, options)
        declared: Declared = cls
        return declared

    def __setattr__(cls, name: str, value: Any) -> None:
        is_declared = "__ecs_plain__" in vars(cls)
        if is_declared:
            if vars(cls)[cloudpickling.ATTRIBUTE].has_restored(name, value):
                return
            if name == "__dataclass_params__":
                raise EcsTypeError(
                    f"{cls.__name__} is a dataclass already; remove @dataclass, "
                    f"and give options as in class {cls.__name__}(Component, frozen=True)"
                )
            if name in cloudpickling.CONSTRUCTION_METHODS:
                super().__setattr__("__ecs_plain__", False)
                _core.use_python_constructor(cls)
            show_to_collector(cls, name, value)
        super().__setattr__(name, value)

    def __dir__(cls) -> list[str]:
        return [name for name in super().__dir__() if name != cloudpickling.ATTRIBUTE]


def take_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Take the options of a dataclass out of a class statement's keywords."""
    return {option: keywords.pop(option) for option in _OPTIONS if option in keywords}


def finish_declaring(cls: Any, body: dict[str, Any], options: dict[str, Any]) -> None:
    """Make a new class a dataclass, and give it its schema if that can be made already."""
    _make_dataclass(cls, body, options)
    _find_abstract_methods(cls)
    cls.__ecs_scope__ = _scope_of(cls)
    if not vars(cls)[cloudpickling.ATTRIBUTE].is_blank and not cls.__abstractmethods__:
        # A name that is not defined yet is looked up at the first use of the class.
        with contextlib.suppress(NameError):
            declare(cls, lenient=False)


def _find_abstract_methods(cls: Any) -> None:
    """As in any class, abstract methods count only if it derives from `ABC` or a protocol."""
    if any(
        isinstance(base, abc.ABCMeta) and not isinstance(base, Declared) for base in cls.__mro__
    ):
        abc.update_abstractmethods(cls)  # A field may stand for an abstract property.
    else:
        cls.__abstractmethods__ = frozenset()


def _make_dataclass(cls: Any, body: dict[str, Any], options: dict[str, Any]) -> None:
    if hasattr(cls, "__del__"):
        raise EcsTypeError(
            f"{cls.__name__} cannot have __del__, as a world keeps its fields and not the "
            "instance; subscribe to its removal instead"
        )
    options.setdefault(
        "frozen", hasattr(cls, "__dataclass_params__") and cls.__dataclass_params__.frozen
    )
    _hide_inherited_descriptors(cls, body)
    is_plain = _has_no_custom_construction(cls, body, is_frozen=options["frozen"])
    dataclasses.dataclass(cls, **options)
    if "__init__" in body:
        cls.__init__ = body["__init__"]
    fields = dataclasses.fields(cls)
    check_field_count(cls.__name__, len(fields))
    for field in fields:
        _core.add_field(cls, field.name)
    _replace_generated_methods(cls, body, is_frozen=options["frozen"])
    cls.__ecs_plain__ = is_plain and _takes_only(cls.__init__, fields)


def _takes_only(constructor: Any, fields: tuple[dataclasses.Field[Any], ...]) -> bool:
    """Whether a generated `__init__` has no parameter but `self` and the fields: no `InitVar`."""
    code = constructor.__code__
    count: int = code.co_argcount + code.co_kwonlyargcount
    return count == 1 + sum(field.init for field in fields)


def _hide_inherited_descriptors(cls: type, body: dict[str, Any]) -> None:
    """Keep `dataclass` from taking a base's descriptor for the default of a field."""
    inherited = getattr(cls, "__dataclass_fields__", {})
    for name, annotation in own_annotations(cls).items():
        if name in body:
            continue
        if name in inherited:
            setattr(cls, name, dataclasses.field(default=inherited[name].default))
        elif isinstance(getattr(cls, name, None), property) and not is_class_variable(annotation):
            setattr(cls, name, dataclasses.field())


def _has_no_custom_construction(cls: Any, body: dict[str, Any], *, is_frozen: bool) -> bool:
    """Whether calling the class runs none of the program's code, so that the core can do it."""
    metaclass: type = type(cls)  # Tested through a name, so that mypy does not narrow `cls`.
    return (
        metaclass is Declared
        and "__init__" not in body
        and not hasattr(cls, "__post_init__")
        and cls.__new__ is _core.Instance.__new__
        and (is_frozen or cls.__setattr__ is object.__setattr__)
    )


def _replace_generated_methods(cls: Any, body: dict[str, Any], *, is_frozen: bool) -> None:
    """Put the core's quicker methods, and clearer errors, in place of those of `dataclass`."""
    if all(field.compare and field.hash is None for field in dataclasses.fields(cls)):
        if "__eq__" not in body:
            cls.__eq__ = _core.Instance.__eq__
        if is_frozen and "__hash__" not in body:
            cls.__hash__ = _core.Instance.__hash__
    if "__repr__" not in body:
        cls.__repr__ = _repr_that_survives_removal(cls.__repr__)
    if is_frozen:
        cls.__setattr__ = _refuse_assignment
    if cls.__dictoffset__ and "__copy__" not in body:
        cls.__copy__ = None  # The native copy would leave out a mixin's __dict__.


def is_class_variable(annotation: Any) -> bool:
    """Whether this is a `ClassVar`, evaluated or not."""
    return "ClassVar" in repr(annotation)


def own_annotations(cls: type) -> dict[str, Any]:
    """The annotations in the class's own body, even if they name what is not defined yet."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
    return dict(vars(cls).get("__annotations__", {}))


def _scope_of(cls: type) -> AnnotationScope:
    """The scope of the `class` statement, which is found below the functions that make a class."""
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name in _DECLARING_FUNCTIONS:
        frame = frame.f_back
    return AnnotationScope.of(cls.__module__, own_annotations(cls).values(), frame)


def _repr_that_survives_removal(generated: Callable[[Any], str]) -> Callable[[Any], str]:
    def __repr__(self: Any) -> str:
        try:
            return generated(self)
        except (DeadEntityError, MissingComponentError, EcsKeyError):
            return f"<{type(self).__qualname__} that its entity no longer has>"

    return __repr__


def _refuse_assignment(self: object, name: str, value: object) -> NoReturn:
    cls = type(self).__name__
    if getattr(self, "__ecs_role__", None) == "relation":
        raise EcsFrozenError(
            f"cannot assign to {cls}.{name}: {cls} is frozen, so world.edge() returns it detached; "
            f"replace it with world.relate(entity, {cls}(...), target)"
        )
    raise EcsFrozenError(
        f"cannot assign to {cls}.{name}: {cls} is frozen, so world.get() returns it detached; "
        f"replace it with world.set(entity, {cls}(...))"
    )


class Record(_core.Instance, metaclass=Declared):
    """What `Component`, `Event` and the relations that have fields share."""

    __ecs_base__ = True

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name != cloudpickling.ATTRIBUTE]

    def __getstate__(self) -> dict[str, Any]:
        cls: Any = type(self)
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(cls)}
        return fields | getattr(self, "__dict__", {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            object.__setattr__(self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]
