"""Checks that a replica's watchers hear just what differs when it reconnects."""

import contextlib
import dataclasses

from ecsreact import (
    Abstract,
    Disabled,
    OnAdd,
    OnChanged,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
    Relation,
    Tag,
)


def _observers(world, cls):
    """The events that concern a type, and the query for them."""
    everything = world.query().including(Disabled, Abstract)
    if issubclass(cls, Relation):
        values = [OnChanged] if dataclasses.is_dataclass(cls) else []
        return [OnRelationSet, OnRelationRemove, *values], everything.related(cls)
    values = [] if issubclass(cls, Tag) else [OnSet, OnChanged]
    return [OnAdd, OnRemove, *values], everything.having(cls)


@contextlib.contextmanager
def hearing_only_differences(world, types, state):
    """`state()` gives a key for each `(type, entity)` and each `(relation, (source, target))`."""
    observed = set()

    def note(event):
        cls = event.user_data
        if issubclass(cls, Relation):
            targets = {event.old_target, event.new_target} - {None}
            observed.update((cls, (event.entity, target)) for target in targets)
        else:
            observed.add((cls, event.entity))

    world.tick()
    before = state()
    with contextlib.ExitStack() as watchers:
        subscriptions = [watchers.enter_context(world.subscribe(cls)) for cls in types]
        for cls in types:
            events, query = _observers(world, cls)
            for event in events:
                watchers.enter_context(world.observe(event, query, note, user_data=cls))
        yield
        world.tick()
        reported = [
            (each.type, each.entity if each.related is None else (each.entity, each.related))
            for subscription in subscriptions
            for each in subscription.drain()
        ]
    after = state()
    differing = {subject for subject in before | after if before.get(subject) != after.get(subject)}
    assert observed == set(reported) == differing
    assert len(reported) == len(differing)
