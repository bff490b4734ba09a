"""Reads saved columns for a class as it is declared now: by widening, defaults or `migrate=`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._checks import takes
from ..._errors import EcsError, FormatError, shown
from ..._schema.kinds import FLOAT64, OBJECT, FieldKind
from ..._schema.layout import FieldLayout, schema_of
from ..._schema.vectors import VectorLayout
from ..formats import column_bytes, records, value_forms
from ..formats.damage import damaged, printable
from ..formats.declared_fields import declared_fields
from . import enum_numbers, migrated_data, object_columns
from .codecs import Codec, CodecRegistry, check_has_default
from .shapes.vectors import VectorShape

_REMEDY = "raise its codec's version= and give a migrate="


def codec_for(codecs: CodecRegistry, info: records.TypeInfo) -> Codec[Any]:
    """The codec that can read a saved type. Raises `FormatError` if there is none."""
    name = printable(info.name)
    codec = codecs._by_name.get(info.name)
    if codec is None:
        raise FormatError(
            f"the data has the type {name}, which has no codec; "
            "register its class, with name= if it was renamed, "
            f"or leave it out with skip={shown(info.name)}"
        )
    if info.role != codec._info.role:
        raise FormatError(f"{name} was saved as a {info.role}, and is now a {codec._info.role}")
    if info.version > codec.version:
        raise FormatError(
            f"{name} was saved at version {info.version}, newer than its codec's {codec.version}; "
            "update the program"
        )
    return codec


def read(
    codec: Codec[Any], info: records.TypeInfo, columns: list[memoryview], count: int
) -> dict[str, Any]:
    """An array or a list for each field. One that was not saved, and has a default, is absent."""
    if info == codec._info and not codec._objects and len(columns) == len(info.fields):
        saved = zip(info.fields, columns, strict=True)
        return {field.name: column_bytes.native(info, field, data, count) for field, data in saved}
    names = [field.name for field in info.fields]
    vector_names = {name.partition(".")[0] for name in names if "." in name}
    if (
        len(columns) != len(names)
        or len(set(names) - vector_names) != len(names)
        or (info.is_encoded and len(names) != 1)
    ):
        raise damaged(f"{codec.name} has the wrong columns")
    if codec._migrate is not None and info.version < codec.version:
        return _by_value(codec, info, _saved_values(codec, info, columns, count), migrates=True)
    if info.is_encoded != codec._info.is_encoded:
        how = "with" if info.is_encoded else "without"
        raise FormatError(f"{codec.name} was saved {how} encode=, unlike now; {_REMEDY}")
    if info.is_encoded:
        return _by_value(codec, info, _saved_values(codec, info, columns, count), migrates=False)
    return _by_column(codec, info, columns, count)


def _by_column(
    codec: Codec[Any], info: records.TypeInfo, columns: list[memoryview], count: int
) -> dict[str, Any]:
    """Fits each saved column to the field of its name."""
    fields = {field.name: field for field in codec._layout.fields}
    fitted: dict[str, Any] = {}
    now_vectors = _now_vectors(codec, info)
    lost = [saved.name for saved in info.fields if saved.name not in fields]
    lost = [name for name in lost if name not in now_vectors]
    lost += [name for name in info.attributes if name not in codec._info.attributes]
    if lost:
        raise FormatError(
            f"{codec.name}.{printable(lost[0])} was saved, and the class has no such field; "
            f"{_REMEDY}"
        )
    for saved, data in zip(info.fields, columns, strict=True):
        if saved.name in now_vectors:
            vector = now_vectors[saved.name]
            vectors = _as_vectors(vector, value_forms.forms_in(data, vector.label))
            column_bytes.check_count(info, saved, len(vectors), count)
            for axis, numbers in zip(vector.axes, vectors.T, strict=True):
                fitted[fields.pop(codec._layout.fields[axis].name).name] = numbers
            continue
        field = fields.pop(saved.name)
        if saved.kind.is_object and field.kind.is_object:
            fitted[field.name] = codec._objects[field.name].decode(data)
            column_bytes.check_count(info, saved, len(fitted[field.name]), count)
        elif saved.kind.is_object:
            fitted[field.name] = _now_native(codec, saved, field, data)
            column_bytes.check_count(info, saved, len(fitted[field.name]), count)
        elif field.kind.is_object:
            raise _misfit(saved, field)
        else:
            fitted[field.name] = _widen(saved, field, column_bytes.native(info, saved, data, count))
    for field in fields.values():
        check_has_default(field)
    return fitted


def _now_vectors(codec: Codec[Any], info: records.TypeInfo) -> dict[str, VectorLayout]:
    """The vector fields that were saved as objects. Refuses any other change in a field's axes."""
    if info.fields == codec._info.fields:
        return {}
    found = {}
    declared = {field.name: field for field in declared_fields(codec._info)}
    for saved in declared_fields(info):
        now = declared.pop(saved.name, saved)
        if len(saved.columns) == len(now.columns):
            continue
        vector = codec._layout.vector(saved.name)
        if vector is None or saved.storage != OBJECT.name:
            raise FormatError(
                f"{codec.type.__name__}.{now.name} was saved as {saved.storage}, "
                f"which does not fit {now.storage}; {_REMEDY}"
            )
        found[saved.name] = vector
    return found


