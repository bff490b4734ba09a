"""Puts a generic class's type arguments in place of its type variables."""

import typing
from typing import Any, TypeVar


def substituted(annotation: Any, arguments: dict[Any, Any]) -> Any:
    if isinstance(annotation, TypeVar):
        return arguments.get(annotation, annotation)
    variables = () if isinstance(annotation, type) else getattr(annotation, "__parameters__", ())
    if not variables or not arguments:
        return annotation
    return annotation[tuple(arguments.get(variable, variable) for variable in variables)]


def specialised(hints: dict[str, Any], cls: Any, parts: tuple[Any, ...]) -> dict[str, Any]:
    """A class's annotations, given its type arguments and those that it gives to its bases."""
    arguments = dict(zip(getattr(cls, "__parameters__", ()), parts, strict=False))
    for owner in cls.__mro__:
        for base in vars(owner).get("__orig_bases__", ()):
            variables = getattr(typing.get_origin(base), "__parameters__", ())
            for variable, part in zip(variables, typing.get_args(base), strict=False):
                arguments.setdefault(variable, substituted(part, arguments))
    return {name: substituted(hint, arguments) for name, hint in hints.items()}
