"""What all rules share: the world, the model, and the check that they agree."""

import pytest
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition

from ecsreact import RelationError, World

from ..readback import assert_world_equals
from ..schema import COMPONENTS, FIELDS, WITH_HANDLES, arguments, defaults
from ..strategies import pick, spread
from ..world import Model

with_entities = precondition(lambda self: self.model.entities)


class Base(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World()
        self.model = Model()

    def entity(self, choice):
        return pick(self.model.entities, choice)

    def owned(self, types):
        """Return each `(entity, type)` that exists, for these types."""
        entities = self.model.entities.items()
        return [(entity, cls) for entity, own in entities for cls in own if cls in types]

    def record_spawn(self, entity):
        assert 0 < entity < 2**53
        assert entity not in self.model.entities
        assert entity not in self.model.dead
        self.model.spawn(entity)

    def record_bundle(self, entity, bundle):
        for cls, values in bundle.items():
            self.model.write(entity, cls, values)

    # Each of these does one thing to both sides, for any rule that needs it.

    def do_spawn(self, bundle):
        entity = self.world.spawn(*arguments(bundle))
        self.record_spawn(entity)
        self.record_bundle(entity, bundle)

    def do_despawn(self, entity):
        self.world.despawn(entity)
        self.model.despawn(entity)

    def do_set(self, entity, bundle):
        self.world.set(entity, *arguments(bundle))
        self.record_bundle(entity, bundle)

    def do_remove(self, entity, types):
        self.world.remove(entity, *types)
        for cls in types:
            self.model.remove(entity, cls)

    def do_relate(self, source, relation, target):
        if self.model.refuses(source, relation, target):
            with pytest.raises(RelationError):
                self.world.relate(source, relation, target)
        else:
            self.world.relate(source, relation, target)
            self.model.relate(source, relation, target)

    def do_assign(self, handle, entity, cls, field, value):
        setattr(handle, field.name, value)
        self.model.write(entity, cls, {field.name: value})

    def do_scribble(self, how, salt):
        """Write a field of many components, which gives many value changes for few draws."""
        for turn, (entity, cls) in enumerate(spread(self.owned(COMPONENTS), how), salt):
            field = pick(FIELDS[cls], turn // 3)
            value = pick(field.pool, turn)
            if cls in WITH_HANDLES:
                self.do_assign(self.world.get(entity, cls), entity, cls, field, value)
            else:
                self.do_set(entity, {cls: defaults(cls) | {field.name: value}})

    @invariant()
    def the_world_equals_the_model(self):
        assert_world_equals(self.world, self.model)
        assert self.world.current_tick == self.model.current_tick
