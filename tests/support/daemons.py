"""A program that ends while a daemon thread is inside the call that its argument names.

Late in the exit it uses the world and the set that the thread was given, and prints what happened.
"""

import gc
import io
import math
import os
import sys
import threading
import time
import types

from components import Box, Health, Position
from ecsreact import (
    CodecRegistry,
    DeltaStream,
    EcsError,
    Journal,
    OnChanged,
    ReactiveEntitySet,
    Replica,
    World,
    kernel,
)

CALLS = {}
is_inside = threading.Event()


def call(function):
    """Register a function for the daemon thread to be in. It takes a world, an entity and a set."""
    CALLS[function.__name__] = function
    return function


def linger(*_):
    """Keep asking for the GIL, which is where CPython ends a thread."""
    is_inside.set()
    while True:
        time.sleep(0.001)


class Slow:
    __float__ = __index__ = __copy__ = __deepcopy__ = __eq__ = __repr__ = __iter__ = linger


class SlowToFree:
    __del__ = linger


def codecs_with(encode=lambda box: 0, decode=lambda _: Box()):
    codecs = CodecRegistry(Position)
    codecs.register(Box, encode=encode, decode=decode)
    return codecs


@call
def callback(world, entity, _):
    world.observe(OnChanged, Position, linger)
    world.get(entity, Position).x = 1


@call
def callback_on_a_new_stack(world, entity, _):
    def descend(event):
        if event.value.x == 60:
            linger()
        other = World()
        other.observe(OnChanged, Position, descend)
        other.spawn(Position(event.value.x + 1))

    world.observe(OnChanged, Position, descend)
    world.get(entity, Position).x = 1


@call
def callback_of_a_set(_world, _entity, healths):
    healths.on_item_added.connect(linger)
    healths[1] = Health()


@call
def system(world, *_):
    world.add_system(lambda world, time: linger())
    world.step(1.0)


@call
def compiled_kernel(world, *_):
    @kernel
    def wander(position: Position, rounds: int) -> None:
        for _ in range(rounds):
            position.x = math.cos(position.x)

    query = world.query(Position)
    query.run(wander, 1)
    is_inside.set()
    while True:
        query.run(wander, 500_000)


@call
def save(world, entity, _):
    world.add(entity, Box())
    world.save(io.BytesIO(), codecs_with(encode=linger))


@call
def load(world, entity, _):
    world.add(entity, Box())
    file = io.BytesIO()
    world.save(file, codecs_with())
    World.load(io.BytesIO(file.getvalue()), codecs_with(decode=linger))


@call
def checkpoint(world, *_):
    world.resources[Slow] = Slow()
    world.checkpoint(Slow)


@call
def restore(world, entity, _):
    past = world.checkpoint()
    world.set(entity, Position(1))
    world.observe(OnChanged, Position, linger)
    world.restore(past)


@call
def journal(world, entity, _):
    path = f"{sys.argv[2]}/journal.db"
    with Journal(world, path, codecs_with(encode=linger)):
        world.tick()
        world.add(entity, Box())
        world.tick()


@call
def stream(world, entity, _):
    deltas = DeltaStream(world, codecs_with(encode=linger))
    world.add(entity, Box())
    world.tick()
    deltas.drain()


@call
def replica(world, *_):
    source = World()
    deltas = DeltaStream(source, codecs_with())
    source.spawn(Position())
    source.tick()
    world.observe(OnChanged, Position, linger)
    Replica(world, codecs_with()).apply(deltas.drain())


@call
def key_of_an_index(world, *_):
    len(world.index(Position, key=linger))


@call
def clone(world, *_):
    world.clone(world.spawn(Box(Slow())))


@call
def conversion(world, entity, _):
    world.get(entity, Position).x = Slow()


@call
def comparison(*_):
    assert Box(Slow()) == Box(0)


@call
def finalizer(world, *_):
    world.despawn(world.spawn(Box(SlowToFree())))


@call
def collection(world, *_):
    query = world.query(Position)
    cycle = SlowToFree()
    cycle.itself = cycle
    del cycle
    gc.set_threshold(1)
    kept = []
    while True:
        kept.append(iter(query))


@call
def waiting_drain(world, *_):
    changes = world.subscribe(Health)
    is_inside.set()
    changes.drain(timeout=1000)


@call
def wait_at_the_gate(world, entity, _):
    threading.Thread(target=callback, args=(world, entity, None), daemon=True).start()
    is_inside.wait()
    len(world)


class LastWords:
    """Is freed once the other threads are stopped, when globals may be gone too."""

    def __init__(self, **uses):
        self.uses = uses

    def __del__(self, sleep=time.sleep, write=os.write, refusal=EcsError):
        sleep(0.1)  # Long enough for each daemon thread to ask for the GIL.
        for name, use in self.uses.items():
            try:
                use()
                write(1, f"{name}: works\n".encode())
            except refusal as error:
                write(1, f"{name}: {error}\n".encode())


def main():
    world = World()
    healths = ReactiveEntitySet(Health)
    arguments = (world, world.spawn(Position()), healths)
    other = World()
    dead = other.get(other.spawn(Position()), Position)
    other.clear()
    # Nothing but `sys.modules` holds this module, so a thread's frames cannot keep it alive.
    sys.modules["last"] = types.ModuleType("last")
    sys.modules["last"].words = LastWords(
        world=world.__len__, set=healths.__len__, handle=lambda: dead.x
    )
    threading.stack_size(128 * 1024 if sys.argv[1] == "callback_on_a_new_stack" else 0)
    threading.Thread(target=CALLS[sys.argv[1]], args=arguments, daemon=True).start()
    assert is_inside.wait(50)
    time.sleep(0.01)


if __name__ == "__main__":
    main()
