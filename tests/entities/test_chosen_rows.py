"""`among`, `shuffled` and `by_depth` give a query's rows in their own order, by every route."""

import collections
import gc
import random
import sys
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest

from components import Burning, Frozen, Health, Label, Needs, Position, Targeting, Velocity
from ecsreact import (
    ChildOf,
    CodecRegistry,
    Component,
    DeltaStream,
    Disabled,
    EcsError,
    OnChanged,
    Vec2,
    World,
    arrays,
    col,
    deep,
    kernel,
)
from scenes import chain

pytestmark = pytest.mark.filterwarnings("ignore:kernel .* runs row by row")

GENERATORS = pytest.mark.parametrize(
    "seeded", [np.random.default_rng, random.Random], ids=["numpy", "random"]
)


class Body(Component):
    pos: Vec2 = Vec2(0, 0)


@deep
class Bag(Component):
    items: list[int]


@kernel
def number(position: Position, health: Health | None, turns):
    turns[0] += 1
    if turns[0] % 3:
        position.y = turns[0]
        if health is not None:
            health.current = turns[0]


def populate(world, count=150):
    """Entities in three tables, whose `x` is their id, and a forest that joins some of them."""
    ids = [world.spawn(Position(), *[(), (Frozen,), (Health(0),)][at % 3]) for at in range(count)]
    world.set_batch(ids, arrays(Position, x=np.array(ids, float)))
    for at in range(0, count - 10, 2):
        world.relate(ids[at], ChildOf, ids[at + 1 + at % 7])
    return ids


CHOICES = {
    "among": lambda query, ids: query.among(random.Random(1).choices(ids, k=120)),
    "among-ascending": lambda query, ids: query.among(query.entities()[::2]),
    "among-none": lambda query, ids: query.among([]),
    "shuffled": lambda query, ids: query.shuffled(np.random.default_rng(5)),
    "by_depth": lambda query, ids: query.by_depth(ChildOf),
}
each_choice = pytest.mark.parametrize("choose", CHOICES.values(), ids=list(CHOICES))


@each_choice
def test_every_way_of_reading_gives_one_order(world, choose):
    ids, query = populate(world), world.query(Position)
    order = choose(query, ids).entities().tolist()
    assert len(choose(query, ids)) == len(order) == len(set(order))
    assert [(entity, at.x) for entity, at in choose(query, ids)] == [(e, e) for e in order]
    copied = choose(query, ids).to_dict()
    assert copied["entity"].tolist() == copied["Position.x"].tolist() == order
    table = choose(query.optional(Health), ids).to_arrow().to_pydict()
    assert table["entity"] == table["Position.x"] == order
    assert table["Health.current"] == [0 if world.has(e, Health) else None for e in order]
    with choose(query, ids).columns() as (entities, position):
        assert entities.tolist() == position.x.tolist() == order
    rows = choose(query, ids)
    assert [entity for entity in ids if entity in rows] == sorted(order)


@each_choice
@pytest.mark.parametrize("setting", ["alone", "observed", "disturbed"])
def test_a_block_writes_each_value_to_its_own_row(world, choose, setting):
    ids = populate(world)
    world.set_batch(ids, Body(), Label())
    moved = world.collector(Position, changed=Position)
    moved.drain()
    if setting == "observed":
        world.observe(OnChanged, Position, lambda event: None)
    rows = choose(world.query(Position, Body, Label), ids)
    with rows.columns() as (entities, position, body, label):
        if setting == "disturbed":
            world.add(ids[0], Burning)
        position.y[::2] = entities[::2]
        body.pos[:, 1] = entities
        label.text = [str(entity) for entity in entities]
    order = entities.tolist()
    for entity, position, body, label in world.query(Position, Body, Label):
        assert position.y == (entity if entity in order[::2] else 0)
        assert (body.pos.y, label.text) == ((entity, str(entity)) if entity in order else (0, ""))
    assert sorted(moved.drain().changed) == sorted(order[::2])


@each_choice
def test_a_block_gives_each_row_its_own_deep_object(world, choose):
    ids = populate(world)
    world.set_batch(ids, Bag([]))
    with choose(world.query(Bag), ids).columns() as (entities, bag):
        for items, entity in zip(bag.items, entities.tolist(), strict=True):
            items.append(entity)
    assert {entity: bag.items for entity, bag in world.query(Bag) if bag.items} == {
        entity: [entity] for entity in entities
    }


def test_a_shuffled_block_over_one_whole_table_keeps_values_with_their_entities(world):
    ids = world.spawn_batch(100, Position())
    with world.query(Position).shuffled(random.Random(0)).columns() as (entities, position):
        position.x += entities
    assert world.get_batch(ids, Position).x.tolist() == ids.tolist()


