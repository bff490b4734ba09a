"""Bad input gets the contract's error, and the world stays as it was."""

from dataclasses import field

import numpy as np
import pytest

import ecsreact
from components import Box, Damaged, Frozen, Health, Position, Sprite, Velocity, declare
from ecsreact import (
    Component,
    ComponentExistsError,
    DeadEntityError,
    EcsError,
    MissingComponentError,
    Tag,
    World,
    arrays,
)


def each(name, cases):
    """Parametrize by a dict whose keys name the cases."""
    return pytest.mark.parametrize(name, cases.values(), ids=cases)


@pytest.fixture
def ids(world):
    return world.spawn_batch(3, Position(1, 2), Health(), Frozen).tolist()


@pytest.mark.parametrize(
    ("name", "builtin"),
    [
        ("DeadEntityError", KeyError),
        ("MissingComponentError", KeyError),
        ("ComponentExistsError", ValueError),
        ("ClosedError", ValueError),
        ("SubscriptionOverflowError", OverflowError),
    ],
)
def test_an_error_derives_from_ecs_error_and_a_builtin(name, builtin):
    assert {EcsError, builtin} <= set(getattr(ecsreact, name).__mro__)


# Each takes the world, a live id and the id under test.
NEED_A_LIVE_ID = {
    "get": lambda w, live, e: w.get(e, Position),
    "add": lambda w, live, e: w.add(e, Velocity()),
    "set": lambda w, live, e: w.set(e, Position()),
    "remove": lambda w, live, e: w.remove(e, Position),
    "types_of": lambda w, live, e: w.types_of(e),
    "touch": lambda w, live, e: w.touch(e, Position),
    "get_batch": lambda w, live, e: w.get_batch([live, e], Position),
    "set_batch": lambda w, live, e: w.set_batch([live, e], Position(), Velocity()),
    "remove_batch": lambda w, live, e: w.remove_batch([live, e], Position),
}
TAKE_A_DEAD_ID = {
    "try_get": lambda w, live, e: w.try_get(e, Position),
    "has": lambda w, live, e: w.has(e, Position),
    "has-nothing": lambda w, live, e: w.has(e),
    "despawn": lambda w, live, e: w.despawn(e),
    "despawn_batch": lambda w, live, e: w.despawn_batch([e]),
}


@pytest.fixture(params=["despawned", "aliased", 0, -1, 999, 2**53, 2**63, -(2**63) - 1, 10**30])
def dead(request, world, ids):
    if request.param == "aliased":
        return ids[0] + 2**64
    if request.param == "despawned":
        entity = world.spawn(Position())
        world.despawn(entity)
        world.spawn(Position())
        return entity
    return request.param


@each("call", NEED_A_LIVE_ID)
def test_a_dead_or_absurd_id_is_named_in_a_dead_entity_error(world, refused, ids, dead, call):
    with refused(DeadEntityError, match=str(dead)):
        call(world, ids[0], dead)


@each("call", TAKE_A_DEAD_ID)
def test_the_lenient_calls_pass_over_a_dead_or_absurd_id(world, ids, dead, call):
    before = list(world)
    assert not call(world, ids[0], dead)
    assert list(world) == before
    assert dead not in world
    assert dead not in world.query()


@each("call", NEED_A_LIVE_ID | TAKE_A_DEAD_ID)
@pytest.mark.parametrize("wrong", [None, "1", 1.0, True, np.True_, Position()], ids=repr)
def test_an_id_that_is_no_integer_is_a_type_error(world, refused, ids, call, wrong):
    with refused(TypeError):
        call(world, ids[0], wrong)
    assert wrong not in world
    assert wrong not in world.query()


@each(
    "call",
    {
        "get_batch": lambda w, wrong: w.get_batch(wrong, Position),
        "set_batch": lambda w, wrong: w.set_batch(wrong, Position()),
        "remove_batch": lambda w, wrong: w.remove_batch(wrong, Position),
        "despawn_batch": lambda w, wrong: w.despawn_batch(wrong),
    },
)
@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda ids: np.array(ids, dtype=float), TypeError),
        (lambda ids: np.array(ids) > 0, TypeError),
        (lambda ids: np.array(ids).astype(str), TypeError),
        (lambda ids: np.array([ids]), ValueError),
        (lambda ids: [ids], (TypeError, ValueError)),
        (lambda ids: None, TypeError),
        (lambda ids: "123", TypeError),
        (lambda ids: np.broadcast_to(ids[0], 2**45), MemoryError),
    ],
    ids=["floats", "mask", "strings", "2d", "nested", "none", "text", "too-many"],
)
def test_ids_of_the_wrong_dtype_or_shape_are_refused(world, refused, ids, call, spoil, error):
    with refused(error):
        call(world, spoil(ids))


