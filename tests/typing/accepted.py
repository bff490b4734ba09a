"""Code that strict mypy and strict pyright must accept. It is checked, never run."""

from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from random import Random
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

from ecsreact import (
    Change,
    ChangeKind,
    Changes,
    Checkpoint,
    ChildOf,
    Codec,
    CodecRegistry,
    Collected,
    Columns,
    Commands,
    Component,
    DeltaStream,
    Diff,
    Edges,
    Entity,
    Event,
    Index,
    IVec2,
    IVec3,
    Journal,
    Observer,
    ObserverEvent,
    OnAdd,
    OnChanged,
    OnEnter,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
    Query,
    ReactiveEntitySet,
    ReactiveSystem,
    Relation,
    Replica,
    Rows,
    Space,
    StructuralObserver,
    Subscription,
    SystemGroup,
    Tag,
    This,
    Time,
    Vec2,
    Vec3,
    World,
    arrays,
    col,
    f32,
    kernel,
    u8,
)


class Position(Component):
    x: float = 0.0
    y: f32 = 0.0


class Health(Component):
    current: int
    armour: u8 = 0


class Inventory(Component):
    owner: Entity | None = None
    items: list[str] = field(default_factory=list[str])


class Cell(Component, frozen=True):
    row: int


class Frozen(Tag): ...


class Contact(Relation, symmetric=True):
    weight: f32 = 1.0


class Rank(Relation, exclusive=True, frozen=True):
    level: int


class Damaged(Event):
    amount: int


@dataclass
class Sprite:
    path: str


def constructors_follow_the_fields() -> None:
    assert_type(Position(1, y=2).y, float)
    assert_type(Health(3).armour, int)
    assert_type(Inventory().items, list[str])
    assert_type(Damaged(amount=1).amount, int)
    assert_type({Cell(1)}, set[Cell])


def lookups_return_the_class_asked_for(world: World) -> None:
    entity = world.spawn(Position(), Sprite("ship.png"), Frozen)
    assert_type(entity, Entity)
    assert_type(world.get(entity, Position), Position)
    assert_type(world.try_get(entity, Sprite), Sprite | None)
    assert_type(list(world), list[Entity])
    assert_type(world.stats()["entities"], int)


def rows_follow_the_selection(world: World) -> None:
    query = world.query(Position, Health).without(Frozen).where(col(Health).current <= 0)
    assert_type(query, Query[Position, Health])
    for entity, position, health in query:
        assert_type(entity, Entity)
        assert_type(position, Position)
        assert_type(health, Health)
    assert_type(query.single(), tuple[Entity, Position, Health])
    assert_type(world.query().having(Frozen).single(), tuple[Entity])


def optional_items_may_be_none(world: World) -> None:
    row = world.query(Position).optional(Health, Sprite).optional(Cell).single()
    assert_type(row, tuple[Entity, Position, Health | None, Sprite | None, Cell | None])


def conditions_combine(world: World) -> None:
    world.query().where(
        ((col(Position).x > 0) & ~(col(Health).current == 1)) | (col(Cell).row != 2)
    )


def columns_follow_the_selection(world: World) -> None:
    with world.query(Position, Health).columns(write=Position) as (ids, position, health):
        assert_type(ids, NDArray[np.int64])
        assert_type(position, Columns[Position])
        assert_type(health, Columns[Health])
        position.x += health.current * 0.5
        position.y = 0.0
        world.despawn_batch(ids[position.x > 1000])


def long_selections_are_untyped(world: World) -> None:
    query = world.query(Position, Health, Inventory, Cell, Sprite, int, str, bytes, float)
    for row in query:
        assert_type(row[0], Entity)
    with query.columns() as (ids, position, _, _, _, _, _, _, _, _):
        world.despawn_batch(ids[position.x > 0])


