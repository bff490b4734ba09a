"""Mistakes that mypy and pyright must report, on the marked lines only. Checked, never run."""

from io import StringIO

from ecsreact import (
    ChangeKind,
    ChildOf,
    CodecRegistry,
    Component,
    Entity,
    Event,
    IVec2,
    Journal,
    ObserverEvent,
    OnAdd,
    OnChanged,
    OnRemove,
    ReactiveEntitySet,
    Replica,
    Space,
    This,
    Vec2,
    World,
    kernel,
)


class Position(Component):
    x: float = 0.0


class Health(Component):
    current: int = 0


class Cell(Component, frozen=True):
    row: int


class Owes(ChildOf):
    coins: int = 0


class Damaged(Event):
    amount: int


def wrong_constructor_arguments() -> None:
    Position(z=1.0)  # rejected
    Health(1.5)  # rejected
    Cell()  # rejected


def wrong_fields(world: World, entity: Entity) -> None:
    Position().z = 1.0  # rejected
    print(Position().z)  # rejected
    world.get(entity, Position).z = 1.0  # rejected
    world.get(entity, Health).current = 1.5  # rejected
    world.get(entity, Cell).row = 1  # rejected
    for _, position, health in world.query(Position, Health):
        print(position.x, health.current)
        print(position.current)  # rejected
    for change in world.subscribe(Health).drain():
        if change.kind is ChangeKind.VALUE_CHANGED:
            print(change.value.current)
            print(change.value.x)  # rejected


def values_that_may_be_absent(world: World, entity: Entity) -> None:
    print(world.try_get(entity, Position).x)  # rejected
    for _, health in world.query().optional(Health):
        print(health.current)  # rejected
    for change in world.subscribe(Health).drain():
        print(change.value.current)  # rejected


def wrong_arguments(world: World) -> None:
    world.query(Health).where(True)  # rejected
    world.subscribe_tag(Health)  # rejected
    world.get("player", Health)  # rejected
    world.despawn(entity=1)  # rejected
    world.clone_batch(1, 2.5)  # rejected


def wrong_edges_and_events(world: World, entity: Entity) -> None:
    world.relate(entity, Health, entity)  # rejected
    world.relate(entity, Health(), entity)  # rejected
    world.relate(entity, Owes("many"), entity)  # rejected
    world.unrelate(entity, Owes(), entity)  # rejected
    world.edge(entity, Health, entity)  # rejected
    world.edge(entity, Owes, entity).coin = 1  # rejected
    world.unrelate(entity, ChildOf, None)  # rejected
    world.relate_batch([entity], Health, entity)  # rejected
    world.unrelate_batch([entity], ChildOf, None)  # rejected
    world.edges(Health)  # rejected
    world.query().related(ChildOf, None)  # rejected
    world.trigger(entity, Health())  # rejected
    world.commands().trigger(entity, Damaged)  # rejected


def wrong_event_fields(
    moved: ObserverEvent[OnChanged, Position], hit: ObserverEvent[Damaged]
) -> None:
    print(moved.value.current)  # rejected
    print(moved.old.x)  # rejected
    print(moved.payload.amount)  # rejected
    print(hit.payload.x)  # rejected
    print(hit.victim)  # rejected
    moved.value = Position()  # rejected


def wrong_callbacks(world: World) -> None:
    def added(event: ObserverEvent[OnAdd, Health]) -> None: ...

    world.observe(OnAdd, Health, added)
    world.observe(OnAdd, Position, added)  # rejected
    world.observe(OnAdd, world.query(Position), added)  # rejected
    world.observe(OnRemove, Health, added)  # rejected
    world.observe(OnAdd, None, added)  # rejected
    world.observe(Health, Health, print)  # rejected
    world.on(OnAdd, Position)(added)  # rejected
    world.observe(OnChanged, Position, lambda event: event.value.current)  # rejected
    world.observe(Damaged, None, lambda event: event.payload.x)  # rejected


def wrong_rows_diffs_and_keys(world: World, entity: Entity) -> None:
    for _, position in world.collector(world.query(Position)).drain():
        print(position.current)  # rejected
    diff = world.history(Health).diff(entity)
    print(diff.value.current)  # rejected
    if diff.value is not None:
        print(diff.value.x)  # rejected
    world.index(Health, key=lambda health: health.current).one("full")  # rejected
    world.index(Health)  # rejected
    world.index(Health, key=lambda health: health.current).count("full")  # rejected
    world.index(Health, key=id, sum="current")  # rejected


def wrong_set_values_and_systems(world: World) -> None:
    def timeless(world: World) -> None: ...

    healths = ReactiveEntitySet(Health)
    healths[1] = Position()  # rejected
    healths.register(1, Position())  # rejected
    print(healths[1].x)  # rejected
    healths.on_data_changed.connect(lambda id, value: value.x)  # rejected
    world.add_system(timeless)  # rejected
    group = world.system_group()
    group.add_system(timeless)  # rejected
    group.add_system(lambda world, time: None, interval=0.1)  # rejected
    group.alpha = 0.5  # rejected
    world.add_system(group)  # rejected
    world.emit(Health())  # rejected


@kernel
def slide(position: Position, by: float) -> None:
    position.x += by


def wrong_chosen_rows(world: World) -> None:
    world.query(Position).among(1)  # rejected
    world.query(Position).shuffled(1)  # rejected
    world.query(Position).by_depth(Position)  # rejected
    world.collector(world.query(Position).among([1]))  # rejected


def wrong_kernels(world: World) -> None:
    world.query(Position).run(print)  # rejected
    slide(Health(), 1.0)  # rejected
    kernel(parallel="yes")  # rejected
    kernel(threads=2)  # rejected
    height(Position(), world)  # rejected
    len(height(world.spawn(), world))  # rejected


@kernel(parallel=True)
def height(me: This, world: World) -> float:
    len(me)  # rejected
    return world.get(me, Position).x


async def wrong_saving(world: World, codecs: CodecRegistry) -> None:
    world.save(StringIO(), codecs)  # rejected
    world.save("world.ecs", [Position])  # rejected
    codecs.build("orc.toml")  # rejected
    World.load("world.ecs", codecs, skip=3)  # rejected
    world.restore(world)  # rejected
    world.checkpoint(watchers=True)  # rejected
    Journal(world, "run.db", codecs, durability="disk")  # rejected
    Journal.changes("run.db", codecs, Health, ticks=slice(5))  # rejected
    Journal.changes("run.db", codecs, Health, entities=[1.5])  # rejected
    Replica(world, codecs).apply("delta")  # rejected
    Replica(world, codecs).reconnect(world)  # rejected
    Replica(world, codecs, skip=[1])  # rejected
    async for changes in world.subscribe(codecs[Health]):
        print(changes[0].kind.nothing)  # rejected


def wrong_vectors(pos: Vec2, cell: IVec2) -> None:
    pos.x = 1  # rejected
    pos.replace(z=1)  # rejected
    pos.cross(pos)  # rejected
    print(pos + "ab")  # rejected
    print(pos < Vec2(1, 2))  # rejected
    IVec2(0.5, 1)  # rejected
    cell /= 2  # rejected


def wrong_spaces(world: World, space: Space) -> None:
    world.space(Position, cell=1)  # rejected
    space.near("ab", 1)  # rejected
    space.near((0, 0), "1")  # rejected
    space.at(7)  # rejected
    space.nearest((0, 0), 1.5)  # rejected
