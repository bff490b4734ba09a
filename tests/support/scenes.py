"""Small scenes, and summaries of events, that the tests of relations and observers share."""

import signal
import threading
from itertools import pairwise

from components import Inventory
from ecsreact import (
    ChangeKind,
    ChildOf,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
    arrays,
)

VALUE_EVENTS = (OnAdd, OnSet, OnChanged, OnRemove)
EDGE_EVENTS = (OnRelationSet, OnRelationRemove)
MATCH_EVENTS = (OnEnter, OnExit)
LINKED = ChangeKind.RELATION_LINKED
UNLINKED = ChangeKind.RELATION_UNLINKED
# What `id_lists` gives when a collector has found nothing.
NOTHING = ([], [], [])


def summary(event):
    """Return `(event, entity)`, followed by the old and new value or target, or by the payload."""
    head = (event.event, event.entity)
    if event.event in VALUE_EVENTS:
        return (*head, event.old, event.value)
    if event.event in EDGE_EVENTS:
        return (*head, event.old_target, event.new_target)
    return head if event.event in MATCH_EVENTS else (*head, event.payload)


def arrival(entity, value):
    """Return the summaries that a new component gives."""
    return [(event, entity, None, value) for event in (OnAdd, OnSet, OnChanged)]


def replacement(entity, old, value):
    """Return the summaries that a different value gives."""
    return [(event, entity, old, value) for event in (OnSet, OnChanged)]


def spawn_many(world, count, *components):
    """Return new entities, each with a list of its own if it has an inventory."""
    parts = [_unshared(part, count) if type(part) is Inventory else part for part in components]
    return world.spawn_batch(count, *parts).tolist()


def _unshared(inventory, count):
    items = [list(inventory.items) for _ in range(count)]
    return arrays(Inventory, owner=inventory.owner, items=items)


def chain(world, length, *components, relation=ChildOf):
    """Return new entities, root first, each with an edge to the one before."""
    ids = spawn_many(world, length, *components)
    for parent, child in pairwise(ids):
        world.relate(child, relation, parent)
    return ids


def edge_changes(world, subscription):
    """Tick and drain, to a list of `(kind, source, target)`."""
    world.tick()
    return [(each.kind, each.entity, each.related) for each in subscription.drain()]


def raising(error):
    """Return a callback that raises `error`."""

    def callback(*_):
        raise error

    return callback


def press_ctrl_c_soon():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()


class Recorder:
    """A structural observer with every method. It notes `(name, *arguments)`."""

    def __init__(self, heard):
        self.heard = heard

    def __getattr__(self, name):
        return lambda *arguments: self.heard.append((name.removeprefix("on_"), *arguments))


def id_lists(found):
    """Return the entered, changed and exited ids of a `Collected`, each sorted."""
    return tuple(sorted(ids.tolist()) for ids in (found.entered, found.changed, found.exited))


def drained(collector):
    return id_lists(collector.drain())


def put(column, row, cell):
    """Write one cell and return the column. A column of ids holds 0 in place of `None`."""
    column[row] = 0 if cell is None and column.dtype != object else cell
    return column
