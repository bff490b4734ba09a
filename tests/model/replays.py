"""A seeded program, and all that a world reports while it runs, in the order reported.

The program picks its entities by their places in what the world lists, so any difference in an
order changes all that follows.
"""

import contextlib
import random

import numpy as np

from ecsreact import (
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRemove,
    RelationError,
    Tag,
    arrays,
    col,
)

from .copies import row_order
from .rules.kernels import REALS, scribble
from .schema import (
    HIDING,
    IN_KERNELS,
    RELATIONS,
    WITH_HANDLES,
    Bag,
    Blue,
    Likes,
    Position,
    Red,
    Square,
    read,
)

_PLAYED = (Position, Square, Bag)


class Never(Tag):
    """No entity has it, so an observer that requires it hears nothing."""


def observe_nothing(world):
    """Observers that are never called. They turn the world's shortcuts off."""

    def fail(event):
        raise AssertionError(event)

    for cls in WITH_HANDLES:
        for event in OnAdd, OnChanged, OnRemove, OnEnter:
            world.observe(event, world.query(cls).having(Never), fail)


class Player:
    """Keeps one watcher of each sort on a world, through any number of plays."""

    def __init__(self, world, *, observes):
        self.world, self.heard = world, []
        self.everything = world.query().including(*HIDING)
        self.indexes = [
            world.index(col(Square).row),
            world.index(Bag, key=lambda bag: bag.count % 2, query=self.everything),
        ]
        self.subscriptions = [
            *(world.subscribe(cls) for cls in (*_PLAYED, Red, Likes)),
            world.subscribe(Position, coalesce=True),
            world.subscribe_entity_lifecycle(),
        ]
        self.collector = world.collector(world.query(Position), changed=[Bag, Position, Likes])
        self.history = world.history(Position)
        if observes:
            for event in OnAdd, OnChanged, OnRemove, OnEnter, OnExit:
                for cls in _PLAYED:
                    world.observe(event, cls, self._hear)

    def _hear(self, event):
        self.heard.append((event.event, event.entity, event.type))

    def checkpoint_with_changes_waiting(self, seed):
        """Make some moves, of which only the first are ticked, and name every watcher."""
        dice = random.Random(seed)
        for _ in range(2):
            self.world.tick()
            for _ in range(3):
                self._move(dice)
        return self.world.checkpoint(watchers=[*self.subscriptions, self.collector, self.history])

    def play(self, seed, *, with_waiting=False):
        """Return what is reported after each move, and if asked what was waiting before."""
        dice = random.Random(seed)
        if not with_waiting:
            self._report()
        self.heard, reports = [], []
        for _ in range(4):
            for _ in range(4):
                self._move(dice)
            reports.append(self._report())
        return reports

    def _move(self, dice):
        world, first = self.world, self.indexes[0]
        known = [*first[dice.randrange(3)], *self.everything.entities().tolist()]
        one, other = (dice.choice(known), dice.choice(known)) if known else (None, None)
        match dice.randrange(9) if known else 0:
            case 0:
                world.spawn_batch(3, Position(), Bag(), arrays(Square, row=[2, 0, 1]))
            case 1:
                world.despawn(one)
            case 2:
                world.set(one, Square(dice.randrange(3)), Position(dice.randrange(3)))
            case 3:
                world.set_batch(known[::2], Bag(dice.randrange(3)), dice.choice([Red, Blue]))
            case 4:
                world.remove(one, dice.choice([*_PLAYED, Red]))
            case 5:
                with contextlib.suppress(RelationError):
                    world.relate(one, dice.choice(RELATIONS), other)
            case 6:
                world.clone(one)
            case 7:
                with world.query(Position).columns() as (_, position):
                    position.x[::2] = dice.randrange(3)
            case 8:
                rows = world.query().optional(*IN_KERNELS)
                rows.run(scribble, np.array([dice.randrange(9)]), -1, REALS)

    def _report(self):
        world = self.world
        world.tick()
        found, heard, self.heard = self.collector.drain(), self.heard, []
        return {
            "rows": row_order(world),
            "edges": [
                (world.targets(entity, relation), world.sources(relation, entity))
                for relation in RELATIONS
                for entity in world
            ],
            "indexes": [[(key, index[key]) for key in index] for index in self.indexes],
            "changes": [
                [(c.kind, c.entity, c.related, *_values(c.type, c)) for c in subscription.drain()]
                for subscription in self.subscriptions
            ],
            "collected": [ids.tolist() for ids in (found.entered, found.changed, found.exited)],
            "diffs": [(d.entity, *_values(Position, d)) for d in self.history.balance_all()],
            "heard": heard,
        }


def _values(cls, change):
    """A clone copies a bag's content, which is therefore no part of what must be repeated."""
    return [value and value[:2] for value in (read(cls, change.old), read(cls, change.value))]
