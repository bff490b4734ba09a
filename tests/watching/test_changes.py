"""`Change` and `Changes`: what a drain returns."""

import copy
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pytest

from components import OTHER_NATIVES, Frozen, Health, Label, Natives, Position, Sprite
from ecsreact import Change, ChangeKind, Changes

KINDS = [ChangeKind.COMPONENT_ADDED, ChangeKind.VALUE_CHANGED, ChangeKind.COMPONENT_REMOVED]


def life_of(world, first, second):
    """Return the changes of one entity that is added, changed and removed, a tick apart."""
    with world.subscribe(type(first)) as subscription:
        entity = world.spawn(first)
        world.tick()
        world.set(entity, second)
        world.tick()
        world.despawn(entity)
        world.tick()
        return subscription.drain()


@pytest.fixture
def changes(world):
    return life_of(world, Health(1, 10), Health(2, 10))


def test_change_kind_is_an_int_enum_of_nine():
    assert issubclass(ChangeKind, IntEnum)
    assert {kind.name for kind in ChangeKind} == {
        *("COMPONENT_ADDED", "VALUE_CHANGED", "COMPONENT_REMOVED", "TAG_ADDED", "TAG_REMOVED"),
        *("RELATION_LINKED", "RELATION_UNLINKED", "ENTITY_CREATED", "ENTITY_DESTROYED"),
    }


def test_a_change_describes_itself(world, changes):
    for tick, (change, kind) in enumerate(zip(changes, KINDS, strict=True)):
        assert isinstance(change, Change)
        assert change.kind is kind
        assert (change.type, change.type_index) == (Health, world.type_index(Health))
        assert (type(change.entity), change.tick, change.related) == (int, tick, None)


def test_tag_and_lifecycle_changes_have_blank_cells(world):
    tags, lifecycle = world.subscribe_tag(Frozen), world.subscribe_entity_lifecycle()
    world.spawn(Frozen)
    world.tick()
    [tagged], [created] = tags.drain(), lifecycle.drain()
    assert (tagged.type, world.type_of(tagged.type_index)) == (Frozen, Frozen)
    assert (created.type, created.type_index) == (None, None)
    for change in (tagged, created):
        assert (change.value, change.old, change.related) == (None, None, None)


def test_type_index_and_type_of_convert(world):
    kinds = [Position, Frozen, Sprite]
    assert [world.type_of(world.type_index(kind)) for kind in kinds] == kinds


@pytest.mark.parametrize("side", ["value", "old"])
def test_a_changes_values_are_read_only_and_point_to_get(world, changes, refused, side):
    value = getattr(changes[1], side)
    with refused(AttributeError, match=r"world\.get"):
        value.current = 5
    editable = copy.copy(value)
    editable.current = 5
    assert world.get(world.spawn(value), Health) == getattr(changes[1], side) != editable


def test_changes_is_a_sequence(changes):
    assert isinstance(changes, Changes)
    assert isinstance(changes, Sequence)
    assert (len(changes), bool(changes), bool(changes[:0])) == (3, True, False)
    assert changes[-1].kind is changes[np.int64(2)].kind is KINDS[2]
    assert [change.kind for change in reversed(changes)] == KINDS[::-1]
    for index in (3, -4, 2**70):
        with pytest.raises(IndexError):
            changes[index]


@pytest.mark.parametrize("part", [np.s_[1:], np.s_[::-1], np.s_[::2], np.s_[5:]], ids=str)
def test_a_slice_is_changes_too(changes, part):
    assert [change.kind for change in changes[part]] == KINDS[part]
    assert changes[part].old.current.tolist() == [0, 1, 2][part]


def test_the_arrays_are_read_only_with_zero_in_blank_cells(changes):
    expected = {
        "entity": (changes.entities, [changes[0].entity] * 3),
        "kind": (changes.kinds, KINDS),
        "tick": (changes.ticks, [0, 1, 2]),
        "related": (changes.related, [0, 0, 0]),
        "value.current": (changes.values.current, [1, 2, 0]),
        "value.maximum": (changes.values.maximum, [10, 10, 0]),
        "old.current": (changes.old.current, [0, 1, 2]),
        "old.maximum": (changes.old.maximum, [0, 10, 10]),
    }
    flat = changes.to_dict()
    assert list(flat) == list(expected)
    for name, (column, cells) in expected.items():
        assert column.tolist() == flat[name].tolist() == cells
        assert column.dtype == (np.uint8 if name == "kind" else np.int64)
        assert not column.flags.writeable


@pytest.mark.parametrize(
    ("first", "second", "name", "cells"),
    [
        (Label("a"), Label("b"), "text", ["a", "b"]),
        (Sprite("a"), Sprite("b"), "object", [Sprite("a"), Sprite("b")]),
    ],
)
def test_blank_object_cells_are_none(world, first, second, name, cells):
    changes = life_of(world, first, second)
    assert getattr(changes.values, name).tolist() == [*cells, None]
    assert getattr(changes.old, name).tolist() == [None, *cells]


def test_the_arrays_hold_every_native_type(world):
    values = life_of(world, Natives(), Natives(**OTHER_NATIVES)).values.to_dict()
    assert {name: column[1].item() for name, column in values.items()} == OTHER_NATIVES


def test_of_selects_kinds_in_order(changes):
    assert changes.of(KINDS[2], KINDS[0]).ticks.tolist() == [0, 2]
    assert [change.value for change in changes.of(*KINDS[1:]).of(KINDS[1])] == [Health(2, 10)]
    assert len(changes.of(ChangeKind.TAG_ADDED)) == 0


def test_an_empty_drain_still_has_its_columns(world):
    flat = world.subscribe(Position).drain().to_dict()
    assert (flat["value.x"].dtype, flat["old.y"].shape) == (np.float64, (0,))
    assert list(world.subscribe(Frozen).drain().to_dict()) == ["entity", "kind", "tick", "related"]
