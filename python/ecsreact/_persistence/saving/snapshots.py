"""Turns a world into a `Snapshot`, and back."""

import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..._errors import EcsError, EcsTypeError, FormatError
from ..._schema.layout import as_types
from ..._schema.mistakes import namesake_note
from ..._systems.clock import Clock
from ..formats import envelope, records
from ..formats.column_bytes import as_bytes, as_ids
from ..formats.damage import damaged, printable
from ..formats.records import Ids
from . import migration, type_order, world_arrays
from .codecs import Codec, CodecRegistry, check_registry
from .symmetry import Pairs


class Selection:
    """The codecs to write with, as they were at the start, and their numbers in the data."""

    def __init__(self, codecs: CodecRegistry, skip: type | Iterable[type] = ()) -> None:
        self._skip = set(as_types(skip, "skip="))
        self.codecs = [
            codec for codec in check_registry(codecs)._all() if codec.type not in self._skip
        ]
        self.numbers = {codec.type: number for number, codec in enumerate(self.codecs)}

    def number_types(self, types: tuple[type, ...], is_used: bool) -> list[int] | None:
        """A table's types. An empty table that has a type with no codec is left out, as `None`."""
        numbers = [self.numbers[cls] for cls in types if cls in self.numbers]
        if len(numbers) == len(types):
            return numbers
        unknown = [
            cls.__name__ for cls in types if cls not in self.numbers and cls not in self._skip
        ]
        if unknown and is_used:
            raise EcsTypeError(
                f"{', '.join(unknown)} cannot be saved without a codec; "
                "register it in the CodecRegistry, or name it in skip=" + namesake_note(*types)
            )
        return None if unknown else numbers

    def resources(self, world: Any) -> list[records.Values]:
        saved = []
        for cls, value in world.resources.items():
            if cls in self.numbers:
                codec = self.codecs[self.numbers[cls]]
                saved.append(records.Values(self.numbers[cls], codec._write_resource(value)))
        return saved


def take(world: Any, selection: Selection) -> records.Snapshot:
    """The world as it is now. This must be called through `_exclusively`, or from a callback."""
    numbers = selection.numbers
    arrays = world_arrays.capture(world, numbers.__contains__)
    columns = {
        cls: selection.codecs[numbers[cls]]._write(values) for cls, values in arrays.values.items()
    }
    return records.Snapshot(
        tick=arrays.tick,
        clock=arrays.clock,
        types=[codec._info for codec in selection.codecs],
        spare=as_bytes(arrays.spare),
        tables=[
            records.Table(selection.number_types(types, len(ids) > 0), as_bytes(ids))
            for types, ids in arrays.tables
        ],
        values=[
            records.Values(numbers[cls], columns[cls]) for cls in columns if cls not in arrays.edges
        ],
        edges=[
            records.Edges(numbers[cls], as_bytes(sources), as_bytes(targets), columns.get(cls, []))
            for cls, (sources, targets) in arrays.edges.items()
        ],
        resources=selection.resources(world),
        order=[numbers[cls] for cls, _ in world._ecs_types() if cls in numbers],
    )


def encode(world: Any, selection: Selection) -> tuple[bytes, bytearray]:
    return envelope.pack(take(world, selection))


@contextlib.contextmanager
def as_format_errors() -> Iterator[None]:
    """Within this, a value that the world refuses came from the data."""
    try:
        yield
    except (FormatError, MemoryError):
        raise
    except EcsError as error:
        raise FormatError(f"the data does not fit: {error}") from error


def fill(world: Any, snapshot: records.Snapshot, codecs: CodecRegistry) -> None:
    """Fills a new world, which is of no use if this raises."""
    check_registry(codecs)
    clock = Clock(*snapshot.clock)
    if len({info.name for info in snapshot.types}) < len(snapshot.types):
        raise damaged("two types have one name")
    if not (0 <= clock.elapsed < math.inf and abs(clock.residue) <= math.ulp(clock.elapsed)):
        raise damaged("its clock is no time")
    tables, counts = _read_tables(snapshot, codecs)
    values = _read_values(snapshot, codecs, counts)
    edges, edge_values = _read_edges(snapshot, codecs)
    values |= edge_values
    with as_format_errors():
        type_order.meet(world, _read_order(snapshot, codecs, tables))
        spare = as_ids(snapshot.spare)
        arrays = world_arrays.WorldArrays(snapshot.tick, clock, spare, tables, values, edges)
        world_arrays.build(world, arrays)
        for saved in snapshot.resources:
            codec, columns = _read_columns(snapshot, codecs, saved, 1)
            world.resources[codec.type] = codec._instances(columns, 1)[0]


