"""Calls on one entity, and writes through handles, new or long kept."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from ecsreact import ComponentExistsError, DeadEntityError, MissingComponentError

from ..schema import COMPONENTS, FIELDS, TYPES, WITH_HANDLES, arguments, read
from ..strategies import bundles, choices, pick, some
from ..world import keys
from .base import Base, with_entities

with_handles = precondition(lambda self: self.owned(WITH_HANDLES))


class EntityRules(Base):
    def __init__(self):
        super().__init__()
        self.handles = []

    @rule(bundle=bundles | st.just({}))
    def spawn(self, bundle):
        self.do_spawn(bundle)

    @with_entities
    @rule(choice=choices)
    def despawn(self, choice):
        entity = self.entity(choice)
        self.do_despawn(entity)
        assert entity not in self.world

    @precondition(lambda self: len(self.model.entities) > 100)
    @rule()
    def clear(self):
        self.world.clear()
        for entity in list(self.model.entities):
            self.model.despawn(entity)

    @with_entities
    @rule(choice=choices, bundle=bundles)
    def add(self, choice, bundle):
        entity = self.entity(choice)
        if any(cls in COMPONENTS and self.model.has(entity, cls) for cls in bundle):
            with pytest.raises(ComponentExistsError):
                self.world.add(entity, *arguments(bundle))
        else:
            self.world.add(entity, *arguments(bundle))
            self.record_bundle(entity, bundle)

    @with_entities
    @rule(choice=choices, bundle=bundles)
    def set(self, choice, bundle):
        self.do_set(self.entity(choice), bundle)

    @with_entities
    @rule(choice=choices, types=some(TYPES, 1, 4))
    def remove(self, choice, types):
        self.do_remove(self.entity(choice), types)

    @precondition(lambda self: self.owned(COMPONENTS))
    @rule(choice=choices, remove_first=st.booleans())
    def put_back_the_same_value(self, choice, remove_first):
        entity, cls = pick(self.owned(COMPONENTS), choice)
        cells = zip(FIELDS[cls], self.model.entities[entity][cls], strict=True)
        bundle = {cls: {field.name: cell.value for field, cell in cells}}
        if remove_first:
            self.do_remove(entity, [cls])
        self.do_set(entity, bundle)

    @precondition(lambda self: self.owned(COMPONENTS))
    @rule(choice=choices)
    def touch(self, choice):
        entity, cls = pick(self.owned(COMPONENTS), choice)
        self.world.touch(entity, cls)
        self.model.touch(entity, cls)

    @with_handles
    @rule(choice=choices, which=choices, values=st.lists(choices, min_size=1, max_size=3))
    def assign_a_field(self, choice, which, values):
        entity, cls = pick(self.owned(WITH_HANDLES), choice)
        handle, field = self.world.get(entity, cls), pick(FIELDS[cls], which)
        for value in values:
            self.do_assign(handle, entity, cls, field, pick(field.pool, value))
        self.handles.append((handle, entity, cls))

    @precondition(lambda self: self.handles)
    @rule(choice=choices, which=choices, value=choices)
    def assign_through_a_kept_handle(self, choice, which, value):
        handle, entity, cls = pick(self.handles, choice)
        field = pick(FIELDS[cls], which)
        if self.model.has(entity, cls):
            self.do_assign(handle, entity, cls, field, pick(field.pool, value))
        else:
            with pytest.raises(self._absence(entity)):
                setattr(handle, field.name, pick(field.pool, value))

    @with_entities
    @rule(choice=choices)
    def read_an_entity(self, choice):
        entity = self.entity(choice)
        own = self.model.entities[entity]
        for cls in TYPES:
            assert self.world.has(entity, cls) == (cls in own)
        for cls in COMPONENTS:
            assert read(cls, self.world.try_get(entity, cls)) == keys(own.get(cls))

    @invariant()
    def kept_handles_show_their_own_entity_or_raise(self):
        for handle, entity, cls in self.handles:
            if self.model.has(entity, cls):
                assert read(cls, handle) == keys(self.model.entities[entity][cls])
            else:
                with pytest.raises(self._absence(entity)):
                    read(cls, handle)

    def _absence(self, entity):
        return MissingComponentError if entity in self.model.entities else DeadEntityError
