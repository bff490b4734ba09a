"""`world.edges()` and the `Edges` that it returns."""

import pickle
import random

import numpy as np
import pytest

from components import GroupOf, Position, Targeting
from ecsreact import DeadEntityError, Disabled, EcsError, Edges
from scenes import spawn_many


def rows(found):
    return list(zip(found.sources.tolist(), found.targets.tolist(), strict=True))


@pytest.mark.parametrize("relation", [Targeting, GroupOf])
@pytest.mark.parametrize("size", [5, 300])
def test_edges_are_listed_by_the_ids_given_and_then_in_link_order(world, relation, size):
    rng = random.Random(size)
    ids = spawn_many(world, size)
    linked = {}
    for _ in range(12):
        new = [tuple(rng.choices(ids, k=2)) for _ in range(rng.choice([1, size, 8 * size]))]
        world.relate_batch([row[0] for row in new], relation, [row[1] for row in new])
        for row in new:
            key = row[0] if relation is GroupOf else row
            if linked.get(key) != row:
                linked.pop(key, None)
                linked[key] = row
        # Slots are used again, so that the order of ids is not that of their slots.
        for at in rng.sample(range(size), size // 5):
            world.despawn(ids[at])
            ids[at] = world.spawn()
        linked = {key: row for key, row in linked.items() if row[0] in world and row[1] in world}
        edges = list(linked.values())
        some, others = rng.choices(ids, k=size // 2), rng.sample(ids, size // 2)
        by_source = [row for source in some for row in edges if row[0] == source]
        by_target = [row for target in some for row in edges if row[1] == target]
        assert rows(world.edges(relation)) == sorted(edges, key=lambda row: row[0])
        assert rows(world.edges(relation, sources=some)) == by_source
        assert rows(world.edges(relation, targets=some)) == by_target
        for targets in others, others[:1], others * 2, []:
            both = world.edges(relation, sources=some, targets=targets)
            assert rows(both) == [row for row in by_source if row[1] in targets]


def test_one_id_stands_for_a_list_of_one_and_no_ids_for_no_edges(world):
    a, b, c = spawn_many(world, 3)
    world.relate_batch([a, a, b], Targeting, [c, b, c])
    assert rows(world.edges(Targeting, sources=a)) == [(a, c), (a, b)]
    assert rows(world.edges(Targeting, targets=np.int64(c))) == [(a, c), (b, c)]
    assert rows(world.edges(Targeting, sources=b, targets=c)) == [(b, c)]
    assert rows(world.edges(Targeting, sources=[])) == rows(world.edges(GroupOf)) == []


def test_the_edges_of_hidden_entities_are_listed(world):
    a, b = world.spawn(Disabled), world.spawn(Disabled)
    world.relate(a, Targeting, b)
    assert rows(world.edges(Targeting)) == [(a, b)]


def test_a_dead_id_and_a_class_that_is_no_relation_are_refused(world):
    alive, dead = spawn_many(world, 2)
    world.despawn(dead)
    for side in "sources", "targets":
        with pytest.raises(DeadEntityError, match=str(dead)):
            world.edges(Targeting, **{side: [alive, dead]})
    with pytest.raises(TypeError, match="Relation"):
        world.edges(Position)


def test_edges_are_a_read_only_copy(world):
    a, b = spawn_many(world, 2)
    world.relate(a, Targeting, b)
    found = world.edges(Targeting)
    world.clear()
    assert (type(found), len(found), rows(found)) == (Edges, 1, [(a, b)])
    assert repr(found) == "<Edges of Targeting: 1 edge>"
    for ids in found.sources, found.targets:
        assert (ids.dtype, ids.flags.writeable) == (np.int64, False)
    with pytest.raises(AttributeError):
        found.sources = found.targets
    with pytest.raises(AttributeError, match="weight"):
        _ = found.values.weight
    for call in Edges, lambda: pickle.dumps(found):
        with pytest.raises(EcsError):
            call()


def test_edges_become_a_table(world):
    a, b = spawn_many(world, 2)
    empty = world.edges(Targeting).to_arrow()
    world.relate_batch([b, a], Targeting, [a, b])
    found = world.edges(Targeting)
    expected = {"source": [a, b], "target": [b, a]}
    assert {name: array.tolist() for name, array in found.to_dict().items()} == expected
    assert found.to_arrow().to_pydict() == expected
    assert found.to_arrow().schema == empty.schema
