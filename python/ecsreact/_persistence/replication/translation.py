"""Puts a delta into a replica's own ids."""

import copy
import dataclasses
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._core import WorldBase
from ..._data.arrays import Arrays
from ..._data.columns import Columns
from ..._schema.deep import is_deep
from ..._schema.id_mapping import IdFunction, Mapper, id_mappers
from ..._schema.layout import layout_of
from ..._world import World
from ..formats import records
from ..formats.column_bytes import as_ids
from ..formats.damage import damaged
from ..formats.records import Ids
from ..saving.codecs import Codec, CodecRegistry
from ..saving.world_arrays import edge_values, rows_of
from .equal_objects import HeldObjects
from .ledger import Ledger
from .parts import Part, ids_in
from .references import Holder, Owner, Targets

_MAX_RANK = 2**62
# The distance between the ranks of edges that a source links one after the other.
_RANK_STEP = 256

Kept = list[int]
"""The indexes of the fields that stay as they are, though a value is given for them."""


@dataclass
class Update:
    """A delta in local ids, as the core takes it, and how far applying it has come."""

    ledger: Ledger
    arriving: Ids
    """The source's ids for `spawned`."""
    leaving: Ids
    """The source's ids for `despawned`."""
    spawned: Ids = dataclasses.field(default_factory=lambda: records.NO_IDS)
    despawned: Ids = dataclasses.field(default_factory=lambda: records.NO_IDS)
    removed: list[tuple[type, Ids]] = dataclasses.field(default_factory=list)
    stored: list[tuple[Ids, object, Kept]] = dataclasses.field(default_factory=list)
    unlinked: list[tuple[type, Ids, Ids]] = dataclasses.field(default_factory=list)
    linked: list[tuple[tuple[object, Ids, Ids], Kept]] = dataclasses.field(default_factory=list)
    ranks: list[Ids] = dataclasses.field(default_factory=list)
    references: dict[Holder, Targets] = dataclasses.field(default_factory=dict)
    stand_ins: dict[int, int] = dataclasses.field(default_factory=dict)
    is_whole: bool = False
    """Whether it is the source's whole state, in the place of what an earlier stream sent."""
    is_begun: bool = False
    is_accepted: bool = False

    @cached_property
    def spawned_or_despawned(self) -> set[int]:
        return {*self.spawned.tolist(), *self.despawned.tolist()}