def _read_tables(
    snapshot: records.Snapshot, codecs: CodecRegistry
) -> tuple[world_arrays.Tables, dict[int, int]]:
    """The tables, and how many entities have each type. An empty one may be left out."""

    @functools.cache
    def class_of(number: int) -> type:
        return migration.codec_for(codecs, records.type_at(snapshot.types, number)).type

    @functools.cache
    def fits(number: int) -> bool:
        return _fits(codecs, records.type_at(snapshot.types, number))

    tables = []
    counts: defaultdict[int, int] = defaultdict(int)
    for table in snapshot.tables:
        numbers = table.types or []
        ids = as_ids(table.ids)
        count = len(ids)
        if len(set(numbers)) < len(numbers) or (table.types is None and count):
            raise damaged("a table's types are repeated or missing")
        if count or (table.types is not None and all(map(fits, numbers))):
            tables.append((tuple(map(class_of, numbers)), ids))
            for number in numbers:
                counts[number] += count
    return tables, counts


def _read_columns(
    snapshot: records.Snapshot, codecs: CodecRegistry, saved: records.Values, count: int
) -> tuple[Codec[Any], dict[str, Any]]:
    info = records.type_at(snapshot.types, saved.type, "component")
    codec = migration.codec_for(codecs, info)
    return codec, migration.read(codec, info, saved.columns, count)


def _read_values(
    snapshot: records.Snapshot, codecs: CodecRegistry, counts: dict[int, int]
) -> dict[type, dict[str, Any]]:
    values = {}
    for saved in snapshot.values:
        if counts.get(saved.type):
            codec, columns = _read_columns(snapshot, codecs, saved, counts[saved.type])
            values[codec.type] = columns
    for number, count in counts.items():
        info = snapshot.types[number]
        needs_values = count > 0 and info.role == "component"
        if needs_values and migration.codec_for(codecs, info).type not in values:
            raise damaged(f"the values of {printable(info.name)} are missing")
    return values


def _read_edges(
    snapshot: records.Snapshot, codecs: CodecRegistry
) -> tuple[dict[type, tuple[Ids, Ids]], dict[type, dict[str, Any]]]:
    """The ends of each relation's edges, and their values."""
    edges = {}
    values = {}
    for saved in snapshot.edges:
        sources = as_ids(saved.sources)
        if len(sources):
            info = records.type_at(snapshot.types, saved.type, "relation")
            codec = migration.codec_for(codecs, info)
            targets = as_ids(saved.targets, len(sources))
            columns = migration.read(codec, info, saved.columns, len(sources))
            if codec._info.is_symmetric:
                pairs = Pairs(info.name, sources, targets, was_symmetric=info.is_symmetric)
                pairs.check_complete()
                pairs.check_saved_values(info, saved.columns)
                columns = pairs.shared(columns)
            edges[codec.type] = sources, targets
            values[codec.type] = columns
    return edges, values


def _fits(codecs: CodecRegistry, info: records.TypeInfo) -> bool:
    try:
        migration.codec_for(codecs, info)
    except FormatError:
        return False
    return True


def _read_order(
    snapshot: records.Snapshot, codecs: CodecRegistry, tables: world_arrays.Tables
) -> list[type]:
    """The classes in the order in which the saved world met them. An unused one may be gone."""
    if not snapshot.order:
        return type_order.agreeing_with(types for types, _ in tables)
    if len(set(snapshot.order)) < len(snapshot.order):
        raise damaged("a type is met twice")
    infos = [records.type_at(snapshot.types, number) for number in snapshot.order]
    return [codecs._by_name[info.name].type for info in infos if info.name in codecs._by_name]
