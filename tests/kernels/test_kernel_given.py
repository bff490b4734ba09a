"""What a compiled kernel may give to a call: new values, handles and classes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pytest

from components import (
    OTHER_NATIVES,
    Damaged,
    Frozen,
    Inventory,
    Natives,
    Position,
    Targeting,
    Team,
    Velocity,
)
from ecsreact import (
    ChangeKind,
    Component,
    EcsError,
    Entity,
    Event,
    IVec3,
    OnChanged,
    Relation,
    This,
    Vec2,
    World,
    deep,
    kernel,
)


class Body(Component):
    pos: Vec2 = Vec2(0, 0)
    cell: IVec3 = IVec3(1, 2, 3)


class Mask(Component):
    age: int = 0
    name: str | None = "nobody"
    mood: str | None = "calm"
    title: str | None = "none"


class Emblem(Component, frozen=True):
    path: str = ""


@deep
class Pack(Component):
    weight: int = 0
    items: list[str] | None = field(default_factory=list)


class Died(Event):
    who: Entity
    where: Vec2
    team: Team
    cause: str = "age"


class Owes(Relation):
    coins: int


class Calls(Relation):
    nickname: str = ""


@kernel
def copy_natives(natives: Natives, body: Body, world: World) -> None:
    world.spawn(natives, Body(body.pos * 2))


@kernel
def copy_position(me: This, world: World) -> None:
    position = world.try_get(me, Position)
    world.spawn(position)
    position.x += 1


@kernel
def copy_debts(me: This, world: World, heir: Entity) -> None:
    for lender in world.targets(me, Owes):
        world.relate(heir, world.edge(me, Owes, lender), lender)


@kernel
def report(me: This, body: Body, world: World) -> None:
    world.emit(Died(me, body.pos, Team.BLUE))
    world.emit(Died(me, body.pos, Team.RED, "a naïve step \0 in the heel"))


@kernel
def disguise(me: This, mask: Mask, world: World) -> None:
    world.set(me, Mask(mask.age + 1, "Zorro", None))
    mask.age += 1
    world.clone(me)
    world.spawn(mask, Frozen)


@kernel
def share(me: This, pack: Pack, emblem: Emblem, world: World, replaces: bool) -> None:
    if replaces:
        world.set(me, Emblem("new.png"), Pack(7, None))
    world.spawn(pack, emblem)


def test_every_kind_of_field_reaches_a_new_entity(world):
    source = world.spawn(Natives(**OTHER_NATIVES), Body((1, -2), (7, 8, 9)))
    world.query(Natives, Body).run(copy_natives, world)
    (copy,) = set(world) - {source}
    assert world.get(copy, Natives) == Natives(**OTHER_NATIVES)
    assert world.get(copy, Body) == Body((2, -4), (1, 2, 3))


def test_a_handle_is_copied_at_the_call_and_none_is_refused(world):
    world.spawn(Position(1), Frozen)
    world.spawn(Frozen)
    with pytest.raises(TypeError, match="None is no Position") as caught:
        world.query().having(Frozen).run(copy_position, world)
    assert isinstance(caught.value, EcsError)
    assert sorted(position.x for _, position in world.query(Position)) == [1, 2]


def test_the_handle_of_an_edge_gives_its_value(world):
    debtor, heir, lender = world.spawn(Frozen), world.spawn(), world.spawn()
    world.relate(debtor, Owes(4), lender)
    world.query().having(Frozen).run(copy_debts, world, heir)
    assert world.edge(heir, Owes, lender) == Owes(4)


def test_an_event_may_have_vectors_enums_and_constant_text(world):
    hero = world.spawn(Body((1, 2)))
    reader = world.events(Died)
    world.query(Body).run(report, world)
    assert reader.drain() == [
        Died(hero, (1, 2), Team.BLUE, "age"),
        Died(hero, (1, 2), Team.RED, "a naïve step \0 in the heel"),
    ]


@pytest.mark.parametrize("is_observed", [False, True])
def test_a_set_with_objects_is_an_assignment(world, hear, published, is_observed):
    old, new = Mask(1, "Diego", "bored", "Don"), Mask(3, "Zorro", None, "none")
    hero = world.spawn(old)
    changes = world.subscribe(Mask)
    heard = hear(Mask, OnChanged, entity=hero) if is_observed else None
    world.query(Mask).run(disguise, world)
    assert [mask for _, mask in world.query(Mask)] == [new] * 3
    assert (ChangeKind.VALUE_CHANGED, hero, old, new) in published(changes)
    assert heard in (None, [(OnChanged, hero, old, new)])


def test_a_set_with_objects_follows_a_queued_one(world, inside):
    hero = world.spawn(Mask(1, "Zorro", None))

    def action():
        world.set(hero, Mask(1, "Diego", "bored", "Don"))
        world.query(Mask).run(disguise, world)

    inside(action)
    assert [mask for _, mask in world.query(Mask)] == [Mask(3, "Zorro", None, "none")] * 3


def test_a_handle_passes_on_the_very_objects_and_deep_ones_stay_watched(world, published):
    items = ["key"]
    world.spawn(Pack(1, items), Emblem("old.png"))
    changes = world.subscribe(Pack)
    world.query(Pack, Emblem).run(share, world, False)
    assert [
        (pack.items is items, emblem.path) for _, pack, emblem in world.query(Pack, Emblem)
    ] == [(True, "old.png")] * 2
    published(changes)
    items.append("map")
    assert [value.items for *_, value in published(changes)] == [["key", "map"]] * 2


def test_a_frozen_handle_whose_objects_were_replaced_is_refused(world):
    hero = world.spawn(Pack(1, ["key"]), Emblem("old.png"))
    with pytest.raises(RuntimeError, match=r"frozen Emblem .* pass Emblem\(\.\.\.\)"):
        world.query(Pack, Emblem).run(share, world, True)
    assert list(world) == [hero]
    assert (world.get(hero, Pack), world.get(hero, Emblem)) == (Pack(7, None), Emblem("new.png"))


class Hit(NamedTuple):
    damage: int


@dataclass
class Miss:
    distance: float


def spawn_a_class(me: This, world: World):
    world.spawn(Velocity)


def spawn_a_number(me: This, world: World):
    world.spawn(3.5)


def spawn_an_event(me: This, world: World):
    world.spawn(Damaged(1))


def add_a_relation(me: This, world: World):
    world.add(me, Targeting)


def add_a_factory(me: This, world: World):
    world.add(me, Inventory())


def remove_a_value(me: This, world: World):
    world.remove(me, Velocity())


def remove_a_relation(me: This, world: World):
    world.remove(me, Targeting)


def despawn_a_float(me: This, world: World):
    world.despawn(me / 1)


def relate_a_tag(me: This, world: World):
    world.relate(me, Frozen, me)


def relate_objects(me: This, world: World):
    world.relate(me, world.edge(me, Calls, me), me)


def unrelate_a_value(me: This, world: World):
    world.unrelate(me, Owes(1))


def unrelate_two(me: This, world: World):
    world.unrelate(me, Owes, me, me)


def emit_a_class(me: This, world: World):
    world.emit(Damaged)


def emit_a_component(me: This, world: World):
    world.emit(Velocity())


def emit_a_named_tuple(me: This, world: World):
    world.emit(Hit(1))


def trigger_a_dataclass(me: This, world: World):
    world.trigger(me, Miss(1.0))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (spawn_a_class, "pass an instance, as in Velocity(...)"),
        (spawn_a_number, "takes Components and Tag classes, not a float64"),
        (spawn_an_event, "use trigger() or emit()"),
        (add_a_relation, "use relate(entity, Targeting, target)"),
        (add_a_factory, "clone() an entity"),
        (remove_a_value, "pass Velocity itself"),
        (remove_a_relation, "use unrelate()"),
        (despawn_a_float, "an entity is the int"),
        (relate_a_tag, "edges need a subclass of Relation"),
        (relate_objects, "pass Calls(...) instead"),
        (unrelate_a_value, "pass Owes itself"),
        (unrelate_two, "make a call for each"),
        (emit_a_class, "pass Damaged(...)"),
        (emit_a_component, "Velocity is no Event"),
        (emit_a_named_tuple, "an instance of an Event class"),
        (trigger_a_dataclass, "Miss"),
    ],
)
def test_what_cannot_compile_names_its_line_and_a_remedy(world, refused, function, words):
    world.spawn(Position())
    with refused(TypeError) as caught:
        world.query(Position).run(kernel(function), world)
    assert words in str(caught.value)
    assert f"line {function.__code__.co_firstlineno + 1}" in str(caught.value)
