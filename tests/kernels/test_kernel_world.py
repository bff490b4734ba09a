"""Kernels that read the world and assign to any entity."""

import numpy as np
import pytest

from ecsreact import (
    Component,
    DeadEntityError,
    Disabled,
    Entity,
    MissingComponentError,
    OnChanged,
    OnSet,
    Tag,
    This,
    World,
    col,
    f32,
    kernel,
    u8,
)


class Purse(Component):
    coins: int = 0
    weight: f32 = 0.0
    is_open: bool = False
    note: str = ""


class Friend(Component):
    who: Entity | None = None


class Rank(Component, frozen=True):
    level: u8 = 0


class Rich(Tag): ...


@kernel
def pay(purse: Purse, friend: Friend, world: World, amount: int) -> None:
    if friend.who is not None:
        purse.coins -= amount
        world.get(friend.who, Purse).coins += amount


@kernel
def pass_on(purse: Purse, friend: Friend, world: World) -> None:
    other = world.get(friend.who, Purse)
    other.coins += purse.coins
    purse.coins = 0


@kernel
def list_ids(me: This, ids: np.ndarray, count: np.ndarray) -> None:
    ids[count[0]] = me
    count[0] += 1


@kernel
def probe(me: This, world: World, entity: Entity, answers: np.ndarray) -> None:
    purse = world.try_get(entity, Purse)
    answers[0] = entity in world
    answers[1] = world.has(entity)
    answers[2] = world.has(entity, Purse, Rich)
    answers[3] = -1 if purse is None else purse.coins
    answers[4] = world.get(entity, Purse).coins


def coins(world, ids):
    return [world.get(entity, Purse).coins for entity in ids]


def chain(world, *amounts):
    """Entities with these coins, of which each is the friend of the one before."""
    ids = [world.spawn(Purse(amount), Friend()) for amount in amounts]
    for entity, friend in zip(ids, [*ids[1:], ids[0]], strict=True):
        world.get(entity, Friend).who = friend
    return ids


def outcome(call):
    try:
        call()
    except Exception as error:
        return type(error), str(error)
    return None


def visited(rows):
    ids, count = np.zeros(len(rows), np.int64), np.zeros(1, np.int64)
    rows.run(list_ids, ids, count)
    return ids.tolist()


def test_this_is_the_rows_entity_in_a_kernel_with_no_world(world):
    ids = [world.spawn(Purse(n), *[Rich] * (n % 2)) for n in range(300)]
    query = world.query(Purse)
    for rows in (query, query.where(col(Purse).coins > 40), query.among(ids[::-3])):
        assert visited(rows) == rows.entities().tolist()
    assert visited(world.query().having(Rich)) == ids[1::2]


def test_this_is_right_while_observers_listen(world):
    @kernel
    def own_up(me: This, friend: Friend) -> None:
        friend.who = me

    ids = [world.spawn(Friend(), *[Rich] * (n % 2)) for n in range(5)]
    with world.observe(OnChanged, Friend, callback=lambda event: None):
        world.query(Friend).among(ids[::-1]).run(own_up)
    assert [world.get(entity, Friend).who for entity in ids] == ids


def test_an_assignment_to_another_entity_shows_in_its_turn(world):
    ids = chain(world, 1, 2, 4)
    world.query(Purse, Friend).run(pass_on, world)
    assert coins(world, ids) == [7, 0, 0]
    world.query(Purse, Friend).among(ids[::-1]).run(pass_on, world)
    assert coins(world, ids) == [0, 7, 0]


def test_watchers_see_the_entities_that_a_kernel_reached(world):
    payee, bystander = world.spawn(Purse(), Disabled), world.spawn(Purse())
    payer = world.spawn(Purse(5), Friend(payee))
    changes = world.subscribe(Purse)
    for expected in ([(payee, 0, 2), (payer, 5, 3)], [(payee, 2, 4), (payer, 3, 1)]):
        world.query(Purse, Friend).run(pay, world, 2)
        world.tick()
        assert sorted((c.entity, c.old.coins, c.value.coins) for c in changes.drain()) == expected
    assert coins(world, [bystander]) == [0]