def batches_take_arrays_and_lists(world: World, entities: list[Entity]) -> None:
    ids = world.spawn_batch(3, arrays(Position, x=np.arange(3), y=0.0), Health(1), Frozen)
    assert_type(world.get_batch(ids, Position), Columns[Position])
    world.despawn_batch(world.clone_batch(entities[0], 2, arrays(Position, x=[1, 2]), Frozen))
    world.remove_batch(entities, Frozen)


def kind_tells_which_values_a_change_has(world: World) -> None:
    with world.subscribe(Health) as subscription:
        assert_type(subscription, Subscription[Health])
        assert_type(subscription.drain()[1:], Changes[Health])
        for change in subscription.drain():
            assert_type(change.value, Health | None)
            if change.kind is ChangeKind.VALUE_CHANGED:
                assert_type(change.value.current <= 0 < change.old.current, bool)
                assert_type(change.value, Health)
            elif change.kind is ChangeKind.COMPONENT_REMOVED:
                assert_type(change.value, None)
                assert_type(change.old, Health)
            else:
                assert_type(change.value, Health)
                assert_type(change.old, None)


def tags_and_the_lifecycle_have_no_values(world: World) -> None:
    for change in world.subscribe(Frozen).drain():
        if change.kind is ChangeKind.TAG_ADDED:
            assert_type(change.value, None)
    assert_type(world.subscribe_tag(Frozen).drain()[0].value, None)
    assert_type(world.subscribe_entity_lifecycle().drain()[0].old, None)


def damage(change: Change[Health]) -> int:
    if change.kind is ChangeKind.VALUE_CHANGED:
        return change.old.current - change.value.current
    return 0


def drained_changes_fit_the_public_name(changes: Changes[Health]) -> int:
    return sum(damage(change) for change in changes)


def edges_have_values(world: World, ann: Entity, bob: Entity) -> None:
    world.relate(ann, Contact(0.5), bob)
    world.relate(ann, Contact, bob)
    world.commands().relate(ann, Rank(level=1), bob)
    world.edge(ann, Contact, bob).weight += 1
    world.relate_batch([ann], Contact(0.5), bob)
    world.relate_batch([ann], arrays(Contact, weight=[0.5]), [bob])
    assert_type(world.edges(Contact, sources=[ann]).values, Columns[Contact])
    assert_type(world.edge(ann, Rank, bob).level, int)
    assert_type(world.try_edge(ann, Contact, bob), Contact | None)


def an_edges_change_has_the_values_that_its_kind_says(world: World) -> None:
    for change in world.subscribe_relation(Contact).drain():
        if change.kind is ChangeKind.RELATION_LINKED:
            assert_type(change.value, Contact)
        elif change.kind is ChangeKind.RELATION_UNLINKED:
            assert_type(change.old, Contact)
        else:
            assert_type((change.old, change.value), tuple[Contact, Contact])
    world.observe(OnChanged, Contact, lambda event: event.value.weight + 1)


def edges_lead_to_entities(world: World, ship: Entity) -> None:
    with world.commands() as commands:
        assert_type(commands, Commands)
        commands.relate(commands.spawn(Position()), ChildOf, world.clone(ship, Frozen))
        commands.trigger(ship, Damaged(1))
    world.unrelate(ship, ChildOf)
    world.relate_batch(world.spawn_batch(3), ChildOf, ship)
    found = world.edges(ChildOf, targets=ship)
    assert_type(found, Edges[ChildOf])
    world.unrelate_batch(found.sources, ChildOf, found.targets)
    world.unrelate_batch([ship], ChildOf)
    assert_type(world.target(ship, ChildOf), Entity | None)
    assert_type(world.sources(ChildOf, ship), list[Entity])
    assert_type(world.query(Position).related(ChildOf, ship), Query[Position])
    assert_type(world.subscribe_relation(ChildOf).drain()[0].related, Entity | None)


