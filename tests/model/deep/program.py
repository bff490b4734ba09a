"""The moves of the program. None leaves a reference to the world's objects, unless it means to."""

import copy
import dataclasses
import io
import random
import weakref
from collections.abc import Callable
from types import SimpleNamespace

from ecsreact import World

from .values import (
    NAMES,
    PARTS,
    SAVED,
    TYPES,
    WITH_COLUMNS,
    Diary,
    Knot,
    Marked,
    Pack,
    Part,
    is_same_part,
    key,
    make,
    twin_of,
)
from .watchers import CODECS, keys_in

_MOST_ENTITIES = 10


class Moment:
    """The oracle: a deep copy of everything."""

    def __init__(self, program):
        self.entities, self.twins = list(program.entities), copy.deepcopy(program.twins)
        self.keys = {cls: program.keys(cls) for cls in TYPES}


@dataclasses.dataclass
class Kept:
    """A reference that the program holds. `real` gives `None` once a weak one is dead."""

    part: Part
    real: Callable
    twin: object


class Program:
    def __init__(self, seed, folder, watcher_classes):
        self.dice, self.folder = random.Random(seed), folder
        self.watcher_classes = watcher_classes
        self.world, self.entities = World(), []
        self.twins = {cls: {} for cls in TYPES}
        self.published, self.kept, self.checkpoints, self.watchers = [], [], [], []
        self.paths = 0

    def run(self, count):
        moves = [getattr(self, name) for name in _MOVES]
        try:
            for _ in range(3):
                self.spawn()
            for _ in range(self.dice.choice([0, 3, 3])):
                self.open_a_watcher()
            for move in self.dice.choices(moves, list(_MOVES.values()), k=count):
                # pytest shows this when a run fails.
                print(move.__name__)
                self._keep_every_type_present()
                move()
                self._tell_of_the_move()
            self.tick(share_checked=1)
            self.read_everything()
        finally:
            for watcher in self.watchers:
                watcher.close()

    def keys(self, cls):
        return {entity: key(cls, twin) for entity, twin in self.twins[cls].items()}

    def new_path(self):
        self.paths += 1
        return self.folder / f"{self.paths}.db"

    # Watching

    def tick(self, share_checked=0.6):
        self.world.tick()
        self.published.append(Moment(self))
        for watcher in self.watchers:
            if self.dice.random() < share_checked:
                watcher.check()

    def open_a_watcher(self):
        if len(self.watchers) < 5:
            watcher_class = self.dice.choice(self.watcher_classes)
            self.watchers.append(watcher_class(self, self.dice.choice(TYPES)))

    def close_a_watcher(self):
        if self.watchers:
            self.watchers.pop(self.dice.randrange(len(self.watchers))).close()

    def read_everything(self):
        for cls in TYPES:
            assert keys_in(self.world, cls) == self.keys(cls)

    def save_and_load(self):
        file = io.BytesIO()
        self.world.save(file, CODECS, skip=[Knot])
        loaded = World.load(io.BytesIO(file.getvalue()), CODECS)
        for cls in SAVED:
            assert keys_in(loaded, cls) == self.keys(cls)

    def touch(self):
        self.world.touch(*self._choose())

    # Edits

    def edit(self):
        entity, cls = self._choose()
        get = self.dice.choice([self.world.get, self.world.try_get])
        self._use(entity, cls, get(entity, cls))

    def edit_in_a_row_loop(self):
        cls = self.dice.choice(TYPES)
        for entity, component in self.world.query(cls):
            if self.dice.random() < 0.4:
                self._use(entity, cls, component)
            if self.dice.random() < 0.05:
                self._tell_of_the_move()
                self.tick()

    def edit_in_a_block(self):
        cls = self.dice.choice(WITH_COLUMNS)
        with self.world.query(cls).columns() as (ids, columns):
            row = self.dice.randrange(len(ids))
            cells = {name: getattr(columns, name)[row] for name in NAMES[cls]}
            self._use(int(ids[row]), cls, SimpleNamespace(**cells))

    def edit_through_a_kept_reference(self):
        if self.kept:
            kept = self.dice.choice(self.kept)
            if (real := kept.real()) is not None:
                self._edit_both(kept.part, real, kept.twin)

    def edit_and_let_go(self):
        if self.kept:
            kept = self.kept.pop(self.dice.randrange(len(self.kept)))
            if (real := kept.real()) is not None:
                self._edit_both(kept.part, real, kept.twin)

    def edit_and_undo(self):
        items = self.world.get(*self._choose(SAVED)).items
        items.append(7)
        items.pop()

    def edit_a_batch_of_copies(self):
        entity, cls = self._choose(WITH_COLUMNS)
        batch = self.world.get_batch([entity], cls)
        copied = SimpleNamespace(**{name: getattr(batch, name)[0] for name in NAMES[cls]})
        part = self.dice.choice(PARTS[cls])
        part.edit(part.reach(copied), self._salt())

    def note_the_owner(self):
        entity, _ = self._choose([Pack])
        for pack in self.world.get(entity, Pack), self.twins[Pack][entity]:
            pack.owners[:] = [] if pack.owners else [entity]

    # Assignments

    def set(self):
        self._set(self.dice.choice(self.entities), self.dice.choice(TYPES))

    def assign_a_field(self):
        entity, cls = self._choose()
        name = self.dice.choice(NAMES[cls])
        twin = self.twins[cls][entity]
        source = self.dice.choice([twin, make(cls, self._salt())])
        value = copy.deepcopy(getattr(source, name))
        setattr(twin, name, copy.deepcopy(value))
        setattr(self.world.get(entity, cls), name, value)

    def share_a_field(self):
        (giver, given), (taker, taken) = self._choose(SAVED), self._choose(SAVED)
        name = self.dice.choice([n for n in NAMES[given] if n in NAMES[taken] and n != "owners"])
        setattr(self.world.get(taker, taken), name, getattr(self.world.get(giver, given), name))
        setattr(self.twins[taken][taker], name, getattr(self.twins[given][giver], name))

    def share_a_component(self):
        (giver, _), taker = self._choose([Diary]), self.dice.choice(self.entities)
        self.world.set(taker, self.world.get(giver, Diary))
        self.twins[Diary][taker] = self.twins[Diary][giver]

    def set_a_batch(self):
        cls, ids = self.dice.choice(TYPES), self.dice.sample(self.entities, 2)
        value = make(cls, self._salt())
        self.world.set_batch(ids, value)
        self.twins[cls].update({entity: twin_of(cls, value) for entity in ids})

    # Structure

    def spawn(self):
        if len(self.entities) < _MOST_ENTITIES:
            values = {cls: make(cls, self._salt()) for cls in TYPES}
            self._record(self.world.spawn(*values.values()), values)

    def spawn_a_batch(self):
        if len(self.entities) < _MOST_ENTITIES:
            values = {cls: make(cls, self._salt()) for cls in self.dice.sample(TYPES, 2)}
            for entity in self.world.spawn_batch(2, *values.values()).tolist():
                self._record(entity, values)

    def clone(self):
        if len(self.entities) < _MOST_ENTITIES:
            original = self.dice.choice(self.entities)
            values = {cls: own[original] for cls, own in self.twins.items() if original in own}
            clone = self.world.clone(original)
            self._record(clone, values)
            if pack := self.twins[Pack].get(clone):
                pack.owners = [clone for _ in pack.owners]

    def despawn(self):
        if len(self.entities) > 2:
            entity = self.entities.pop(self.dice.randrange(len(self.entities)))
            self.world.despawn(entity)
            for twins in self.twins.values():
                twins.pop(entity, None)

    def remove(self):
        entity, cls = self._choose()
        self.world.remove(entity, cls)
        del self.twins[cls][entity]

    def change_table(self):
        entity = self.dice.choice(self.entities)
        change = self.world.remove if self.world.has(entity, Marked) else self.world.add
        change(entity, Marked)

    # Rewinding

    def checkpoint(self):
        self.checkpoints = [*self.checkpoints[-2:], (self.world.checkpoint(), Moment(self))]

    def drop_the_checkpoints(self):
        self.checkpoints.clear()

    def restore(self):
        if self.checkpoints:
            checkpoint, moment = self.dice.choice(self.checkpoints)
            self.world.restore(checkpoint)
            self.entities = list(moment.entities)
            assert sorted(self.world) == sorted(self.entities)
            self._make_twins_again()
            assert {cls: self.keys(cls) for cls in TYPES} == moment.keys

    def _make_twins_again(self):
        """Learn which objects are shared or held, since a restore leaves some in their places."""
        memo, parts = {}, []
        for cls in TYPES:
            self.twins[cls] = {}
            for entity, real in self.world.query(cls):
                twin = self.twins[cls][entity] = twin_of(cls, real, memo)
                parts += [(part.reach(real), part.reach(twin)) for part in PARTS[cls]]
        for kept in self.kept:
            held = kept.real()
            in_the_world = (twin for real, twin in parts if is_same_part(real, held))
            kept.twin = next(in_the_world, copy.deepcopy(held))

    # Helpers

    def _salt(self):
        return self.dice.randrange(360)

    def _choose(self, types=TYPES):
        cls = self.dice.choice(types)
        return self.dice.choice(sorted(self.twins[cls])), cls

    def _tell_of_the_move(self):
        for watcher in self.watchers:
            watcher.moved()

    def _keep_every_type_present(self):
        for cls in TYPES:
            if not self.twins[cls]:
                self._set(self.entities[0], cls)
                self._tell_of_the_move()

    def _record(self, entity, values):
        self.entities.append(entity)
        for cls, value in values.items():
            self.twins[cls][entity] = twin_of(cls, value)

    def _set(self, entity, cls):
        """Set a new value, and perhaps go on using it without ever asking the world for it."""
        value = make(cls, self._salt())
        self.twins[cls][entity] = twin_of(cls, value)
        self.world.set(entity, value)
        if self.dice.random() < 0.5:
            self._tell_of_the_move()
            self._use(entity, cls, value)

    def _use(self, entity, cls, component):
        """Edit a part of a component, or keep a reference to the part for later."""
        part = self.dice.choice(PARTS[cls])
        real, twin = part.reach(component), part.reach(self.twins[cls][entity])
        if self.dice.random() < 0.6:
            self._edit_both(part, real, twin)
        elif part.weakly and self.dice.random() < 0.6:
            self.kept.append(Kept(part, weakref.ref(real), twin))
        else:
            self.kept.append(Kept(part, lambda: real, twin))

    def _edit_both(self, part, real, twin):
        salt = self._salt()
        part.edit(real, salt)
        part.edit(twin, salt)


_MOVES = {
    "tick": 22,
    "open_a_watcher": 3,
    "close_a_watcher": 1,
    "read_everything": 1,
    "save_and_load": 1,
    "touch": 2,
    "edit": 12,
    "edit_in_a_row_loop": 3,
    "edit_in_a_block": 4,
    "edit_through_a_kept_reference": 12,
    "edit_and_let_go": 4,
    "edit_and_undo": 2,
    "edit_a_batch_of_copies": 1,
    "note_the_owner": 2,
    "set": 4,
    "assign_a_field": 4,
    "share_a_field": 3,
    "share_a_component": 1,
    "set_a_batch": 1,
    "spawn": 1,
    "spawn_a_batch": 1,
    "clone": 2,
    "despawn": 3,
    "remove": 2,
    "change_table": 3,
    "checkpoint": 3,
    "drop_the_checkpoints": 1,
    "restore": 3,
}
"""Each move, and how often it is made."""
