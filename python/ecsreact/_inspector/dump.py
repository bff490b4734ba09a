"""A state as JSON Lines. The shape is public, and docs/inspector.md specifies it."""

import base64
import datetime
import json
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec
import numpy as np
from numpy.typing import NDArray

from .._persistence.formats import records
from .._persistence.formats.damage import damaged
from .._persistence.formats.declared_fields import declared_fields
from .source import Source
from .state import State
from .values import Opaque, decoded

_BATCH = 4096
# It writes ASCII alone, so the output suits any encoding and holds nothing that a terminal obeys.
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _json(value: Any) -> Any:
    """Plain data as JSON can hold it. What JSON has no type for goes under a key with a `$`."""
    match value:
        case int() if value.bit_length() > 64:
            # Python refuses to print a very long integer in decimal.
            return {"$int": hex(value)}
        case None | int() | str():
            return value
        case float() | np.floating():
            return float(value) if math.isfinite(value) else json.dumps(float(value))
        case list() | tuple():
            return [_json(item) for item in value]
        case dict() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _json(item) for key, item in value.items()}
        case dict():
            return {"$map": _json(list(value.items()))}
        case bytes() | bytearray():
            return {"$bytes": _base64(bytes(value))}
        case complex() | np.complexfloating():
            return _json([value.real, value.imag])
        case datetime.date() | datetime.time():
            return value.isoformat()
        case datetime.timedelta() | Decimal() | UUID():
            return msgspec.to_builtins(value)
        case msgspec.UnsetType():
            return None
        case np.bool_() | np.integer() if value.dtype.kind != "m":
            return value.item()
        case Opaque():
            return {"$msgpack": _base64(value.data)}
    return _array(np.asarray(value))


def _array(array: NDArray[Any]) -> dict[str, Any]:
    items = array.astype(np.int64) if array.dtype.kind in "mM" else array
    # A few bytes can describe any number of empty rows or empty strings.
    flat = items.ravel().tolist() if array.nbytes else []
    return {"$array": _json(flat), "dtype": array.dtype.str, "shape": array.shape}


def _values(info: records.TypeInfo, columns: list[NDArray[Any]], rows: range) -> list[Any]:
    """A type's rows, each as a dict of its fields."""
    by_column = []
    for field, column in zip(info.fields, columns, strict=True):
        part = column[rows.start : rows.stop]
        values = decoded(field, part)
        if part.dtype == object or (part.dtype.kind == "f" and not np.isfinite(part).all()):
            values = _json(values)
        by_column.append(values)
    by_row: list[dict[str, Any]] = [{} for _ in rows]
    for name, _, numbers, vector_class in declared_fields(info):
        axes = [by_column[number] for number in numbers]
        values = axes[0] if vector_class is None else list(zip(*axes, strict=True))
        for record, value in zip(by_row, values, strict=True):
            record[name] = value
    return by_row


def _entities(state: State, places: range) -> Iterator[dict[str, Any]]:
    """The entities at some places of one table."""
    values = {}
    tags = []
    links = {}
    valued = {}
    for number, row in state.rows_at(places.start).items():
        info = state.types[number]
        if info.role == "component":
            values[info.name] = _values(info, state.columns[number], range(row, row + len(places)))
        elif info.role == "tag":
            tags.append(info.name)
        else:
            links[info.name] = state.links[number]
            if info.fields:
                valued[info.name] = info
    for index, entity in enumerate(state.ids[places.start : places.stop].tolist()):
        record = {
            "kind": "entity",
            "id": entity,
            "components": {name: rows[index] for name, rows in values.items()},
            "tags": tags,
            "relations": {name: edges.targets_of(entity).tolist() for name, edges in links.items()},
        }
        if valued:
            record["edge_values"] = {
                name: _values(info, links[name].columns, links[name].rows_from(entity))
                for name, info in valued.items()
            }
        yield record


def _records(source: Source, asked: int | None) -> Iterator[dict[str, Any]]:
    tick = source.resolve(asked)
    timeline = source.timeline
    state = source.state(tick)
    journal = None
    if tick is not None:
        journal = {"tick": tick, "first": timeline.at(0), "last": timeline.at(len(timeline))}
    yield {
        "kind": "world",
        "current_tick": state.current_tick,
        "entities": len(state.ids),
        "journal": journal,
    }
    for info, count in zip(state.types, state.counts, strict=True):
        yield {
            "kind": "type",
            "name": info.name,
            "role": info.role,
            "version": info.version,
            "fields": {field.name: field.storage for field in declared_fields(info)},
            "entities": count,
        } | ({"symmetric": True} if info.is_symmetric else {})
    for number, columns in state.resources.items():
        info = state.types[number]
        yield {"kind": "resource", "type": info.name, "value": _values(info, columns, range(1))[0]}
    for places, _ in state.tables:
        for start in range(0, len(places), _BATCH):
            yield from _entities(state, places[start : start + _BATCH])


def lines(source: Source, tick: int | None) -> Iterator[str]:
    try:
        for record in _records(source, tick):
            yield f"{_encode(record)}\n"
    except RecursionError:
        raise damaged("a value is nested too deeply") from None
