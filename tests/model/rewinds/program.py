"""Random moves, checkpoints and restores, with the two comparisons."""

import random
from functools import partial

from .scene import Scene


def only(numbers, reports):
    return {number: report for number, report in (reports or {}).items() if number in numbers}


def look(scene):
    """What any checkpoint does to a world: it looks for edits inside deep types."""
    scene.world.checkpoint()


class Program:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        density = dice.choice([0.2, 0.5, 1])
        kept = {number for number in range(100) if dice.random() < density}
        self.new_scene = partial(Scene, kept, observes=dice.random() < 0.5)
        self.scene, self.twin = self.new_scene(), self.new_scene()
        roles = dice.choice([["named"], ["named", "unnamed"], ["named", "unnamed", "fickle"]])
        role_of = {number: dice.choice(roles) for number in self.scene.watchers}
        self.named, self.unnamed, self.fickle = (
            {number for number in role_of if role_of[number] == role}
            for role in ("named", "unnamed", "fickle")
        )
        """Only some checkpoints name the fickle, which are there to disturb the others."""
        self.timeline = []
        """The moves that no restore has undone, each with what the named watchers reported."""
        self.checkpoints = []

    def run(self, count):
        moves = [self.change] * 12 + [self.step, self.read, self.checkpoint] * 2 + [self.restore]
        self.checkpoint()
        for _ in range(count):
            self.dice.choice(moves)()
        self.finish_the_timeline()

    def make(self, move):
        reports = move(self.scene)
        assert only(self.unnamed, reports) == only(self.unnamed, move(self.twin))
        self.timeline.append((move, only(self.named, reports)))

    def change(self):
        self.make(partial(Scene.change, seed=self.dice.getrandbits(32)))

    def step(self):
        self.make(Scene.step)

    def read(self, share=0.3):
        self.make(partial(Scene.read, seed=self.dice.getrandbits(32), share=share))

    def checkpoint(self):
        numbers = [*self.named, *(each for each in self.fickle if self.dice.random() < 0.5)]
        ours = self.scene.world.checkpoint(watchers=[self.scene.watchers[n][0] for n in numbers])
        self.timeline.append((look, {}))
        self.checkpoints.append((ours, self.twin.world.checkpoint(), list(self.timeline)))

    def restore(self):
        if self.dice.random() < 0.5:
            self.finish_the_timeline()
        recent = self.checkpoints[-3:] if self.dice.random() < 0.8 else self.checkpoints
        ours, theirs, timeline = self.dice.choice(recent)
        self.scene.world.restore(ours)
        self.twin.world.restore(theirs)
        self.timeline = list(timeline)

    def finish_the_timeline(self):
        """Hear all that waits, and compare with a world that has never gone back."""
        self.step()
        self.read(share=1)
        straight = self.new_scene()
        for move, reports in self.timeline:
            assert reports == only(self.named, move(straight))
