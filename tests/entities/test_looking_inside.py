"""`describe`, `trace`, and the reprs and tables of worlds, queries and changes."""

import gc
import linecache
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from xml.etree import ElementTree

import numpy as np
import pytest

from components import (
    Box,
    Burning,
    Damaged,
    Frozen,
    Health,
    Label,
    Position,
    Sprite,
    Targeting,
    declare,
)
from ecsreact import (
    Abstract,
    ChangeKind,
    ChildOf,
    DeadEntityError,
    Disabled,
    OnChanged,
    World,
    arrays,
    col,
    kernel,
)

HOSTILE = "</td><script>alert(1)</script>&amp;$x$\x1b[2J\r\n\x9b\u202e\ud800"
SPELT_OUT = r"</td><script>alert(1)</script>&amp;$x$\x1b[2J\r\n\x9b\u202e\ud800"


def marks(trace):
    """Return the comment on the line that each entry names."""
    assert {entry.file for entry in trace} == {__file__}
    return [linecache.getline(__file__, entry.line).partition("# ")[2].strip() for entry in trace]


def table_of(subject):
    """Return the caption and the rows of a table, which must hold no markup of the user's."""
    table = ElementTree.fromstring(subject._repr_html_())
    own = {"table", "caption", "thead", "tbody", "tr", "th", "td", "span"}
    assert {element.tag for element in table.iter()} <= own
    assert all(text == "$" for text in table.itertext() if "$" in text)
    rows = [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]
    return "".join(table.find("caption").itertext()), rows


def drained(world, subscription):
    world.tick()
    return subscription.drain()


def by_field(world, entity):
    world.get(entity, Health).current = 1  # here


def by_row(world, entity):
    for _, health in world.query(Health):
        health.current -= 99  # here


def by_set(world, entity):
    world.set(entity, Health(1))  # here


def by_batch(world, entity):
    world.set_batch([entity], arrays(Health, current=[1]))  # here


def by_buffer(world, entity):
    commands = world.commands()
    commands.set(entity, Health(1))
    commands.apply()  # here


def by_buffer_block(world, entity):
    with world.commands() as commands:  # here
        commands.set(entity, Health(1))


def by_block(world, entity):
    with world.query(Health).columns() as (_, health):  # here
        health.current = 1


def by_stacked_block(world, entity):
    with ExitStack() as stack:  # here
        stack.enter_context(world.query(Health).columns())[1].current = 1


@kernel
def wound(health: Health):
    health.current = 1


def by_kernel(world, entity):
    world.query(Health).run(wound)  # here


CALLS = [by_field, by_row, by_set, by_batch, by_buffer, by_buffer_block]


@pytest.mark.parametrize("path", [*CALLS, by_block, by_stacked_block, by_kernel])
def test_a_trace_names_the_line_of_a_write(world, path):
    entity = world.spawn(Health())
    world.tick()
    trace = world.trace(entity, Health)
    path(world, entity)
    assert [(each.kind, each.old, each.value, each.tick) for each in trace] == [
        (ChangeKind.VALUE_CHANGED, Health(), Health(1), 1)
    ]
    assert marks(trace) == ["here"]


@pytest.mark.parametrize("path", CALLS)
def test_a_trace_names_the_line_of_a_write_in_a_callback(world, inside, path):
    entity = world.spawn(Health())
    trace = world.trace(entity, Health)
    inside(lambda: path(world, entity))
    assert marks(trace) == ["here"]


def test_queued_and_immediate_assignments_keep_their_own_lines(world):
    entity = world.spawn(Health(), Position())

    @world.on(OnChanged, Health)
    def clamp(event):
        if event.value.current < 0:
            world.get(entity, Health).current = 0  # queued
            world.get(entity, Health).maximum = 9  # queued next
        elif event.value.maximum == 9:
            world.get(entity, Position).x += 1  # at once

    health, position = world.trace(entity, Health), world.trace(entity, Position)
    world.set(entity, Health(-1))  # outer
    world.set(entity, Health(5))  # later
    assert marks(health) == ["outer", "queued", "queued next", "later"]
    assert marks(position) == ["at once"]


def test_a_trace_names_the_line_in_a_system_and_on_another_thread(world):
    entity = world.spawn(Health())
    trace = world.trace(entity, Health)
    world.add_system(lambda world, time: world.set(entity, Health(2)))  # system
    world.step(1)
    with ThreadPoolExecutor() as pool:
        pool.submit(by_set, world, entity).result()
    assert marks(trace) == ["system", "here"]


def test_a_trace_follows_additions_touches_restores_and_cascades(world):
    parent, entity = world.spawn(), world.spawn()
    world.relate(entity, ChildOf, parent)
    trace, before = world.trace(entity, Health), world.checkpoint()
    world.add(entity, Health())  # add
    world.touch(entity, Health)  # touch
    world.restore(before)  # restore
    world.set(entity, Health())  # set
    world.despawn(parent)  # cascade
    assert marks(trace) == ["add", "touch", "restore", "set", "cascade"]
    added, removed = ChangeKind.COMPONENT_ADDED, ChangeKind.COMPONENT_REMOVED
    kinds = [added, ChangeKind.VALUE_CHANGED, removed, added, removed]
    assert [entry.kind for entry in trace] == kinds


