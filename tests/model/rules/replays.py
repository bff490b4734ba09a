"""The same state has the same future, however it was reached and whatever else is watching."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from ..copies import reloaded
from ..replays import Player, observe_nothing
from ..strategies import choices


class ReplayRules(RuleBasedStateMachine):
    """It plays on copies of the machine's world, which the model therefore need not follow."""

    @rule(seed=choices, observes=st.booleans())
    def replay_in_full(self, seed, observes):
        world = reloaded(self.world, self.codecs)
        player = Player(world, observes=observes)
        player.play(seed + 1)
        checkpoint, loaded = world.checkpoint(), reloaded(world, self.codecs)
        first = player.play(seed)
        player.play(seed + 2)
        world.restore(checkpoint)
        assert player.play(seed) == first
        observe_nothing(loaded)
        assert Player(loaded, observes=observes).play(seed) == first

        checkpoint = player.checkpoint_with_changes_waiting(seed + 3)
        first = player.play(seed, with_waiting=True)
        world.restore(checkpoint)
        assert player.play(seed, with_waiting=True) == first