class Translator:
    """Fills an `Update` from the parts of a delta. The world must be keeping other threads out."""

    def __init__(self, world: World, codecs: CodecRegistry, ledger: Ledger) -> None:
        self.ledger = ledger
        self._world = world
        self._codecs = codecs
        self._ids = ledger.ids
        self._references = ledger.references
        # For each type met: its `Entity` fields, and the deep fields whose objects may hold ids.
        self._fields_with_ids: dict[type, tuple[list[str], list[str]]] = {}

    def local(self, sources: Ids) -> Ids:
        """The local ids of entities that the replica must have."""
        if not len(sources):
            return records.NO_IDS
        ids = self._ids.local(sources)
        if np.count_nonzero(ids) < len(ids):
            raise damaged(
                f"a delta names entity {sources[ids == 0][0]}, which the replica does not have"
            )
        return ids

    def translate(self, update: Update, part: Part, held: HeldObjects | None) -> None:
        """Adds one type's changes to the update, in local ids. Objects that are `held` stay."""
        codec, _, changes, stored, columns = part
        cls = codec.type
        removed = ids_in(changes.removed)
        unmapped = self._map_references(update, codec, changes, columns)
        if codec._info.role == "relation":
            update.unlinked.append((cls, *self._local_edges(removed, changes.removed_targets)))
            ends = self._local_edges(stored, changes.stored_targets)
            if len(stored):
                self._link(update, part, ends, held, unmapped)
            return
        if len(removed):
            update.removed.append((cls, self.local(removed)))
        if not len(stored):
            return
        ids = self.local(stored)
        if not codec._layout.is_component:
            update.stored.append((ids, cls, []))
        elif held is None or cls not in held:
            update.stored.append((ids, Arrays(cls, columns), []))
        else:
            for rows, kept in held.groups(part, (ids,), unmapped):
                update.stored.append((ids[rows], Arrays(cls, rows_of(columns, rows)), kept))

    def _link(
        self,
        update: Update,
        part: Part,
        ends: tuple[Ids, Ids],
        held: HeldObjects | None,
        unmapped: dict[str, Any],
    ) -> None:
        cls, (sources, targets) = part.codec.type, ends
        ranks = _ranks(part.changes.stored_ranks, len(sources), update.is_whole)
        if held is None or cls not in held:
            update.linked.append(((edge_values(cls, part.columns), sources, targets), []))
            update.ranks.append(ranks)
            return
        for rows, kept in held.groups(part, ends, unmapped):
            values = edge_values(cls, rows_of(part.columns, rows))
            update.linked.append(((values, sources[rows], targets[rows]), kept))
            update.ranks.append(ranks[rows])

    def _map_references(
        self,
        update: Update,
        codec: Codec[Any],
        changes: records.TypeChanges,
        columns: dict[str, Any],
    ) -> dict[str, Any]:
        """Puts local ids into the columns, and notes what each value points to.

        Returns the columns that it has replaced.
        """
        if not codec._layout.fields:
            return {}
        cls = codec.type
        if cls not in self._fields_with_ids:
            self._fields_with_ids[cls] = _entity_fields(cls), list(_mappers(cls, int))
        pointers, nesting = self._fields_with_ids[cls]
        if not pointers and not nesting:
            return {}
        unmapped = {name: columns[name] for name in pointers + nesting if name in columns}
        removed = _owners(codec, changes.removed, changes.removed_targets)
        stored = _owners(codec, changes.stored, changes.stored_targets)
        update.references |= {(cls, owner): {} for owner in [*removed, *stored]}
        for name in pointers:
            if (targets := columns.get(name)) is not None:
                columns[name] = self._local_targets(update, targets)
                for owner, target in zip(stored, targets.tolist(), strict=True):
                    if target:
                        update.references[cls, owner][name] = target
        for name in nesting:
            if name in columns:
                columns[name] = self._local_objects(update, cls, name, stored, columns[name])
        return unmapped

    def _local_edges(self, sources: Ids, targets: memoryview) -> tuple[Ids, Ids]:
        return self.local(sources), self.local(as_ids(targets, len(sources)))

    def _local_targets(self, update: Update, targets: Ids) -> Ids:
        """An `Entity` column in local ids, with a stand-in for each entity that is absent."""
        ids = self._ids.local(targets)
        known = self._references.stand_ins
        rows = np.flatnonzero((ids == 0) & (targets != 0))
        absent = targets[rows].tolist()
        new = [
            target
            for target in dict.fromkeys(absent)
            if target not in known and target not in update.stand_ins
        ]
        if new:
            dead = self._world._ecs_dead_ids(len(new))
            update.stand_ins.update(zip(new, dead.tolist(), strict=True))
        ids[rows] = [known.get(target) or update.stand_ins[target] for target in absent]
        return ids

    def _local_objects(
        self, update: Update, cls: type, name: str, holders: list[Owner], values: list[Any]
    ) -> list[Any]:
        """A deep type's column of objects in local ids. It notes what each of them points to."""
        found: Targets = {}
        known: dict[int, int] = {}

        def local(target: int) -> int:
            found[name, target] = target
            if target not in known:
                known[target] = self._ids.partner(target, False) or int(
                    self._local_targets(update, np.array([target], np.int64))[0]
                )
            return known[target]

        mapper = _mappers(cls, local)[name]
        mapped = []
        for holder, value in zip(holders, values, strict=True):
            mapped.append(mapper(value))
            update.references[cls, holder] |= found
            found.clear()
        return mapped

    def repoint(self, update: Update, spawned: Ids) -> None:
        """Adds writes to the fields that held a stand-in for an entity which now arrives."""
        if not self._references.stand_ins or not len(spawned):
            return
        waiting: defaultdict[type, dict[int, Targets]] = defaultdict(dict)
        waiting_edges: defaultdict[type, dict[tuple[int, int], Targets]] = defaultdict(dict)
        for (cls, holder), targets in self._references.pointing_to(spawned.tolist()).items():
            if (cls, holder) in update.references:
                continue
            if isinstance(holder, tuple):
                waiting_edges[cls][holder] = targets
            elif (local := self._ids.partner(holder, False)) and self._world.has(local, cls):
                waiting[cls][local] = targets
        for cls, edges in waiting_edges.items():
            self._repoint_edges(update, cls, edges)
        stand_ins = self._references.stand_ins
        arrived = {
            stand_ins[source]: local
            for source, local in zip(spawned.tolist(), update.spawned.tolist(), strict=True)
            if source in stand_ins
        }
        for cls, holders in waiting.items():
            ids = np.array(list(holders), np.int64)
            columns = Columns.to_dict(self._world.get_batch(ids, cls))
            # Only what points somewhere is written, as writing an object counts as changing it.
            written = self._repointed(cls, list(holders.values()), columns)
            for name, mapper in _mappers(cls, lambda local: arrived.get(local, local)).items():
                if any((name, to) in each for each in holders.values() for to in each.values()):
                    written[name] = list(map(mapper, columns[name]))
            update.stored.append((ids, Arrays(cls, written), []))

    def _repoint_edges(
        self, update: Update, cls: type, edges: dict[tuple[int, int], Targets]
    ) -> None:
        """Links those of these edges again that the replica still has, with their new values."""
        world = self._world
        found = []
        for ends, targets in edges.items():
            source, target = self._ids.local(ends).tolist()
            if source in world and target in world:
                value: object = WorldBase.try_edge(world, source, cls, target)
                if value is not None:
                    found.append((source, target, copy.copy(value), targets))
        if found:
            sources, ends_at, values, pointed = map(list, zip(*found, strict=True))
            columns = self._codecs[cls]._columns(values)
            columns |= self._repointed(cls, pointed, columns)
            local_ends = np.array([sources, ends_at], np.int64)
            update.linked.append(((edge_values(cls, columns), local_ends[0], local_ends[1]), []))
            update.ranks.append(np.zeros(len(found), np.int64))

    def _repointed(
        self, cls: type, pointed: list[Targets], columns: dict[str, Any]
    ) -> dict[str, Any]:
        """The `Entity` columns, with a local id in the place of each stand-in that now has one."""
        written = {}
        for name in _entity_fields(cls):
            local_ids = self._ids.local([targets.get(name, 0) for targets in pointed])
            written[name] = np.where(local_ids != 0, local_ids, columns[name])
        return written


