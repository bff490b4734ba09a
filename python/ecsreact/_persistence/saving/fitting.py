"""Fits saved values to a class as it is declared now."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._checks import takes
from ..._errors import EcsError, FormatError
from ..._schema.layout import FieldLayout, schema_of
from ..formats import format, plain, tags
from . import members, objects
from .codecs import Codec, CodecRegistry, default_of

_REMEDY = "raise its codec's version= and give a migrate="


def codec_for(codecs: CodecRegistry, info: format.TypeInfo) -> Codec[Any]:
    name, codec = format.printable(info.name), codecs._by_name.get(info.name)
    if codec is None:
        raise FormatError(
            f"the data has the type {name}, which has no codec; "
            "register its class, with name= if it was renamed"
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
    codec: Codec[Any], info: format.TypeInfo, columns: list[memoryview], count: int
) -> dict[str, Any]:
    """An array or a list for each field. One that was not saved, and has a default, is absent."""
    names = [field.name for field in info.fields]
    if (
        len(columns) != len(names)
        or len(set(names)) != len(names)
        or (info.is_encoded and len(names) != 1)
    ):
        raise format.damaged(f"{codec.name} has the wrong columns")
    if codec._migrate is not None and info.version < codec.version:
        return _by_value(codec, info, _saved_values(codec, info, columns, count), migrates=True)
    if info.is_encoded != codec._info.is_encoded:
        raise FormatError(
            f"{codec.name} was saved with{'out' * (not info.is_encoded)} encode=, unlike now; "
            f"{_REMEDY}"
        )
    if info.is_encoded:
        return _by_value(codec, info, _saved_values(codec, info, columns, count), migrates=False)
    fields = {field.name: field for field in codec._layout.fields}
    fitted: dict[str, Any] = {}
    lost = [name for name in names if name not in fields]
    lost += [name for name in info.attributes if name not in codec._info.attributes]
    if lost:
        raise FormatError(
            f"{codec.name}.{format.printable(lost[0])} was saved, and the class has no such field; "
            f"{_REMEDY}"
        )
    for saved, data in zip(info.fields, columns, strict=True):
        field = fields.pop(saved.name)
        if saved.storage == field.storage == "object":
            fitted[field.name] = codec._objects[field.name].decode(data)
            format.check_count(info, saved, len(fitted[field.name]), count)
        elif saved.storage == "object":
            fitted[field.name] = _now_native(codec, saved, field, data)
            format.check_count(info, saved, len(fitted[field.name]), count)
        elif field.storage == "object":
            raise _misfit(saved, field)
        else:
            fitted[field.name] = _widen(saved, field, format.native(info, saved, data, count))
    for field in fields.values():
        if field.factory is None:
            default_of(field)
    return fitted


def _misfit(saved: format.FieldInfo, field: FieldLayout) -> FormatError:
    return FormatError(
        f"{field.label} was saved as {saved.storage}, which does not fit {field.storage}; {_REMEDY}"
    )


def _now_native(
    codec: Codec[Any], saved: format.FieldInfo, field: FieldLayout, data: memoryview
) -> NDArray[Any]:
    """A column of objects whose annotation is now stored natively, if each value fits."""
    annotation = field.annotation if field.storage == "enum" else Any
    values = objects.ObjectColumn(field.label, annotation).decode(data)
    schema = schema_of(codec.type)
    try:
        numbers = [schema.coerce(field.index, value) for value in values]
    except EcsError:
        raise _misfit(saved, field) from None
    if field.storage == "float64" and any(
        type(value) is int and value != number
        for value, number in zip(values, numbers, strict=True)
    ):
        raise _misfit(saved, field)
    return np.array([0 if number is None else number for number in numbers], field.dtype)


def _widen(saved: format.FieldInfo, field: FieldLayout, values: NDArray[Any]) -> NDArray[Any]:
    change = saved.storage, field.storage
    if change == ("enum", "enum"):
        return members.renumbered(field, saved.members, values, _REMEDY)
    if saved.storage == field.storage or change == ("entity", "entity?"):
        return values
    if {"enum", "entity", "entity?", "bool"} & set(change) or not np.can_cast(
        values.dtype, field.dtype
    ):
        raise _misfit(saved, field)
    with np.errstate(invalid="ignore"):
        wider = values.astype(field.dtype)
        if values.dtype.kind != "f" and (wider.astype(values.dtype) != values).any():
            raise _misfit(saved, field)
    return wider


def _saved_values(
    codec: Codec[Any], info: format.TypeInfo, columns: list[memoryview], count: int
) -> list[Any]:
    """Each row as `migrate` and `decode` are given it."""
    named = [field.annotation for field in codec._layout.fields if field.storage == "enum"]
    named += [cls for column in codec._objects.values() for cls in column.classes]
    presenter, lists = plain.Presenter(named), {}
    for field, data in zip(info.fields, columns, strict=True):
        label = format.printable(f"{info.name}.{field.name}")
        if field.storage != "object":
            values = _native_values(field, format.native(info, field, data, count), presenter)
        elif info.is_encoded:
            values = objects.decode_encoded(label, data)
        else:
            values = objects.presented(objects.forms_in(data, label), presenter, label)
        format.check_count(info, field, len(values), count)
        lists[field.name] = values
    if info.is_encoded or (info.attributes and len(lists) == 1):
        return next(iter(lists.values()))
    return [{name: values[row] for name, values in lists.items()} for row in range(count)]


def _native_values(
    field: format.FieldInfo, column: NDArray[Any], presenter: plain.Presenter
) -> list[Any]:
    values: list[Any] = column.tolist()
    if field.storage == "entity?":
        return [value or None for value in values]
    if field.storage != "enum":
        return values
    presented = {
        number: presenter.present(tags.Member(name, number))
        for name, number in reversed(field.members.items())
    }
    return [presented.get(value, value) for value in values]


def _by_value(
    codec: Codec[Any], info: format.TypeInfo, values: list[Any], *, migrates: bool
) -> dict[str, Any]:
    step = "decode="
    try:
        if migrates and codec._migrate is not None:
            step, version = "migrate=", (info.version,) if takes(codec._migrate, 2) else ()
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
    known = codec._info.attributes if is_plain else [field.name for field in codec._layout.fields]
    for name in data if known or not is_plain else ():
        if name not in known:
            raise FormatError(
                f"the migrate= of {codec.name} left the field {format.printable(str(name))}, "
                "which the class lacks"
            )
    if is_plain:
        return codec._objects["object"].convert(data if known else data["object"])
    columns = {name: [_field_value(codec, name, value)] for name, value in data.items()}
    return codec._instances(columns, 1)[0]


def _field_value(codec: Codec[Any], name: str, data: Any) -> Any:
    if name in codec._objects:
        return codec._objects[name].convert(data)
    field = codec._layout.field(name)
    if field.storage == "enum" and plain.remembers(data):
        return objects.ObjectColumn(field.label, field.annotation).convert(data)
    return data
