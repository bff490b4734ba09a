"""Calls on many entities at once."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from ..schema import COMPONENTS, FIELDS, TYPES
from ..strategies import BatchPart, batches, some, spread, spreads
from .base import Base, with_entities

# Rows are scanned and compared in chunks, so some batches must span several.
counts = st.sampled_from([3, 1, 0, 33, 70])
id_forms = st.sampled_from([list, lambda ids: np.array(ids, np.int64)])


def first_values(cls):
    return {field.name: field.pool[0] for field in FIELDS[cls]}


class BatchRules(Base):
    @initialize(first=batches, second=batches, count=counts)
    def populate(self, first, second, count):
        self.spawn_batch(count, first)
        complete = {cls: BatchPart(cls, first_values(cls)) for cls in COMPONENTS}
        self.spawn_batch(5, list((complete | {part.cls: part for part in second}).values()))

    @precondition(lambda self: len(self.model.entities) <= 100)
    @rule(count=counts, parts=batches)
    def spawn_batch(self, count, parts):
        ids = self.world.spawn_batch(count, *(part.argument(count) for part in parts)).tolist()
        assert len(ids) == count
        for entity in ids:
            self.record_spawn(entity)
        self._record(ids, parts)

    @with_entities
    @rule(how=spreads, form=id_forms, parts=batches)
    def set_batch(self, how, form, parts):
        ids = spread(self.model.entities, how)
        self.world.set_batch(form(ids), *(part.argument(len(ids)) for part in parts))
        self._record(ids, parts)

    @with_entities
    @rule(how=spreads, form=id_forms, types=some(TYPES, 1, 3))
    def remove_batch(self, how, form, types):
        ids = spread(self.model.entities, how)
        self.world.remove_batch(form(ids), *types)
        for entity in ids:
            for cls in types:
                self.model.remove(entity, cls)

    @with_entities
    @rule(how=spreads, form=id_forms)
    def despawn_batch(self, how, form):
        ids = spread([*self.model.entities, *self.model.dead[-2:]], how)
        self.world.despawn_batch(form(ids))
        for entity in ids:
            self.model.despawn(entity)

    def _record(self, ids, parts):
        last_rows = {entity: row for row, entity in enumerate(ids)}
        for entity, row in last_rows.items():
            self.record_bundle(entity, {part.cls: part.at(row) for part in parts})
