"""`ReactiveEntitySet`: a sparse set with callbacks and no world."""

from collections.abc import MutableMapping

import numpy as np
import pytest

from components import (
    OTHER_NATIVES,
    SORTS,
    VALUE_SORTS,
    Frozen,
    Health,
    Natives,
    Position,
    cells_of,
)
from ecsreact import ClosedError, EcsError, ReactionLimitError, ReactiveEntitySet
from probes import add_through
from scenes import put, raising


@pytest.fixture
def items():
    """Ids 1 to 4, each with that much health."""
    items = ReactiveEntitySet(Health)
    items.update({key: Health(key) for key in range(1, 5)})
    return items


def listen(items):
    heard = []
    items.on_item_added.connect(lambda key: heard.append(("added", key)))
    items.on_item_removed.connect(lambda key: heard.append(("removed", key)))
    items.on_data_changed.connect(lambda key, value: heard.append(("changed", key, value)))
    return heard


def test_removal_swaps_the_last_into_the_gap(items):
    items.unregister(2)
    assert items.ids.tolist() == items.data.current.tolist() == list(items) == [1, 4, 3]
    assert isinstance(items, MutableMapping)
    assert items == {key: Health(key) for key in (1, 3, 4)}


@pytest.mark.parametrize("in_block", [False, True])
def test_every_sort_is_added_changed_and_removed(sort, in_block):
    first, second = sort
    items, watched = ReactiveEntitySet(type(first)), []
    heard = listen(items)
    items.watch(7, lambda value, old: watched.append((value, old)))
    items.register(7, first)
    items[8] = first
    if in_block:
        with items.columns() as (_, columns):
            for name, cell in cells_of(second).items():
                put(getattr(columns, name), 0, cell)
    else:
        items[7] = second
    assert (items.pop(7), items.popitem(), len(items)) == (second, (8, first), 0)
    assert heard[:3] == [("added", 7), ("added", 8), ("changed", 7, second)]
    assert (heard[3:], watched) == ([("removed", 7), ("removed", 8)], [(second, first)])


@pytest.mark.parametrize(("name", "value"), OTHER_NATIVES.items())
def test_a_field_assignment_is_heard_if_it_differs(name, value):
    items = ReactiveEntitySet(Natives)
    items[1] = Natives()
    heard = listen(items)
    for _ in range(2):
        setattr(items[1], name, value)
    assert heard == [("changed", 1, Natives(**{name: value}))]


@pytest.mark.parametrize("name", SORTS)
def test_assigning_the_same_again_is_a_change_only_for_objects(name):
    value = SORTS[name][0]
    items = ReactiveEntitySet(type(value))
    items[1] = value
    heard = listen(items)
    items[1] = value
    assert heard == ([] if name in VALUE_SORTS else [("changed", 1, value)])


def test_ids_span_64_bits(items):
    keys = [0, -1, -(2**63), 2**63 - 1, np.int64(2**40)]
    items.update(dict.fromkeys(keys, Health()))
    assert items.ids.tolist()[4:] == keys
    assert not any(key in items for key in (2**64 - 1, 2**63, "1", None, True))


def test_a_handle_follows_its_id_and_dies_with_it(items):
    last, gone = items[4], items[1]
    popped = items.pop(1)
    last.current -= 10
    assert (items[4], popped) == (Health(-6), Health(1))
    with pytest.raises(KeyError):
        gone.current = 5


def test_removal_in_a_loop_is_safe(items):
    visited = []
    for key, health in items.items():
        visited.append(health.current)
        items.unregister(key)
        items.unregister(3)
    assert (visited, len(items)) == ([1, 2, 4], 0)


def test_clear_reports_each_removal(items):
    heard = listen(items)
    items.clear()
    assert sorted(heard) == [("removed", key) for key in range(1, 5)]


def test_the_arrays_are_read_only_copies(items):
    for array in (items.ids, items.data.current):
        assert not array.flags.writeable
        add_through(array, [0], 50)
    assert dict(items) == {key: Health(key) for key in range(1, 5)}


