"""`relate_batch` and `unrelate_batch` are their single calls in order, checked as a whole."""

import random
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest

from components import BoundTo, Frozen, GroupOf, Needs, Position, Targeting
from ecsreact import (
    ChildOf,
    DeadEntityError,
    EcsError,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    RelationError,
    World,
)
from scenes import spawn_many

RELATIONS = [Targeting, GroupOf, Needs, BoundTo, ChildOf]


def pairs(world, relation):
    return [(source, target) for source in world for target in world.targets(source, relation)]


class Scene:
    """A world that notes all that can be seen of one relation."""

    def __init__(self, relation, watchers, size):
        self.world = world = World()
        self.relation = relation
        self.ids = world.spawn_batch(size, Position()).tolist()
        self.heard = []
        self.subscription = world.subscribe_relation(relation) if watchers != "none" else None
        related = world.query().related(relation)
        self.collector = world.collector(related, changed=relation) if self.subscription else None
        if watchers in ("observers", "reactions"):
            self.observers = [
                world.observe(OnRelationSet, relation, self.hear),
                world.observe(OnRelationRemove, relation, self.hear),
                world.observe(OnEnter, related, self.hear),
                world.observe(OnExit, related, self.hear),
            ]
        if watchers == "reactions":
            self.observers.append(world.observe(OnRelationSet, relation, self.react))

    def hear(self, event):
        world, entity = self.world, event.entity
        seen = world.targets(entity, self.relation), world.has(entity, Frozen)
        self.heard.append((event.event, entity, event.old_target, event.new_target, seen))

    def react(self, event):
        self.world.set(event.new_target, Frozen)
        if (event.entity + event.new_target) % 3 == 0:
            self.world.unrelate(event.entity, self.relation, event.new_target)

    def state(self):
        world, relation = self.world, self.relation
        world.tick()
        ends = [(world.targets(e, relation), world.sources(relation, e)) for e in self.ids]
        state = [list(world), ends, self.heard]
        if self.subscription:
            found = self.collector.drain()
            state += [[(c.kind, c.entity, c.related) for c in self.subscription.drain()]]
            state += [ids.tolist() for ids in (found.entered, found.changed, found.exited)]
        return state


def would_be_refused(world, relation, rows):
    """The error that single calls would meet, in a copy that has no observers."""
    trial = World()
    assert trial.spawn_batch(len(world)).tolist() == sorted(world)
    try:
        for source, target in pairs(world, relation) + rows:
            trial.relate(source, relation, target)
    except RelationError as error:
        return str(error)
    return None


@pytest.mark.parametrize("watchers", ["none", "trackers", "observers", "reactions"])
@pytest.mark.parametrize("relation", RELATIONS)
def test_random_batches_do_what_their_single_calls_do(relation, watchers):
    rng = random.Random(7)
    for size, most in (4, 6), (12, 6), (60, 400):
        batched, single = Scene(relation, watchers, size), Scene(relation, watchers, size)
        for _ in range(25):
            rows = [tuple(rng.choices(single.ids, k=2)) for _ in range(rng.randrange(most))]
            if relation in (Needs, ChildOf) and rng.random() < 0.5:
                rows = [(min(row), max(row)) for row in rows if row[0] != row[1]]
            sources, targets = [row[0] for row in rows], [row[1] for row in rows]
            choice = rng.random()
            if choice < 0.1:
                batched.world.unrelate_batch(sources, relation)
                for source in sources:
                    single.world.unrelate(source, relation)
            elif choice < 0.35:
                batched.world.unrelate_batch(sources, relation, targets)
                for source, target in rows:
                    single.world.unrelate(source, relation, target)
            elif message := would_be_refused(single.world, relation, rows):
                with pytest.raises(RelationError) as raised:
                    batched.world.relate_batch(sources, relation, targets)
                assert str(raised.value) == message
            else:
                batched.world.relate_batch(sources, relation, targets)
                for source, target in rows:
                    single.world.relate(source, relation, target)
            assert batched.state() == single.state()


