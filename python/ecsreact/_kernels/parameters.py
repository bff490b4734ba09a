"""Reads a kernel's signature, to find the parameters that take the row's entity and components."""

import inspect
import typing
from dataclasses import dataclass
from typing import TYPE_CHECKING, NewType, TypeAlias

from .._errors import EcsTypeError
from .._schema.annotations import AnnotationScope, evaluate_leniently, optional_part, unwrap
from .._schema.bases import Component
from .._schema.kinds import Entity

if TYPE_CHECKING:
    This: TypeAlias = Entity
    """The annotation of a kernel's parameter that takes the row's entity. It is an `Entity`."""
else:
    This = NewType("This", Entity)


@dataclass(frozen=True)
class RowParameter:
    """A kernel's parameter that takes one component of the row, or its entity."""

    position: int
    name: str
    cls: type | None
    """The class of the component, or `None` for the entity."""
    is_optional: bool


def row_parameters(
    kernel_name: str, signature: inspect.Signature, scope: AnnotationScope
) -> tuple[RowParameter, ...]:
    """The parameters that are annotated with `This`, a component class, or `T | None` of one."""
    found = []
    for position, parameter in enumerate(signature.parameters.values()):
        written = evaluate_leniently(parameter.annotation, scope)
        annotation = unwrap(written)
        optional = optional_part(annotation)
        named = optional or annotation
        cls = typing.get_origin(named) or named
        if written is This:
            found.append(RowParameter(position, parameter.name, None, False))
        elif isinstance(cls, type) and issubclass(cls, Component):
            found.append(RowParameter(position, parameter.name, cls, optional is not None))
    if not found:
        raise EcsTypeError(
            f"kernel {kernel_name} takes no component; "
            "annotate a parameter with a Component class, or with This"
        )
    classes = [parameter.cls for parameter in found if parameter.cls is not None]
    if len(set(classes)) < len(classes):
        raise EcsTypeError(
            f"kernel {kernel_name} takes one component twice; an entity has one of each"
        )
    return tuple(found)