TAKE_COMPONENTS = {
    "spawn": lambda w, e, wrong: w.spawn(Velocity(), wrong),
    "add": lambda w, e, wrong: w.add(e, Velocity(), wrong),
    "set": lambda w, e, wrong: w.set(e, Position(), Velocity(), wrong),
    "spawn_batch": lambda w, e, wrong: w.spawn_batch(2, Velocity(), wrong),
    "set_batch": lambda w, e, wrong: w.set_batch([e], Position(), Velocity(), wrong),
}


@each("call", TAKE_COMPONENTS)
@each(
    "wrong",
    {
        "component-class": lambda: Box,
        "plain-class": lambda: Sprite,
        "tag-instance": Frozen,
        "event": lambda: Damaged(1),
        "none": lambda: None,
        "bad-field": lambda: Health(1.5),
    },
)
def test_what_is_no_component_refuses_the_whole_call(world, refused, ids, call, wrong):
    with refused(TypeError):
        call(world, ids[0], wrong())


@pytest.mark.parametrize("name", ["spawn", "add", "set"])
def test_arrays_are_for_batches_only(world, refused, ids, name):
    with refused(TypeError, match="batch"):
        TAKE_COMPONENTS[name](world, ids[0], arrays(Box, content=1))


@each(
    "call",
    {
        "get": lambda w, e, wrong: w.get(e, wrong),
        "try_get": lambda w, e, wrong: w.try_get(e, wrong),
        "has": lambda w, e, wrong: w.has(e, wrong),
        "touch": lambda w, e, wrong: w.touch(e, wrong),
        "remove": lambda w, e, wrong: w.remove(e, Frozen, wrong),
        "remove_batch": lambda w, e, wrong: w.remove_batch([e], Frozen, wrong),
        "get_batch": lambda w, e, wrong: w.get_batch([e], wrong),
        "query": lambda w, e, wrong: w.query(wrong),
        "having": lambda w, e, wrong: w.query().having(wrong),
        "without": lambda w, e, wrong: w.query().without(wrong),
        "any_of": lambda w, e, wrong: w.query().any_of(wrong),
        "optional": lambda w, e, wrong: w.query().optional(wrong),
        "including": lambda w, e, wrong: w.query().including(wrong),
        "subscribe": lambda w, e, wrong: w.subscribe(wrong),
        "subscribe_tag": lambda w, e, wrong: w.subscribe_tag(wrong),
        "type_index": lambda w, e, wrong: w.type_index(wrong),
        "arrays": lambda w, e, wrong: w.set_batch([e], arrays(wrong)),
    },
)
@pytest.mark.parametrize("wrong", [Position(), "Position", None, [Position], Damaged], ids=repr)
def test_what_is_no_component_type_is_a_type_error(world, refused, ids, call, wrong):
    with refused(TypeError):
        call(world, ids[0], wrong)


def assign_column(world, ids, cells):
    with world.query(Position, Health).columns() as (_, position, health):
        position.x = 9
        health.current = cells


@each(
    "call",
    {
        "spawn_batch": lambda w, ids, cells: w.spawn_batch(3, arrays(Health, current=cells)),
        "set_batch": lambda w, ids, cells: w.set_batch(
            ids, Position(), Velocity(), arrays(Health, maximum=1, current=cells)
        ),
        "block": assign_column,
    },
)
@pytest.mark.parametrize(
    ("cells", "error"),
    [
        ([], ValueError),
        ([1], ValueError),
        ([1, 2], ValueError),
        (np.arange(4), ValueError),
        (np.ones((3, 1), dtype=int), ValueError),
        (np.ones((3, 3), dtype=int), ValueError),
        ([[1], [2, 3], [4]], (TypeError, ValueError)),
        ([1, 2, 3.5], TypeError),
        ([1, 2, None], TypeError),
        (np.ones(3), TypeError),
        (np.ones(3, dtype=complex), TypeError),
        (np.array(["1", "2", "3"]), TypeError),
        (np.arange(3).astype("datetime64[s]"), TypeError),
        (np.array([1, 2, 2**63], dtype=np.uint64), OverflowError),
        ([1, 2, 2**64], OverflowError),
    ],
)
def test_an_array_of_the_wrong_length_shape_or_dtype_is_refused(
    world, refused, ids, call, cells, error
):
    with refused(error, match=r"Health\.current"):
        call(world, ids, cells)


def open_block(query, **options):
    with query.columns(**options):
        pass


