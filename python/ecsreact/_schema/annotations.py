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
from . import kinds, type_checking_names
from .kinds import Entity, FieldKind, Stored
from .type_checking_names import Unknown

_NATIVE: Final = {float: kinds.FLOAT64, int: kinds.INT64, bool: kinds.BOOL}


@dataclass(frozen=True)
class AnnotationScope:
    """The place where annotations were written, in which postponed ones are evaluated later."""

    module: str
    variables: dict[str, Any] = field(default_factory=dict)
    """What the names in the annotations meant when they were written."""
    codes: tuple[types.CodeType, ...] = ()
    """The code that declared them, and then the code around that."""

    @classmethod
    def of(
        cls, module: str, annotations: Iterable[Any], frame: types.FrameType
    ) -> "AnnotationScope":
        """The scope of annotations written in `frame`, with only the variables that they name."""
        named = set(re.findall(r"\w+", repr(list(annotations))))
        # A caller encloses the declaring code if it holds that code as a constant.
        frames = [frame]
        caller = frame.f_back
        while caller is not None:
            if any(constant is frames[-1].f_code for constant in caller.f_code.co_consts):
                frames.append(caller)
            caller = caller.f_back
        visible = dict(frame.f_globals)
        for enclosing in reversed(frames):
            # A function's variables are visible to the code inside it, and a class's are not.
            if enclosing is frame or enclosing.f_code.co_flags & inspect.CO_NEWLOCALS:
                visible.update(enclosing.f_locals)
        variables = {name: visible[name] for name in named & visible.keys()}
        return cls(module, variables, tuple(enclosing.f_code for enclosing in frames))

    def within(self, owner: type) -> "AnnotationScope":
        """This scope, with the class, its type parameters and the types defined in its body."""
        variables = {**self.variables, owner.__name__: owner}
        for parameter in vars(owner).get("__type_params__", ()):
            variables[parameter.__name__] = parameter
        for name, value in vars(owner).items():
            if isinstance(value, type | NewType) or typing.get_origin(value) or _is_alias(value):
                variables[name] = value
        return AnnotationScope(self.module, variables, self.codes)

    def find_missing(self, name: str) -> Any:
        """A variable that the declaring code has set since, or what a type checker would see."""
        frame: types.FrameType | None = sys._getframe()
        while frame is not None:
            if any(frame.f_code is code for code in self.codes) and name in frame.f_locals:
                return frame.f_locals[name]
            frame = frame.f_back
        return type_checking_names.find(name, self.module, self.codes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the module, as annotations are resolved before they leave the process."""
        return AnnotationScope, (self.module,)


def resolve(annotation: Any, scope: AnnotationScope, *, lenient: bool) -> Any:
    """Evaluate and unwrap. Unless `lenient`, a name not yet defined raises `NameError`."""
    evaluated = _evaluate(annotation, scope, scope.find_missing if lenient else None)
    return unwrap(evaluated, lenient=lenient)


def evaluate_leniently(annotation: Any, scope: AnnotationScope) -> Any:
    """The annotation with its wrappers still on. A name that is not yet defined is no error."""
    return _evaluate(annotation, scope, scope.find_missing)


def resolve_field(annotation: Any, scope: AnnotationScope, *, lenient: bool) -> Any:
    """Like `resolve`, but a field of objects is not described by classes hidden from the program.

    Those are found only once imported, and how a value is saved must not depend on that.
    """
    resolved = resolve(annotation, scope, lenient=lenient)
    if lenient and resolved is not Final and kind_of(resolved).is_object:

        def find_unless_class(name: str) -> Any:
            found = scope.find_missing(name)
            is_typing = getattr(found, "__module__", "") == "typing" and not _is_alias(found)
            is_bare_typing_form = is_typing and not typing.get_args(found)
            return found if found is Entity or is_bare_typing_form else Unknown

        return unwrap(_evaluate(annotation, scope, find_unless_class))
    return resolved


def _evaluate(annotation: Any, scope: AnnotationScope, find: Callable[[str], Any] | None) -> Any:
    """Evaluate what is postponed. `find` supplies undefined names, which otherwise raise."""
    if not is_postponed(annotation):
        return annotation
    module = getattr(sys.modules.get(scope.module), "__dict__", {})
    names = {**module, **scope.variables, "__union__": Union}
    # `typing` allows `Final` only in the annotations of a class.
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
        except ImportError as error:
            if find is None:
                raise NameError(error.name) from error  # A `lazy import` may close a cycle.
            raise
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
    """Whether the annotation, or a part of it, is still text."""
    return isinstance(annotation, str | ForwardRef) or any(
        map(is_postponed, typing.get_args(annotation))
    )


def _is_alias(annotation: Any) -> bool:
    """Whether this is a `type` statement's alias, or its like from `typing_extensions`."""
    return type(annotation).__name__ == "TypeAliasType"


def _expand_alias(alias: Any, arguments: tuple[Any, ...], lenient: bool) -> Any:
    """An alias's value, with the arguments in place of its parameters."""
    try:
        value = alias.__value__
    except NameError as error:
        if not lenient:
            raise
        remade = type_checking_names.alias_from_source(alias)
        if not _is_alias(remade):
            raise EcsTypeError(
                f"the alias {alias.__name__} cannot be read, as {error}; "
                "import that name outside `if TYPE_CHECKING:`"
            ) from None
        alias = remade
        value = remade.__value__
    parameters = alias.__type_params__
    scope = AnnotationScope(
        alias.__module__, {parameter.__name__: parameter for parameter in parameters}
    )
    value = _evaluate(value, scope, scope.find_missing if lenient else None)
    if not all(isinstance(parameter, TypeVar) for parameter in parameters):
        return alias[arguments] if arguments else value
    given = {
        parameter: parameter.__default__
        for parameter in parameters
        if hasattr(parameter, "has_default") and parameter.has_default()
    }
    given.update(zip(parameters, arguments, strict=False))
    if isinstance(value, TypeVar):
        return given.get(value, value)
    if given and typing.get_origin(value) and (free := getattr(value, "__parameters__", ())):
        return value[tuple(given.get(parameter, parameter) for parameter in free)]
    return value


def unwrap(annotation: Any, *, lenient: bool = True) -> Any:
    """The annotation without the wrappers that do not bear on its storage."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Final or (
        origin is Annotated and not any(isinstance(note, Stored) for note in arguments)
    ):
        inner = arguments[0]
    elif isinstance(annotation, NewType) and annotation is not Entity:
        return resolve(
            annotation.__supertype__, AnnotationScope(annotation.__module__), lenient=lenient
        )
    elif _is_alias(origin or annotation):
        inner = _expand_alias(origin or annotation, arguments, lenient)
    else:
        if not lenient and origin in (Union, types.UnionType):
            _union_members(annotation, lenient)  # Raises if an alias among them is not ready.
        return annotation
    return annotation if inner == annotation else unwrap(inner, lenient=lenient)


def _union_members(union: Any, lenient: bool = True) -> list[Any]:
    """The distinct members of a union, each unwrapped, with nested unions flattened."""
    members: list[Any] = []
    for part in typing.get_args(union):
        part = unwrap(part, lenient=lenient)
        is_union = typing.get_origin(part) in (Union, types.UnionType)
        for member in _union_members(part, lenient) if is_union else [part]:
            member = types.NoneType if member is None else member
            if member not in members:
                members.append(member)
    return members


def optional_part(annotation: Any) -> Any:
    """The `X` of `X | None`, or else `None`."""
    if typing.get_origin(annotation) in (Union, types.UnionType):
        members = _union_members(annotation)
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
