"""Worlds to write to files, and a way to compare all that a file must keep of them.

The pickle in fixtures/ names this module's classes, so they keep their names.
"""

import copy
import datetime as dt
import enum
import math
import random
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from components import (
    OTHER_NATIVES,
    BoundTo,
    Cell,
    Fieldless,
    Frozen,
    GroupOf,
    Inventory,
    Label,
    Mood,
    Natives,
    Needs,
    Position,
    Sprite,
    Targeting,
)
from ecsreact import (
    Abstract,
    ChildOf,
    CodecRegistry,
    Component,
    DeltaStream,
    Disabled,
    Entity,
    IVec2,
    IVec3,
    Journal,
    Tag,
    Vec2,
    Vec3,
    World,
    deep,
)


class Cargo(Component):
    mood: Mood = Mood.CALM
    seal: bytes = b""
    stock: dict[str, tuple[int, float]] = field(default_factory=dict)
    grid: np.ndarray | None = None
    extra: object = None


class Share(Component):
    part: Fraction = Fraction(0)


@dataclass
class Wind:
    speed: float


class Layer(enum.IntFlag):
    GROUND = 1
    AIR = 2


class Order(NamedTuple):
    mood: Mood
    layers: Layer


class Tagged(Component):
    values: tuple[Order, list[int], str | Decimal, object]


