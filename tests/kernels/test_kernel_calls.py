"""A kernel's calls that change the world: when each shows, and what observers hear of them."""

from enum import IntEnum, auto

import numpy as np
import pytest

from components import (
    BoundTo,
    Burning,
    Cell,
    Clicked,
    Damaged,
    Frozen,
    Health,
    Inventory,
    Needs,
    Position,
    Targeting,
)
from ecsreact import (
    Abstract,
    ChangeKind,
    ChildOf,
    Component,
    ComponentExistsError,
    DeadEntityError,
    Entity,
    OnAdd,
    OnChanged,
    OnRelationSet,
    OnRemove,
    Relation,
    RelationError,
    Tag,
    This,
    World,
    col,
    kernel,
)
from scenes import EDGE_EVENTS, VALUE_EVENTS, chain, drained, raising, spawn_many, summary


class Actor(Tag): ...


class Leader(Component):
    who: Entity | None = None


class Owes(Relation):
    coins: int = 3


class Do(IntEnum):
    """The lines of a script. Each has up to two operands, `a` and `b`."""

    SPAWN = auto()
    SPAWN_TWICE = auto()
    CLONE = auto()
    CLONE_AT = auto()
    DESPAWN = auto()
    SET = auto()
    SET_BOTH = auto()
    SET_CELL = auto()
    ADD = auto()
    REMOVE = auto()
    ADOPT = auto()
    DISOWN = auto()
    DISOWN_ALL = auto()
    NEED = auto()
    OWE = auto()
    OWE_NINE = auto()
    PAY = auto()
    EMIT = auto()
    TRIGGER = auto()
    CLICK = auto()
    MOVE = auto()
    READ = auto()
    READ_CELL = auto()
    IS_ALIVE = auto()
    HAS = auto()
    RAISE = auto()


# As an operand, this stands for the id that the last `spawn` or `clone` gave.
NEW = -7


@kernel
def follow(me: This, world: World, script: np.ndarray, answers: np.ndarray) -> None:
    new = 0
    for line in range(len(script)):
        do = script[line, 0]
        a = new if script[line, 1] == NEW else int(script[line, 1])
        b = new if script[line, 2] == NEW else int(script[line, 2])
        if do == Do.SPAWN:
            answers[line] = new = world.spawn(Position(a), Frozen, Frozen)
        elif do == Do.SPAWN_TWICE:
            world.spawn(Position(1), Position(2))
        elif do == Do.CLONE:
            answers[line] = new = world.clone(a)
        elif do == Do.CLONE_AT:
            answers[line] = new = world.clone(a, Position(-1), Burning, Position(b))
        elif do == Do.DESPAWN:
            world.despawn(a)
        elif do == Do.SET:
            world.set(a, Position(b))
        elif do == Do.SET_BOTH:
            world.set(a, Health(b), Burning, Position(b))
        elif do == Do.SET_CELL:
            world.set(a, Cell(b, b))
        elif do == Do.ADD:
            world.add(a, Position(b), Frozen)
        elif do == Do.REMOVE:
            world.remove(a, Position, Frozen, Position)
        elif do == Do.ADOPT:
            world.relate(a, ChildOf, b)
        elif do == Do.DISOWN:
            world.unrelate(a, ChildOf, b)
        elif do == Do.DISOWN_ALL:
            world.unrelate(a, ChildOf)
        elif do == Do.NEED:
            world.relate(a, Needs, b)
        elif do == Do.OWE:
            world.relate(a, Owes, b)
        elif do == Do.OWE_NINE:
            world.relate(a, Owes(9), b)
        elif do == Do.PAY:
            world.edge(a, Owes, b).coins -= 1
        elif do == Do.EMIT:
            world.emit(Damaged(a))
        elif do == Do.TRIGGER:
            world.trigger(a, Damaged(amount=b))
        elif do == Do.CLICK:
            world.trigger(a, Clicked())
        elif do == Do.MOVE:
            world.get(a, Position).x = b
        elif do == Do.READ:
            answers[line] = int(world.get(a, Position).x)
        elif do == Do.READ_CELL:
            answers[line] = world.get(a, Cell).row
        elif do == Do.IS_ALIVE:
            answers[line] = a in world
        elif do == Do.HAS:
            answers[line] = world.has(a, Position)
        else:
            raise ValueError("as asked")


@kernel
def strike(me: This, health: Health, world: World, victim: Entity, turns: np.ndarray) -> None:
    turns[0] += 1
    world.despawn(victim)
    health.current -= 1


@pytest.fixture
def world():
    world = World()
    world.spawn(Actor)
    return world


