"""A symmetric relation keeps each edge together with its reverse."""

import random

import pytest

from ecsreact import ChildOf, OnEnter, OnExit, OnRelationRemove, OnRelationSet, Relation


class Near(Relation, symmetric=True): ...


class Contact(Relation, symmetric=True):
    weight: float = 1.0


each_relation = pytest.mark.parametrize("relation", [Near, Contact])


@pytest.mark.parametrize(
    ("base", "options"),
    [
        (Relation, {"symmetric": True, "exclusive": True}),
        (Relation, {"symmetric": True, "acyclic": True}),
        (Near, {"exclusive": True}),
        (Contact, {"acyclic": True}),
        (ChildOf, {"symmetric": True}),
    ],
)
def test_a_symmetric_relation_has_no_direction(base, options):
    with pytest.raises(ValueError, match="symmetric"):

        class Wrong(base, **options): ...


@each_relation
@pytest.mark.parametrize("loop", [False, True])
def test_both_directions_are_reported_and_a_loop_once(world, relation, loop):
    a = world.spawn()
    b = a if loop else world.spawn()
    both = [(a, b)] if loop else [(a, b), (b, a)]
    linked, unlinked = [], []
    with (
        world.observe(OnRelationSet, relation, lambda e: linked.append((e.entity, e.new_target))),
        world.observe(
            OnRelationRemove, relation, lambda e: unlinked.append((e.entity, e.old_target))
        ),
        world.subscribe_relation(relation) as changes,
    ):
        world.relate(a, relation, b)
        world.relate(b, relation, a)
        world.tick()
        assert [(change.entity, change.related) for change in changes.drain()] == both
        world.unrelate(a, relation)
        world.tick()
        assert [(change.entity, change.related) for change in changes.drain()] == both
    assert linked == unlinked == both


@each_relation
def test_both_ends_enter_and_exit_a_query(world, relation):
    a, b = world.spawn(), world.spawn()
    related = world.query().related(relation)
    entered, exited = [], []
    with (
        world.observe(OnEnter, related, lambda event: entered.append(event.entity)),
        world.observe(OnExit, related, lambda event: exited.append(event.entity)),
    ):
        world.relate(a, relation, b)
        world.unrelate(a, relation, b)
    assert entered == exited == [a, b]


def test_a_cascade_goes_both_ways(world):
    class Welded(Relation, symmetric=True, on_target_despawn="despawn"): ...

    a, b, c, apart = world.spawn_batch(4).tolist()
    world.relate(a, Welded, b)
    world.relate(c, Welded, b)
    world.despawn(a)
    assert list(world.query()) == [(apart,)]


@pytest.mark.parametrize("is_observed", [False, True])
def test_random_calls_agree_with_a_dict_of_edges(world, is_observed):
    dice = random.Random(13)
    alive = world.spawn_batch(6).tolist()
    model = {}
    observer = world.observe(OnRelationSet, Contact, lambda event: None)
    if not is_observed:
        observer.close()
    for step in range(600):
        a, b = dice.choice(alive), dice.choice(alive)
        match dice.randrange(8):
            case 0 | 1:
                world.relate(a, Contact(step), b)
                model[a, b] = model[b, a] = step
            case 2 | 3:
                world.relate(a, Contact, b)
                model[a, b] = model[b, a] = model.get((a, b), 1.0)
            case 4 if (a, b) in model:
                world.edge(a, Contact, b).weight += 1
                model[a, b] = model[b, a] = model[a, b] + 1
            case 5:
                world.unrelate(a, Contact, b)
                model = {ends: value for ends, value in model.items() if set(ends) != {a, b}}
            case 6:
                world.unrelate(a, Contact)
                model = {ends: value for ends, value in model.items() if a not in ends}
            case 7:
                world.despawn(a)
                alive[alive.index(a)] = world.spawn()
                model = {ends: value for ends, value in model.items() if a not in ends}
        for entity in alive:
            expected = [(to, value) for (at, to), value in model.items() if at == entity]
            targets = world.targets(entity, Contact)
            assert [(to, world.edge(entity, Contact, to).weight) for to in targets] == expected
            assert world.sources(Contact, entity) == targets
            assert world.has(entity, Contact) == bool(expected)
