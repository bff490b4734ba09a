"""A call that runs out of memory raises MemoryError, changes nothing, and works later."""

import contextlib
import copy
import hashlib
import io
import pickle
import random
import sys
from pathlib import Path

import numpy as np
import pytest

from components import Label, Position, Velocity
from ecsreact import (
    ChildOf,
    CodecRegistry,
    DeltaStream,
    EcsError,
    OnSet,
    ReactiveEntitySet,
    Relation,
    Replica,
    Tag,
    This,
    World,
    arrays,
    col,
    kernel,
)
from ecsreact._core import can_hold
from isolated import isolated

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

MIB = 2**20
COUNT = 100_000


class Marked(Tag): ...


class Knows(Relation): ...


@contextlib.contextmanager
def room_for(spare):
    """Caps the address space, and uses up what the allocator has in stock but for `spare`."""
    import resource

    # A refusal ends the core's allowance, and makes it free the vectors that it has kept.
    assert not can_hold(2**60)
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (size, before[1]))
    ballast = []
    with contextlib.suppress(MemoryError):
        while True:
            ballast.append(np.empty(MIB // 4, np.uint8))
    resource.setrlimit(resource.RLIMIT_AS, (size + spare, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def digest(*columns):
    return hashlib.sha1(b"".join(column.tobytes() for column in columns)).hexdigest()


class Scene:
    """A world with a watcher of each sort, each of which has something to report."""

    def __init__(self):
        self.codecs = CodecRegistry(Position, Velocity, Label, Marked)
        self.world = world = World()
        self.ids = world.spawn_batch(COUNT, arrays(Position, x=np.arange(COUNT)))
        self.query = world.query(Position)
        self.subscription = world.subscribe(Position)
        self.collector = world.collector(self.query, changed=Position)
        self.heard = 0
        self.move()
        world.tick()
        self.move()

    def move(self):
        with self.query.columns() as (_, position):
            position.y += 1

    def hear(self, _):
        self.heard += 1

    def state(self):
        world = self.world
        columns = [*self.query.to_dict().values(), *world.query(Velocity).to_dict().values()]
        marked = len(world.query().having(Marked))
        linked = [len(world.query().related(relation)) for relation in (Knows, ChildOf)]
        return len(world), world.current_tick, marked, linked, self.heard, digest(*columns)

    def reports(self):
        self.world.tick()
        found = self.collector.drain()
        changes = self.subscription.drain().to_dict().values()
        return digest(*changes, found.entered, found.changed, found.exited), self.world.spawn()


def observed(scene):
    scene.observer = scene.world.observe(OnSet, Position, scene.hear)
    return lambda: scene.world.set_batch(scene.ids, Position(-1, -1))


def move_shuffled(scene):
    with scene.query.shuffled(random.Random(0)).columns() as (ids, position):
        position.y += ids


def pair(scene):
    root, child = scene.ids[:2]
    scene.world.relate(child, ChildOf, root)
    scene.world.relate(child, Knows, root)
    return root


def family(scene):
    ids = scene.ids[: COUNT // 4].tolist()
    for child in ids[1:]:
        scene.world.relate(child, ChildOf, ids[0])
    return ids[0]


def restoring(scene):
    checkpoint = scene.world.checkpoint()
    scene.world.despawn_batch(scene.ids[::3])
    scene.move()
    return lambda: scene.world.restore(checkpoint)


def rewinding(scene):
    scene.history = scene.world.history(Position)
    watchers = [scene.subscription, scene.collector, scene.history]
    checkpoint = scene.world.checkpoint(watchers=watchers)
    scene.reports()
    return lambda: scene.world.restore(checkpoint)


def draining(scene):
    scene.world.tick()
    return lambda: len(scene.subscription.drain())


def reading_changes(scene):
    scene.other = scene.world.subscribe(Position)
    scene.world.tick()
    changes = scene.other.drain()
    return lambda: changes.values.y.sum()


def commanding(scene):
    commands = scene.world.commands()
    for _ in range(COUNT // 4):
        commands.spawn(Position(1, 2))
    return commands.apply


def saved(scene):
    file = io.BytesIO()
    scene.world.save(file, scene.codecs)
    return file.getvalue()


def replicating(scene):
    with DeltaStream(scene.world, scene.codecs) as stream:
        delta = stream.drain()
    copied = World()
    replica = Replica(copied, scene.codecs)
    return lambda: (replica.apply(delta), len(copied))[1]


def with_prepared(prepare, call):
    def case(scene):
        prepared = prepare(scene)
        return lambda: call(scene, prepared)

    return case


def plain(call):
    return lambda scene: lambda: call(scene)


# Each takes a scene, and returns the call to make under a cap.
CASES = {
    "changes": {
        "spawn_batch": plain(lambda s: s.world.spawn_batch(COUNT, Position(), Label("a"))[-1]),
        "set_batch": plain(lambda s: s.world.set_batch(s.ids, arrays(Velocity, x=s.ids), Marked)),
        "relate_batch": plain(lambda s: s.world.relate_batch(s.ids, Knows, s.ids[::-1])),
        "adopting": plain(lambda s: s.world.relate_batch(s.ids[1:], ChildOf, s.ids[0])),
        "remove_batch": plain(lambda s: s.world.remove_batch(s.ids, Position)),
        "despawn_batch": plain(lambda s: s.world.despawn_batch(s.ids)),
        "clear": plain(lambda s: s.world.clear()),
        "tick": plain(lambda s: s.world.tick()),
        "columns": plain(Scene.move),
        "shuffled columns": plain(move_shuffled),
        "observed": observed,
        "clone": with_prepared(family, lambda s, root: s.world.clone(root)),
        "clone_batch": plain(lambda s: s.world.clone_batch(s.ids[0], COUNT, Label("a"))[-1]),
        "cloned trees": with_prepared(
            pair, lambda s, root: s.world.clone_batch(root, COUNT // 2)[-1]
        ),
        "cascade": with_prepared(family, lambda s, root: s.world.despawn(root)),
        "restore": restoring,
        "commands": commanding,
    },
    "reads": {
        "get_batch": plain(lambda s: s.world.get_batch(s.ids, Position).x.sum()),
        "entities": plain(lambda s: len(s.query.entities())),
        "to_dict": plain(lambda s: len(s.query.to_dict())),
        "among": plain(lambda s: s.query.among(s.ids[::-1]).to_dict()["Position.x"][0]),
        "shuffled": plain(lambda s: s.query.shuffled(random.Random(0)).entities()[0]),
        "by_depth": with_prepared(
            lambda s: s.world.relate_batch(s.ids[:-1], ChildOf, s.ids[1:]),
            lambda s, _: s.query.by_depth(ChildOf).entities()[0],
        ),
        "rows": plain(lambda s: len(list(s.query))),
        "iteration": plain(lambda s: sum(s.world)),
        "descendants": with_prepared(
            family, lambda s, root: sum(s.world.descendants(root, ChildOf))
        ),
        "edges": with_prepared(
            lambda s: s.world.relate_batch(s.ids, Knows, s.ids[0]),
            lambda s, _: s.world.edges(Knows).sources.sum(),
        ),
        "checkpoint": plain(lambda s: s.world.checkpoint() and None),
        "save": plain(lambda s: len(saved(s))),
        "load": with_prepared(saved, lambda s, data: len(World.load(io.BytesIO(data), s.codecs))),
        "pickle": plain(lambda s: len(pickle.loads(pickle.dumps(s.world)))),
        "deepcopy": plain(lambda s: len(copy.deepcopy(s.world))),
    },
    "watchers": {
        "drain": draining,
        "backlogs": with_prepared(
            lambda s: [s.subscription, s.collector, s.world.history(Position)],
            lambda s, watchers: s.world.checkpoint(watchers=watchers) and None,
        ),
        "rewind": rewinding,
        "arrays": reading_changes,
        "collector": plain(lambda s: s.world.collector(s.query).close()),
        "collected": plain(lambda s: len(s.collector.drain())),
        "index": with_prepared(
            lambda s: s.world.index(col(Position).y), lambda s, index: sum(index[2.0])
        ),
        "sums": with_prepared(
            lambda s: s.world.index(col(Position).y, sum=col(Position).x),
            lambda s, index: index.to_dict()["sum"].tolist(),
        ),
        "space": with_prepared(
            lambda s: s.world.space(col(Position).x, col(Position).y, cell=1),
            lambda s, space: sum(space.near((0, 0), 1e9)) + sum(space.nearest((0, 0), 10**9)),
        ),
        "history": with_prepared(
            lambda s: s.world.history(Position), lambda s, history: len(history.balance_all())
        ),
        "stream": with_prepared(
            lambda s: (DeltaStream(s.world, s.codecs), s.world.tick())[0],
            lambda s, stream: len(stream.drain()),
        ),
        "replica": replicating,
    },
}


@pytest.mark.parametrize("group", CASES)
@isolated
def test_a_bulk_call_that_runs_out_changes_nothing_and_works_with_more(group):
    for name, case in CASES[group].items():
        print(name, flush=True)
        twin, scene = Scene(), Scene()
        call = case(twin)
        twin.state()  # Reading makes a world meet types, and a saved file lists those.
        expected = call(), twin.state(), twin.reports()
        del twin, call
        call = case(scene)
        before, refusals = scene.state(), 0
        for spare in (MIB // 2, 2 * MIB, 5 * MIB, 12 * MIB, 30 * MIB, 80 * MIB):
            try:
                with room_for(spare):
                    result = call()
                break
            except MemoryError:
                refusals += 1
                assert scene.state() == before
        else:
            pytest.fail(f"{name} was refused though it fits")
        assert refusals > 0
        assert (result, scene.state(), scene.reports()) == expected


def until_refused(call):
    done = 0
    with room_for(6 * MIB), pytest.raises(MemoryError) as refusal:
        while done < 3_000_000:
            call(done)
            done += 1
    assert isinstance(refusal.value, EcsError)
    assert done > 10_000
    return done


@isolated
def test_single_calls_are_refused_when_a_table_or_a_log_cannot_grow():
    world = World()
    subscription = world.subscribe(Position)
    spawned = until_refused(lambda n: world.spawn(Position(n)))
    world.spawn_batch(1_000_000, Velocity())
    ids = world.query(Velocity).entities()
    added = until_refused(lambda n: world.add(int(ids[n]), Position(spawned + n)))
    tagged = until_refused(lambda n: world.add(int(ids[-1 - n]), Marked))
    related = until_refused(lambda n: world.relate(int(ids[0]), Knows, int(ids[n])))
    world.tick()
    assert len(world) == spawned + len(ids)
    assert np.array_equal(subscription.drain().values.x, np.arange(spawned + added))
    assert len(world.query().having(Marked)) == tagged
    assert world.targets(int(ids[0]), Knows) == ids[:related].tolist()


@isolated
def test_commands_and_entity_sets_stop_growing_when_memory_is_gone():
    world, members = World(), ReactiveEntitySet(Position)
    commands = world.commands()
    recorded = until_refused(lambda n: commands.spawn(Position(n)))
    commands.apply()
    assert len(world) == recorded
    assert until_refused(lambda n: members.register(n, Position(n))) == len(members)


@isolated
def test_a_full_table_takes_a_small_batch_without_room_to_double():
    world = World()
    world.spawn_batch(2_000_000, Position())
    with room_for(20 * MIB):
        world.spawn_batch(100_000, Position())
    assert len(world) == 2_100_000


@isolated
def test_a_program_that_has_run_out_can_look_around_and_clean_up():
    world = World()
    first = world.spawn(Position(7))
    with room_for(4 * MIB):
        with pytest.raises(MemoryError):
            while True:
                world.spawn(Position())
        assert world.get(first, Position).x == 7
        world.despawn(first)
        world.tick()
        assert world.spawn(Position()) in world


@isolated
def test_the_first_write_after_a_checkpoint_needs_no_more_memory():
    world = World()
    ids = world.spawn_batch(4_000_000, Position())
    position, checkpoint = world.get(int(ids[0]), Position), world.checkpoint()
    with room_for(MIB):
        position.x = 1.0
        world.despawn(int(ids[1]))
    assert (position.x, len(world)) == (1.0, len(ids) - 1)
    world.restore(checkpoint)
    assert (position.x, len(world)) == (0.0, len(ids))


@kernel
def lift(me: This, world: World) -> None:
    world.get(me, Position).y += 1


@pytest.mark.parametrize("is_observed", [False, True])
@isolated
def test_a_kernel_that_runs_out_keeps_and_reports_the_rows_that_it_ran(is_observed):
    world, heard = World(), [0]
    query = world.query(Position)
    query.run(lift, world)
    world.spawn_batch(2 * COUNT, Position())
    collector = world.collector(query, changed=Position)
    if is_observed:
        world.observe(OnSet, Position, lambda _: heard.append(heard.pop() + 1))
    counts = []
    for spare in (MIB // 2, 3 * MIB, 6 * MIB, 20 * MIB, 200 * MIB):
        collector.drain()
        heard[0], before = 0, query.to_dict()["Position.y"]
        try:
            with room_for(spare):
                query.run(lift, world)
        except MemoryError as error:
            assert isinstance(error, EcsError)
        lifted = query.entities()[query.to_dict()["Position.y"] != before]
        assert sorted(collector.drain().changed) == sorted(lifted)
        assert heard == [len(lifted) if is_observed else 0]
        counts.append(len(lifted))
    assert any(0 < count < 2 * COUNT for count in counts), counts
    assert counts[-1] == 2 * COUNT