def test_a_trace_keeps_the_values_of_each_write(world, rewrite):
    write, first, second = rewrite
    entity = world.spawn(first)
    trace = world.trace(entity, type(first))
    write(world, entity, second)
    assert (trace[0].old, trace[-1].value) == (first, second)
    assert {entry.file for entry in trace} == {write.__code__.co_filename}


@pytest.mark.parametrize("tag", [Frozen, Disabled, Abstract])
def test_a_trace_follows_a_tag_however_it_goes(world, take_away, tag):
    entity = world.spawn()
    trace = world.trace(entity, tag)
    world.add(entity, tag)
    take_away(world, entity, tag)
    assert [entry.kind for entry in trace] == [ChangeKind.TAG_ADDED, ChangeKind.TAG_REMOVED]
    assert trace[1].file == take_away.__code__.co_filename


def test_a_trace_hears_a_hidden_entity_but_no_other_entity_or_equal_write(world):
    entity, other = world.spawn_batch(2, Health(), Disabled)
    trace = world.trace(entity, Health)
    world.set(other, Health(1))
    world.set(entity, Health())
    assert str(trace) == f"Health of entity {entity} has not changed"
    line = sys._getframe().f_lineno + 1
    world.set(entity, Health(1))
    assert str(trace) == f"{__file__}:{line}: tick 0: VALUE_CHANGED {Health()} -> {Health(1)}"
    assert repr(trace) == f"<Trace of Health of entity {entity}: 1 change>"


def test_closing_a_trace_leaves_it_readable_and_other_traces_exact(world, inside):
    entity = world.spawn(Health())
    kept = world.trace(entity, Health)
    with world.trace(entity, Health) as closed:
        world.set(entity, Health(2))  # first
    closed.close()
    inside(lambda: by_set(world, entity))
    assert (marks(closed), marks(kept)) == (["first"], ["first", "here"])


def test_a_dropped_trace_holds_no_values(world):
    entity, sprite = world.spawn(), Sprite("ship.png")
    references = sys.getrefcount(sprite)
    world.trace(entity, Sprite)
    gc.collect()
    world.add(entity, sprite)
    world.remove(entity, Sprite)
    assert sys.getrefcount(sprite) == references


@pytest.mark.parametrize("kind", [ChildOf, Damaged, Health(), None])
def test_a_trace_takes_only_a_component_or_tag_class(world, refused, kind):
    entity = world.spawn(Health())
    with refused(TypeError):
        world.trace(entity, kind)


@pytest.mark.parametrize(
    ("entity", "error"), [(0, DeadEntityError), (None, TypeError), (True, TypeError)]
)
def test_describe_and_trace_take_only_a_live_id(world, refused, entity, error):
    world.spawn(Health())
    with refused(error):
        world.describe(entity)
    with refused(error):
        world.trace(entity, Health)


def test_describe_lists_components_tags_and_edges_both_ways(world):
    parent, entity = world.spawn(), world.spawn(Health(), Sprite("ship.png"), Disabled)
    world.relate(entity, ChildOf, parent)
    hunters = world.spawn_batch(23).tolist()
    for hunter in hunters:
        world.relate(hunter, Targeting, entity)
    assert world.describe(np.int64(entity)).split("\n  ") == [
        f"entity {entity}",
        *(
            {Health: repr(Health()), Sprite: "Sprite(path='ship.png')", Disabled: "Disabled"}[kind]
            for kind in world.types_of(entity)
        ),
        f"ChildOf -> {parent}",
        f"Targeting <- {', '.join(map(str, hunters[:20]))} and 3 more",
    ]


def test_a_world_shows_the_types_in_use_commonest_first(world):
    world.despawn(world.spawn(Burning))
    ids = world.spawn_batch(1000, Health())
    world.set_batch(ids[:2], Frozen)
    world.relate(ids[0], ChildOf, ids[1])
    world.tick()
    assert repr(world) == "<World: 1,000 entities, tick 1>"
    assert table_of(world)[1][1:] == [
        ["Health", "component", "1,000"],
        ["Frozen", "tag", "2"],
        ["ChildOf", "relation", "1"],
    ]


def test_a_query_shows_the_calls_that_build_it(world):
    parent = world.spawn()
    query = world.query(Health).optional(Position).having(Frozen).without(Burning)
    query = query.including(Disabled).where(col(Health).current > 3).any_of(Label, Box)
    assert repr(query.related(Targeting).related(ChildOf, parent)) == (
        "<query(Health).optional(Position).having(Frozen).without(Burning).including(Disabled)"
        ".where(Health.current > 3).any_of(Label, Box).related(Targeting)"
        f".related(ChildOf, {parent}): 0 entities>"
    )