def run(world, *lines):
    """Run a script in the turn of the world's one actor, and return each line's answer."""
    script = np.array([(*line, 0, 0)[:3] for line in lines], np.int64)
    answers = np.zeros(len(lines), np.int64)
    world.query().having(Actor).run(follow, world, script, answers)
    return answers.tolist()


def places(world):
    return {entity: position.x for entity, position in world.query(Position)}


# despawn


def test_a_despawn_hides_its_cascade_at_once(world):
    root, child, grandchild = chain(world, 3, Position())
    bound, admirer = spawn_many(world, 2, Position())
    world.relate(bound, BoundTo, grandchild)
    world.relate(root, BoundTo, bound)
    world.relate(admirer, Targeting, root)
    everyone = [root, child, grandchild, bound, admirer]
    answers = run(world, (Do.DESPAWN, root), *((Do.IS_ALIVE, each) for each in everyone))
    assert answers[1:] == [0, 0, 0, 0, 1]
    assert list(places(world)) == [admirer]


def test_a_despawned_entity_has_no_turn(world):
    first, second, third = spawn_many(world, 3, Health())
    world.relate(third, ChildOf, second)
    turns = np.zeros(1, np.int64)
    world.query(Health).among([first, second, third]).run(strike, world, second, turns)
    assert turns[0] == 1
    assert [(entity, health.current) for entity, health in world.query(Health)] == [(first, 99)]


def test_the_handle_of_a_row_that_has_despawned_itself_raises(world):
    victim = world.spawn(Health())
    with pytest.raises(DeadEntityError, match=f"entity {victim} is not alive"):
        world.query(Health).run(strike, world, victim, np.zeros(1, np.int64))
    assert victim not in world


@pytest.mark.parametrize("leave", [Do.DISOWN, Do.DISOWN_ALL, Do.ADOPT])
def test_a_child_that_has_left_its_parent_is_spared(world, leave):
    parent, child = chain(world, 2)
    other = world.spawn() if leave == Do.ADOPT else parent
    answers = run(world, (leave, child, other), (Do.DESPAWN, parent), (Do.IS_ALIVE, child))
    assert answers[-1] == 1
    assert child in world and parent not in world


@pytest.mark.parametrize("stay", [Do.DISOWN, Do.ADOPT])
def test_a_call_that_keeps_the_edge_spares_no_child(world, stay):
    parent, child = chain(world, 2)
    other = parent if stay == Do.ADOPT else world.spawn()
    assert run(world, (stay, child, other), (Do.DESPAWN, parent), (Do.IS_ALIVE, child))[-1] == 0
    assert child not in world


def test_a_child_adopted_in_the_loop_dies_at_its_end(world):
    parent, child = spawn_many(world, 2)
    assert run(world, (Do.ADOPT, child, parent), (Do.DESPAWN, parent), (Do.IS_ALIVE, child))[-1]
    assert child not in world


@pytest.mark.parametrize("do", [do for do in Do if Do.DESPAWN <= do <= Do.CLICK and do != Do.PAY])
@pytest.mark.parametrize("stray", [0, -1, 99, 2**32 + 1, 2**32 - 1, 2**53, 2**63 - 1, -(2**63)])
def test_a_call_on_an_id_that_names_nobody_is_dropped(world, do, stray):
    bystander = world.spawn(Position(1))
    before = list(world)
    run(world, (do, stray, bystander), (Do.NEED, bystander, stray))
    assert list(world) == before
    assert places(world) == {bystander: 1}
    assert world.targets(bystander, Needs) == []


# spawn and clone


def test_a_spawn_gives_its_id_at_once_and_its_entity_at_the_end(world):
    first, is_alive, second = run(world, (Do.SPAWN, 1), (Do.IS_ALIVE, NEW), (Do.SPAWN, 2))
    assert not is_alive
    assert places(world) == {first: 1, second: 2}
    assert set(world.types_of(first)) == {Position, Frozen}


@pytest.mark.parametrize("use", [Do.READ, Do.CLONE])
def test_a_new_entity_cannot_be_read_yet(world, use):
    with pytest.raises(DeadEntityError, match="is queued and does not exist yet"):
        run(world, (Do.SPAWN, 1), (use, NEW))
    assert list(places(world).values()) == [1]


def test_later_calls_may_use_a_new_id(world):
    parent = world.spawn()
    new, *_ = run(world, (Do.SPAWN, 1), (Do.SET_BOTH, NEW, 5), (Do.ADOPT, NEW, parent))
    assert places(world) == {new: 5}
    assert world.get(new, Health) == Health(5)
    assert world.target(new, ChildOf) == parent