@pytest.mark.parametrize("one", [int, np.int64, np.uint32, np.array])
def test_one_id_on_either_side_goes_to_every_row(world, one):
    hub, *others = spawn_many(world, 4)
    world.relate_batch(one(hub), Targeting, others)
    world.relate_batch(others[::-1], Targeting, one(hub))
    world.relate_batch(one(hub), GroupOf, one(others[0]))
    assert world.targets(hub, Targeting) == world.sources(Targeting, hub)[::-1] == others
    assert pairs(world, GroupOf) == [(hub, others[0])]
    world.unrelate_batch(one(hub), Targeting, others[1:])
    world.unrelate_batch(others, Targeting, one(hub))
    assert pairs(world, Targeting) == [(hub, others[0])]


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        np.array,
        lambda ids: np.array(ids, np.uint32),
        lambda ids: np.repeat(ids, 2)[::2],
        lambda ids: pd.Series(ids, index=[9, 5, 7]),
        lambda ids: pd.Series(ids, dtype="Int64"),
        lambda ids: pd.Series(ids, dtype="category"),
        pl.Series,
    ],
    ids=["tuple", "array", "u32", "strided", "pandas", "nullable", "categorical", "polars"],
)
def test_ids_come_in_any_form(world, form):
    a, b, c = spawn_many(world, 3)
    world.relate_batch(form([c, a, a]), Targeting, form([a, c, b]))
    assert sorted(pairs(world, Targeting)) == [(a, b), (a, c), (c, a)]
    assert world.edges(Targeting, sources=form([c, b, a])).targets.tolist() == [a, c, b]
    world.unrelate_batch(form([c, a, b]), Targeting, form([a, c, b]))
    assert pairs(world, Targeting) == [(a, b)]


def test_an_empty_batch_does_nothing(world):
    entity = world.spawn()
    for call in world.relate_batch, world.unrelate_batch:
        call([], Targeting, [])
        call(entity, Targeting, np.array([]))
        call(pl.Series([], dtype=pl.Int64), Targeting, entity)
    assert not world.has(entity, Targeting)


@pytest.mark.parametrize("call", ["relate_batch", "unrelate_batch"])
def test_bad_arguments_are_refused_and_change_nothing(world, call):
    a, b, c, dead = spawn_many(world, 4)
    world.despawn(dead)
    world.relate(a, Targeting, b)
    cases = [
        ([a, c, dead], Targeting, [b, b, b], DeadEntityError, f"entity {dead} is not alive"),
        ([a, c, 2**70], Targeting, b, DeadEntityError, str(2**70)),
        ([a, c], Targeting, [b, b, b], ValueError, "length 2 and the targets length 3"),
        ([a, c], Targeting, [b], ValueError, "length 2 and the targets length 1"),
        ([a, c], Targeting, None, TypeError, "None is no target"),
        ([a, c], Targeting, [b, None], TypeError, "row 1"),
        ([a, c], Targeting, pd.Series([b, None], dtype="Int64"), TypeError, "row 1"),
        ([a, c], Targeting, True, TypeError, "True"),
        ([a, c], Targeting, 2.0, TypeError, "2.0"),
        (np.array([[a, c]]), Targeting, b, ValueError, "shape"),
        ([a, c], Position, b, TypeError, "Relation"),
    ]
    for sources, relation, targets, error, words in cases:
        with pytest.raises(error, match=words) as raised:
            getattr(world, call)(sources, relation, targets)
        assert isinstance(raised.value, EcsError)
        assert pairs(world, Targeting) == [(a, b)]


def test_a_dead_target_refuses_a_link_and_is_skipped_by_an_unlink(world):
    a, b, dead = spawn_many(world, 3)
    world.despawn(dead)
    with pytest.raises(DeadEntityError):
        world.relate_batch(a, Targeting, [b, dead])
    assert pairs(world, Targeting) == []
    world.relate(a, Targeting, b)
    world.unrelate_batch(a, Targeting, [dead, b])
    assert pairs(world, Targeting) == []


@pytest.mark.parametrize("relation", [Needs, ChildOf])
def test_a_cycle_that_only_the_whole_batch_makes_is_refused(world, relation):
    a, b, c, d = spawn_many(world, 4)
    world.relate(b, relation, c)
    with pytest.raises(RelationError, match=f"from entity {d} to entity {a} would"):
        world.relate_batch([a, c, d], relation, [b, d, a])
    assert pairs(world, relation) == [(b, c)]


def test_a_retarget_makes_way_only_for_the_rows_after_it(world):
    a, b, c = spawn_many(world, 3)
    world.relate(a, ChildOf, b)
    with pytest.raises(RelationError):
        world.relate_batch([b, a], ChildOf, [a, c])
    world.relate_batch([a, b], ChildOf, [c, a])
    assert world.ancestors(b, ChildOf) == [a, c]


