"""`Journal.changes` against coalescing subscriptions that followed the same random run."""

import enum
import os
import random
from dataclasses import field

import numpy as np
import pytest

from ecsreact import (
    ChangeKind,
    ChildOf,
    CodecRegistry,
    Component,
    Disabled,
    Entity,
    Journal,
    Relation,
    Tag,
    Vec2,
    World,
    deep,
    f32,
)

RUNS = int(os.environ.get("ECSREACT_MODEL_RUNS", "12"))
REMOVALS = ChangeKind.COMPONENT_REMOVED, ChangeKind.TAG_REMOVED, ChangeKind.RELATION_UNLINKED


class Mood(enum.IntEnum):
    CALM = 0
    ANGRY = 3


class Body(Component):
    pos: Vec2
    mass: f32


class Mind(Component):
    mood: Mood
    foe: Entity | None
    is_awake: bool


class Name(Component):
    text: str


@deep
class Bag(Component):
    items: list[int] = field(default_factory=list)


class Marked(Tag): ...


class Likes(Relation): ...


class Follows(Relation, exclusive=True):
    distance: int


class Knows(Relation, symmetric=True):
    how: str


VALUES = {
    Body: lambda dice, other: Body(
        Vec2(dice.choice([0.0, -0.0, np.nan]), 1), dice.choice([0.5, 2])
    ),
    Mind: lambda dice, other: Mind(dice.choice(list(Mood)), dice.choice([None, other]), True),
    Name: lambda dice, other: Name(dice.choice("ab")),
    Bag: lambda dice, other: Bag([1] * dice.randrange(2)),
    Marked: lambda dice, other: Marked,
    Disabled: lambda dice, other: Disabled,
}
EDGES = {
    ChildOf: lambda dice: ChildOf,
    Likes: lambda dice: Likes,
    Follows: lambda dice: Follows(dice.randrange(2)),
    Knows: lambda dice: Knows(dice.choice("xy")),
}
TYPES = [*VALUES, *EDGES]
CODECS = CodecRegistry(*TYPES)


def rows_of(changes, tick=None):
    """A repr tells -0.0 from 0.0, and makes NaN equal itself."""
    return [
        (
            each.tick if tick is None else tick,
            each.entity,
            each.related,
            each.kind,
            repr(each.old),
            repr(each.value),
        )
        for each in changes
    ]


class Run:
    """A world that is changed at random, and recorded for most of the time."""

    def __init__(self, seed, path):
        self.dice, self.path, self.world = random.Random(seed), path, World()
        self.subscriptions, self.checkpoint = {}, None
        self.expected = {cls: [] for cls in TYPES}
        self.unordered_ticks = set()
        """The first of each session, where only a comparison shows some of the changes."""
        self.world.spawn_batch(self.dice.randrange(4))
        for _ in range(3):
            for _ in range(self.dice.choice([0, 0, 2])):
                self.change(may_touch=False)
                self.world.tick()
            self.change(may_touch=False)
            self.record()

    def record(self):
        frame_every = self.dice.choice([1, 3, 256])
        self.subscriptions = self.subscriptions or {
            cls: self.world.subscribe(cls, existing=True, coalesce=True) for cls in TYPES
        }
        self.unordered_ticks.add(self.world.current_tick)
        with Journal(self.world, self.path, CODECS, frame_every=frame_every):
            for turn in range(self.dice.randint(1, 12)):
                if turn:
                    self.change(may_touch=True)
                tick = self.world.current_tick
                self.world.tick()
                for cls, subscription in self.subscriptions.items():
                    rows = rows_of(subscription.drain(), tick)
                    self.expected[cls] += sorted(rows, key=lambda row: row[3] not in REMOVALS)

    def change(self, *, may_touch):
        """A touch that no journal hears leaves no trace in it."""
        for _ in range(self.dice.choice([0, 3, 25])):
            ids = list(self.world) or [self.world.spawn()]
            self.change_one(self.dice.choice(ids), self.dice.choice(ids), may_touch)

    def change_one(self, one, other, may_touch):
        world, dice = self.world, self.dice
        cls, relation = dice.choice(list(VALUES)), dice.choice(list(EDGES))
        value = VALUES[cls](dice, other)
        match dice.randrange(16):
            case 0 | 1 if len(world) < 8:
                world.spawn(value)
            case 2:
                world.despawn(one)
            case 3 | 4 | 5:
                world.set(one, value)
            case 6:
                world.remove_batch([one], cls)
                if dice.random() < 0.5:
                    world.set(one, value)
            case 7 | 8 | 9 if relation is not ChildOf or one % 2**32 > other % 2**32:
                world.relate(one, EDGES[relation](dice), other)
            case 10:
                for target in list(world.targets(one, relation))[:1]:
                    world.unrelate(one, relation, target)
                    if dice.random() < 0.5:
                        world.relate(one, EDGES[relation](dice), target)
            case 11 if may_touch and cls in (Body, Name) and world.has(one, cls):
                world.touch(one, cls)
            case 12 if world.has(one, Bag):
                world.get(one, Bag).items.append(2)
            case 13:
                with world.query(Body).columns() as (_, bodies):
                    bodies.mass += 1
            case 14 if dice.random() < 0.3:
                self.checkpoint = world.checkpoint()
            case 15 if self.checkpoint and dice.random() < 0.3:
                world.restore(self.checkpoint)

    def check(self, cls, entities, ticks):
        found = rows_of(Journal.changes(self.path, CODECS, cls, entities=entities, ticks=ticks))
        expected = [
            row
            for row in self.expected[cls]
            if (entities is None or row[1] in entities) and (ticks is None or row[0] in ticks)
        ]
        assert self.comparable(found) == self.comparable(expected), (cls, entities, ticks)
        assert [row[0] for row in found] == [row[0] for row in expected]

    def comparable(self, rows):
        unordered = [row for row in rows if row[0] in self.unordered_ticks]
        return sorted(unordered), [row for row in rows if row[0] not in self.unordered_ticks]


@pytest.mark.parametrize("seed", range(RUNS))
def test_a_journal_gives_what_subscriptions_gave(seed, tmp_path):
    run = Run(seed, tmp_path / "run.db")
    dice, end = run.dice, run.world.current_tick
    assert any(run.expected.values())
    for cls in TYPES:
        ids = [99, *{row[1] for row in run.expected[cls]}]
        start = dice.randrange(end)
        some_ticks = range(start, dice.randint(start, end + 2), dice.choice([1, 1, 2, 5]))
        for entities in None, [dice.choice(ids)], dice.choices(ids, k=4):
            for ticks in None, some_ticks, [dice.randrange(end)]:
                run.check(cls, entities, ticks)
