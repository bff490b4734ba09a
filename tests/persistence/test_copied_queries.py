"""A query that is copied or pickled is a query of its world's copy."""

import copy
import enum
import pickle
import random
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from components import Box, Burning, Frozen, Health, Label, Position, Targeting, declare
from ecsreact import ChildOf, Component, Disabled, EcsError, Vec2, World, col
from round_trips import unpickled


class Stage(enum.IntEnum):
    WELL = 0
    ILL = 1


class Patient(Component):
    stage: Stage = Stage.WELL
    place: Vec2 = Vec2(0, 0)


@dataclass
class Kept:
    query: object


@pytest.fixture(params=[copy.deepcopy, unpickled], ids=["deepcopy", "pickle"])
def duplicate(request):
    return request.param


def populate(world):
    ids = [world.spawn(Health(n), Patient(Stage(n % 2), Vec2(n, 0))) for n in range(8)]
    for n, entity in enumerate(ids):
        for step, part in (2, Frozen), (3, Burning), (4, Label(str(n))), (7, Disabled):
            if n % step == 0:
                world.add(entity, part)
    for source, target in (1, 5), (2, 5), (3, 1):
        world.relate(ids[source], ChildOf, ids[target])
        world.relate(ids[source], Targeting, ids[target])


HEALTH = col(Health).current
QUERIES = {
    "everything": lambda world: world.query(),
    "optional": lambda world: world.query(Patient, Health).optional(Label),
    "having": lambda world: world.query(Health).having(Frozen).without(Burning),
    "any_of": lambda world: world.query().any_of(Frozen, Burning).any_of(Label, Burning),
    "including": lambda world: world.query(Health).including(Disabled),
    "only hidden": lambda world: world.query(Health).having(Disabled),
    "related": lambda world: world.query(Health).related(ChildOf).related(Targeting, 6),
    "numbers": lambda world: world.query().where((HEALTH > 1) & ~(HEALTH == 4) | (HEALTH < 0.5)),
    "text": lambda world: world.query(Label).where(col(Label).text >= "4"),
    "member": lambda world: world.query().where(col(Patient).stage == Stage.ILL, HEALTH != 3),
    "vector": lambda world: world.query(Health).where(col(Patient).place == (2, 0)),
    "among": lambda world: world.query(Health).among([6, 2, 8, 3]),
    "by_depth": lambda world: world.query(Health).by_depth(ChildOf),
    "random": lambda world: world.query(Health).shuffled(random.Random(1)),
    "generator": lambda world: world.query(Health).shuffled(np.random.default_rng(1)),
}


def seen(query):
    return repr(query), repr(list(query))


@pytest.mark.parametrize("build", QUERIES.values(), ids=QUERIES)
def test_a_copied_query_follows_the_copy_of_its_world(world, duplicate, build):
    populate(world)
    query = build(world)
    twin_query, twin = duplicate((query, world))
    assert len(query) and seen(twin_query) == seen(query)
    twin.clear()
    assert len(query) and not len(twin_query)


@pytest.mark.parametrize("build", QUERIES.values(), ids=QUERIES)
def test_a_shallow_copy_is_of_the_same_world(world, build):
    query = copy.copy(build(world))
    populate(world)
    assert seen(query) == seen(build(world))


def test_rows_share_the_copy_of_their_generator(world, duplicate):
    populate(world)
    rng = random.Random(1)
    twin_rng, rows = duplicate((rng, world.query(Health).shuffled(rng)))
    list(rows)
    assert twin_rng.getstate() != rng.getstate() == random.Random(1).getstate()


@pytest.mark.parametrize("start", ["world", "query"])
def test_a_world_may_hold_its_own_queries(world, duplicate, start):
    entity = world.spawn(Position(), Frozen, Health())
    query = world.query(Health).having(Frozen)
    world.resources[Kept] = Kept(query)
    holder = world.spawn(Box([world.query(Health).among([entity])]))
    twin = duplicate(world) if start == "world" else duplicate(query)._world()
    queries = twin.resources[Kept].query, *twin.get(holder, Box).content
    assert twin.types_of(entity) == world.types_of(entity)
    assert list(map(len, queries)) == [1, 1]
    twin.despawn(entity)
    assert (list(map(len, queries)), len(query)) == ([0, 0], 1)


class Game(World):
    def __init__(self):
        super().__init__()
        self.healthy = World.query(self, Health)

    def query(self):
        raise AssertionError("the subclass's own")


def test_a_subclass_may_keep_a_query(duplicate):
    game = Game()
    twin = duplicate(game)
    twin.spawn(Health())
    assert (len(game.healthy), len(twin.healthy)) == (0, 1)


@pytest.mark.parametrize("name", ["having", "among", "by_depth"])
def test_a_query_in_a_checkpoints_resource_stays_of_the_same_world(world, name):
    populate(world)
    world.resources[Kept] = Kept(QUERIES[name](world))
    checkpoint = world.checkpoint(resources=Kept)
    world.restore(checkpoint)
    assert len(world.resources[Kept].query)
    world.clear()
    assert not len(world.resources[Kept].query)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickled_condition_goes_by_names(world, monkeypatch, protocol):
    populate(world)
    query = world.query().where(col(Patient).stage == Stage.ILL, col(Patient).place.x > 2)
    data = pickle.dumps(query, protocol)
    stage = enum.IntEnum("Stage", {"ILL": 0, "WELL": 1})
    module = sys.modules[__name__]
    monkeypatch.setattr(module, "Stage", stage)
    monkeypatch.setattr(module, "Patient", declare("Patient", {"place": Vec2, "stage": stage}))
    assert pickle.loads(data).entities().tolist() == query.entities().tolist() != []


def test_a_condition_on_a_field_that_is_gone_is_refused(monkeypatch):
    data = pickle.dumps(col(Patient).stage == Stage.ILL)
    monkeypatch.setattr(sys.modules[__name__], "Patient", declare("Patient", {"age": int}))
    with pytest.raises(EcsError, match="no field 'stage'"):
        pickle.loads(data)