@each_choice
@pytest.mark.parametrize("setting", ["compiled", "observed", "plain"])
def test_a_kernel_runs_the_rows_in_their_order(world, choose, setting, monkeypatch):
    ids, query, function = populate(world), world.query(Position).optional(Health), number
    moved = world.collector(Position, changed=Position)
    moved.drain()
    if setting == "observed":
        world.observe(OnChanged, Position, lambda event: None)
    if setting == "plain":
        monkeypatch.setitem(sys.modules, "numba", None)
        function = kernel(number.__wrapped__)
    order = choose(query, ids).entities().tolist()
    choose(query, ids).run(function, np.zeros(1, np.int64))
    turns = {entity: turn for turn, entity in enumerate(order, 1) if turn % 3}
    for entity, position, health in query:
        assert position.y == turns.get(entity, 0)
        assert health is None or health.current == position.y
    assert sorted(moved.drain().changed) == sorted(turns)


@pytest.mark.parametrize(
    "form",
    [list, tuple, np.array, pd.Series, pl.Series, lambda ids: dict.fromkeys(ids).keys()],
    ids=["list", "tuple", "array", "pandas", "polars", "keys"],
)
def test_among_skips_ids_that_are_dead_hidden_unmatched_or_repeated(world, form):
    a, b, c, dead, hidden, low = (world.spawn(Health(x)) for x in (5, 5, 5, 5, 5, 0))
    world.add(b, Frozen)
    world.add(hidden, Disabled)
    world.despawn(dead)
    world.spawn(Health(5))  # It takes the dead one's slot.
    given = [c, dead, b, c, hidden, 0, -1, 10**12, low, a, b, world.spawn()]
    rows = world.query(Health).where(col(Health).current > 0).among(form(given))
    assert (rows.entities().tolist(), len(rows)) == ([c, b, a], 3)


def test_among_takes_a_set_and_a_collectors_result(world):
    a, b = world.spawn(Health(), Position()), world.spawn(Health(), Position())
    hurt = world.collector(Health, changed=Health)
    hurt.drain()
    world.set(a, Health(1))
    c = world.spawn(Health(), Position())
    assert world.query(Position).among(hurt.drain()).entities().tolist() == [c, a]
    assert world.query(Position).among({a, b}).entities().tolist() == list({a, b})


def test_kept_rows_follow_the_world_and_not_the_array_that_was_given(world):
    a, b, c = world.spawn(Health()), world.spawn(), world.spawn(Health())
    given, query = np.array([c, b, a]), world.query(Health)
    kept = query.among(given), query.by_depth(ChildOf), query.shuffled(random.Random(0))
    given[:] = 0
    checkpoint = world.checkpoint()
    world.set(b, Health())
    world.relate(a, ChildOf, b)
    world.despawn(c)
    assert [rows.entities().tolist() for rows in kept[:2]] == [[b, a], [b, a]]
    assert sorted(kept[2].entities()) == [a, b]
    world.restore(checkpoint)
    assert [rows.entities().tolist() for rows in kept[:2]] == [[c, a], [a, c]]


def test_a_loop_skips_rows_that_stop_matching_before_their_turn(world):
    a, b, c = (world.spawn(Health()) for _ in range(3))
    visited = []
    for entity, _ in world.query(Health).among([c, b, a]):
        visited.append(entity)
        if entity == c:
            world.despawn(b)
    assert visited == [c, a]


@GENERATORS
def test_a_seed_repeats_its_shuffles_and_each_use_draws_anew(seeded):
    def shuffles(seed):
        world = World()
        ids = populate(world)
        rows = world.query(Position).shuffled(seeded(seed))
        orders = [rows.entities().tolist() for _ in range(3)]
        assert all(sorted(order) == ids for order in orders)
        return orders

    assert shuffles(1) == shuffles(1)
    assert len({tuple(order) for order in shuffles(1) + shuffles(2)}) == 6


@GENERATORS
def test_every_order_across_tables_is_about_equally_likely(world, seeded):
    populate(world, 4)
    rows = world.query(Position).shuffled(seeded(0))
    counts = collections.Counter(tuple(rows.entities().tolist()) for _ in range(12_000))
    assert len(counts) == 24
    assert all(400 < count < 600 for count in counts.values())


@GENERATORS
def test_counting_showing_and_refused_calls_draw_nothing(world, seeded):
    ids, rng = populate(world), seeded(3)
    rows = world.query(Position).optional(Velocity).shuffled(rng)
    assert (len(rows), bool(rows), ids[0] in rows) == (150, True, True)
    assert repr(rows) == "<query(Position).optional(Velocity).shuffled(...): 150 entities>"
    for refused in rows.to_dict, rows.columns, lambda: rows.run(number):
        with pytest.raises(EcsError):
            refused()
    assert rng.random() == seeded(3).random()


