"""Reads how a field is stored from its annotation."""

import ast
import enum
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Final, ForwardRef, NewType, TypeVar, Union

from .._errors import EcsTypeError
from . import hidden_names, kinds
from .hidden_names import Unknown
from .kinds import Entity, FieldKind, Stored

_NATIVE: Final = {float: kinds.FLOAT64, int: kinds.INT64, bool: kinds.BOOL}


@dataclass(frozen=True)
class Scope:
    """The place where annotations were written."""

    module: str
    variables: dict[str, Any] = field(default_factory=dict)
    codes: tuple[types.CodeType, ...] = ()
    """The code that declared them, and then the code around that."""

    @classmethod
    def of(cls, module: str, annotations: Iterable[Any], frame: types.FrameType) -> "Scope":
        """Keeps only the variables that the annotations name."""
        named = set(re.findall(r"\w+", repr(list(annotations))))
        frames, caller = [frame], frame.f_back
        while caller is not None:
            if any(constant is frames[-1].f_code for constant in caller.f_code.co_consts):
                frames.append(caller)
            caller = caller.f_back
        visible = dict(frame.f_globals)
        for own in reversed(frames):
            if own is frame or own.f_code.co_flags & inspect.CO_NEWLOCALS:
                visible.update(own.f_locals)
        variables = {name: visible[name] for name in named & visible.keys()}
        return cls(module, variables, tuple(own.f_code for own in frames))

    def within(self, owner: type) -> "Scope":
        """With the names that a class's body can see besides."""
        variables = {**self.variables, owner.__name__: owner}
        variables |= {own.__name__: own for own in vars(owner).get("__type_params__", ())}
        for name, value in vars(owner).items():
            if isinstance(value, type | NewType) or typing.get_origin(value) or _is_alias(value):
                variables[name] = value
        return Scope(self.module, variables, self.codes)

    def find_missing(self, name: str) -> Any:
        """A variable that the declaring code has set since, or what a type checker would see."""
        frame: types.FrameType | None = sys._getframe()
        while frame is not None:
            if any(frame.f_code is code for code in self.codes) and name in frame.f_locals:
                return frame.f_locals[name]
            frame = frame.f_back
        return hidden_names.find(name, self.module, self.codes)

    def __reduce__(self) -> tuple[Any, ...]:
        """What is sent to another process has its annotations resolved first."""
        return Scope, (self.module,)


def resolve(annotation: Any, scope: Scope, *, lenient: bool) -> Any:
    """Evaluate and unwrap. Unless `lenient`, a name not yet defined raises `NameError`."""
    return unwrap(
        _evaluate(annotation, scope, scope.find_missing if lenient else None), lenient=lenient
    )


def resolve_field(annotation: Any, scope: Scope, *, lenient: bool) -> Any:
    """Like `resolve`, but a field of objects is not described by classes hidden from the program.

    Those are found only once imported, and how a value is saved must not depend on that.
    """
    resolved = resolve(annotation, scope, lenient=lenient)
    if lenient and resolved is not Final and kind_of(resolved).is_object:

        def find_unless_class(name: str) -> Any:
            found = scope.find_missing(name)
            is_typing = getattr(found, "__module__", "") == "typing" and not _is_alias(found)
            return (
                found if found is Entity or (is_typing and not typing.get_args(found)) else Unknown
            )

        return unwrap(_evaluate(annotation, scope, find_unless_class))
    return resolved


def _evaluate(annotation: Any, scope: Scope, find: Callable[[str], Any] | None) -> Any:
    if not is_postponed(annotation):
        return annotation
    module = getattr(sys.modules.get(scope.module), "__dict__", {})
    names = {**module, **scope.variables, "__union__": Union}
    # Only a class may have `Final`.
    holder = type("Holder", (), {"__annotations__": {"field": annotation}})
    while True:
        try:
            # Given one namespace twice, `typing` would reuse what a name meant in another module.
            return typing.get_type_hints(holder, names, {}, include_extras=True)["field"]
        except NameError as error:
            if find is None:
                raise
            missing = error.name or str(error)
            if missing in names:
                return Any
            names[missing] = find(missing)
        except (TypeError, AttributeError, SyntaxError) as error:
            if find is None and isinstance(error, AttributeError):
                raise NameError(error.name) from error  # Its module may be half imported.
            text = getattr(annotation, "__forward_arg__", annotation)
            if isinstance(error, TypeError) and isinstance(text, str) and "|" in text:
                rewritten = ast.unparse(_BarsToUnions().visit(ast.parse(text.strip())))
                return Any if rewritten == text else _evaluate(rewritten, scope, find)
            # Only a type checker can read it, so it is not one of the native types.
            return Any


