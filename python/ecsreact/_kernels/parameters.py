"""Reads a kernel's signature, to find the parameters that take the row's components."""

import inspect
import typing
from dataclasses import dataclass

from .._errors import EcsTypeError
from .._schema.annotations import AnnotationScope, optional_part, resolve
from .._schema.bases import Component


@dataclass(frozen=True)
class ComponentParameter:
    """A kernel's parameter that takes one component of the row."""

    position: int
    name: str
    cls: type
    is_optional: bool


def component_parameters(
    kernel_name: str, signature: inspect.Signature, scope: AnnotationScope
) -> tuple[ComponentParameter, ...]:
    """The parameters that are annotated with a component class, or with `T | None` of one."""
    found = []
    for position, parameter in enumerate(signature.parameters.values()):
        annotation = resolve(parameter.annotation, scope, lenient=True)
        optional = optional_part(annotation)
        named = optional or annotation
        cls = typing.get_origin(named) or named
        if isinstance(cls, type) and issubclass(cls, Component):
            found.append(ComponentParameter(position, parameter.name, cls, optional is not None))
    if not found:
        raise EcsTypeError(
            f"kernel {kernel_name} takes no component; annotate a parameter with a Component class"
        )
    if len({parameter.cls for parameter in found}) < len(found):
        raise EcsTypeError(
            f"kernel {kernel_name} takes one component twice; an entity has one of each"
        )
    return tuple(found)