def test_a_generator_that_holds_its_rows_is_collected(world):
    rng = random.Random(0)
    rng.rows = world.query().shuffled(rng)
    rng.block = rng.rows.columns()
    reference = weakref.ref(rng)
    del rng
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("seed", range(5))
def test_by_depth_puts_a_row_after_all_that_it_reaches_through_any_entities(world, seed):
    rng = random.Random(seed)
    ids = [world.spawn(*rng.choice([(), (Health(),), (Health(), Disabled)])) for _ in range(90)]
    rng.shuffle(ids)
    depths = {ids[0]: 0}
    for entity in ids[1:]:
        targets = set(rng.choices(list(depths), k=rng.randrange(4)))
        depths[entity] = max((depths[target] + 1 for target in targets), default=0)
        for target in targets:
            world.relate(entity, Needs, target)
    query = world.query(Health)
    order = query.by_depth(Needs).entities().tolist()
    assert order == sorted(query.entities().tolist(), key=depths.get)
    for at, entity in enumerate(order):
        assert set(world.ancestors(entity, Needs)).isdisjoint(order[at:])


def test_by_depth_climbs_a_very_long_chain(world):
    ids = chain(world, 100_000)
    for entity in ids[-1], ids[50_000], ids[0]:
        world.set(entity, Health())
    assert world.query(Health).by_depth(ChildOf).entities().tolist() == [
        ids[0],
        ids[50_000],
        ids[-1],
    ]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda query: query.by_depth(Targeting), ValueError, "acyclic=True"),
        (lambda query: query.by_depth(Health), TypeError, "Relation"),
        (lambda query: query.shuffled(7), TypeError, "default_rng"),
        (lambda query: query.shuffled(random), TypeError, "random.Random"),
        (lambda query: query.among(1), TypeError, "sequence of ints"),
        (lambda query: query.among([1, None]), TypeError, "row 1"),
        (lambda query: query.among(np.array([True])), TypeError, "mask"),
        (lambda query: query.among(np.ones((2, 2), int)), ValueError, "one dimension"),
        (lambda query: query.among(query), TypeError, "entities"),
    ],
    ids=["cycles", "component", "seed", "module", "one", "none", "mask", "pairs", "query"],
)
def test_a_wrong_argument_is_refused_with_its_remedy(world, call, error, words):
    with pytest.raises(error, match=words) as caught:
        call(world.query(Health))
    assert isinstance(caught.value, EcsError)


def test_watchers_refuse_rows(world):
    rows = world.query(Health).among([])
    for watch in (
        lambda: world.collector(rows),
        lambda: world.observe(OnChanged, rows, print),
        lambda: world.index(col(Health).current, query=rows),
        lambda: world.space(col(Position).x, col(Position).y, cell=1, query=rows),
        lambda: DeltaStream(world, CodecRegistry(), query=rows),
    ):
        with pytest.raises(EcsError, match="give it the query"):
            watch()


DISTURBANCES = {
    "nothing": lambda world, ids: None,
    "spawn": lambda world, ids: world.spawn(Position(), Velocity()),
    "despawn": lambda world, ids: world.despawn_batch(ids[1:40:3]),
    "hide": lambda world, ids: world.add(ids[1], Disabled),
    "restore": lambda world, ids: world.restore(world.checkpoint()),
    "clear": lambda world, ids: world.clear(),
}


@pytest.mark.parametrize("disturb", DISTURBANCES.values(), ids=list(DISTURBANCES))
@pytest.mark.parametrize("has_entries", [False, True])
def test_a_collectors_result_finds_its_rows_whatever_followed_the_drain(
    world, disturb, has_entries
):
    ids = populate(world, 400)
    world.set_batch(ids, Velocity())
    query = world.query(Position).optional(Health)
    collectors = [world.collector(each, changed=[Position, Velocity]) for each in (query, Position)]
    for collector in collectors:
        collector.drain()
    rng = random.Random(0)
    moved, steered = rng.sample(ids, 280), rng.sample(ids, 100)
    world.set_batch(moved, arrays(Position, x=-1.0))
    world.set_batch(steered, Velocity(1))
    entered = [world.spawn(Position(), Velocity()) for _ in range(5 * has_entries)]
    for_kernel, for_block = (collector.drain() for collector in collectors)
    assert sorted(for_block.changed) == sorted({*moved, *steered})
    disturb(world, ids)
    expected = [e for e in query.entities().tolist() if e in {*moved, *steered, *entered}]
    for_kernel.run(number, np.zeros(1, np.int64))
    numbers = [turn if turn % 3 else 0 for turn in range(1, len(expected) + 1)]
    with for_block.columns() as (entities, position):
        assert (entities.tolist(), position.y.tolist()) == (expected, numbers)
    numbered = [entity for entity, turn in zip(expected, numbers, strict=True) if turn]
    assert sorted(collectors[0].drain().changed) == sorted(numbered)


@pytest.mark.parametrize("setting", ["compiled", "plain"])
def test_a_kernel_takes_a_collectors_result_in_row_order(world, setting, monkeypatch):
    function, first = number, world.spawn(Position())
    if setting == "plain":
        monkeypatch.setitem(sys.modules, "numba", None)
        function = kernel(number.__wrapped__)
    moved = world.collector(world.query(Position).optional(Health), changed=Position)
    moved.drain()
    world.set(first, Position(1))
    second = world.spawn(Position())
    moved.drain().run(function, np.zeros(1, np.int64))
    assert world.get_batch([first, second], Position).y.tolist() == [1, 2]