class _BarsToUnions(ast.NodeTransformer):
    """`"Entity" | None` cannot be evaluated, while `Union["Entity", None]` can."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if not isinstance(node.op, ast.BitOr):
            return node
        sides = ast.Tuple([self.visit(node.left), self.visit(node.right)], ast.Load())
        return ast.Subscript(ast.Name("__union__", ast.Load()), sides, ast.Load())


def is_postponed(annotation: Any) -> bool:
    return isinstance(annotation, str | ForwardRef) or any(
        map(is_postponed, typing.get_args(annotation))
    )


def _is_alias(annotation: Any) -> bool:
    """`typing_extensions` has a class of its own for these."""
    return type(annotation).__name__ == "TypeAliasType"


def _expand(alias: Any, arguments: tuple[Any, ...], lenient: bool) -> Any:
    """An alias's value, with the arguments in place of its parameters."""
    try:
        value = alias.__value__
    except NameError as error:
        if not lenient:
            raise
        remade = hidden_names.alias_from_source(alias)
        if not _is_alias(remade):
            raise EcsTypeError(
                f"the alias {alias.__name__} cannot be read, as {error}; "
                "import that name outside `if TYPE_CHECKING:`"
            ) from None
        alias, value = remade, remade.__value__
    parameters = alias.__type_params__
    scope = Scope(alias.__module__, {own.__name__: own for own in parameters})
    value = _evaluate(value, scope, scope.find_missing if lenient else None)
    if not all(isinstance(own, TypeVar) for own in parameters):
        return alias[arguments] if arguments else value
    given = {own: own.__default__ for own in parameters if getattr(own, "has_default", bool)()}
    given.update(zip(parameters, arguments, strict=False))
    if isinstance(value, TypeVar):
        return given.get(value, value)
    if given and typing.get_origin(value) and (free := getattr(value, "__parameters__", ())):
        return value[tuple(given.get(own, own) for own in free)]
    return value


def unwrap(annotation: Any, *, lenient: bool = True) -> Any:
    """The annotation without the wrappers that do not bear on its storage."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Final or (
        origin is Annotated and not any(isinstance(note, Stored) for note in arguments)
    ):
        inner = arguments[0]
    elif isinstance(annotation, NewType) and annotation is not Entity:
        return resolve(annotation.__supertype__, Scope(annotation.__module__), lenient=lenient)
    elif _is_alias(origin or annotation):
        inner = _expand(origin or annotation, arguments, lenient)
    else:
        if not lenient and origin in (Union, types.UnionType):
            _members(annotation, lenient)  # Raises if an alias among them is not ready.
        return annotation
    return annotation if inner == annotation else unwrap(inner, lenient=lenient)


def _members(union: Any, lenient: bool = True) -> list[Any]:
    """Unwrapped, and with the members of any union among them."""
    members: list[Any] = []
    for part in typing.get_args(union):
        part = unwrap(part, lenient=lenient)
        is_union = typing.get_origin(part) in (Union, types.UnionType)
        for member in _members(part, lenient) if is_union else [part]:
            member = types.NoneType if member is None else member
            if member not in members:
                members.append(member)
    return members


def optional_part(annotation: Any) -> Any:
    """The `X` of `X | None`, or else `None`."""
    if typing.get_origin(annotation) in (Union, types.UnionType):
        members = _members(annotation)
        if len(members) == 2 and types.NoneType in members:
            return next(member for member in members if member is not types.NoneType)
    return None


def kind_of(annotation: Any) -> FieldKind:
    """How a field with this unwrapped annotation is stored."""
    if typing.get_origin(annotation) is Annotated:
        stored = next(note for note in typing.get_args(annotation) if isinstance(note, Stored))
        return kinds.KINDS[stored.dtype]
    if annotation is Entity:
        return kinds.ENTITY
    if optional_part(annotation) is Entity:
        return kinds.OPTIONAL_ENTITY
    if not isinstance(annotation, type):
        return kinds.OBJECT
    if issubclass(annotation, enum.IntEnum):
        fits = len(annotation) > 0 and kinds.ENUM.holds(min(annotation), max(annotation))
        return kinds.ENUM if fits else kinds.OBJECT
    return _NATIVE.get(annotation, kinds.OBJECT)
