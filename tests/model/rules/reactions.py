"""Steps whose outcome is not predicted: the model is the world, read back."""

import contextlib
import sys

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from ecsreact import (
    ComponentExistsError,
    MissingComponentError,
    OnChanged,
    ReactionLimitError,
    RelationError,
    World,
)

from ..commands import leaves
from ..mirrors import SubscriptionMirror
from ..reactions import Call, PlannedError, PlannedInterrupt, Stage, outer_calls, scripts, topics
from ..readback import read_back
from ..schema import FOLLOWED, HIDING, Position
from ..strategies import choices, followed_types
from .checkpoints import CheckpointRules
from .contacts import ContactRules
from .followers import FollowerRules
from .mirrors import MirrorRules
from .watchers import WatcherRules

# A queued call is checked when it is applied, and the world may have moved on by then.
_REFUSALS = ComponentExistsError, MissingComponentError, RelationError, ReactionLimitError


class ReactionRules(CheckpointRules, FollowerRules, MirrorRules, ContactRules, WatcherRules):
    predicted = False

    def __init__(self):
        super().__init__()
        self.world = World(reaction_limit=150)
        self.model = read_back(self.world)
        self.subscriptions = [SubscriptionMirror(self.world, cls, {}) for cls in FOLLOWED]
        self.stage = Stage(self.world, self.mirrors, self.subscriptions, self.maybe_touched)

    @contextlib.contextmanager
    def step(self):
        """Run one outermost call, read the world back, and check that no error was lost."""
        errors = []
        self.stage.start_step()
        try:
            yield
        except* (PlannedError, PlannedInterrupt, *_REFUSALS) as group:
            errors += leaves(group)
        self.model = read_back(self.world)
        raised = self.stage.raised
        if interrupts := [error for error in raised if isinstance(error, PlannedInterrupt)]:
            assert errors == interrupts == raised[-1:]
            for mirror in self.mirrors:
                mirror.catch_up(self.model)
        else:
            planned = [error for error in errors if isinstance(error, PlannedError)]
            assert sorted(planned, key=id) == sorted(raised, key=id)
        assert sum(isinstance(error, ReactionLimitError) for error in errors) <= 1
        self.mirrors_kept_by_observers_equal_the_world()

    @initialize(
        salts=st.lists(choices, min_size=8, max_size=8),
        reactors=st.lists(st.tuples(topics, scripts), min_size=4, max_size=10),
    )
    def set_the_stage(self, salts, reactors):
        self.call([Call("spawn_batch", None, 3), Call("spawn_batch", None, 7)])
        self.call([Call("relate", at, salt) for at, salt in enumerate(salts)])
        for topic, script in reactors:
            self.open_a_reactor(topic, script, False)

    @rule(topic=topics, script=scripts, existing=st.booleans())
    def open_a_reactor(self, topic, script, existing):
        with self.step():
            self.stage.open_reactor(topic, script, existing)

    @rule(calls=st.lists(outer_calls, min_size=2, max_size=8))
    def call(self, calls):
        for call in calls:
            with self.step():
                self.stage.make(call)

    @rule(calls=st.lists(outer_calls, min_size=1, max_size=4))
    def call_and_publish(self, calls):
        self.call(calls)
        self.world.tick()
        self.model = read_back(self.world)
        for each in self.subscriptions:
            each.drain()
            assert each.mirror == self.model.keyed(each.cls)
        for follower in filter(None, [self.journal, *self.replicas]):
            follower.model = self.model
            follower.ticked(self.model.current_tick - 1)
        for replica in self.replicas:
            replica.check()

    @rule(cls=followed_types, coalesce=st.booleans())
    def subscribe(self, cls, coalesce):
        options = {"existing": True, "coalesce": coalesce}
        self.subscriptions.append(SubscriptionMirror(self.world, cls, options))

    @rule()
    def react_without_end(self):
        def flip(event):
            self.world.set(event.entity, Position(x=float(event.value.x != 1)))

        everyone = self.world.query(Position).including(*HIDING)
        with self.world.observe(OnChanged, everyone, flip), self.step():
            self.world.spawn(Position())

    def do_change(self, data):
        self.call(data.draw(st.lists(outer_calls, min_size=1, max_size=4)))

    def do_restore(self, checkpoint, past, survivors):
        with self.step():
            self.world.restore(checkpoint)

    def teardown(self):
        with self.exits:
            if sys.exception() is None:
                self.call_and_publish([])
            super().teardown()