def a_lambdas_event_follows_the_kind_and_the_component(world: World) -> None:
    world.observe(OnChanged, Position, lambda event: event.value.x + 1)
    # mypy first tries a lambda given to an overload with `Any`, which `assert_type` would report.
    world.on(OnChanged, Position)(lambda event: assert_type(event.value, Position))
    world.on(OnChanged, Position)(lambda event: assert_type(event.old, Position | None))
    world.on(OnSet, world.query(Sprite))(lambda event: assert_type(event.value, Sprite))
    world.on(OnAdd, Health)(lambda event: assert_type(event.old, None))
    world.on(OnAdd, Frozen)(lambda event: assert_type(event.value, None))
    world.on(OnRemove, Health)(lambda event: assert_type(event.old, Health))
    world.on(OnRemove, Health)(lambda event: assert_type(event.value, None))
    world.on(OnEnter, Health)(lambda event: assert_type(event.value, None))
    world.on(OnRelationSet, ChildOf)(lambda event: assert_type(event.new_target, Entity))
    world.on(Damaged, None)(lambda event: assert_type(event.payload, Damaged))
    world.on(Damaged, Health)(lambda event: assert_type(event.payload, Damaged))
    world.on(OnAdd, world.query(Position, Health))(lambda event: assert_type(event.value, Any))
    world.on(OnEnter, world.query())(lambda event: assert_type(event.entity, Entity))


def an_annotation_types_the_event(world: World) -> None:
    @world.on(OnChanged, Position)
    def moved(event: ObserverEvent[OnChanged, Position]) -> None:
        assert_type(event.value, Position)
        assert_type(event.old, Position | None)
        assert_type(event.type, type[Position])
        assert_type(event.payload, None)
        assert_type(event.world, World)

    @world.on(OnRelationRemove, world.query().related(ChildOf))
    def unlinked(event: ObserverEvent[OnRelationRemove]) -> None:
        assert_type(event.old_target, Entity)
        assert_type(event.relation, type[Relation])

    @world.on(Damaged)
    def damaged(event: ObserverEvent[Damaged]) -> None:
        assert_type(event.payload, Damaged)
        assert_type(event.origin, Entity)
        event.stop()

    assert_type((moved, unlinked, damaged), tuple[Observer, Observer, Observer])


def one_callback_may_serve_several_kinds(world: World) -> None:
    def either(event: ObserverEvent[OnAdd | OnRemove, Health]) -> None:
        assert_type(event.value, Health | None)

    def anything(event: ObserverEvent) -> None:
        print(event.value.x, event.old, event.payload.amount, event.new_target, event.type)

    world.observe(OnAdd, Health, either)
    world.observe(OnRemove, Health, either)
    world.observe(OnSet, Position, anything)
    world.observe(Damaged, None, anything)


class Census(StructuralObserver):
    def on_entity_created(self, entity: Entity) -> None:
        print(entity)


def a_structural_observer_closes(world: World) -> None:
    with world.observe_structural_changes(Census()) as observer:
        assert_type(observer, Observer)


def a_collector_keeps_its_querys_row(world: World) -> None:
    with world.collector(world.query(Position, Health), changed=[Position, Health]) as moved:
        found = moved.drain()
    assert_type(found, Collected[Position, Health])
    assert_type(found.exited, NDArray[np.int64])
    for row in found:
        assert_type(row, tuple[Entity, Position, Health])
    with found.columns(write=Position) as (_, position, health):
        assert_type((position, health), tuple[Columns[Position], Columns[Health]])
    assert_type(world.collector(Health, changed=Health).drain(), Collected[Health])


def a_diff_holds_its_historys_type(world: World, entity: Entity) -> None:
    seen = world.history(Health)
    assert_type(seen.balance_all(), list[Diff[Health]])
    assert_type(seen.diff(entity).old, Health | None)
    assert_type(seen.balance(entity).value, Health | None)


def an_index_has_its_functions_keys(world: World) -> None:
    grid = world.index(Position, key=lambda position: (int(position.x), int(position.y)))
    assert_type(grid, Index[tuple[int, int]])
    assert_type(grid[0, 0], list[Entity])
    assert_type(list(grid), list[tuple[int, int]])
    assert_type(world.index(col(Health).current, query=world.query(Position)).one(3), Entity)


