"""In a deep type, ids are mapped wherever an annotation says `Entity`."""

from __future__ import annotations

from collections import Counter, OrderedDict, UserDict, UserList, defaultdict, deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, NewType, TypedDict, TypeVar

import attrs
import msgspec
import numpy as np
import pytest

from ecsreact import CodecRegistry, Component, DeltaStream, Entity, Replica, Tag, World, deep
from ecsreact._schema.id_mapping import id_mappers

if TYPE_CHECKING:
    from collections.abc import Sequence

T = TypeVar("T")
Ship = NewType("Ship", Entity)
Tree = list["Tree"] | Entity


@dataclass
class Order:
    turns: int


@dataclass
class Attack(Order):
    target: Entity


@dataclass(frozen=True, slots=True)
class Mark:
    who: Entity


@dataclass
class Box(Generic[T]):
    content: T


@dataclass(eq=False)
class Node:
    who: Entity
    next: Node | None = None


@attrs.frozen(cache_hash=True)
class Badge:
    who: Entity


class Note(msgspec.Struct, frozen=True):
    who: Entity


class Slot(NamedTuple):
    item: Entity
    amount: int


class Entry(TypedDict):
    who: Entity
    score: int


class Convoy(Component):
    ships: Sequence[Entity]


class Pointer(Component):
    who: Entity


def mapper_for(annotation):
    class Holder(Component):
        __annotations__ = {"value": annotation}

    return id_mappers(Holder, lambda entity: entity + 100)[0]


@pytest.mark.parametrize(
    ("annotation", "make"),
    [
        (list[Entity], lambda e: [e(1), e(2)]),
        (list[Entity], lambda e: (e(1), e(2))),
        (list[Entity], lambda e: np.array([e(1), e(2)])),
        (list[Ship], lambda e: [e(1)]),
        (Convoy, lambda e: Convoy([e(1)])),
        (list[Entity | None] | None, lambda e: [e(1), None, 0]),
        (Entity | str, lambda e: e(1)),
        (set[Entity], lambda e: {e(1)}),
        (frozenset[Mark], lambda e: frozenset({Mark(e(1))})),
        (tuple[Entity, ...], lambda e: (e(1), e(2), e(3))),
        (list[tuple[int, Entity]], lambda e: [(1, e(2))]),
        (list[int] | set[Entity], lambda e: [1]),
        (dict[Entity, int], lambda e: {e(2): 1, e(1): 2}),
        (dict[int, list[Entity]], lambda e: defaultdict(list, {1: [e(1)]})),
        (dict[tuple[Entity, int], Entity], lambda e: OrderedDict({(e(1), 1): e(2)})),
        (Counter[Entity], lambda e: Counter({e(1): 5})),
        (deque[Entity], lambda e: deque([e(1)], 4)),
        (UserList[Entity], lambda e: UserList([e(1)])),
        (UserDict[Entity, int], lambda e: UserDict({e(1): 2})),
        ("Tree", lambda e: [e(1), [[[e(2)]]]]),
        (list[Order], lambda e: [Order(1), Attack(2, e(3))]),
        (Any, lambda e: {"first": [1, Attack(2, e(3))]}),
        (tuple[Box[Entity], Box[int]], lambda e: (Box(e(1)), Box(1))),
        (dict[Badge, Note], lambda e: {Badge(e(1)): Note(e(2))}),
        (list[Slot], lambda e: [Slot(e(1), 2)]),
        (Entry, lambda e: {"who": e(1), "score": 2}),
        (list[Pointer], lambda e: [Pointer(e(1))]),
        (
            list[tuple[Literal["wait"], int] | tuple[Literal["hit"], Entity]],
            lambda e: [("wait", 1), ("hit", e(1))],
        ),
    ],
)
def test_ids_are_mapped_and_other_numbers_are_not(annotation, make):
    value = make(int)
    mapped = mapper_for(annotation)(value)
    expected = make(lambda entity: entity + 100)
    assert repr(mapped) == repr(expected)
    assert np.all(mapped == expected)
    assert repr(value) == repr(make(int))


@pytest.mark.parametrize("annotation", [Entity, int, str, list[int], dict[str, float], np.ndarray])
def test_a_field_that_nests_no_ids_has_no_mapper(annotation):
    assert mapper_for(annotation) is None


def test_a_long_cycle_is_mapped_once_round():
    nodes = [Node(who) for who in range(1, 3001)]
    for node, following in zip(nodes, [*nodes[1:], nodes[0]], strict=True):
        node.next = following
    first = node = mapper_for(Node)(nodes[0])
    for who in range(101, 3101):
        assert node.who == who
        node = node.next
    assert node is first