def test_an_entity_can_be_born_and_die_in_one_loop(world, published):
    lives = world.subscribe_entity_lifecycle()
    new, _ = run(world, (Do.SPAWN, 1), (Do.DESPAWN, NEW))
    assert new not in world
    kinds = [(kind, entity) for kind, entity, *_ in published(lives)]
    assert kinds == [(ChangeKind.ENTITY_CREATED, new), (ChangeKind.ENTITY_DESTROYED, new)]


def test_thousands_of_spawns_leave_earlier_entities_readable(world):
    old = world.spawn(Position(4))
    answers = run(world, *[(Do.SPAWN, 1), (Do.CLONE, old), (Do.READ, old)] * 3000)
    assert answers[2::3] == [4] * 3000
    assert places(world) == {old: 4} | dict.fromkeys(answers[::3], 1) | dict.fromkeys(
        answers[1::3], 4
    )


def test_a_component_given_twice_is_refused_at_the_call(world, refused):
    with refused(ComponentExistsError, "Position is given twice"):
        run(world, (Do.SPAWN_TWICE,))


@pytest.mark.parametrize("has_child", [False, True])
def test_a_clone_has_the_values_of_the_moment_of_its_call(world, has_child):
    source = world.spawn(Position(1))
    if has_child:
        world.relate(world.spawn(), ChildOf, source)
    lines = (Do.MOVE, source, 2), (Do.CLONE, source), (Do.MOVE, source, 3), (Do.DESPAWN, source)
    assert places(world) == {source: 1}
    _, copy, *_ = run(world, *lines)
    assert places(world) == {copy: 2}
    assert len(world.sources(ChildOf, copy)) == has_child


def test_the_dead_cannot_be_cloned(world):
    source = world.spawn(Position())
    with pytest.raises(DeadEntityError, match=f"entity {source} is not alive"):
        run(world, (Do.DESPAWN, source), (Do.CLONE, source))
    assert places(world) == {}


def test_a_clone_leaves_out_the_dead_and_edges_to_them(world):
    root, child, _ = chain(world, 3, Position())
    sibling, enemy = spawn_many(world, 2, Position(7))
    world.relate(sibling, ChildOf, root)
    world.relate(root, Targeting, enemy)
    *_, copy = run(world, (Do.DESPAWN, child), (Do.DESPAWN, enemy), (Do.CLONE, root))
    assert [world.get(each, Position).x for each in world.descendants(copy, ChildOf)] == [7]
    assert world.targets(copy, Targeting) == []


def test_a_clone_has_the_values_of_edges_as_assigned(world):
    debtor, lender = spawn_many(world, 2)
    world.relate(debtor, Owes(5), lender)
    _, copy, _ = run(world, (Do.PAY, debtor, lender), (Do.CLONE, debtor), (Do.PAY, debtor, lender))
    assert [world.edge(each, Owes, lender).coins for each in (copy, debtor)] == [4, 3]


def test_a_clone_whose_parent_dies_before_its_turn_dies_too(world):
    parent, child = chain(world, 2, Position())
    doomed = world.spawn()
    *_, copy = run(world, (Do.ADOPT, parent, doomed), (Do.DESPAWN, doomed), (Do.CLONE, child))
    assert copy not in world
    assert places(world) == {}


def lone(world):
    source = world.spawn(Health(3), Position(1), Abstract, Leader())
    world.get(source, Leader).who = source
    return source


def with_objects(world):
    return world.spawn(Position(1), Inventory(None, ["key"]))


def with_edges(world):
    source, friend = spawn_many(world, 2, Position(1))
    world.relate(source, ChildOf, friend)
    world.relate(source, Owes(8), friend)
    return source


def with_subtree(world):
    root, child, grandchild = chain(world, 3, Position(1), Abstract)
    world.add(root, Leader(grandchild))
    world.add(child, Inventory(root, ["map"]))
    world.relate(grandchild, Owes(2), child)
    return root


def listen(world):
    """Return the list to which the summary of every event goes."""
    heard = []
    for kinds, events in [
        ((Position, Health, Leader, Inventory), VALUE_EVENTS),
        ((ChildOf, Owes), EDGE_EVENTS),
    ]:
        for kind in kinds:
            for event in events:
                world.observe(event, kind, lambda each: heard.append(summary(each)))
    return heard


def contents(world):
    def value_of(entity, kind):
        return kind if issubclass(kind, Tag) else repr(world.get(entity, kind))

    entities = [(each, {value_of(each, kind) for kind in world.types_of(each)}) for each in world]
    edges = [world.edges(kind).to_dict() for kind in (ChildOf, Owes)]
    return entities, [{name: cells.tolist() for name, cells in each.items()} for each in edges]