def _owners(codec: Codec[Any], ids: memoryview, targets: memoryview) -> list[Owner]:
    """Some entities, or for a relation the edges from them to `targets`."""
    entities = as_ids(ids).tolist()
    if codec._info.role != "relation":
        return list(entities)
    return list(zip(entities, as_ids(targets, len(entities)).tolist(), strict=True))


def _entity_fields(cls: type) -> list[str]:
    return [field.name for field in layout_of(cls).fields if field.kind.is_entity]


def _mappers(cls: type, map_id: IdFunction) -> dict[str, Mapper]:
    """A mapper for each field of a deep type whose objects may hold ids."""
    if not is_deep(cls):
        return {}
    pairs = zip(layout_of(cls).fields, id_mappers(cls, map_id, are_decoded=True), strict=True)
    return {field.name: mapper for field, mapper in pairs if mapper is not None}


def _ranks(data: memoryview, count: int, is_whole: bool) -> Ids:
    """The ranks of `count` edges. A delta of version 1 has none, which zeros stand for.

    If it is the whole state it lists all edges in order, and those that remain must take that.
    """
    if not data:
        return np.arange(1, count + 1, dtype=np.int64) * (_RANK_STEP if is_whole else 0)
    ranks = as_ids(data, count)
    if ranks.min() < 1 or ranks.max() > _MAX_RANK:
        raise damaged("an edge's rank is out of range")
    return ranks
