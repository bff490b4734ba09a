"""Compiled kernels that change other entities. The same function writes the model."""

import dataclasses

import numpy as np
from hypothesis import strategies as st
from hypothesis.stateful import rule

from ecsreact import ChildOf, IVec3, This, Vec2, World, kernel

from ..choices import row_choices
from ..commands import Command, apply, leaves
from ..queries import QuerySpec
from ..schema import HIDING, TAGS, Body, Likes, Position, Red, Square, Widths
from ..strategies import choices, conditions, spread, spreads
from .base import Base, with_entities
from .kernels import REALS, ModelHandle

ACTIONS = 10
TURNS = 12


@kernel
def meddle(me: This, world: World, actions, others, turns, spawned, reals):
    turn = turns[0]
    turns[0] += 1
    if turn >= TURNS:
        return
    action, other = actions[turn % len(actions)], others[turn % len(others)]
    real = reals[(turn + len(actions)) % len(reals)]
    if action == 0 and world.has(other, Position):
        world.get(other, Position).x = real
    elif action == 1 and world.has(other, Body):
        body = world.get(other, Body)
        body.pos = Vec2(real, 1.0)
        body.cell = IVec3(0, turn % 3, 1)
    elif action == 2:
        world.set(other, Position(real, 1.0))
    elif action == 3:
        world.set(other, Square(turn % 2, 1))
    elif action == 4:
        spawned[turn] = world.spawn(Position(0.0, real), Red)
        world.relate(spawned[turn], ChildOf, other)
    elif action == 5:
        world.despawn(other)
    elif action == 6:
        world.add(other, Widths(single=real))
    elif action == 7:
        world.remove(other, Position, Red)
    elif action == 8:
        world.relate(me, Likes, other)
    elif action == 9:
        world.unrelate(other, Likes)


def bundle_of(components):
    def values(component):
        fields = dataclasses.asdict(component)
        return {name: np.asarray(value).item() for name, value in fields.items()}

    return dict((each, {}) if each in TAGS else (type(each), values(each)) for each in components)


class ModelWorld:
    """The model, with those calls of a kernel's world that `meddle` makes."""

    def __init__(self, model, ids_to_issue):
        self.model, self.ids_to_issue = model, iter(ids_to_issue)
        # Despawns alone are made in this copy, to tell who is still alive.
        self.living = model.copy()
        self.removed, self.commands = set(), []

    def record(self, name, entity, bundle=None, relation=None, target=None):
        target = None if target is None else int(target)
        self.commands.append(Command(name, int(entity), bundle, relation, target))

    def has(self, entity, cls):
        return self.living.has(entity, cls)

    def get(self, entity, cls):
        return ModelHandle(self.model, int(entity), cls)

    def set(self, entity, component):
        cls, bundle = type(component), bundle_of([component])
        if self.has(entity, cls) and (entity, cls) not in self.removed:
            self.model.write(int(entity), cls, bundle[cls])
        else:
            self.record("set", entity, bundle)

    def spawn(self, *components):
        entity = next(self.ids_to_issue)
        assert entity not in self.model.entities
        assert entity not in self.model.dead
        self.record("spawn", entity, bundle_of(components))
        return entity

    def despawn(self, entity):
        self.living.despawn(int(entity))
        self.record("despawn", entity)

    def add(self, entity, component):
        self.record("add", entity, bundle_of([component]))

    def remove(self, entity, *types):
        self.removed.update((entity, cls) for cls in types)
        self.record("remove", entity, dict.fromkeys(types))

    def relate(self, entity, relation, target):
        self.record("relate", entity, None, relation, target)

    def unrelate(self, entity, relation):
        self.record("unrelate", entity, None, relation)


class WorldKernelRules(Base):
    @with_entities
    @rule(
        including=st.sampled_from([HIDING, ()]),
        where=st.just(()) | st.tuples(conditions),
        choice=row_choices,
        actions=st.lists(st.integers(0, ACTIONS - 1), min_size=1, max_size=5),
        among=spreads,
        first=choices,
    )
    def run_a_kernel_that_sees_the_world(self, including, where, choice, actions, among, first):
        query = QuerySpec(including=including, where=where).build(self.world)
        rows, order = choice.build(query, self.model), choice.order(query, self.model)
        others = [
            self.entity(first),
            *spread(self.model.entities, among)[:4],
            *self.model.dead[-1:],
        ]
        spawned, errors = np.zeros(TURNS, np.int64), []
        script = np.array(actions), np.array(others)
        try:
            rows.run(meddle, self.world, *script, np.zeros(1, np.int64), spawned, REALS)
        except* ValueError as group:
            errors = leaves(group)

        world, turns = ModelWorld(self.model, spawned[spawned != 0].tolist()), [0]
        for entity in order:
            if entity in world.living.entities:
                meddle(entity, world, actions, others, turns, spawned, REALS)
        assert list(map(type, errors)) == apply(self.model, world.commands)
