"""Restores whose every report is predicted, and the journals and replicas that follow them."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from ecsreact import DeadEntityError, Disabled

from ..copies import REPLAYED, edit_in_place, row_order, sprites_of
from ..schema import FIELDS, Bag, Mind, Sprite, defaults, read
from ..strategies import (
    bundles,
    choices,
    pick,
    relations,
    spread,
    spreads,
)
from .base import Base, with_entities
from .checkpoints import CheckpointRules
from .followers import FollowerRules


class PersistenceRules(CheckpointRules, FollowerRules, Base):
    def __init__(self):
        super().__init__()
        self.dead_handles = []

    @precondition(lambda self: self.replicas)
    @rule(how=spreads, tick=st.booleans())
    def update_some_replicas(self, how, tick):
        if tick:
            self.tick()
        for replica in spread(self.replicas, how):
            replica.check()

    @with_entities
    @rule(how=spreads, salt=choices)
    def point_at_entities(self, how, salt):
        known = [*self.model.entities, *self.model.dead[-2:]]
        for turn, entity in enumerate(spread(self.model.entities, how)[:8], salt):
            self.do_set(entity, {Mind: defaults(Mind) | {"target": pick(known, turn)}})

    @with_entities
    @rule(how=spreads, salt=choices, tick=st.booleans())
    def edit_objects_in_place(self, how, salt, tick):
        for entity in spread(self.model.entities, how)[:8]:
            if not self.model.has(entity, Sprite):
                self.do_set(entity, {Sprite: {"object": pick(FIELDS[Sprite][0].pool, salt)}})
            self.do_edit(entity)
        if tick:
            self.tick()

    @with_entities
    @rule(choice=choices, relation=relations, how=spreads)
    def relink_a_family(self, choice, relation, how):
        """Give one entity several edges at each end. Those that it had move to the end."""
        centre = self.entity(choice)
        for turn, other in enumerate(spread(self.model.entities, how)[:8], choice):
            source, target = (other, centre) if turn % 3 else (centre, other)
            self.world.unrelate(source, relation, target)
            self.model.unrelate(source, relation, target)
            self.do_relate(source, relation, target)

    @with_entities
    @rule(choice=choices, ticks=st.tuples(st.booleans(), st.booleans()), drains=st.booleans())
    def leave_every_query_and_return(self, choice, ticks, drains):
        entity = self.entity(choice)
        self.do_set(entity, {Disabled: {}})
        if ticks[0]:
            self.tick()
        if drains:
            self.update_some_replicas((0, 1, 4), tick=False)
        self.do_edit(entity)
        if ticks[1]:
            self.tick()
        self.do_remove(entity, [Disabled])
        self.update_some_replicas((0, 1, 4), tick=True)

    def do_edit(self, entity):
        """Edit the sprites that an entity holds, and touch the components that hold them."""
        for cls in Sprite, Bag:
            for sprite in sprites_of(self.model.entities[entity].get(cls, ())):
                edit_in_place(sprite)
                self.world.touch(entity, cls)
                self.model.touch(entity, cls)
                for replica in self.replicas:
                    replica.edited(entity, cls, sprite)

    @invariant()
    def handles_stay_dead_when_their_id_returns(self):
        for handle, _, cls in self.dead_handles:
            with pytest.raises(DeadEntityError):
                read(cls, handle)

    def do_change(self, data):
        for entity in spread(self.model.entities, data.draw(spreads))[:2]:
            self.do_despawn(entity)
        self.do_spawn(data.draw(bundles))
        self.do_scribble(data.draw(spreads), data.draw(choices))
        self.do_edit(self.entity(data.draw(choices)))
        self.relink_a_family(data.draw(choices), data.draw(relations), data.draw(spreads))
        self.do_relate(self.entity(-1), data.draw(relations), self.entity(data.draw(choices)))
        self.do_relate(self.entity(data.draw(choices)), data.draw(relations), self.entity(-1))
        if data.draw(st.booleans(), label="publish"):
            self.update_some_replicas((0, 1, 4), tick=True)

    def do_restore(self, checkpoint, past, survivors):
        self.world.restore(checkpoint)
        self.model.restore(past, survivors)
        self.dead_handles += [each for each in self.handles if each[1] not in survivors]
        self.handles = [each for each in self.handles if each[1] in survivors]
        for block in self.blocks:
            block.ids = [entity if entity in survivors else None for entity in block.ids]
        if self.buffered:
            with pytest.raises(RuntimeError):
                self.buffer.apply()
            self.buffer, self.buffered = self.world.commands(), []

    def replay(self, moment):
        for bundle in REPLAYED:
            self.do_spawn(bundle)
        assert list(self.model.entities)[-len(REPLAYED) :] == moment.future.ids
        assert row_order(self.world) == moment.future.rows

    def follow(self, follower):
        self.model.listeners.append(follower)
        self.track_everything()
