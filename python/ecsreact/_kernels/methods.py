"""Declares methods, constructors and operators whose code is emitted right where they are used.

Each is given by a resolver: a function that takes the arguments' Numba types, and returns the type
of the result and a function `generate(context, builder, *values)`, or raises a `Refusal`. That
compiles many times faster than an `@overload`, which is a function of its own to Numba.
"""

import inspect
from collections.abc import Callable
from typing import Any, Final

import numba
from numba.core import types
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
    signature,
)
from numba.extending import lower_builtin

from .refusals import Refusal

Resolved = tuple[Any, Callable[..., Any]]
Resolver = Callable[..., Any]

ABSENT: Final = types.ellipsis
"""The type of an argument that was left out, where the resolver's default is `...`."""


def method(owner: type, name: str) -> Callable[[Resolver], Resolver]:
    """Make a resolver the method of a class of Numba types. Its first parameter is the receiver."""

    def declare(resolve: Resolver) -> Resolver:
        parameters = list(inspect.signature(resolve).parameters.values())[1:]

        class Call(AbstractTemplate):  # type: ignore[misc]
            key = resolve

            def generic(self, arguments: Any, keywords: Any) -> Any:
                given = bind(f"{name}()", parameters, arguments, keywords)
                result, _ = _resolve(resolve, [self.this, *given])
                return call_signature(result, parameters, given).replace(recvr=self.this)

        class Attribute(AttributeTemplate):  # type: ignore[misc]
            key = owner

            def generic_resolve(self, receiver: Any, attribute: str) -> Any:  # type: ignore[override, unused-ignore]
                return types.BoundFunction(Call, receiver) if attribute == name else None

        infer_getattr(Attribute)
        _lower(resolve)
        return resolve

    return declare


def function(*callables: Any) -> Callable[[Resolver], Resolver]:
    """Make a resolver a meaning of an operator or a class. It may give `None` for other types."""

    def declare(resolve: Resolver) -> Resolver:
        parameters = list(inspect.signature(resolve).parameters.values())
        for called in callables:

            class Call(AbstractTemplate):  # type: ignore[misc]
                key = called

                def generic(self, arguments: Any, keywords: Any) -> Any:
                    given = bind(f"{type(self).key.__name__}()", parameters, arguments, keywords)
                    resolved = _resolve(resolve, given)
                    return resolved and call_signature(resolved[0], parameters, given)

                def get_impl_key(self, _: Any) -> Any:
                    return resolve

            infer_global(called)(Call)
        _lower(resolve)
        return resolve

    return declare


def _resolve(resolve: Resolver, given: Any) -> Any:
    """Call a resolver with a type for each of its parameters, keyword-only ones included."""
    code = resolve.__code__
    if code.co_flags & inspect.CO_VARARGS:
        return resolve(*given)
    count = code.co_argcount
    return resolve(
        *given[:count], **dict(zip(code.co_varnames[count:], given[count:], strict=False))
    )


def _lower(resolve: Resolver) -> None:
    @lower_builtin(resolve, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return _resolve(resolve, call.args)[1](context, builder, *values)


def bind(
    label: str, parameters: list[inspect.Parameter], arguments: Any, keywords: Any
) -> list[Any]:
    """The type of each parameter in a call. One that is left out has the type of its default."""
    try:
        given = inspect.Signature(parameters).bind(*arguments, **dict(keywords)).arguments
    except TypeError as error:
        names = ", ".join(parameter.name for parameter in parameters) or "no arguments"
        raise Refusal(f"{label} takes {names}: {error}") from None
    if _takes_any_number(parameters):
        if keywords:
            raise Refusal(f"in a kernel, {label} takes its arguments by position")
        return list(arguments)
    return [
        given[parameter.name] if parameter.name in given else _type_of_default(parameter.default)
        for parameter in parameters
    ]


def _takes_any_number(parameters: list[inspect.Parameter]) -> bool:
    return any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)


def _type_of_default(default: Any) -> Any:
    return ABSENT if default is ... else numba.typeof(default)


def call_signature(result: Any, parameters: list[inspect.Parameter], given: list[Any]) -> Any:
    """Numba's signature of a call, with what it needs to place keywords and fill in defaults."""
    if _takes_any_number(parameters):
        return signature(result, *given)
    # Numba mistakes keyword-only parameters, and `bind` has checked the call already.
    ordinary = [
        inspect.Parameter(
            parameter.name,
            parameter.POSITIONAL_OR_KEYWORD,
            default=... if parameter.default is parameter.empty else parameter.default,
        )
        for parameter in parameters
    ]
    return signature(result, *given).replace(pysig=inspect.Signature(ordinary))


def emit_call(context: Any, builder: Any, called: Any, *arguments: tuple[Any, Any]) -> Any:
    """Emit a call of a function that Numba knows. Each argument is a value and its type."""
    function_type = context.typing_context.resolve_value_type(called)
    given = tuple(numba_type for _, numba_type in arguments)
    call = function_type.get_call_type(context.typing_context, given, {})
    values = [
        context.cast(builder, *argument, wanted)
        for argument, wanted in zip(arguments, call.args, strict=True)
    ]
    return context.get_function(function_type, call)(builder, values)
