"""After `Replica.reconnect`, an object is a change only if it is not exactly the same."""

import random
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
import pytest

from components import Box, Frozen, Inventory, Sprite
from ecsreact import (
    CodecRegistry,
    Component,
    Entity,
    FormatError,
    Relation,
    World,
    deep,
)
from replication import Link, Listener
from scenes import spawn_many

T = TypeVar("T")
NAN = float("nan")


@deep
class DeepBox(Component):
    content: object = None


@deep
class Party(Component):
    members: list[Entity] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Route(Relation, acyclic=True):
    length: float
    stops: list[str]


class Bond(Relation, symmetric=True):
    terms: list[str]


class Shelf(Component):
    count: int
    books: list[str]
    tools: set[int]


class Opaque:
    """It has no `__eq__`, and no fields to compare."""

    def __init__(self, secret):
        self.secret = secret


@dataclass
class Scan:
    image: Any = None


CODECS = CodecRegistry(Box, DeepBox, Party, Route, Bond, Shelf, Sprite, Scan)
CODECS.register(Opaque, encode=lambda value: value.secret, decode=Opaque)
HOLDERS = pytest.mark.parametrize("holder", [Box, DeepBox, Scan, Opaque])


def content_of(value):
    return getattr(value, {Scan: "image", Opaque: "secret"}.get(type(value), "content"))


@HOLDERS
def test_equal_objects_are_no_change_and_stay_the_very_same(world, holder):
    values = [[NAN, -0.0], {"a": [1], "b": None}, np.array([NAN, 1]), [b"", ""], []]
    ids = [world.spawn(holder(value)) for value in values]
    link = Link(world, codecs=CODECS).sync()
    held, listener = [content_of(link.get(each, holder)) for each in ids], Listener(link, holder)
    link.reconnect().sync()
    assert listener.heard() == []
    assert all(
        content_of(link.get(each, holder)) is own for each, own in zip(ids, held, strict=True)
    )


