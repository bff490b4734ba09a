"""Many spawns, clones and despawns of a kernel leave a world just as the single calls do."""

import gc
import weakref

import numpy as np
import pytest

from components import Box, Burning, Frozen, Health, Natives, Position, Targeting
from ecsreact import OnRemove, Tag, This, World, col, kernel
from scenes import drained

SPAWN, SPAWN_IN_ANOTHER_ORDER, CLONE, CLONE_BURNING, DESPAWN, DESPAWN_NEWBORN, TAG = range(7)
# So many that not all their tables can be behind at once.
MARKS = [type(f"Mark{number}", (Tag,), {}) for number in range(20)]


class Actor(Tag): ...


@kernel
def churn(me: This, world: World, script: np.ndarray, born: np.ndarray) -> None:
    count = 0
    for line in range(len(script)):
        do, entity = script[line]
        if do == SPAWN:
            born[count] = world.spawn(Position(line), Natives(int8=line % 100, single=line))
        elif do == SPAWN_IN_ANOTHER_ORDER:
            born[count] = world.spawn(Natives(uint16=line, flag=True), Position(-line))
        elif do == CLONE and entity in world:
            born[count] = world.clone(entity)
        elif do == CLONE_BURNING and entity in world:
            born[count] = world.clone(entity, Burning, Position(line))
        else:
            if do == DESPAWN:
                world.despawn(entity)
            elif do == DESPAWN_NEWBORN and count:
                world.despawn(born[line % count])
            elif do == TAG:
                world.add(entity, Frozen)
                world.remove(entity, Burning)
            continue
        count += 1


def run_as_commands(world, script):
    """Make the calls of `churn` one by one, with a `spawn` for each `clone`."""
    born, dead = [], set()
    with world.commands() as commands:
        for line, (do, entity) in enumerate(script.tolist()):
            if do == SPAWN:
                born.append(commands.spawn(Position(line), Natives(int8=line % 100, single=line)))
            elif do == SPAWN_IN_ANOTHER_ORDER:
                born.append(commands.spawn(Natives(uint16=line, flag=True), Position(-line)))
            elif do in (CLONE, CLONE_BURNING) and entity not in dead:
                parts = parts_of(world, entity)
                if do == CLONE_BURNING:
                    parts |= {Burning: Burning, Position: Position(line)}
                born.append(commands.spawn(*parts.values()))
            elif do == DESPAWN:
                commands.despawn(entity)
                dead.add(entity)
            elif do == DESPAWN_NEWBORN and born:
                commands.despawn(born[line % len(born)])
            elif do == TAG:
                commands.add(entity, Frozen)
                commands.remove(entity, Burning)


def run_as_kernel(world, script):
    world.query().having(Actor).run(churn, world, script, np.zeros(len(script), np.int64))


def parts_of(world, entity):
    kinds = world.types_of(entity)
    return {kind: kind if issubclass(kind, Tag) else world.get(entity, kind) for kind in kinds}


def rows_of(world):
    return [(entity, sorted(map(repr, parts_of(world, entity).values()))) for entity in world]


def history(run, seed):
    """Run random scripts on a watched world, and return all that can be seen after each."""
    rng = np.random.default_rng(seed)
    world = World()
    actor = world.spawn(Actor)
    extras = [[], [Health(1)], [Box("text")], *([mark] for mark in MARKS)]
    extras = extras[: rng.choice([1, 3, len(extras)])]
    for number in range(rng.choice([3, 200])):
        world.spawn(Position(number), Natives(whole=number), *extras[number % len(extras)])
    collector = world.collector(world.query(Position), changed=Position)
    index = world.index(col(Position).x)
    lives = world.subscribe_entity_lifecycle()
    healths = world.subscribe(Health)
    heard = []
    for kind in (MARKS[0], Burning)[: seed % 3]:
        world.observe(OnRemove, kind, lambda event: heard.append((event.entity, len(world))))
    seen = []
    for _ in range(6):
        ids = [entity for entity in world if entity != actor] or [world.spawn(Position())]
        for entity in rng.choice(ids, 3).tolist():
            world.get(entity, Position).y += 1
            world.relate(actor, Targeting, entity)
        count = rng.choice([5, 150])
        calls = rng.choice(7, count, p=rng.dirichlet([1, 1, 1, 1, 3, 1, 0.5]))
        script = np.column_stack([calls, rng.choice(ids, count)])
        checkpoint, before = world.checkpoint(), rows_of(world)
        run(world, script)
        world.tick()
        changes = [repr(change) for watcher in (lives, healths) for change in watcher.drain()]
        keys = {name: cells.tolist() for name, cells in index.to_dict().items()}
        seen.append((rows_of(world), drained(collector), changes, keys, list(heard)))
        if rng.random() < 0.2:
            world.restore(checkpoint)
            assert rows_of(world) == before
    return seen


@pytest.mark.parametrize("seed", range(30))
def test_rows_ids_and_reports_are_those_of_the_single_calls(seed):
    assert history(run_as_kernel, seed) == history(run_as_commands, seed)


def test_a_row_loop_around_the_kernel_visits_those_that_remain(world):
    world.spawn(Actor)
    ids = world.spawn_batch(2000, Position()).tolist()
    script = np.array([(do, entity) for entity in ids[1::2] for do in (CLONE, DESPAWN)])
    visited = []
    for entity, _ in world.query(Position):
        if not visited:
            run_as_kernel(world, script)
        visited.append(entity)
    assert visited == ids[::2]


def test_a_despawn_releases_objects_and_closes_observers(world):
    class Thing: ...

    world.spawn(Actor)
    doomed, spared = world.spawn(Box(Thing())), world.spawn(Box(Thing()))
    things = [weakref.ref(world.get(entity, Box).content) for entity in (doomed, spared)]
    callback = lambda _: None  # noqa: E731
    watched = weakref.ref(callback)
    world.observe(OnRemove, Health, callback, entity=doomed)
    del callback
    run_as_kernel(world, np.array([(DESPAWN, doomed)]))
    gc.collect()
    assert [thing() for thing in things] == [None, world.get(spared, Box).content]
    assert watched() is None