@pytest.mark.parametrize("relation", [Needs, ChildOf])
@pytest.mark.parametrize("step", [1, -1])
def test_a_long_chain_is_checked_from_either_end(world, relation, step):
    ids = world.spawn_batch(50_000)
    world.relate_batch(ids[:-1][::step], relation, ids[1:][::step])
    assert world.ancestors(ids[0], relation) == ids[1:].tolist()
    with pytest.raises(RelationError):
        world.relate_batch(ids[-1], relation, ids[:1])


@pytest.mark.parametrize("relation", RELATIONS)
def test_one_target_takes_very_many_sources(world, relation):
    hub, ids = world.spawn(), world.spawn_batch(100_000)[::-1]
    world.relate_batch(ids, relation, hub)
    assert np.array_equal(world.edges(relation, targets=hub).sources, ids)
    world.unrelate_batch(ids[1:], relation, hub)
    assert world.sources(relation, hub) == [ids[0]]


def test_a_batch_from_a_callback_waits_and_follows_the_rules_of_queued_calls(world):
    a, b, c, d, parent, doomed = spawn_many(world, 6)
    during = []

    def call(_):
        born = world.spawn()
        world.despawn_batch([b, doomed])
        world.relate_batch([a, b, c, d], ChildOf, [parent, parent, doomed, born])
        during.extend([born, *pairs(world, ChildOf)])

    with world.observe(OnRelationSet, Targeting, call):
        world.relate(a, Targeting, parent)
    [born] = during
    assert sorted(pairs(world, ChildOf)) == [(a, parent), (d, born)]
    assert c not in world


def test_a_queued_batch_with_a_cycle_is_refused_as_a_whole(world):
    a, b, c = spawn_many(world, 3)
    observer = world.observe(
        OnRelationSet, Targeting, lambda _: world.relate_batch([a, b, c], Needs, [b, c, a])
    )
    with observer, pytest.raises(RelationError):
        world.relate(a, Targeting, b)
    assert pairs(world, Needs) == []


def test_a_queued_batch_comes_before_the_calls_of_its_own_callbacks(world):
    hub, a, b, c = spawn_many(world, 4)
    with (
        world.observe(OnRelationSet, GroupOf, lambda _: world.relate_batch(hub, Needs, [a, b])),
        world.observe(OnRelationSet, Needs, lambda _: world.relate(hub, Needs, c)),
    ):
        world.relate(a, GroupOf, b)
    assert world.targets(hub, Needs) == [a, b, c]


def test_a_row_whose_source_a_callback_despawns_is_skipped(world):
    hub, a, b, c = spawn_many(world, 4)
    with world.observe(OnRelationSet, Targeting, lambda _: world.despawn(b)):
        world.relate_batch([a, b, c], Targeting, hub)
    assert world.sources(Targeting, hub) == [a, c]


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_batch_is_completed_though_a_callback_raises(world, error):
    hub, *others = spawn_many(world, 4)

    def fail(event):
        if event.entity == others[0]:
            raise error

    with world.observe(OnRelationSet, Targeting, fail), pytest.raises(error):
        world.relate_batch(others, Targeting, hub)
    assert world.sources(Targeting, hub) == others


def test_a_batch_counts_once_for_each_row_towards_the_reaction_limit():
    world = World(reaction_limit=5)
    hub, ids = world.spawn(), world.spawn_batch(100)
    with world.observe(OnRelationSet, Targeting, lambda event: world.set(event.entity, Frozen)):
        world.relate_batch(ids, Targeting, hub)
    assert len(world.query().having(Frozen)) == 100


def test_a_batch_in_an_open_block_loses_none_of_its_writes(world):
    ids = world.spawn_batch(200, Position())
    with world.query(Position).columns() as (entities, position):
        position.x = entities
        world.relate_batch(ids[::2], Targeting, ids[1::2])
        world.unrelate_batch(ids[::4], Targeting)
        position.y = -entities
    found = world.get_batch(ids, Position)
    assert found.x.tolist() == (-found.y).tolist() == ids.tolist()
    assert sorted(pairs(world, Targeting)) == list(pairwise(ids.tolist()))[2::4]