MISUSES = {
    "get-tag": (lambda w, e: w.get(e, Frozen), TypeError, "has"),
    "get_batch-tag": (lambda w, e: w.get_batch([e], Frozen), TypeError, "Frozen"),
    "get_batch-absent": (lambda w, e: w.get_batch([e], Velocity), MissingComponentError, "Velo"),
    "optional-tag": (lambda w, e: w.query().optional(Frozen), TypeError, "Frozen"),
    "optional-block": (lambda w, e: open_block(w.query().optional(Health)), TypeError, "optional"),
    "write-unselected": (lambda w, e: open_block(w.query(Health), write=Box), ValueError, "Box"),
    "negative-count": (lambda w, e: w.spawn_batch(-1), ValueError, "-1"),
    "float-count": (lambda w, e: w.spawn_batch(2.0), TypeError, r"count.*2\.0"),
    "type-twice": (lambda w, e: w.spawn_batch(2, Box(), arrays(Box)), ComponentExistsError, "Box"),
    "misspelt-array": (
        lambda w, e: w.set_batch([e], arrays(Position, typo=1)),
        (TypeError, AttributeError),
        "typo",
    ),
    "short-objects": (lambda w, e: w.spawn_batch(3, arrays(Box, content=[1])), ValueError, "Box"),
    "foreign-object": (lambda w, e: w.spawn_batch(1, arrays(Sprite, object=[5])), TypeError, "Spr"),
    "subscribe_tag-component": (lambda w, e: w.subscribe_tag(Health), TypeError, "subscribe"),
    "misspelt-fields": (
        lambda w, e: w.subscribe(Health, fields=["typo"]),
        (ValueError, AttributeError),
        "typo",
    ),
    "negative-limit": (lambda w, e: w.subscribe(Health, limit=-1), ValueError, "limit"),
    "text-limit": (lambda w, e: w.subscribe(Health, limit="3"), TypeError, "limit"),
    "negative-timeout": (lambda w, e: w.subscribe(Health).drain(-1), ValueError, "timeout"),
    "nan-timeout": (lambda w, e: w.subscribe(Health).drain(np.nan), ValueError, "timeout"),
    "of-a-name": (lambda w, e: w.subscribe(Health).drain().of("added"), TypeError, "ChangeKind"),
    "unknown-index": (lambda w, e: w.type_of(999), LookupError, "999"),
    "negative-index": (lambda w, e: w.type_of(-1), LookupError, "-1"),
}


@pytest.mark.parametrize(("call", "error", "words"), MISUSES.values(), ids=MISUSES)
def test_a_misuse_is_explained(world, refused, ids, call, error, words):
    with refused(error, match=words):
        call(world, ids[0])


def test_a_refused_spawn_uses_up_no_id(world, refused):
    with refused(TypeError):
        world.spawn(Position(), None)
    with refused(TypeError):
        world.spawn_batch(2, arrays(Health, current=[1, "2"]))
    assert world.spawn() == World().spawn()


def test_a_refused_subscription_tracks_nothing(world, refused):
    with refused(ValueError):
        world.subscribe(Health, limit=-1)
    assert world.stats()["tracked_types"] == ()


def test_an_error_in_a_default_factory_passes_and_changes_nothing(world):
    class Fragile(Component):
        items: list = field(default_factory=lambda: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        world.spawn_batch(2, arrays(Fragile))
    assert len(world) == 0


def wide(count):
    return declare("Wide", {f"field{n}": float for n in range(count)})


@pytest.mark.parametrize("count", [2**31 + 1, 2**53, 2**63, 10**30])
def test_a_batch_past_the_entity_limit_is_a_memory_error(world, refused, ids, count):
    with refused(MemoryError):
        world.spawn_batch(count, Position())


def test_a_batch_too_large_for_memory_is_a_memory_error(world, refused, ids):
    with refused(MemoryError):
        world.spawn_batch(2**30, wide(1024)(*range(1024)))


def test_a_type_has_up_to_1024_fields(world, refused, published):
    kind = wide(1024)
    entity = world.spawn(kind(*range(1024)))
    last = world.subscribe(kind, fields=["field1023"])
    world.get(entity, kind).field1023 = -1
    assert [value.field1023 for *_, value in published(last)] == [-1]
    with refused(ValueError, match="1,?024"):
        world.spawn(wide(1025)(*range(1025)))


@pytest.mark.filterwarnings("ignore:this world already has another class")
def test_a_world_has_up_to_65536_types(world, refused):
    def new_tag():
        return type(Tag)("Numbered", (Tag,), {})

    entity = world.spawn(Position())
    for _ in range(65_535 - world.type_index(new_tag())):
        last = new_tag()
        world.type_index(last)
    world.add(entity, last)
    assert world.query(Position).having(last).single() == (entity, Position())
    with refused(ValueError, match="65,?536"):
        world.add(entity, new_tag())