def test_a_block_writes_what_differs_and_skips_removed_ids(items):
    with items.columns() as (ids, health):
        health.current[ids != 3] += 10
        items.unregister(1)
        items[3].current = 33
        assert items[2].current == 2
    assert {key: value.current for key, value in items.items()} == {2: 12, 3: 33, 4: 14}
    with pytest.raises(ClosedError):
        health.current = 0


def test_an_exception_or_a_bad_cell_discards_a_block():
    items = ReactiveEntitySet(Natives)
    items[1] = Natives()
    with pytest.raises(OSError, match="stop"), items.columns() as (_, natives):
        natives.whole = 5
        raise OSError("stop")
    with pytest.raises(ValueError, match="team"), items.columns() as (_, natives):
        natives.whole = 5
        natives.team[0] = 3
    assert items[1] == Natives()


def test_a_watch_outlives_its_id_and_ends_when_closed(items):
    seen = []
    watch = items.watch(1, lambda value, old: seen.append((value.current, old.current)))
    del items[1]
    items[1] = Health(5)
    items[1].current = items[2].current = 6
    watch.close()
    watch.close()
    items[1].current = 7
    assert seen == [(6, 5)]


def test_callbacks_run_after_the_change_and_their_notices_follow_in_order(items):
    def replace(key):
        items[key + 10] = Health(len(items))
        items[2].current = 0

    items.on_item_removed.connect(replace)
    heard = listen(items)
    items.unregister(1)
    assert heard == [("removed", 1), ("added", 11), ("changed", 2, Health(0))]
    assert items[11] == Health(3)


@pytest.mark.parametrize(("count", "error"), [(1, OSError), (2, ExceptionGroup)])
def test_failing_callbacks_stop_neither_the_change_nor_the_others(items, count, error):
    for _ in range(count):
        items.on_item_added.connect(raising(OSError()))
    heard = listen(items)
    with pytest.raises(error):
        items[9] = Health()
    assert (9 in items, heard) == (True, [("added", 9)])


def test_an_interrupt_completes_the_change_and_skips_the_other_callbacks(items):
    items.on_item_added.connect(raising(KeyboardInterrupt()))
    heard = listen(items)
    with pytest.raises(KeyboardInterrupt):
        items[9] = Health()
    del items[9]
    assert heard == [("removed", 9)]


def test_an_endless_reaction_is_ended(items):
    endless = items.watch(1, lambda value, _: setattr(items[1], "current", value.current + 1))
    with pytest.raises(ReactionLimitError):
        items[1].current = 0
    endless.close()
    heard = listen(items)
    items[1] = Health(0)
    assert heard == [("changed", 1, Health(0))]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (KeyError, lambda s: s.register(1, Health())),
        (KeyError, lambda s: s[9]),
        (KeyError, lambda s: s[2**70]),
        (KeyError, lambda s: s.pop(9)),
        (KeyError, lambda s: s.__delitem__(9)),
        (KeyError, lambda _: ReactiveEntitySet(Health).popitem()),
        (OverflowError, lambda s: s.register(2**63, Health())),
        (TypeError, lambda s: s.register("9", Health())),
        (TypeError, lambda s: s.register(True, Health())),
        (TypeError, lambda s: s.register(9, Position())),
        (TypeError, lambda s: s.update({1: None})),
        (TypeError, lambda s: setattr(s[1], "current", "much")),
        (TypeError, lambda s: s.watch("1", print)),
        (TypeError, lambda s: s.watch(1, None)),
        (TypeError, lambda s: s.on_item_added.connect(3)),
        (TypeError, lambda _: ReactiveEntitySet(Frozen)),
        (TypeError, lambda _: ReactiveEntitySet(Health())),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(items, error, call):
    heard = listen(items)
    with pytest.raises(error) as caught:
        call(items)
    assert isinstance(caught.value, EcsError)
    assert (heard, items) == ([], {key: Health(key) for key in range(1, 5)})
