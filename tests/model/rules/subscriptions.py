"""Ticks, and subscriptions that come, go, and are drained at once or much later."""

import sys

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from ecsreact import ClosedError, SubscriptionOverflowError

from ..schema import FOLLOWED, Alive
from ..strategies import choices, followed_types, pick, spreads, subscription_options
from ..subscriptions import Follower, Tracking
from .base import Base

with_followers = precondition(lambda self: self.followers)


class SubscriptionRules(Base):
    def __init__(self):
        super().__init__()
        self.trackings = {}
        self.followers = []
        self.prompt = []
        self.tracks_everything = False

    # Some types stay unwatched, so that tracking also starts and stops in mid-run.
    @initialize(unwatched=st.sets(followed_types, max_size=4), data=st.data())
    def subscribe_to_most_types(self, unwatched, data):
        for cls in FOLLOWED:
            if cls not in unwatched:
                self.prompt.append(self._follow(cls, {}))
                self._follow(cls, data.draw(subscription_options(cls)))

    @rule(cls=followed_types, prompt=st.booleans(), data=st.data())
    def subscribe(self, cls, prompt, data):
        follower = self._follow(cls, data.draw(subscription_options(cls)))
        if prompt:
            self.prompt.append(follower)

    @with_followers
    @rule(choice=choices, whole_type=st.booleans())
    def close(self, choice, whole_type):
        chosen = pick(self.followers, choice)
        for follower in list(chosen.tracking.followers) if whole_type else [chosen]:
            follower.subscription.close()
            self._forget(follower)

    @rule()
    def tick(self):
        self.world.tick()
        self.model.tick()
        for follower in [follower for follower in self.followers if follower.overflowed]:
            with pytest.raises(SubscriptionOverflowError):
                follower.subscription.drain()
            self._forget(follower)

    @rule()
    def tick_and_drain_everything(self):
        self.tick()
        for follower in self.followers:
            follower.drain()

    @rule(frames=st.lists(st.tuples(spreads, choices), min_size=1, max_size=3))
    def write_and_tick(self, frames):
        for how, salt in frames:
            self.do_scribble(how, salt)
            self.tick()

    @with_followers
    @rule(choice=choices)
    def drain(self, choice):
        pick(self.followers, choice).drain()

    @rule()
    def read_the_stats(self):
        stats = self.world.stats()
        assert stats["entities"] == len(self.model.entities)
        subscribed = self.trackings.keys() - {Alive}
        assert subscribed <= set(stats["tracked_types"]) <= subscribed | self.watched_types()
        in_streams = stats["undrained_changes"] - sum(len(each.owed) for each in self.followers)
        assert in_streams >= 0 if self.replicas else in_streams == 0

    @invariant()
    def mirrors_equal_the_world_as_of_the_last_tick(self):
        for follower in self.prompt:
            if follower.owed:
                follower.drain()
            else:
                assert len(follower.subscription.drain()) == 0

    def teardown(self):
        # A last tick reports every write of the run. After a failure it would only hide the cause.
        if sys.exception() is None:
            self.tick_and_drain_everything()
        super().teardown()

    def track_everything(self):
        """Note a journal or a stream, which subscribes to every type for the rest of the run."""
        self.tracks_everything = True
        for cls in FOLLOWED:
            self._tracking(cls)

    def _tracking(self, cls):
        if cls not in self.trackings:
            self.trackings[cls] = Tracking(self.model, cls)
            self.model.listeners.append(self.trackings[cls])
        return self.trackings[cls]

    def _follow(self, cls, options):
        follower = Follower(self.world, self._tracking(cls), options)
        follower.tracking.followers.append(follower)
        self.followers.append(follower)
        return follower

    def _forget(self, follower):
        with pytest.raises(ClosedError):
            follower.subscription.drain()
        for group in (self.followers, self.prompt, follower.tracking.followers):
            if follower in group:
                group.remove(follower)
        if not (follower.tracking.followers or self.tracks_everything):
            self.model.listeners.remove(self.trackings.pop(follower.cls))