def _as_vectors(vector: VectorLayout, forms: list[Any]) -> NDArray[Any]:
    """Objects as an array with a row for each, if each equals a vector of the field's class."""
    shape = VectorShape(vector.cls)
    try:
        rows = np.array(list(map(shape.converted, forms)), type(vector.cls().x))
    except (*value_forms.ERRORS, RecursionError) as error:
        raise FormatError(
            f"{vector.label} was saved as an object, which does not fit {shape.label} "
            f"({printable(str(error))}); {_REMEDY}"
        ) from None
    return rows.reshape(len(forms), len(vector.axes))


def _misfit(saved: records.FieldInfo, field: FieldLayout) -> FormatError:
    return FormatError(
        f"{field.label} was saved as {saved.storage}, which does not fit {field.storage}; {_REMEDY}"
    )


def _now_native(
    codec: Codec[Any], saved: records.FieldInfo, field: FieldLayout, data: memoryview
) -> NDArray[Any]:
    """A column of objects whose annotation is now stored natively, if each value fits."""
    annotation = field.annotation if field.kind.is_enum else Any
    values = object_columns.ObjectColumn(field.label, annotation, codec._encodings).decode(data)
    schema = schema_of(codec.type)
    try:
        numbers = [schema.coerce(field.index, value) for value in values]
    except EcsError:
        raise _misfit(saved, field) from None
    if field.kind == FLOAT64 and any(
        type(value) is int and value != number
        for value, number in zip(values, numbers, strict=True)
    ):
        raise _misfit(saved, field)
    return np.array([0 if number is None else number for number in numbers], field.dtype)


def _is_number(kind: FieldKind) -> bool:
    return not (kind.is_enum or kind.is_entity or kind.is_bool or kind.is_object)


def _widen(saved: records.FieldInfo, field: FieldLayout, values: NDArray[Any]) -> NDArray[Any]:
    """A native column as the field stores it now, if no value changes by that."""
    old = saved.kind
    new = field.kind
    if old.is_enum and new.is_enum:
        return enum_numbers.renumbered(field, saved.members, values, _REMEDY)
    if old.name == new.name or (old.is_entity and new.is_optional_entity):
        return values
    if not (_is_number(old) and _is_number(new) and np.can_cast(values.dtype, field.dtype)):
        raise _misfit(saved, field)
    with np.errstate(invalid="ignore"):
        wider = values.astype(field.dtype)
        if values.dtype.kind != "f" and (wider.astype(values.dtype) != values).any():
            raise _misfit(saved, field)
    return wider


