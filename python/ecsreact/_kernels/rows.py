"""Teaches Numba a component of one row: a pointer to each field, and one to a "changed" flag."""

from typing import Any, NamedTuple

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, ir, types
from numba.core.errors import TypingError
from numba.core.rewrites import Rewrite, register_rewrite
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import (
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from .._errors import EcsOverflowError, EcsValueError
from .._schema.layout import Layout
from .mixed import is_integer

_MAX_ID = 2**53 - 1
_SPECIAL = {
    "bool": "uint8",
    "enum": "int64",
    "entity": "int64",
    "entity?": "int64",
    "object": "uint8",
}


class Field(NamedTuple):
    name: str
    label: str
    storage: str
    enum: Any

    @property
    def stored(self) -> Any:
        return getattr(types, _SPECIAL.get(self.storage, self.storage))

    @property
    def shown(self) -> Any:
        """What a kernel reads. Narrow numbers are widened, so arithmetic is as Python's."""
        match self.storage:
            case "bool":
                return types.boolean
            case "enum":
                return types.IntEnumMember(self.enum, types.int64)
            case "entity?":
                return types.Optional(types.int64)
            case "uint64":
                return types.uint64
            case _:
                return types.float64 if self.storage.startswith("float") else types.int64


class RowType(types.Type):  # type: ignore[misc]
    def __init__(self, component: str, fields: tuple[Field, ...], is_frozen: bool) -> None:
        self.component, self.fields, self.is_frozen = component, fields, is_frozen
        members = ", ".join(f"{f.name}: {list(f.enum) if f.enum else f.storage}" for f in fields)
        super().__init__(f"{'frozen ' * is_frozen}{component}({members})")

    @property
    def key(self) -> tuple[object, ...]:
        return self.component, self.fields, self.is_frozen

    @classmethod
    def of(cls, layout: Layout) -> "RowType":
        fields = tuple(
            Field(
                own.name, own.label, own.storage, own.annotation if own.storage == "enum" else None
            )
            for own in layout.fields
        )
        return cls(layout.cls.__name__, fields, layout.role == "frozen")

    def find(self, name: str) -> tuple[int, Field]:
        """A field, and the position of its pointer."""
        for at, field in enumerate(self.fields, 1):
            if field.name == name and field.storage == "object":
                raise TypingError(f"{field.label} holds objects, and a kernel uses native fields")
            if field.name == name:
                return at, field
        names = ", ".join(field.name for field in self.fields)
        raise TypingError(f"{self.component} has no field {name!r}; a kernel can use: {names}")


@register_model(RowType)
class _RowModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row: RowType) -> None:
        pointed = [types.uint8, *(field.stored for field in row.fields)]
        members = [(f"pointer{at}", types.CPointer(to)) for at, to in enumerate(pointed)]
        super().__init__(manager, row, members)


def first_row(row: RowType) -> Any:
    """A function that reads a row's addresses from the plan."""

    @intrinsic  # type: ignore[untyped-decorator]
    def read(typing: Any, plan: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, own: Any, values: Any) -> Any:
            words = context.make_array(own.args[0])(context, builder, values[0]).data
            struct = context.get_value_type(row)
            result = llvm.Constant(struct, llvm.Undefined)
            for at, pointer in enumerate(struct.elements):
                address = builder.load(
                    builder.gep(words, [builder.add(values[1], values[1].type(at))])
                )
                result = builder.insert_value(result, builder.inttoptr(address, pointer), at)
            return result

        return row(plan, types.intp), generate

    return read


@intrinsic  # type: ignore[untyped-decorator]
def advance(typing: Any, first: Any, rows: Any) -> Any:
    def generate(context: Any, builder: Any, own: Any, values: Any) -> Any:
        result = values[0]
        for at in range(len(result.type.elements)):
            pointer = builder.gep(builder.extract_value(result, at), [values[1]])
            result = builder.insert_value(result, pointer, at)
        return result

    return first(first, types.intp), generate


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = RowType

    def generic_resolve(self, row: RowType, name: str) -> Any:  # type: ignore[override, unused-ignore]
        return row.find(name)[1].shown