@HOLDERS
def test_whatever_tells_two_objects_apart_is_a_change(world, holder):
    pairs = [
        ([1], [True]),
        ([1], [1.0]),
        ([0.0], [-0.0]),
        ([1, 2], [2, 1]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (np.array([1.0]), np.array([1.0 + 1e-15])),
        (np.array([1], np.int32), np.array([1], np.int64)),
    ]
    ids = [world.spawn(holder(old)) for old, _ in pairs]
    world.spawn(holder([1]))
    link = Link(world, codecs=CODECS).sync()
    listener = Listener(link, holder)
    for entity, (_, new) in zip(ids, pairs, strict=True):
        world.set(entity, holder(new))
    link.reconnect().sync()
    assert listener.heard() == [("changed", entity, holder.__name__) for entity in ids]
    found = [content_of(link.get(entity, holder)) for entity in ids]
    assert repr(found) == repr([new for _, new in pairs])


def test_a_set_has_no_order(world):
    entity = world.spawn(Shelf(0, [], {0, 8}))
    link = Link(world, codecs=CODECS).sync()
    listener = Listener(link, Shelf)
    world.set(entity, Shelf(0, [], set([8, 0])))  # noqa: C405
    assert list(world.get(entity, Shelf).tools) != list(link.get(entity, Shelf).tools)
    link.reconnect().sync()
    assert listener.heard() == []


def test_only_the_fields_that_differ_change(world):
    ids = [world.spawn(Shelf(0, ["a"], {1})) for _ in range(4)]
    link = Link(world, codecs=CODECS).sync()
    link.world.tick()
    names = "count", "books", "tools"
    subscriptions = [link.world.subscribe(Shelf, fields=[name]) for name in names]
    for entity, name, value in zip(ids, names, (1, ["b"], {2}), strict=False):
        setattr(world.get(entity, Shelf), name, value)
    link.reconnect().sync().world.tick()
    heard = [each.drain().entities.tolist() for each in subscriptions]
    assert heard == [[link.local(entity)] for entity in ids[:3]]
    assert all(link.get(entity, Shelf) == world.get(entity, Shelf) for entity in ids)


@pytest.mark.parametrize("holder", [Box, DeepBox])
def test_an_object_that_the_replica_edited_is_put_right_even_if_it_cannot_be_saved(world, holder):
    ids = [world.spawn(holder([1])) for _ in range(4)]
    link = Link(world, codecs=CODECS).sync()
    contents = [link.get(entity, holder).content for entity in ids]
    contents[0].append(2)
    contents[1].append(print)
    contents[2].append(contents[2])
    link.reconnect().sync()
    assert [link.get(entity, holder).content for entity in ids] == [[1]] * 4
    assert link.get(ids[3], holder).content is contents[3]


def test_an_encode_that_the_replica_only_pretends_to_have_hides_no_change(world):
    entity = world.spawn(Opaque(1))
    own = CodecRegistry()
    own.register(Opaque, encode=lambda _: None, decode=Opaque)
    link = Link(world, codecs=CODECS, own_codecs=own).sync()
    world.set(entity, Opaque(2))
    assert link.reconnect().sync().get(entity, Opaque).secret == 2


def test_objects_that_were_migrated_are_compared_as_they_are_now(world):
    same, other = world.spawn(Inventory(None, ["a"])), world.spawn(Inventory(None, ["b"]))
    own = CodecRegistry()
    own.register(Inventory, version=2, migrate=lambda data: data | {"items": data["items"] * 2})
    link = Link(world, codecs=CodecRegistry(Inventory), own_codecs=own).sync()
    listener = Listener(link, Inventory)
    world.set(other, Inventory(None, ["b", "b"]))
    link.reconnect().sync()
    assert listener.heard() == [("changed", other, "Inventory")]
    assert [link.get(each, Inventory).items for each in (same, other)] == [["a"] * 2, ["b"] * 4]


def test_ids_inside_objects_are_compared_once_they_are_mapped(world):
    inside, outside, enters = world.spawn(), world.spawn(Frozen), world.spawn(Frozen)
    same, other = world.spawn(Party([inside, outside])), world.spawn(Party([enters]))
    link = Link(world, query=world.query().without(Frozen), codecs=CODECS).sync()
    listener = Listener(link, Party)
    world.remove(enters, Frozen)
    link.reconnect().sync()
    assert listener.heard() == [("changed", other, "Party")]
    assert link.get(other, Party).members == [link.local(enters)]
    world.remove(outside, Frozen)
    assert link.sync().get(same, Party).members == [link.local(inside), link.local(outside)]


def test_a_source_id_that_equals_the_old_local_one_is_still_a_change(world):
    first, second = spawn_many(world, 2)
    holder = world.spawn(Party([first]))
    client = World()
    client.spawn()
    link = Link(world, client, codecs=CODECS).sync()
    assert link.local(first) == second
    world.set(holder, Party([second]))
    assert link.reconnect().sync().get(holder, Party).members == [link.local(second)]


def test_edges_report_only_the_values_that_differ_and_keep_their_order(world):
    hub, *spokes = spawn_many(world, 5)
    for spoke in spokes[:3]:
        world.relate(spoke, Route(NAN, ["a"]), hub)
        world.relate(spoke, Bond(["a"]), hub)
    link = Link(world, codecs=CODECS).sync()
    listener = Listener(link, Route, Bond)
    world.edge(spokes[0], Route, hub).length = 1
    world.edge(spokes[1], Route, hub).stops = ["b"]
    world.relate(spokes[3], Route(2, []), hub)
    world.edge(spokes[0], Bond, hub).terms = ["b"]
    world.unrelate(spokes[1], Bond, hub)
    link.reconnect().sync()
    assert listener.heard() == sorted(
        [
            *(("changed", spoke, "Route") for spoke in spokes[:2]),
            ("added", spokes[3], "Route"),
            *(("changed", end, "Bond") for end in (hub, spokes[0])),
            *(("removed", end, "Bond") for end in (hub, spokes[1])),
        ]
    )
    for relation in Route, Bond:
        own, theirs = (
            link.world.edges(relation, targets=[link.local(hub)]),
            world.edges(relation, targets=[hub]),
        )
        assert list(map(link.replica.source, own.sources)) == theirs.sources.tolist()
        assert repr(own.values.to_dict()) == repr(theirs.values.to_dict())


def test_edges_with_equal_objects_count_when_a_relations_rules_are_checked(world):
    class Loose(Relation):
        stops: list[str]

    class Strict(Relation, exclusive=True):
        stops: list[str]

    theirs, own = CodecRegistry(), CodecRegistry()
    theirs.register(Loose, name="Way")
    own.register(Strict, name="Way")
    a, b, c = spawn_many(world, 3)
    world.relate(a, Loose([]), b)
    link = Link(world, codecs=theirs, own_codecs=own).sync()
    world.relate(a, Loose([]), c)
    with pytest.raises(FormatError, match="not exclusive"):
        link.reconnect().sync()
    assert link.world.targets(link.local(a), Strict) == [link.local(b)]


class Trail(Generic[T]):
    """It has no `__eq__` either, and its annotations say where its ids are."""

    stops: list[T]

    def __init__(self, stops):
        self.stops = stops


class Tour:
    trail: Trail[Entity]

    def __init__(self, trail):
        self.trail = trail


@deep
class Guide(Component):
    tours: list[Tour]
    trails: set[Trail[Entity]]
    badge: Opaque
    dice: random.Random


class Aim(Component):
    target: Entity
    sight: Opaque


@pytest.fixture
def link(world):
    """A replica whose ids differ from the source's, with codecs for classes without `__eq__`."""
    codecs = CodecRegistry(Guide, random.Random)
    codecs.register(Opaque, encode=lambda value: value.secret, decode=Opaque)
    codecs.register(Trail, encode=lambda trail: trail.stops, decode=Trail)
    codecs.register(Tour, encode=lambda tour: tour.trail, decode=Tour)
    codecs.register(Aim, encode=lambda aim: [aim.target, aim.sight], decode=lambda its: Aim(*its))
    return Link(world, query=world.query().without(Frozen), codecs=codecs)


def guide_to(stop, badge="b", seed=1):
    return Guide([Tour(Trail([stop]))], {Trail([stop])}, Opaque(badge), random.Random(seed))


def test_ids_inside_encoded_objects_are_mapped_and_pointed_at_what_arrives(world, link):
    def stops():
        own = link.sync().get(guide, Guide)
        return [*own.tours[0].trail.stops, *next(iter(own.trails)).stops]

    stop = world.spawn(Frozen)
    guide = world.spawn(guide_to(stop))
    assert not any(each in link.world for each in stops())
    world.remove(stop, Frozen)
    assert stops() == [link.local(stop)] * 2


def test_encoded_objects_beside_ids_are_compared_by_what_they_save(world, link):
    one, other = spawn_many(world, 2)
    same, *changed = (world.spawn(guide_to(one), Aim(one, Opaque(1))) for _ in range(4))
    listener = Listener(link.sync(), Guide, Aim)
    world.set(changed[0], guide_to(other))
    world.set(changed[1], guide_to(one, badge="c"))
    world.set(changed[2], guide_to(one, seed=2))
    world.set(changed[0], Aim(other, Opaque(1)))
    world.set(changed[1], Aim(one, Opaque(2)))
    dice = link.get(same, Guide).dice
    link.reconnect().sync()
    assert listener.heard() == sorted(
        [("changed", entity, "Guide") for entity in changed]
        + [("changed", entity, "Aim") for entity in changed[:2]]
    )
    assert link.get(same, Guide).dice is dice
    assert link.get(changed[0], Guide).tours[0].trail.stops == [link.local(other)]


def test_a_set_inside_an_encoded_object_has_no_order_but_a_list_has(world):
    values = [Opaque({0, 8}), Opaque([0, 8])]
    ids = [world.spawn(Box([value]), value) for value in values]
    link = Link(world, codecs=CODECS).sync()
    listener = Listener(link, Box, Opaque)
    values[0].secret, values[1].secret = set([8, 0]), [8, 0]  # noqa: C405
    link.reconnect().sync()
    assert listener.heard() == [("changed", ids[1], name) for name in ("Box", "Opaque")]