@pytest.mark.parametrize("make", [lone, with_objects, with_edges, with_subtree])
@pytest.mark.parametrize("has_overrides", [False, True])
@pytest.mark.parametrize("is_observed", [False, True])
def test_a_clone_is_what_the_world_would_make(world, make, has_overrides, is_observed):
    twin = World()
    twin.spawn(Actor)
    source = make(world)
    assert make(twin) == source
    heard, expected = (listen(world), listen(twin)) if is_observed else ([], [])
    overrides = (Position(6), Burning) if has_overrides else ()
    line = (Do.CLONE_AT, source, 6) if has_overrides else (Do.CLONE, source)
    assert run(world, line) == [twin.clone(source, *overrides)]
    assert contents(world) == contents(twin)
    assert heard == expected


def test_a_clone_has_objects_of_its_own(world):
    source = with_objects(world)
    (copy,) = run(world, (Do.CLONE, source))
    world.get(source, Inventory).items.append("rope")
    assert world.get(copy, Inventory).items == ["key"]


def test_an_object_that_cannot_be_copied_raises_at_the_call(world):
    class Unique(list):
        __copy__ = raising(LookupError("one of a kind"))

    source = world.spawn(Position(1), Inventory(None, Unique()))
    with pytest.raises(LookupError, match="one of a kind"):
        run(world, (Do.CLONE, source), (Do.SET, source, 2))
    assert places(world) == {source: 1}


# set, add and remove


def test_a_set_of_a_component_that_is_there_shows_at_once(world):
    entity = world.spawn(Position(1), Cell(1, 1))
    lines = (Do.SET, entity, 2), (Do.READ, entity), (Do.SET_CELL, entity, 3), (Do.READ_CELL, entity)
    assert run(world, *lines, (Do.MOVE, entity, 4))[1::2] == [2, 3]
    assert places(world) == {entity: 4}
    assert world.get(entity, Cell) == Cell(3, 3)


def test_a_set_assigns_what_is_there_and_adds_the_rest_at_the_end(world):
    entity = world.spawn(Position(1))
    assert run(world, (Do.SET_BOTH, entity, 2), (Do.READ, entity), (Do.MOVE, entity, 3))[1] == 2
    assert places(world) == {entity: 3}
    assert world.get(entity, Health) == Health(2)
    assert world.has(entity, Burning)


def test_a_set_after_a_remove_waits_and_brings_the_component_back(world, hear):
    entity = world.spawn(Position(1), Frozen)
    heard = hear(Position, OnAdd, OnRemove)
    assert run(world, (Do.REMOVE, entity), (Do.SET, entity, 2), (Do.READ, entity))[-1] == 1
    assert heard == [(OnRemove, entity, Position(1), None), (OnAdd, entity, None, Position(2))]
    assert world.types_of(entity) == (Position,)


def test_sets_that_wait_merge_as_commands_do(world, hear):
    entity = world.spawn()
    heard = hear(Position, OnChanged)
    assert run(world, (Do.SET, entity, 1), (Do.SET, entity, 2), (Do.HAS, entity))[-1] == 0
    assert heard == [(OnChanged, entity, None, Position(2))]


def test_a_set_of_the_same_value_is_no_change(world):
    same, other = spawn_many(world, 2, Position(1))
    collector = world.collector(world.query(Position), changed=Position)
    collector.drain()
    run(world, (Do.SET, same, 1), (Do.SET, other, 2))
    assert drained(collector) == ([], [other], [])


def test_calls_that_fail_at_the_end_let_the_others_apply(world):
    first, second = world.spawn(Position(1)), world.spawn()
    lines = (Do.ADD, first, 2), (Do.NEED, first, second), (Do.NEED, second, first)
    with pytest.raises(ExceptionGroup) as caught:
        run(world, *lines, (Do.ADD, second, 3))
    assert [type(each) for each in caught.value.exceptions] == [ComponentExistsError, RelationError]
    assert places(world) == {first: 1, second: 3}
    assert world.targets(first, Needs) == [second]


# Edges and events


def test_relate_gives_a_new_edge_the_defaults_and_replaces_only_with_a_value(world):
    debtor, new, old, replaced = spawn_many(world, 4)
    world.relate(debtor, Owes(1), old)
    world.relate(debtor, Owes(1), replaced)
    run(world, (Do.OWE, debtor, new), (Do.OWE, debtor, old), (Do.OWE_NINE, debtor, replaced))
    assert [world.edge(debtor, Owes, each).coins for each in (new, old, replaced)] == [3, 1, 9]