def test_a_list_that_holds_itself_still_does():
    tree = [1]
    tree.append(tree)
    mapped = mapper_for("Tree")(tree)
    assert mapped[0] == 101
    assert mapped[1] is mapped


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    ("with_ids", "other", "make"),
    [
        (list[Entity], Any, lambda e: [e(1)]),
        (list[Entity], list[int], lambda e: [e(1)]),
        (list[Entity], list[Entity] | None, lambda e: [e(1)]),
        (list[Entity], np.ndarray, lambda e: np.array([e(1)])),
        (list[list[Entity]], list[Any], lambda e: [[e(1)]]),
        (dict[Entity, Any], dict[int, list[Entity]], lambda e: {e(1): [e(2)]}),
        (Box[Entity], Any, lambda e: Box(e(1))),
        (Box[Entity], Box[int], lambda e: Box(e(1))),
        (Entry, dict[str, int], lambda e: {"who": e(1), "score": 2}),
    ],
)
def test_an_object_under_two_annotations_stays_one_and_has_the_ids_of_both(
    with_ids, other, make, is_reversed
):
    shared = make(int)
    annotation = tuple[other, with_ids] if is_reversed else tuple[with_ids, other]
    first, second = mapper_for(annotation)((shared, shared))
    assert first is second
    assert repr(first) == repr(make(lambda entity: entity + 100))
    assert repr(shared) == repr(make(int))


def test_a_cycle_under_two_annotations_keeps_its_length():
    record = {1: None}
    record[1] = [record]
    mapped = mapper_for(dict[Entity, Any])(record)
    assert list(mapped) == [101]
    assert mapped[101][0] is mapped


def test_the_attributes_of_a_containers_subclass_are_mapped():
    class Route(list[Entity]):
        owner: Entity

    route = Route([1])
    route.owner = 2
    mapped = mapper_for(Route)(route)
    assert (mapped, mapped.owner, route.owner) == ([101], 102, 2)


def test_references_are_not_copied():
    key, function = Node(1), print
    mapped = mapper_for("dict[Node, Any]")({key: function})
    assert mapped == {key: function}
    assert key.who == 1


def test_a_clone_maps_a_plain_class_and_keeps_its_reference_to_another(world):
    @deep
    class Sprite:
        owner: Entity

        def __init__(self, owner, target=None):
            self.owner, self.target = owner, target

    entity = world.spawn()
    other = Sprite(entity)
    world.add(entity, Sprite(entity, other))
    clone = world.clone(entity)
    sprite = world.get(clone, Sprite)
    assert (sprite.owner, other.owner) == (clone, entity)
    assert sprite.target is other


def test_a_handle_is_not_copied(world):
    handle = world.get(world.spawn(Pointer(1)), Pointer)
    assert mapper_for(list[Pointer])([handle])[0] is handle


@deep
class Squad(Component):
    leader: Entity | None = None
    members: list[Entity] = field(default_factory=list)
    threat: dict[Entity, int] = field(default_factory=dict)


@deep
@dataclass
class Plan:
    steps: list[Attack]


@dataclass
class Shift:
    shown: Any
    members: list[Entity]


@deep
class Watch(Component):
    shift: Shift


class Roster(Component):
    members: list[Entity]


class Seen(Tag):
    pass


class Link:
    def __init__(self):
        codecs = CodecRegistry(Squad, Plan, Roster, Seen)
        self.source, self.world = World(), World()
        self.world.despawn_batch(self.world.spawn_batch(50))
        self.stream = DeltaStream(self.source, codecs, query=self.source.query().having(Seen))
        self.replica = Replica(self.world, codecs)
        self.local = self.replica.local

    def sync(self, entity, cls):
        self.source.tick()
        self.replica.apply(self.stream.drain())
        return self.world.get(self.local(entity), cls)


@pytest.fixture
def link():
    return Link()


def test_a_replica_maps_the_ids_in_deep_types_only(link):
    one, two = link.source.spawn(Seen), link.source.spawn(Seen)
    parts = Squad(one, [one, two], {two: one}), Plan([Attack(one, two)]), Roster([one])
    holder = link.source.spawn(Seen, *parts)
    squad = link.sync(holder, Squad)
    first, second = link.local(one), link.local(two)
    assert squad == Squad(first, [first, second], {second: one})
    assert link.sync(holder, Plan) == Plan([Attack(one, second)])
    assert link.sync(holder, Roster).members == [one]


def test_a_clone_keeps_a_list_that_has_two_annotations_one(world):
    entity = world.spawn()
    members = [entity]
    world.add(entity, Watch(Shift(members, members)))
    clone = world.clone(entity)
    shift = world.get(clone, Watch).shift
    assert (shift.members, members) == ([clone], [entity])
    assert shift.shown is shift.members


def test_an_id_in_an_object_is_dead_while_its_entity_is_absent(link):
    near, far, other = link.source.spawn(Seen), link.source.spawn(), link.source.spawn()
    holder = link.source.spawn(Seen, Squad(far, [near, far], {far: 1, other: 2}))
    for _ in range(2):
        squad = link.sync(holder, Squad)
        assert squad.leader not in link.world
        assert squad.members == [link.local(near), squad.leader]
        assert list(squad.threat.values()) == [1, 2]
        assert not any(entity in link.world for entity in squad.threat)
        link.source.add(far, Seen)
        squad = link.sync(holder, Squad)
        assert squad.leader == link.local(far)
        assert squad.members == [link.local(near), link.local(far)]
        assert squad.threat[link.local(far)] == 1
        link.source.remove(far, Seen)


def test_an_id_that_was_taken_out_of_an_object_does_not_come_back(link):
    far = link.source.spawn()
    holder = link.source.spawn(Seen, Squad(members=[far]))
    link.sync(holder, Squad)
    link.source.get(holder, Squad).members = []
    link.sync(holder, Squad)
    link.source.add(far, Seen)
    assert link.sync(holder, Squad).members == []
    assert not link.replica._ledger.references.stand_ins