def a_space_takes_points_and_entities(world: World, entity: Entity) -> None:
    with world.space(col(Position).x, col(Position).y, cell=8, wrap=(80, 60.5)) as space:
        assert_type(space.near(entity, 5), list[Entity])
        assert_type(space.nearest(Vec2(0, 0), k=3), list[Entity])
        assert_type(space.within((0, 0.5), [1, 2]), list[Entity])
        assert_type(space.at(np.zeros(2)), list[Entity])
        print(space.offset(entity, (1, 2)).length(), entity in space, len(space))


def an_index_counts_and_sums(world: World) -> None:
    by_health = world.index(Health, key=lambda health: health.current, sum=col(Position).x)
    assert_type(by_health.count(3), int)
    assert_type(by_health.to_dict(), dict[str, NDArray[Any]])
    total: float = world.index(col(Health).current, sum=col(Position).x).sum(3)
    print(total)


def a_set_holds_its_class() -> None:
    healths = ReactiveEntitySet(Health)
    assert_type(healths[7], Health)
    assert_type(healths.pop(7, None), Health | None)
    assert_type(healths.popitem(), tuple[int, Health])
    assert_type(healths.data, Columns[Health])
    healths.on_data_changed.connect(lambda id, value: assert_type(value, Health))
    with healths.watch(7, lambda value, old: assert_type(old, Health)):
        healths.register(7, Health(1))


class Collision(ReactiveSystem):
    changed = (Position,)

    def define_query(self, world: World) -> Query[Position, Health]:
        return world.query(Position, Health)

    def execute(self, found: Collected[Position, Health], time: Time) -> None:
        for _, position, _ in found:
            position.x += time.dt


def systems_events_and_resources_keep_their_types(world: World) -> None:
    @world.system(after=Collision)
    def count(world: World, time: Time) -> int:
        return len(world) + time.step

    assert_type(count(world, Time(0.1, 0.0, 0)), int)
    assert_type(world.add_system(Collision()), Collision)
    assert_type(world.events(Damaged).drain(), list[Damaged])
    assert_type(world.resources[Health], Health)


def members_of_a_group_keep_their_types(world: World) -> None:
    with world.system_group(interval=0.1, run_if=lambda: True) as playing:

        @playing.system(after=Collision)
        def count(world: World, time: Time) -> int:
            return len(world) + time.step

        assert_type(playing, SystemGroup)
        assert_type(playing.system(count)(world, Time(0.1, 0.0, 0)), int)
        assert_type(playing.add_system(Collision()), Collision)
        assert_type(playing.alpha, float)
        playing.remove_system(count)
        world.remove_system(playing)


@kernel
def slide(position: Position, by: float) -> None:
    position.x += by


def kernels(world: World, found: Collected[Position]) -> None:
    world.query(Position).run(slide, 1.0)
    found.run(slide, by=1.0)
    slide(Position(), 1.0)


@kernel
def gap(me: This, other: Entity, world: World) -> float:
    return world.get(other, Position).x - world.get(me, Position).x


@kernel(parallel=True)
def approach(me: This, position: Position, world: World, space: Space) -> None:
    assert_type(me, Entity)
    for other in space.near(me, 5):
        position.x += assert_type(gap(me, other, world), float)


@kernel
def strike(me: This, world: World, space: Space, rng: np.random.Generator) -> None:
    world.despawn(rng.choice(space.near(me, 5)))


def kernels_that_see_the_world(world: World, space: Space) -> None:
    world.query(Position).run(approach, world, space)
    world.query().shuffled(np.random.default_rng()).run(strike, world, space)
    world.query().run(gap, world.spawn(), world)
    approach(world.spawn(), Position(), world, space)