def tagged():
    """A value with each of the extension types that version 2 added."""
    night = dt.datetime(2020, 11, 1, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York"))
    noon = dt.time(12, tzinfo=dt.timezone(dt.timedelta(hours=1), "CET"))
    leaves = [night, noon, dt.date(2020, 1, 2), -(2**70), 1j, bytearray(b"a"), np.float32(0.1)]
    return Tagged((Order(Mood.ANGRY, Layer(11)), (1, 2), Decimal("1.50"), leaves))


class Craft(Component):
    pos: Vec2
    heading: Vec3
    cell: IVec2
    chunk: IVec3
    route: list[Vec2 | IVec3]


@deep
class Fleet(Component):
    members: list[Entity]
    threat: dict[Entity, int]


FLEET_CODECS = CodecRegistry(Craft, Fleet)


def fleet_story(world):
    """Vector fields and a deep type, over two ticks. It yields after each."""
    route = [Vec2(0.5, 1), IVec3(1, 2, 3)]
    craft = world.spawn(Craft(Vec2(1.5, -0.0), Vec3(0, 0, 1), IVec2(3, -4), IVec3(5, 6, 7), route))
    fleet = world.spawn(Fleet([craft], {}))
    world.tick()
    yield
    world.get(craft, Craft).pos += Vec2(1, 2)
    world.get(fleet, Fleet).threat = {craft: 1}
    world.tick()
    yield


RELATIONS = (ChildOf, Targeting, GroupOf, Needs, BoundTo)
CODECS = CodecRegistry(
    Position, Natives, Label, Inventory, Cell, Fieldless, Sprite, Cargo, Frozen, Wind,
    *RELATIONS,
)  # fmt: skip
CODECS.register(
    Share,
    name="share",
    version=2,
    encode=lambda share: share.part.as_integer_ratio(),
    decode=lambda ratio: Share(Fraction(*ratio)),
)
TEXT = 'a "quote", a \0 and a \U0001f680'


def cargo():
    grid = np.arange(6, dtype=np.int16).reshape(2, 3)
    return Cargo(Mood.ANGRY, b"\0\xff", {"ore": (3, 1.5)}, grid, [None, {"deep": [1, 2.5, True]}])


def story(world):
    """Fills `world` with every sort of data over three ticks, and yields after each."""
    ship = world.spawn(Position(1.5, -2), Label(TEXT), cargo(), Share(Fraction(2, 3)))
    gauge = world.spawn(Natives(**OTHER_NATIVES), Cell(3, 4), Fieldless())
    rock = world.spawn(Position(math.inf, math.nan), Frozen, Sprite("rock.png"))
    dust = world.spawn(Position(7, 8))
    crew = world.spawn(Inventory(ship, ["key", "map"]), Natives(target=dust))
    world.spawn(Abstract, Label("prefab"))
    world.spawn()
    world.relate(crew, ChildOf, ship)
    for target in rock, dust, gauge:
        world.relate(ship, Targeting, target)
    world.relate(gauge, GroupOf, ship)
    world.resources[Wind] = Wind(3.0)
    world.step(0.25)
    yield
    world.get(ship, Position).x = -0.0
    world.despawn(dust)
    world.remove(rock, Frozen)
    world.add(rock, Disabled)
    world.relate(gauge, GroupOf, crew)
    world.step(0.25)
    yield
    probe = world.spawn(Position(9, 10), Frozen)
    world.despawn(world.spawn())
    world.relate(probe, Needs, ship)
    world.relate(probe, BoundTo, gauge)
    world.unrelate(ship, Targeting, rock)
    world.relate(ship, Targeting, rock)
    world.remove(gauge, Cell)
    world.resources[Wind] = Wind(4.5)
    world.step(0.5)
    yield


def story_world():
    world = World()
    list(story(world))
    return world


def story_deltas():
    world = World()
    with DeltaStream(world, CODECS) as stream:
        return [stream.drain() for _ in story(world)]


def story_journal(path):
    """Writes the journal, and returns the content at each tick."""
    world = World()
    with Journal(world, path, CODECS):
        return {tick: content(world) for tick, _ in enumerate(story(world))}


def churn(world, dice):
    """Makes a few random changes of any kind, and steps."""
    for _ in range(dice.randrange(8)):
        ids = list(world) or [world.spawn()]
        one, other = dice.choice(ids), dice.choice(ids)
        number = dice.randrange(100)
        part = dice.choice(
            [
                Position(number, 1),
                Label(str(number)),
                Inventory(other, ["a"] * (number % 3)),
                Frozen,
            ]
        )
        relation = dice.choice(RELATIONS)
        match dice.randrange(12):
            case 0 | 1:
                world.spawn(part)
            case 2 if not isinstance(part, Inventory):  # Its list would be shared, with a warning.
                world.spawn_batch(number % 4, part)
            case 3:
                world.despawn(one)
            case 4 | 5:
                world.set(one, part)
            case 6:
                world.remove_batch([one], part if part is Frozen else type(part))
            case 7 | 8 | 9 if one > other or relation in (Targeting, GroupOf):
                world.relate(one, relation, other)
            case 10:
                for target in list(world.targets(one, Targeting))[:1]:
                    world.unrelate(one, Targeting, target)
                    if number % 2:
                        world.relate(one, Targeting, target)
            case _:
                world.resources[Wind] = Wind(float(number))
                with world.query(Position).columns() as (_, positions):
                    positions.y += 1
    world.step(0.1)


def churned(world, ticks, seed=0):
    """Returns the content that each of so many ticks published."""
    dice = random.Random(seed)
    published = {}
    for _ in range(ticks):
        churn(world, dice)
        published[world.current_tick - 1] = content(world)
    return published


def rows(world):
    """Each entity's values as text, which tells -0.0 from 0.0 and equates NaNs, and its edges."""

    def row(entity):
        values = {
            kind.__name__: None if issubclass(kind, Tag) else repr(world.get(entity, kind))
            for kind in world.types_of(entity)
        }
        edges = {
            kind.__name__ + arrow: [int(other) for other in others]
            for kind in RELATIONS
            for arrow, others in [
                (" to", world.targets(entity, kind)),
                (" from", world.sources(kind, entity)),
            ]
            if len(others)
        }
        return values | edges

    return [(entity, row(entity)) for entity in world]


def content(world):
    """All that a file must keep of a world. A copy is stepped, to show its clock and next ids."""
    twin = copy.deepcopy(world)
    clocks = []
    twin.add_system(lambda _, time: clocks.append((time.step, time.elapsed)))
    twin.step(0)
    return {
        "tick": world.current_tick,
        "clock": clocks[0],
        "rows": rows(world),
        "positions": [entity for entity, _ in world.query(Position)],
        "resources": {kind: repr(value) for kind, value in world.resources.items()},
        "next ids": twin.spawn_batch(8).tolist(),
    }