def test_a_table_shows_the_first_rows_and_counts_the_rest(world):
    ids = world.spawn_batch(1020, Health())
    assert table_of(world.query(Health).optional(Position))[1] == [
        ["entity", "Health", "Position"],
        *([str(entity), repr(Health()), ""] for entity in ids[:20]),
        ["and 1,000 more"],
    ]
    assert table_of(drained(world, world.subscribe(Health, existing=True)))[1][20:] == [
        ["0", str(ids[19]), "COMPONENT_ADDED", "", repr(Health())],
        ["and 1,000 more"],
    ]


def test_changes_show_their_kinds_ticks_and_the_details_that_they_have(world):
    values, edges = world.subscribe(Health), world.subscribe(ChildOf)
    lifecycle = world.subscribe_entity_lifecycle()
    assert (repr(values.drain()), table_of(values.drain())[1][1:]) == ("<Changes: none>", [])
    parent, entity = world.spawn(), world.spawn(Health())
    world.relate(entity, ChildOf, parent)
    world.tick()
    world.set(entity, Health(1))
    assert repr(drained(world, values)) == (
        "<Changes of Health: 1 COMPONENT_ADDED, 1 VALUE_CHANGED; ticks 0 to 1>"
    )
    assert table_of(edges.drain())[1] == [
        ["tick", "entity", "kind", "related"],
        ["0", str(entity), "RELATION_LINKED", str(parent)],
    ]
    caption, rows = table_of(lifecycle.drain())
    assert caption == "Changes of entities: 2 ENTITY_CREATED; tick 0"
    assert rows[0] == ["tick", "entity", "kind"]


class Shown:
    """An object whose repr is what a function gives."""

    def __init__(self, function):
        self.function = function

    def __repr__(self):
        return self.function()


class Harmless(str):
    """Text that claims to need no escaping."""

    def isprintable(self):
        return True

    def replace(self, *_):
        return self


def texts_of(world, value):
    """Return how describe, a trace, a query's table and a table of changes show a component."""
    kind, entity = type(value), world.spawn()
    trace, subscription = world.trace(entity, kind), world.subscribe(kind)
    world.add(entity, value)
    return [
        world.describe(entity).partition("\n  ")[2],
        str(trace).partition("COMPONENT_ADDED ")[2],
        table_of(world.query(kind))[1][1][-1],
        table_of(drained(world, subscription))[1][1][-1],
    ]


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda: HOSTILE, SPELT_OUT),
        (lambda: Harmless(HOSTILE), SPELT_OUT),
        (lambda: "héros 船", "héros 船"),
        (lambda: "x" * 1_000_000, "x" * 200 + "..."),
        (lambda: 1 / 0, "<Shown, whose repr raised ZeroDivisionError>"),
        (lambda: None, "<Shown, whose repr raised TypeError>"),
    ],
    ids=["markup", "subclass", "letters", "long", "raising", "no-text"],
)
def test_any_repr_is_shown_as_one_line_of_text(world, function, text):
    assert texts_of(world, Shown(function)) == [text] * 4


def test_an_endless_repr_is_reported(world):
    endless = Shown(lambda: repr(endless))
    assert texts_of(world, Box(endless)) == ["<Box, whose repr raised RecursionError>"] * 4


def test_a_text_field_stays_text(world):
    assert texts_of(world, Label(HOSTILE)) == [repr(Label(HOSTILE))] * 4


def test_names_of_classes_and_files_stay_text():
    name = HOSTILE.rstrip("\ud800")  # Python refuses a surrogate in a class's name.
    spelt_out = SPELT_OUT.removesuffix(r"\ud800")
    kind, world = declare(name, {"x": int}), type(name, (World,), {})()
    entity, subscription = world.spawn(), world.subscribe(kind)
    trace = world.trace(entity, kind)
    exec(compile("world.add(entity, kind(1))", name, "exec"))
    assert str(trace).startswith(f"{spelt_out}:1:")
    assert spelt_out in repr(trace)
    assert world.describe(entity).endswith(f"{spelt_out}(x=1)")
    for subject in world, world.query(kind), drained(world, subscription):
        assert spelt_out in repr(subject)
        assert table_of(subject)[0] == repr(subject)[1:-1]


def test_a_worlds_table_does_not_depend_on_a_subclass_repr():
    broken = type("Game", (World,), {"__repr__": lambda self: 1 / 0})()
    assert table_of(broken)[0] == "Game: 0 entities, tick 0"


def test_describe_survives_a_repr_that_has_another_thread_despawn_the_entity(world):
    with ThreadPoolExecutor() as pool:
        meddler = Shown(lambda: str(pool.submit(world.despawn, entity).result(timeout=10)))
        entity = world.spawn(meddler, Health())
        lines = world.describe(entity).split("\n  ")
    assert set(lines) == {f"entity {entity}", "None", repr(Health())}
    assert entity not in world


def test_ctrl_c_in_a_repr_is_not_swallowed(world):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        world.describe(world.spawn(Shown(interrupt)))