def test_an_assignment_that_changes_nothing_is_not_reported(world):
    chain(world, 1, 2)
    collector = world.collector(world.query(Purse))
    collector.drain()
    world.query(Purse, Friend).run(pay, world, 0)
    assert not collector.drain()


def test_observers_hear_each_net_change_around_its_store(world):
    first, middle, last = chain(world, 5, 5, 5)
    world.get(last, Friend).who = None
    heard = []

    def note(event):
        stored = world.get(event.entity, Purse).coins
        heard.append((event.entity, event.old.coins, event.value.coins, stored))

    with world.observe(OnSet, Purse, callback=note), world.observe(OnChanged, Purse, callback=note):
        world.query(Purse, Friend).run(pay, world, 1)
    assert heard == [(first, 5, 4, 5), (last, 5, 6, 5), (first, 5, 4, 4), (last, 5, 6, 6)]
    assert coins(world, [middle]) == [5]


def test_inside_a_callback_it_reads_queued_values_and_its_own_are_queued(world):
    ids = chain(world, 1, 2, 4)
    changes = world.subscribe(Purse)
    seen = []

    def act(event):
        world.set(ids[1], Purse(20, note="set"))
        world.query(Purse, Friend).among(ids[:2]).run(pass_on, world)
        seen.append((coins(world, ids), world.query(Purse).to_dict()["Purse.coins"].tolist()))

    with world.observe(OnSet, Rank, callback=act):
        world.spawn(Rank())
    assert seen == [([0, 0, 25], [1, 2, 4])]
    assert coins(world, ids) == [0, 0, 25]
    assert world.get(ids[1], Purse).note == "set"
    world.tick()
    assert sorted((c.old.coins, c.value.coins) for c in changes.drain() if c.old) == [
        (1, 0),
        (2, 0),
        (4, 25),
    ]


def test_an_open_block_and_a_checkpoint_keep_their_starting_values(world):
    ids = chain(world, 1, 2, 4)
    checkpoint = world.checkpoint()
    with world.query(Purse).columns(write=Purse) as (_, purse):
        world.query(Purse, Friend).run(pass_on, world)
        assert purse.coins.tolist() == [1, 2, 4]
    assert coins(world, ids) == [7, 0, 0]
    world.restore(checkpoint)
    assert coins(world, ids) == [1, 2, 4]


def test_any_integer_gets_the_answers_and_the_errors_of_python(world):
    gone = world.spawn(Purse(1))
    world.despawn(gone)
    rich, poor, bare = world.spawn(Purse(2), Rich), world.spawn(Purse(3), Disabled), world.spawn()
    reserved = world.commands().spawn(Purse(4))
    rows = world.query(Purse).among([rich])
    ids = [gone, rich, poor, bare, reserved, 0, -1, -rich, poor + 2**32, 99, 2**32 - 1, 2**53]
    ids += [2**63 - 1, -(2**63) + poor, -(2**63), np.int64(poor)]
    ids += [np.uint64(number) for number in (poor, 2**63, 2**63 + poor, 2**64 - 1)]
    for entity in ids:
        compiled, plain = np.full(5, -7), np.full(5, -7)
        error = outcome(lambda: rows.run(probe, world, entity, compiled))  # noqa: B023
        assert error == outcome(lambda: probe(rich, world, entity, plain)), entity  # noqa: B023
        assert compiled.tolist() == plain.tolist(), entity


def test_none_is_no_entity(world):
    @kernel
    def is_known(purse: Purse, friend: Friend, world: World) -> None:
        purse.is_open = friend.who in world and None not in world

    loner = world.spawn(Purse(is_open=True), Friend())
    fan = world.spawn(Purse(), Friend(loner))
    world.query(Purse, Friend).run(is_known, world)
    assert [world.get(entity, Purse).is_open for entity in (loner, fan)] == [False, True]
    error = outcome(lambda: world.query(Purse, Friend).run(pass_on, world))
    assert error == outcome(lambda: world.get(None, Purse))