def _saved_values(
    codec: Codec[Any], info: records.TypeInfo, columns: list[memoryview], count: int
) -> list[Any]:
    """Each row as `migrate` and `decode` are given it."""
    held = [field.annotation for field in codec._layout.fields if field.kind.is_enum]
    held += [cls for column in codec._objects.values() for cls in column.classes]
    presenter = migrated_data.MigrationPresenter(held, codec._encodings)
    by_column = []
    for field, data in zip(info.fields, columns, strict=True):
        label = printable(f"{info.name}.{field.name}")
        if not field.kind.is_object:
            values = _native_values(field, column_bytes.native(info, field, data, count), presenter)
        elif info.is_encoded:
            values = object_columns.decode_encoded(label, data, codec._encodings)
        else:
            values = presenter.present_or_refuse(value_forms.forms_in(data, label), label)
        column_bytes.check_count(info, field, len(values), count)
        by_column.append(values)
    lists = {}
    for name, _, numbers, vector_class in declared_fields(info):
        axes = [by_column[number] for number in numbers]
        lists[name] = axes[0] if vector_class is None else list(map(vector_class, *axes))
    if info.is_encoded or (info.attributes and len(lists) == 1):
        return next(iter(lists.values()))
    return [{name: values[row] for name, values in lists.items()} for row in range(count)]


def _native_values(
    field: records.FieldInfo, column: NDArray[Any], presenter: migrated_data.MigrationPresenter
) -> list[Any]:
    values: list[Any] = column.tolist()
    if field.kind.is_optional_entity:
        return [value or None for value in values]
    if not field.kind.is_enum:
        return values
    presented = {
        number: presenter.present(value_forms.Member(name, number))
        for name, number in reversed(field.members.items())
    }
    return [presented.get(value, value) for value in values]


def _by_value(
    codec: Codec[Any], info: records.TypeInfo, values: list[Any], *, migrates: bool
) -> dict[str, Any]:
    """Makes an instance from each row's data, through the program's `migrate=` or `decode=`."""
    step = "decode="
    try:
        if migrates and codec._migrate is not None:
            step = "migrate="
            version = (info.version,) if takes(codec._migrate, 2) else ()
            values = [codec._migrate(value, *version) for value in values]
        return codec._columns([_instance(codec, value, migrates) for value in values])
    except (FormatError, MemoryError):
        raise
    except Exception as error:
        raise FormatError(
            f"the {step} of {codec.name} failed on data of version {info.version}: {error!r}"
        ) from error


def _instance(codec: Codec[Any], data: Any, is_migrated: bool) -> Any:
    if is_migrated and type(data) is codec.type:
        return data
    if codec._decode is not None:
        return codec._decode(data)
    is_plain = codec._layout.role == "plain"
    known = codec._info.attributes if is_plain else codec._layout.names
    # A plain class that is no dataclass declares no fields to check against.
    if known or not is_plain:
        for name in data:
            if name not in known:
                raise FormatError(
                    f"the migrate= of {codec.name} left the field {printable(str(name))}, "
                    "which the class lacks"
                )
    if is_plain:
        return codec._objects["object"].convert(data if known else data["object"])
    columns = {name: [_field_value(codec, name, value)] for name, value in data.items()}
    return codec._instances(columns, 1)[0]


def _field_value(codec: Codec[Any], name: str, data: Any) -> Any:
    if name in codec._objects:
        return codec._objects[name].convert(data)
    if vector := codec._layout.vector(name):
        if not isinstance(data, dict) and not migrated_data.remembers(data):
            return data
        forms = value_forms.decode(value_forms.encode([migrated_data.form_of(data)]))
        return _as_vectors(vector, forms)[0]
    field = codec._layout.field(name)
    if field.kind.is_enum and migrated_data.remembers(data):
        return object_columns.ObjectColumn(field.label, field.annotation).convert(data)
    return data
