"""Teaches Numba to call a component's class, for a value to give to `spawn`, `set` or `emit`."""

import inspect
from typing import Any

from numba.core import cgutils, types
from numba.extending import models, register_model

from .._schema.layout import Layout, layout_of
from .fields import Attribute, Field
from .methods import ABSENT, bind, call_signature
from .refusals import Refusal
from .rows import RowType

Objects = tuple[tuple[int, Any], ...]


class ValueType(RowType):
    """Numba's type for a component, an event or an edge's value that a kernel has made.

    It holds a checked value for each column, as the column stores it. An object field can only be
    given a constant, so `objects` has the index and the value of each such field.
    """

    def __init__(self, layout: Layout, objects: Objects) -> None:
        self.objects = objects
        super().__init__(layout, is_frozen=True)
        self.name: str = f"new {self.name}"

    @property
    def key(self) -> tuple[object, ...]:
        # Any default is the same object each time, and only a string can be given in its place.
        texts = [value if isinstance(value, str) else id(value) for _, value in self.objects]
        return self.cls, *texts

    def check_assignable(self, attribute: Attribute, loc: Any) -> None:
        raise Refusal(
            f"cannot assign to {attribute.label} of a value that the kernel has made; "
            f"give the field to {self.component}(...)",
            loc,
        )

    def read(self, context: Any, builder: Any, value: Any, position: int) -> Any:
        return builder.extract_value(value, position - 1)


@register_model(ValueType)
class _ValueModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, value: ValueType) -> None:
        members = [(f"field{index}", field.stored_type) for index, field in enumerate(value.fields)]
        super().__init__(manager, value, members)


def stored_values(context: Any, builder: Any, row: RowType, value: Any) -> list[Any]:
    """Emit the reading of each column of a new value or of a handle. An object's is `None`."""
    return [
        None if field.kind.is_object else row.read(context, builder, value, position)
        for position, field in enumerate(row.fields, 1)
    ]


def _parameters(layout: Layout) -> list[inspect.Parameter]:
    """The parameters of the class, whose constructor must do no more than store them."""
    cls: Any = layout.cls
    name = cls.__name__
    if not hasattr(cls, "__dataclass_fields__"):
        raise Refusal(f"{name} has no fields; pass the class itself, with no brackets")
    if not getattr(cls, "__ecs_plain__", False):
        raise Refusal(
            f"a kernel cannot call {name}, whose __post_init__ or other code would have to run; "
            "clone() an entity that has one, or make it outside the kernel"
        )
    return [
        parameter if parameter.default is parameter.empty else parameter.replace(default=...)
        for parameter in list(inspect.signature(cls.__init__).parameters.values())[1:]
    ]


def type_construction(layout: Layout, arguments: Any, keywords: Any) -> Any:
    """The signature of a call of the class."""
    parameters = _parameters(layout)
    name = layout.cls.__name__
    bound = bind(f"{name}()", parameters, arguments, keywords)
    given = dict(zip([parameter.name for parameter in parameters], bound, strict=True))
    fields = tuple(map(Field.of, layout.fields))
    objects = []
    for declared in layout.names:
        attribute = Attribute.find(name, fields, declared)
        field = layout.fields[attribute.positions[0] - 1]
        value = given.get(declared, ABSENT)
        if value == ABSENT and not field.has_default:
            raise Refusal(
                f"a kernel cannot run the default factory of {attribute.label}; "
                "give the field a value, or clone() an entity that has the component"
            )
        if not field.kind.is_object:
            if value != ABSENT:
                attribute.check_given(types.unliteral(value))
        elif value in (ABSENT, types.none):
            objects.append((field.index, field.default if value == ABSENT else None))
        elif isinstance(value, types.StringLiteral):
            objects.append((field.index, value.literal_value))
        else:
            raise Refusal(
                f"{attribute.label} holds objects, so a kernel can give it only a constant string "
                "or None; keep what varies as a number, an IntEnum or an Entity"
            )
    return call_signature(ValueType(layout, tuple(objects)), parameters, bound)


def construct(context: Any, builder: Any, call: Any, values: Any) -> Any:
    """Emit a call of the class."""
    made = call.return_type
    layout = layout_of(made.cls)
    given = dict(zip(call.pysig.parameters, zip(values, call.args, strict=True), strict=True))
    stored = []
    for name in layout.names:
        attribute = made.find(name)
        value, value_type = given.get(name, (None, ABSENT))
        if attribute.fields[0].kind.is_object:
            stored.append(context.get_constant(types.uint8, 0))
        elif value_type == ABSENT:
            stored += [_default(context, layout, position) for position in attribute.positions]
        else:
            stored += attribute.to_stored(context, builder, value, value_type)
    return cgutils.make_anonymous_struct(builder, stored, context.get_value_type(made))


def _default(context: Any, layout: Layout, position: int) -> Any:
    """A field's default as its column stores it. Declaring the class has checked it."""
    field = layout.fields[position - 1]
    number = field.dtype.type(0 if field.default is None else field.default).item()
    return context.get_constant(
        Field.of(field).stored_type, number if field.kind.is_float else int(number)
    )
