"""Plays one seed: a scene, and some runs of the interpreter in it."""

import contextlib
import sys
from random import Random

import numpy as np

from ecsreact import ChildOf, Event, kernel

from ..commands import leaves
from . import interpreter
from .interpreter import DRAW, FAIL, LOOK, OPERATIONS
from .scene import Scene, contents
from .schema import Badge, Body, Contact, Health

ROUNDS = 4
_NEVER_ISSUED = (0, -1, 2**31 + 5, 2**32 + 1, 2**53, 2**63 - 1, -(2**63))

# A kernel keeps its compiled loop, so these are copies that never get one.
_PLAIN = {
    interpreter.interpret: kernel(interpreter.interpret.__wrapped__),
    interpreter.diffuse: kernel(parallel=True)(interpreter.diffuse.__wrapped__),
}


class Called(Event): ...


def play(seed, is_compiled):
    """Yield a report after each run, and one after going back to the start."""
    random = Random(seed)
    scene = Scene(random)
    start = scene.world.checkpoint() if random.random() < 0.5 else None
    at_start = contents(scene.world)
    for _ in range(ROUNDS):
        yield Run(scene, is_compiled).report()
        if random.random() < 0.3:
            scene.populate(5)
    if start is not None:
        scene.world.restore(start)
        assert contents(scene.world) == at_start
        yield Run(scene, is_compiled).report()


class Run:
    def __init__(self, scene, is_compiled):
        self.scene, self.random, self.is_compiled = scene, scene.random, is_compiled
        self.log = np.zeros(200_000)
        self.is_in_callback = self.random.random() < 0.2
        self.has_queued_calls = self.is_in_callback and self.random.random() < 0.5
        self.ids = self.draw_ids()

    def draw_ids(self):
        """A few ids, so that instructions often meet at one entity."""
        random, living = self.random, list(self.scene.world)
        ids = random.choices(living or self.scene.known, k=random.choice([5, 9, 30]))
        if random.random() < 0.3:
            ids += [random.choice(self.scene.known), random.choice(_NEVER_ISSUED)]
        return np.array(ids)

    def draw_script(self):
        random = self.random
        groups = [group for group in OPERATIONS if group != FAIL and random.random() < 0.75]
        if self.has_queued_calls:
            # A plain kernel's spaces do not see the values that are queued.
            groups = [group for group in groups if group not in (LOOK, DRAW)]
        weights = [random.choice([1, 3, 10]) for _ in groups]
        carelessness = random.choice([0, 0, 0.02, 0.3])
        script = []
        for group in random.choices(
            [*groups, FAIL], [*weights, 0.02], k=random.choice([3, 50, 200])
        ):
            a, b = (random.randrange(random.choice([3, len(self.ids)])) for _ in range(2))
            op, n = random.randrange(OPERATIONS[group]), random.randrange(20)
            script.append([group, op, a, b, n, random.random() >= carelessness])
        return np.array(script, np.int64)

    def draw_rows(self):
        query = self.scene.query(Body).optional(Health)
        return self.random.choice(
            [
                query,
                query.shuffled(self.scene.generator),
                query.by_depth(ChildOf),
                query.among(self.ids.tolist()),
            ]
        )

    def queue_calls(self):
        """No despawn is among them: a plain kernel's assignments would overtake its cascade."""
        world, random = self.scene.world, self.random
        for entity in self.ids.tolist()[:6]:
            world.set(entity, random.choice([Body(heat=5), Health(7), Badge(4)]))
            for other in world.targets(entity, Contact)[:1] if entity in world else ():
                world.relate(other, Contact(6.0), entity)
            if random.random() < 0.2:
                world.remove(entity, Health)
        self.ids[-1] = world.spawn(Body())

    def run(self):
        scene, rows = self.scene, self.draw_rows()
        if self.has_queued_calls:
            self.queue_calls()
        if self.random.random() < 0.15 and not self.has_queued_calls:
            function, arguments = interpreter.diffuse, (scene.world, scene.plane, self.ids)
        else:
            places = scene.world, scene.plane, scene.board, scene.generator
            function = interpreter.interpret
            arguments = *places, self.draw_script(), np.zeros(1, np.int64), self.ids, self.log
        if self.is_compiled:
            rows.run(function, *arguments)
        else:
            with without_numba():
                rows.run(_PLAIN[function], *arguments)

    def run_in_callback(self):
        world = self.scene.world
        host = world.spawn()
        with world.observe(Called, None, lambda _: self.run()):
            world.trigger(host, Called())

    def report(self):
        errors = []
        try:
            self.run_in_callback() if self.is_in_callback else self.run()
        except Exception as error:
            errors = described(error)
        log = list(map(repr, self.log[1 : 1 + int(self.log[0])].tolist()))
        return {"errors": errors, "log": log, "ids": self.ids.tolist(), **self.scene.report()}


def described(error):
    """Return the class and the words of an error, and then of the kernel's own behind it."""
    # Where NumPy raises a built-in error, a compiled kernel raises the library's subclass of it.
    own = [(type(leaf).__name__.removeprefix("Ecs"), str(leaf)) for leaf in leaves(error)]
    return own + (described(error.__context__) if error.__context__ else [])


@contextlib.contextmanager
def without_numba():
    numba = sys.modules.get("numba")
    sys.modules["numba"] = None
    try:
        yield
    finally:
        del sys.modules["numba"]
        if numba is not None:
            sys.modules["numba"] = numba