@pytest.mark.parametrize("is_observed", [False, True])
def test_an_error_keeps_and_reports_what_was_assigned(world, is_observed):
    first, second = chain(world, 5, 5)
    world.get(second, Friend).who = stranger = world.spawn()
    heard = []
    if is_observed:
        _observer = world.observe(OnChanged, Purse, callback=heard.append)
    changes = world.subscribe(Purse)
    with pytest.raises(MissingComponentError, match=f"entity {stranger} has no Purse"):
        world.query(Purse, Friend).run(pay, world, 1)
    world.tick()
    assert [(change.entity, change.value.coins) for change in changes.drain()] == [(first, 4)]
    assert len(heard) == is_observed


def test_an_observers_error_comes_out_with_the_kernels_as_its_context(world):
    world.spawn(Purse(), Friend(Entity(99)))
    with (
        world.observe(OnChanged, Purse, callback=lambda event: 1 / 0),
        pytest.raises(ZeroDivisionError) as raised,
    ):
        world.query(Purse, Friend).run(pay, world, 1)
    assert isinstance(raised.value.__context__, DeadEntityError)


def test_a_kernel_can_catch_a_refusal(world):
    @kernel
    def try_to_look(purse: Purse, friend: Friend, world: World) -> None:
        try:
            purse.coins = world.get(friend.who, Rank).level
        except Exception:
            purse.coins = -1

    ids = [world.spawn(Purse(), Friend(who)) for who in (99, world.spawn(Rank(7)), None)]
    world.query(Purse, Friend).run(try_to_look, world)
    assert coins(world, ids) == [-1, 7, -1]


def test_handles_of_one_class_mix_and_every_kind_of_field_is_reached(world):
    @kernel
    def weigh(purse: Purse, friend: Friend | None, rank: Rank | None, world: World) -> None:
        chosen = purse
        if friend is not None:
            chosen = world.get(friend.who, Purse)
        chosen.weight += 0.5 if rank is None else rank.level
        chosen.is_open = True

    bank = world.spawn(Purse(note="kept"))
    client = world.spawn(Purse(), Friend(bank), Rank(200))
    world.query(Purse).optional(Friend).optional(Rank).run(weigh, world)
    assert world.get(bank, Purse) == Purse(0, 200.5, True, "kept")
    assert world.get(client, Purse) == Purse()


def test_it_takes_only_the_querys_own_world_which_may_be_of_a_subclass():
    class Town(World):
        def get(self, *arguments):
            raise AssertionError

    town = Town()
    payee = town.spawn(Purse())
    town.spawn(Purse(), Friend(payee))
    with pytest.raises(ValueError, match="another world"):
        town.query(Purse, Friend).run(pay, World(), 1)
    town.query(Purse, Friend).run(pay, amount=1, world=town)
    assert town.query(Purse).to_dict()["Purse.coins"].tolist() == [1, -1]


def test_a_world_with_no_rows_runs_nothing(world):
    world.query(Purse, Friend).run(pay, world, 1)
    assert len(world) == 0


def assigns_to_frozen(me: This, world: World) -> None:
    world.get(me, Rank).level = 1


def gets_a_tag(me: This, world: World) -> None:
    world.get(me, Rich)


def takes_a_float_for_an_id(me: This, world: World) -> None:
    world.get(me / 1, Purse)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (assigns_to_frozen, "it is frozen"),
        (gets_a_tag, r"use has\(\)"),
        (takes_a_float_for_an_id, "an entity is the int"),
    ],
)
def test_a_wrong_read_does_not_compile(world, function, message):
    with pytest.raises(TypeError, match=message):
        world.query().run(kernel(function), world)