def _accepts(field: Field, value: Any) -> bool:
    if isinstance(value, types.Optional):
        return _accepts(field, value.type)
    if isinstance(value, types.NoneType):
        return field.storage == "entity?"
    if isinstance(value, types.Float):
        return field.storage.startswith("float")
    return is_integer(value)


@register_rewrite("after-inference")
class _CheckAssignments(Rewrite):  # type: ignore[misc]
    """Numba would cast whatever is assigned to the field's type, cutting a float short."""

    def match(self, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
        for assignment in block.find_insts(ir.SetAttr):
            target = typemap[assignment.target.name]
            row = target.type if isinstance(target, types.Optional) else target
            if not isinstance(row, RowType):
                continue
            field, value = (
                row.find(assignment.attr)[1],
                types.unliteral(typemap[assignment.value.name]),
            )
            if row.is_frozen:
                raise TypingError(f"cannot assign to {field.label}: it is frozen", assignment.loc)
            if not _accepts(field, value):
                raise TypingError(
                    f"{field.label} cannot take a {value}; convert it first", assignment.loc
                )
            del calltypes[assignment]
            calltypes[assignment] = signature(types.none, target, value)
        return False


@lower_getattr_generic(RowType)  # type: ignore[untyped-decorator]
def _load(context: Any, builder: Any, row: RowType, value: Any, name: str) -> Any:
    at, field = row.find(name)
    stored = builder.load(builder.extract_value(value, at))
    if field.storage == "enum":
        return stored
    if field.storage == "entity?":
        some = context.make_optional_value(builder, types.int64, stored)
        none = context.make_optional_none(builder, types.int64)
        return builder.select(cgutils.is_null(builder, stored), none, some)
    return context.cast(builder, stored, field.stored, field.shown)


def _to_stored(context: Any, builder: Any, field: Field, value: Any, given: Any) -> Any:
    if isinstance(given, types.NoneType):
        return context.get_constant(types.int64, 0)
    if isinstance(given, types.Optional) and field.storage == "entity?":
        optional = context.make_helper(builder, given, value)
        entity = _to_stored(context, builder, field, optional.data, given.type)
        return builder.select(cgutils.as_bool_bit(builder, optional.valid), entity, entity.type(0))
    if isinstance(given, types.Optional):
        return _to_stored(
            context, builder, field, context.cast(builder, value, given, given.type), given.type
        )
    if isinstance(given, types.IntEnumMember):
        given = given.dtype
    return context.cast(
        builder, value, given, types.int64 if field.storage == "bool" else field.stored
    )


def _check(context: Any, builder: Any, field: Field, value: Any) -> None:
    """Raises for a value that fits the column and would make no sense in it."""
    error: type[Exception]
    if field.storage == "enum":
        error, message = EcsValueError, f"{field.label} takes only members of {field.enum.__name__}"
        is_valid = cgutils.false_bit
        for member in field.enum:
            is_valid = builder.or_(
                is_valid, builder.icmp_signed("==", value, value.type(int(member)))
            )
    elif field.storage in ("bool", "entity", "entity?"):
        most = 1 if field.storage == "bool" else _MAX_ID
        error, message = (
            EcsOverflowError,
            f"a value is out of range for {field.label}; give 0 to {most}",
        )
        is_valid = builder.icmp_unsigned("<=", value, value.type(most))
    else:
        return
    with builder.if_then(builder.not_(is_valid), likely=False):
        context.call_conv.return_user_exc(builder, error, (message,))


@lower_setattr_generic(RowType)  # type: ignore[untyped-decorator]
def _store(context: Any, builder: Any, own: Any, values: Any, name: str) -> None:
    at, field = own.args[0].find(name)
    new = _to_stored(context, builder, field, values[1], own.args[1])
    _check(context, builder, field, new)
    if field.storage == "bool":
        new = builder.trunc(new, llvm.IntType(8))
    flag, pointer = builder.extract_value(values[0], 0), builder.extract_value(values[0], at)
    bits = llvm.IntType(field.stored.bitwidth)
    differs = builder.icmp_unsigned(
        "!=", builder.bitcast(builder.load(pointer), bits), builder.bitcast(new, bits)
    )
    builder.store(builder.or_(builder.load(flag), builder.zext(differs, llvm.IntType(8))), flag)
    builder.store(new, pointer)