def test_events_take_their_place_among_the_calls(world):
    entity = world.spawn()
    reader = world.events(Damaged)
    world.observe(OnAdd, Position, lambda _: world.emit(Damaged(2)))
    world.observe(Damaged, None, lambda event: world.emit(event.payload))
    run(world, (Do.EMIT, 1), (Do.ADD, entity, 0), (Do.EMIT, 3), (Do.TRIGGER, entity, 4))
    events = reader.drain()
    assert events == [Damaged(1), Damaged(2), Damaged(3), Damaged(4)]
    with pytest.raises(AttributeError):
        events[0].amount = 5


def test_a_triggered_event_bubbles(world, hear):
    root, child = chain(world, 2)
    heard = hear(None, Clicked)
    run(world, (Do.CLICK, child))
    assert heard == [(Clicked, child, Clicked()), (Clicked, root, Clicked())]


# The end of the loop


def test_assignments_are_heard_before_the_calls(world, hear):
    entity, parent = spawn_many(world, 2, Position(1))
    heard = hear(ChildOf, OnRelationSet, into=hear(Position, OnChanged, OnRemove))
    run(world, (Do.ADOPT, entity, parent), (Do.MOVE, entity, 2), (Do.DESPAWN, entity))
    assert heard == [
        (OnChanged, entity, Position(1), Position(2)),
        (OnRelationSet, entity, None, parent),
        (OnRemove, entity, Position(2), None),
    ]


def test_the_calls_before_an_exception_take_effect(world):
    old = world.spawn(Position(1))
    with pytest.raises(ValueError, match="as asked"):
        run(world, (Do.DESPAWN, old), (Do.SPAWN, 2), (Do.RAISE,), (Do.SPAWN, 3))
    assert list(places(world).values()) == [2]


def test_an_observer_that_raises_stops_no_call(world):
    world.observe(OnAdd, Position, raising(LookupError()))
    with pytest.raises(ExceptionGroup):
        run(world, (Do.SPAWN, 1), (Do.SPAWN, 2))
    assert list(places(world).values()) == [1, 2]


def test_an_observer_that_interrupts_drops_the_rest_and_frees_their_ids(world):
    observer = world.observe(OnAdd, Position, raising(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        run(world, (Do.SPAWN, 1), (Do.SPAWN, 2))
    observer.close()
    ((first, _),) = places(world).items()
    assert world.spawn() == 2**32 + first + 1


def test_watchers_see_spawns_and_despawns_that_no_observer_hears(world, published):
    old = world.spawn(Position(1))
    changes = world.subscribe(Position)
    index = world.index(col(Position).x)
    assert index[1.0] == [old]
    _, copy, _, new = run(
        world, (Do.MOVE, old, 2), (Do.CLONE, old), (Do.DESPAWN, old), (Do.SPAWN, 3)
    )
    assert published(changes) == [
        (ChangeKind.COMPONENT_ADDED, copy, None, Position(2)),
        (ChangeKind.VALUE_CHANGED, old, Position(1), Position(2)),
        (ChangeKind.COMPONENT_REMOVED, old, Position(2), None),
        (ChangeKind.COMPONENT_ADDED, new, None, Position(3)),
    ]
    assert [index[x] for x in (1.0, 2.0, 3.0)] == [[], [copy], [new]]


def test_inside_a_callback_the_calls_join_the_queue(world, inside):
    old = world.spawn(Position(1))
    reader = world.events(Damaged)

    def action():
        answers = run(world, (Do.SPAWN, 2), (Do.DESPAWN, old), (Do.IS_ALIVE, old), (Do.EMIT, 1))
        return answers, places(world), reader.drain()

    (new, _, is_alive, _), places_then, events_then = inside(action)
    assert not is_alive
    assert (places_then, events_then) == ({old: 1}, [])
    assert (places(world), reader.drain()) == ({new: 2}, [Damaged(1)])


def test_inside_a_callback_a_clone_has_the_queued_values(world, inside):
    source = world.spawn(Position(1), Leader(), Inventory(None, ["old"]))

    def action():
        world.set(source, Position(2, 2), Leader(99), Inventory(None, ["new"]))
        return run(world, (Do.MOVE, source, 3), (Do.CLONE, source))[-1]

    copy = inside(action)
    assert world.get(copy, Position) == world.get(source, Position) == Position(3, 2)
    assert world.get(copy, Leader) == Leader(99)
    assert world.get(copy, Inventory).items == ["new"]