def chosen_rows(world: World, found: Collected[Position], ids: list[Entity]) -> None:
    query = world.query(Position, Health)
    assert_type(query.among(ids), Rows[Position, Health])
    assert_type(len(query.among({*ids})) + len(query.among(found)), int)
    assert_type(query.among(found.changed).entities(), NDArray[np.int64])
    for row in query.shuffled(np.random.default_rng(0)):
        assert_type(row, tuple[Entity, Position, Health])
    with query.by_depth(ChildOf).columns(write=Health) as (_, _, health):
        assert_type(health, Columns[Health])
    query.shuffled(Random(0)).run(slide, 1.0)


class Arena(World): ...


def saving_keeps_types(world: World, codecs: CodecRegistry) -> None:
    assert_type(codecs[Position], Codec[Position])
    assert_type(codecs[Position].type, type[Position])
    kinds = {"orc": {"Health": {"hp": 6}, "Frozen": True}}
    assert_type(world.spawn(*codecs.build(kinds["orc"])), Entity)
    codec = codecs.register(Position, encode=lambda p: p.x, decode=lambda x: Position(x))
    assert_type(world.subscribe(codec), Subscription[Position])
    world.save(Path("world.ecs"), codecs, skip=Health)
    world.save(BytesIO(), codecs, skip=[Health, Position])
    assert_type(Arena.load("world.ecs", codecs), Arena)
    assert_type(Arena.load("world.ecs", codecs, skip=["Mana", Health]), Arena)
    assert_type(Journal.load("run.db", codecs, skip="Mana"), World)
    assert_type(codecs.register(Random), Codec[Random])
    with Journal(world, "run.db", codecs, durability="power") as journal:
        assert_type(journal, Journal)
    assert_type(Journal.load("run.db", codecs, tick=5), World)
    log = Journal.changes("run.db", codecs, Health, entities=[world.spawn()], ticks=range(5))
    assert_type(log, Changes[Health])
    Journal.changes("run.db", codecs, Health, entities=log.entities, ticks=log.ticks)
    assert_type(world.checkpoint(resources=[Health]), Checkpoint)
    world.restore(world.checkpoint())
    world.checkpoint(watchers=world.collector(Health))
    watchers = [world.history(Health), world.subscribe(Position), world.system_group()]
    world.checkpoint([Health], watchers=watchers)
    world.on(OnAdd, Health)(lambda event: assert_type(event.restoring, bool))


async def waiting_keeps_types(world: World, codecs: CodecRegistry) -> None:
    async for changes in world.subscribe(Health):
        assert_type(changes, Changes[Health])
    replica = Replica(World(), codecs, skip=[Health, "Retired"])
    replica.reconnect()
    async for delta in DeltaStream(world, codecs, query=world.query(Position, Health)):
        assert_type(delta, bytes)
        replica.apply(delta)
    assert_type(replica.local(replica.source(1)), Entity)
    assert_type(replica.tick, int | None)


def vectors_keep_their_class(pos: Vec2, cell: IVec2, voxel: IVec3) -> None:
    pos += pos * 0.5
    pos += (1, 2)
    assert_type(pos, Vec2)
    assert_type(2 * -pos, Vec2)
    assert_type([1, 2] - pos, Vec2)
    assert_type((1, 2) - cell, IVec2)
    assert_type(cell + cell * 2, IVec2)
    assert_type(cell // np.int64(2), IVec2)
    assert_type(cell / 2, Vec2)
    assert_type(cell * 0.5, Vec2)
    assert_type(cell + pos, Vec2)
    assert_type(pos * np.zeros((5, 2)), NDArray[Any])
    assert_type(cell.dot(cell), int)
    assert_type(cell.dot(pos), float)
    assert_type(cell.replace(x=1).x, int)
    assert_type(voxel.cross(voxel), IVec3)
    assert_type(voxel.normalized(), Vec3)
    assert_type(Vec2(cell).rotated(1), Vec2)
    x, y = Vec2(x=1, y=2)
    assert_type(x + y, float)
