"""Batches of edges that have values, or are symmetric."""

import random
from dataclasses import field

import numpy as np
import pandas as pd
import polars as pl
import pytest

from components import Position
from ecsreact import (
    EcsError,
    EcsWarning,
    OnChanged,
    OnRelationSet,
    Relation,
    Vec2,
    World,
    arrays,
    f32,
)


class Road(Relation):
    length: f32 = 1.0
    name: str = ""


class Border(Relation, symmetric=True):
    length: f32 = 1.0
    name: str = ""


class Route(Relation, exclusive=True):
    length: f32 = 1.0
    name: str = ""


class Debt(Relation):
    amount: int
    notes: list[str] = field(default_factory=list)


class Joint(Relation):
    at: Vec2 = Vec2(0, 0)
    notes: list[str] = field(default_factory=list)


def listed(world, relation):
    columns = world.edges(relation).to_dict().values()
    return list(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.parametrize("watcher", ["none", "subscription", "observer"])
@pytest.mark.parametrize("relation", [Road, Border, Route])
def test_random_batches_store_what_single_calls_and_a_dict_do(relation, watcher):
    rng = random.Random(3)
    batched, single = World(), World()
    ids = batched.spawn_batch(14).tolist()
    single.spawn_batch(14)
    watchers = [batched.subscribe_relation(relation)] if watcher == "subscription" else []
    if watcher == "observer":
        watchers.append(batched.observe(OnRelationSet, relation, lambda _: None))
    model = {}
    for turn in range(80):
        count = rng.choice([3, 40])
        sources, targets = rng.choices(ids, k=count), rng.choices(ids, k=count)
        lengths = [float(rng.randrange(100)) for _ in sources]
        form = rng.choice(["class", "instance", "arrays", "unlink"])
        if form == "unlink":
            batched.unrelate_batch(sources, relation, targets)
        else:
            forms = {"class": relation, "instance": relation(turn, str(turn))}
            given = forms.get(form) or arrays(relation, length=lengths)
            batched.relate_batch(sources, given, targets)
        for source, target, length in zip(sources, targets, lengths, strict=True):
            old = model.get((source, target), (1.0, ""))
            new = {"instance": (turn, str(turn)), "arrays": (length, old[1])}.get(form, old)
            keys = [(source, target), (target, source)][: 2 if relation is Border else 1]
            if form == "unlink":
                single.unrelate(source, relation, target)
                model = {key: value for key, value in model.items() if key not in keys}
                continue
            single.relate(source, relation(*new), target)
            if relation is Route:
                model = {key: value for key, value in model.items() if key[0] != source}
            model |= dict.fromkeys(keys, new)
        expected = sorted(((*key, *value) for key, value in model.items()), key=lambda row: row[0])
        assert listed(batched, relation) == listed(single, relation) == expected
        assert list(batched) == list(single)
        for entity in ids:
            assert batched.sources(relation, entity) == single.sources(relation, entity)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_values_come_in_any_form(world, form):
    hub, a, b = world.spawn_batch(3).tolist()
    world.relate_batch(hub, arrays(Road, length=form([2.0, 3.0]), name=form(["x", "y"])), [b, a])
    found = world.edges(Road, targets=[a, b])
    assert (found.values.length.dtype, found.values.length.flags.writeable) == (np.float32, False)
    assert found.to_arrow().to_pydict() == {
        "source": [hub, hub],
        "target": [a, b],
        "value.length": [3.0, 2.0],
        "value.name": ["y", "x"],
    }


@pytest.mark.parametrize("count", [2, 30])
def test_each_edge_gets_its_own_default_object_and_vector(world, count):
    hub, ids = world.spawn(), world.spawn_batch(count)
    points = np.arange(2.0 * count).reshape(count, 2)
    world.relate_batch(hub, Joint, ids)
    world.relate_batch(ids, arrays(Joint, at=points), hub)
    assert world.edges(Joint, targets=hub).values.at.tolist() == points.tolist()
    assert len({id(notes) for notes in world.edges(Joint).values.notes}) == 2 * count


@pytest.mark.parametrize("count", [2, 30])
def test_a_field_without_a_default_is_needed_only_for_a_new_edge(world, count):
    hub, ids = world.spawn(), world.spawn_batch(count)
    world.relate_batch(hub, arrays(Debt, amount=ids[1:]), ids[1:])
    before = listed(world, Debt)
    world.relate_batch(hub, Debt, ids[1:])
    for given in Debt, arrays(Debt, notes=[["late"] for _ in ids]):
        with pytest.raises(TypeError, match="amount has no default"):
            world.relate_batch(hub, given, ids)
    assert listed(world, Debt) == before


def test_values_in_the_wrong_number_or_place_are_refused(world):
    ids = world.spawn_batch(3)
    calls = [
        lambda: world.relate_batch(ids, arrays(Road, length=[1.0, 2.0]), ids),
        lambda: world.relate_batch(ids, arrays(Position, x=1.0), ids),
        lambda: world.relate_batch(ids, Position(), ids),
        lambda: world.unrelate_batch(ids, Road(), ids),
        lambda: world.set_batch(ids, arrays(Road, length=1.0)),
        lambda: world.spawn_batch(3, arrays(Road, length=1.0)),
    ]
    for call in calls:
        with pytest.raises(EcsError):
            call()
    assert (len(world), len(world.query().related(Road))) == (3, 0)


def test_a_handle_shows_the_values_of_a_queued_batch(world):
    a, b, c = world.spawn_batch(3).tolist()
    world.relate(a, Border(5, "old"), b)
    seen = []

    def call(_):
        world.relate_batch([a, b], arrays(Border, length=[6.0, 7.0]), [b, a])
        seen.append((world.edge(a, Border, b).length, world.edge(a, Border, b).name))

    with world.observe(OnRelationSet, Road, call):
        world.relate(a, Road, c)
    assert seen == [(7.0, "old")]
    assert listed(world, Border) == [(a, b, 7.0, "old"), (b, a, 7.0, "old")]


def test_the_class_alone_is_called_for_each_edge_if_it_runs_code(world):
    numbers = iter(range(100))

    class Ticket(Relation):
        number: int = 0

        def __post_init__(self):
            self.number = next(numbers)

    world.relate_batch(world.spawn(), Ticket, world.spawn_batch(20))
    assert len(set(world.edges(Ticket).values.number)) == 20


def test_one_list_for_many_edges_gives_a_warning(world):
    with pytest.warns(EcsWarning, match="several edges as Debt.notes"):
        world.relate_batch(world.spawn(), Debt(1, []), world.spawn_batch(2))


@pytest.mark.parametrize("is_observed", [False, True])
@pytest.mark.parametrize("relation", [Road, Border, Route])
def test_watchers_hear_the_values_that_single_calls_would_tell(relation, is_observed):
    def run(is_batched):
        rng = random.Random(5)
        world, heard = World(), []
        ids = world.spawn_batch(6).tolist()
        subscription = world.subscribe_relation(relation)

        def hear(event):
            heard.append((event.entity, event.new_target, event.old, event.value))

        observer = world.observe(OnChanged, relation, hear)
        if not is_observed:
            observer.close()
        for _ in range(10):
            sources, targets = rng.choices(ids, k=20), rng.choices(ids, k=20)
            lengths = rng.choices([1.0, 2.0, 3.0], k=20)
            if is_batched:
                world.relate_batch(sources, arrays(relation, length=lengths), targets)
                world.unrelate_batch(sources[:5], relation, targets[:5])
            else:
                for source, length, target in zip(sources, lengths, targets, strict=True):
                    world.relate(source, relation(length), target)
                for source, target in zip(sources[:5], targets[:5], strict=True):
                    world.unrelate(source, relation, target)
            world.tick()
            heard += [(c.kind, c.entity, c.related, c.old, c.value) for c in subscription.drain()]
        return heard

    assert run(is_batched=True) == run(is_batched=False) != []
