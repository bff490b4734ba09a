"""Saves and checkpoints. None is dropped by a restore, so some are of abandoned branches."""

import dataclasses

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from ..copies import Moment, make_codecs, reloaded
from ..strategies import choices, pick

with_checkpoints = precondition(lambda self: self.checkpoints)


@dataclasses.dataclass(frozen=True)
class Kept:
    checkpoint: object
    moment: Moment
    lives: dict


class CheckpointRules(RuleBasedStateMachine):
    """A machine gives `do_restore(checkpoint, past, survivors)` and `do_change(data)`."""

    def __init__(self):
        self.codecs = make_codecs()
        self.checkpoints = []
        self.lives = {}
        """A token for each entity, since two branches give one id to different entities."""
        super().__init__()

    def moment(self):
        return Moment(self.world, self.model, self.codecs)

    @rule()
    def save_and_load(self):
        loaded = reloaded(self.world, self.codecs)
        assert loaded.current_tick == self.model.current_tick
        moment = self.moment()
        moment.check(loaded, loaded)
        self.replay(moment)

    @rule()
    def take_a_checkpoint(self):
        self.lives = {each: self.lives.get(each) or object() for each in self.model.entities}
        self.checkpoints.append(Kept(self.world.checkpoint(), self.moment(), self.lives))

    @with_checkpoints
    @rule(choice=choices, replay=st.booleans())
    def restore(self, choice, replay):
        kept = pick(self.checkpoints, choice)
        alive = self.model.entities.keys() & kept.lives.keys()
        survivors = {each for each in alive if self.lives.get(each) is kept.lives[each]}
        self.do_restore(kept.checkpoint, kept.moment.model, survivors)
        self.lives = kept.lives
        for collector in self.collectors:
            collector.restored(survivors)
        kept.moment.check(self.world, reloaded(self.world, self.codecs))
        if replay:
            self.replay(kept.moment)

    @rule(data=st.data(), returns=st.booleans())
    def branch(self, data, returns):
        """Make two futures of one past, and perhaps go from the second straight to the first."""
        fork = len(self.checkpoints)
        self.take_a_checkpoint()
        self.do_change(data)
        self.take_a_checkpoint()
        self.restore(fork, replay=False)
        if returns:
            self.do_change(data)
            self.restore(fork + 1, replay=False)

    def replay(self, moment):
        """Check that the world itself has the moment's future, where that can be predicted."""
