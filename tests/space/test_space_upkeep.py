"""A space stays right as its world changes, and stays quick in worlds of any shape."""

import gc
import io
import math
import pickle
import random
import threading
import weakref

import numpy as np
import pytest

from brute_space import BruteSpace
from ecsreact import (
    ClosedError,
    CodecRegistry,
    Component,
    DeadEntityError,
    Disabled,
    EcsError,
    Entity,
    MissingComponentError,
    OnChanged,
    Space,
    Tag,
    Vec2,
    World,
    arrays,
    col,
)
from probes import stats_growth


class Body(Component):
    pos: Vec2 = Vec2(0, 0)
    mass: float = 1.0


class Label(Component):
    text: str = ""
    owner: Entity | None = None
    size: int = 0


class Marked(Tag):
    pass


def spawn_at(world, points):
    return world.spawn_batch(len(points), arrays(Body, pos=np.array(points, float))).tolist()


def by_handles(world, ids, points):
    for entity, point in zip(ids, points, strict=True):
        world.get(entity, Body).pos = point


def by_block(world, ids, points):
    with world.query(Body).including(Disabled).columns() as (rows, bodies):
        row_of = {entity: row for row, entity in enumerate(rows.tolist())}
        bodies.pos[[row_of[entity] for entity in ids]] = points


CHANGES = [
    by_handles,
    by_block,
    lambda world, ids, points: world.set_batch(ids, arrays(Body, pos=points)),
    lambda world, ids, points: world.set_batch(ids, arrays(Body, mass=points[:, 0] + 5)),
    lambda world, ids, points: (world.despawn_batch(ids), spawn_at(world, points)),
    lambda world, ids, _: world.set_batch(ids, Marked),
    lambda world, ids, _: world.set_batch(ids[::4], Disabled),
    lambda world, ids, _: world.remove_batch(ids, Disabled),
]


@pytest.mark.parametrize("is_narrowed", [False, True], ids=["all", "where"])
@pytest.mark.parametrize("wrap", [None, (30, 20)], ids=["open", "wrapped"])
def test_a_space_is_right_whether_few_or_most_have_changed(world, wrap, is_narrowed):
    draws, numbers = random.Random(0), np.random.default_rng(0)
    spawn_at(world, numbers.uniform(-20, 20, (300, 2)))
    query = world.query(Body).where(col(Body).mass > 0) if is_narrowed else world.query(Body)
    space = world.space(col(Body).pos, cell=2, query=query, wrap=wrap)
    checkpoints = [world.checkpoint()]
    for _ in range(80):
        everyone = world.query(Body).including(Disabled).entities().tolist()
        ids = draws.sample(everyone, draws.choice([1, 20, 60, 60, 200, 300]))
        spread = draws.choice([0, 20, 20, 20, 1e9])
        draws.choice(CHANGES)(world, ids, numbers.uniform(-spread, spread, (len(ids), 2)))
        if draws.random() < 0.1:
            checkpoints.append(world.checkpoint())
        elif draws.random() < 0.1:
            world.restore(draws.choice(checkpoints))
        positions = {entity: body.pos for entity, body in query}
        brute, centre = BruteSpace(positions, wrap), draws.choice([*positions.values(), (0, 0)])
        assert len(space) == len(positions)
        assert space.near(centre, math.inf) == sorted(positions)
        assert space.near(centre, 6) == brute.near(centre, 6)
        assert space.nearest(centre, 5) == brute.nearest(centre, 5)


def test_a_space_follows_a_clear_and_a_load(world):
    codecs, file = CodecRegistry(), io.BytesIO()
    codecs.register(Body)
    ids = spawn_at(world, [(x, 0) for x in range(200)])
    space = world.space(col(Body).pos, cell=1)
    assert space.near(ids[0], 2) == ids[1:3]
    world.save(file, codecs)
    file.seek(0)
    for copy in World.load(file, codecs), pickle.loads(pickle.dumps(world)):
        assert copy.space(col(Body).pos, cell=9).near(ids[0], 2) == ids[1:3]
    world.clear()
    assert (len(space), space.near((0, 0), math.inf), ids[0] in space) == (0, [], False)
    late = world.spawn(Body())
    assert space.nearest((5, 5), 9) == [late]


def test_a_callback_sees_the_write_that_it_hears_of(world):
    space, seen = world.space(col(Body).pos, cell=1), []
    entity = world.spawn(Body())
    with world.observe(OnChanged, Body, lambda _: seen.append(space.at((4, 4)))):
        world.set(entity, Body((4, 4)))
    assert seen == [[entity]]


def test_the_writes_of_a_block_show_when_it_ends(world):
    space, entity = world.space(col(Body).pos, cell=1), world.spawn(Body())
    with world.query(Body).columns() as (_, bodies):
        bodies.pos += 3
        assert space.at((0, 0)) == [entity]
    assert space.at((3, 3)) == [entity]


def test_threads_share_a_space(world):
    space, missed = world.space(col(Body).pos, cell=1), []

    def walk(lane):
        entity = world.spawn(Body((0, lane)))
        for x in range(2000):
            world.set(entity, Body((x, lane)))
            if space.near((x, lane), 0.5) != [entity]:
                missed.append((x, lane))

    threads = [threading.Thread(target=walk, args=(lane,)) for lane in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (missed, len(space)) == ([], 3)


def test_upkeep_follows_the_writes_and_not_the_world(world):
    ids = spawn_at(world, np.random.default_rng(0).uniform(0, 300, (100_000, 2)))
    space = world.space(col(Body).pos, cell=1)
    assert len(space) == 100_000

    def scanned(action):
        return stats_growth(world, action)["rows_scanned"]

    assert scanned(lambda: world.set(ids[50_000], Body((-5, -5)))) == 0
    assert 1 <= scanned(lambda: space.at((0, 0))) <= 100
    assert scanned(lambda: space.at((0, 0))) == 0


# At this size, work that grew with the distance or the square of the count would never end.
MANY = 100_000


def test_a_distance_of_a_million_cells_is_searched(world):
    ids = spawn_at(world, [(0, 0), (6e5, 8e5), (1e6, 1)])
    space = world.space(col(Body).pos, cell=1)
    assert space.near(ids[0], 1e6) == space.nearest(ids[0]) == [ids[1]]
    assert space.within((-1e6, -1e6), (1e6, 1e6)) == ids


@pytest.mark.parametrize("wrap", [None, (1e21, 1e21)], ids=["open", "wrapped"])
def test_positions_may_be_very_far_apart(world, wrap):
    ids = spawn_at(world, np.arange(MANY).repeat(2).reshape(-1, 2) * 1e15)
    space = world.space(col(Body).pos, cell=1, wrap=wrap)
    assert not any(space.near(entity, 1e6) for entity in ids[::50])
    assert space.nearest(ids[0], 2) == ids[1:3]


def test_entities_may_all_share_a_point_and_leave_it_one_at_a_time(world):
    ids = spawn_at(world, np.zeros((MANY // 2, 2)))
    space = world.space(col(Body).pos, cell=1)
    assert space.at((0, 0)) == ids
    assert space.nearest(ids[0], 2) == ids[1:3]
    for number, entity in enumerate(ids):
        point = 5 + number % 200, number // 200
        world.get(entity, Body).pos = point
        assert space.at(point) == [entity]
    assert space.at((0, 0)) == []


def test_nearest_crosses_the_gaps_of_a_sparse_world(world):
    points = np.random.default_rng(0).uniform(0, 1e9, (MANY, 2))
    ids = spawn_at(world, points)
    space = world.space(col(Body).pos, cell=1)
    found = [space.nearest(entity) for entity in ids[:20_000]]
    for row in range(5):
        assert found[row] == [ids[np.argsort(((points - points[row]) ** 2).sum(axis=1))[1]]]


LOOKUPS = {
    "near": lambda space, place: space.near(place, 1),
    "within": lambda space, place: space.within((0, 0), place),
    "at": lambda space, place: space.at(place),
    "nearest": lambda space, place: space.nearest(place),
    "offset": lambda space, place: space.offset((0, 0), place),
}


def test_a_closed_space_refuses_use_and_leaves_the_others(world):
    entity = world.spawn(Body())
    with world.space(col(Body).pos, cell=16, wrap=(800, 600.5)) as space:
        other = world.space(col(Body).pos.x, col(Body).mass, cell=0.5)
        assert repr(space) == "<Space of Body.pos, cell=16, wrap=(800, 600.5)>"
    space.close()
    for use in (*LOOKUPS.values(), lambda space, _: len(space), lambda space, _: entity in space):
        with pytest.raises(ClosedError, match=r"world\.space"):
            use(space, (0, 0))
    assert repr(space).startswith("<closed Space of Body.pos")
    assert other.at((0, 1)) == [entity]


def test_tracking_ends_when_a_space_is_dropped(world):
    space = world.space(col(Body).pos, cell=1)
    assert world.stats()["tracked_types"] == (Body,)
    del space
    assert world.stats()["tracked_types"] == ()


def test_a_world_that_holds_its_space_is_collected():
    world = World()
    world.resources[Space] = world.space(col(Body).pos, cell=1)
    alive = weakref.ref(world)
    del world
    gc.collect()
    assert alive() is None


def refused(error, message, call):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, EcsError)


@pytest.mark.parametrize("bad", [0, -1, math.nan, math.inf])
def test_a_cell_or_a_size_must_be_positive_and_finite(world, bad):
    pos = col(Body).pos
    refused(ValueError, "cell= must be positive", lambda: world.space(pos, cell=bad))
    refused(ValueError, "wrap= must be positive", lambda: world.space(pos, cell=1, wrap=(1, bad)))
    assert world.stats()["tracked_types"] == ()


def test_other_bad_options_are_refused(world):
    pos, size = col(Body).pos, col(Label).size
    refused(TypeError, "cell= takes a real", lambda: world.space(pos, cell="1"))
    refused(TypeError, "sequence of 2 numbers", lambda: world.space(pos, cell=1, wrap=5))
    refused(ValueError, "2 axes", lambda: world.space(pos, cell=1, wrap=(1, 2, 3)))
    refused(TypeError, "real number", lambda: world.space(pos, cell=1, wrap=(1, None)))
    refused(ValueError, "2..53", lambda: world.space(size, size, cell=1, wrap=(1, 2**53 + 1)))
    refused(ValueError, "world", lambda: world.space(pos, cell=1, query=World().query(Body)))


def test_fields_that_make_no_position_are_refused(world):
    pos, mass, label = col(Body).pos, col(Body).mass, col(Label)
    for fields in (), (mass,), (mass,) * 4, (pos, mass), (pos, pos), (Body,), ("x", "y"):
        refused(TypeError, "one vector field", lambda each=fields: world.space(*each, cell=1))
    refused(TypeError, "Label.text holds objects", lambda: world.space(mass, label.text, cell=1))
    refused(TypeError, "holds entities", lambda: world.space(mass, label.owner, cell=1))


@pytest.mark.parametrize("name", LOOKUPS)
def test_a_bad_point_is_refused(world, name):
    space, look_up = world.space(col(Body).pos, cell=1), LOOKUPS[name]
    for point in (), (1,), [1, 2, 3], np.zeros(3):
        refused(ValueError, "has 2 axes", lambda each=point: look_up(space, each))
    for point in None, "ab", 1.5, True, {1, 2}, np.zeros((2, 2)), (1, "2"), (1j, 0):
        refused(TypeError, "number", lambda each=point: look_up(space, each))
    refused(OverflowError, "too large", lambda: look_up(space, (10**400, 0)))


@pytest.mark.parametrize("name", ["near", "nearest", "offset"])
def test_a_place_must_be_alive_and_have_the_fields(world, name):
    space, look_up = world.space(col(Body).pos, cell=1), LOOKUPS[name]
    bare, dead = world.spawn(), world.spawn(Body())
    world.despawn(dead)
    refused(MissingComponentError, "Body", lambda: look_up(space, bare))
    for entity in dead, 0, -1, 2**70:
        refused(DeadEntityError, str(entity), lambda each=entity: look_up(space, each))


def test_a_bad_distance_or_count_is_refused(world):
    space = world.space(col(Body).pos, cell=1)
    for r in -1, -1e-300, math.nan:
        refused(ValueError, "give 0 or more", lambda each=r: space.near((0, 0), each))
    refused(TypeError, "a distance takes", lambda: space.near((0, 0), "1"))
    refused(ValueError, "k is -1", lambda: space.nearest((0, 0), -1))
    refused(TypeError, "k takes an integer", lambda: space.nearest((0, 0), 1.5))
