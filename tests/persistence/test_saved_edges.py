"""Values on edges, and symmetric relations, in files, pickles, deltas and journals."""

import copy
import enum
import io
import pickle
import random
import sys

import pytest

from ecsreact import (
    CodecRegistry,
    DeltaStream,
    FormatError,
    Journal,
    Relation,
    Replica,
    World,
    i16,
)
from mutations import edited, execute, mutate
from valued_edges import CODECS, Borders, Capital, Known, Road, Treaty, edges_of, story


def saved(world, codecs=CODECS):
    file = io.BytesIO()
    world.save(file, codecs)
    return file.getvalue()


def loaded(data, codecs=CODECS):
    return World.load(io.BytesIO(data), codecs)


def replica_of(codecs=CODECS):
    client = World()
    client.despawn_batch(client.spawn_batch(20))  # An id that is not mapped then shows.
    return client, Replica(client, codecs)


def churn(world, dice):
    for _ in range(dice.randrange(10)):
        ids = list(world) or [world.spawn(Known)]
        one, other, via = (dice.choice(ids) for _ in range(3))
        number = dice.randrange(3)
        value = dice.choice([Road(number, via), Treaty(number, ["a"] * number), Capital(number)])
        relation = dice.choice([Road, Treaty, Capital, Borders])
        match dice.randrange(12):
            case 0 if len(ids) < 6:
                world.spawn(Known)
            case 1 if number == 0:
                world.despawn(one)
            case 2:
                (world.remove if world.has(one, Known) else world.add)(one, Known)
            case 3 | 4 if targets := world.targets(one, relation):
                world.unrelate(one, relation, targets[0])
                if number:
                    world.relate(one, relation, targets[0])
            case 5 if edge := world.try_edge(one, Treaty, other):
                edge.weight = number
            case 6:
                world.relate(one, relation, other)
            case _:
                world.relate(one, value, other)
    world.tick()


DUPLICATES = {
    "file": lambda world: loaded(saved(world)),
    "pickle": lambda world: pickle.loads(pickle.dumps(world)),
    "deepcopy": copy.deepcopy,
}


@pytest.mark.parametrize("how", DUPLICATES)
def test_a_duplicate_has_the_values_and_the_order_of_the_edges(world, how):
    dice = random.Random(1)
    for _ in range(60):
        churn(world, dice)
        assert edges_of(DUPLICATES[how](world)) == edges_of(world)


@pytest.mark.parametrize("how", DUPLICATES)
def test_the_two_edges_of_a_duplicated_pair_stay_together(world, how):
    list(story(world))
    twin = DUPLICATES[how](world)
    twin.edge(1, Treaty, 2).terms.append("trade")
    twin.edge(2, Treaty, 1).weight = 8
    assert twin.edge(1, Treaty, 2) == twin.edge(2, Treaty, 1) == Treaty(8, ["peace", "trade"])
    assert world.edge(1, Treaty, 2) == Treaty(0.25, ["peace"])


@pytest.mark.parametrize("seed", range(4))
def test_a_journal_has_the_edges_of_each_tick(world, tmp_path, seed):
    dice = random.Random(seed)
    expected = []
    with Journal(world, tmp_path / "run.db", CODECS):
        for _ in range(40):
            churn(world, dice)
            expected.append(edges_of(world))
    for tick, edges in enumerate(expected):
        assert edges_of(Journal.load(tmp_path / "run.db", CODECS, tick=tick)) == edges


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_scoped", [False, True])
def test_a_replica_has_the_edges_of_its_source(world, seed, is_scoped):
    dice = random.Random(seed)
    stream = DeltaStream(world, CODECS, query=world.query().having(Known) if is_scoped else None)
    client, replica = replica_of()
    past = world.checkpoint()
    for tick in range(120):
        if tick % 20 == 10:
            past = world.checkpoint()
        elif tick % 20 == 15:
            world.restore(past)
        churn(world, dice)
        if dice.random() < 0.6:
            replica.apply(stream.drain())
            sent = copy.deepcopy(world)
            sent.despawn_batch([each for each in sent if is_scoped and not sent.has(each, Known)])
            assert edges_of(client, replica.source) == edges_of(sent)


def test_a_replica_reports_a_new_value_once_for_each_direction(world):
    stream = DeltaStream(world, CODECS)
    client, replica = replica_of()
    steps = story(world)
    next(steps)
    replica.apply(stream.drain())
    client.tick()
    treaties = client.subscribe_relation(Treaty)
    next(steps)
    replica.apply(stream.drain())
    client.tick()
    seen = [(each.kind.name, each.old.weight, each.value.weight) for each in treaties.drain()]
    assert seen == [("VALUE_CHANGED", 0.5, 0.25)] * 2


def test_an_edge_points_to_an_entity_once_that_enters_the_scope(world):
    a, b = world.spawn_batch(2, Known).tolist()
    inn = world.spawn()
    world.relate(a, Road(7, inn), b)
    stream = DeltaStream(world, CODECS, query=world.query().having(Known))
    client, replica = replica_of()
    world.tick()
    replica.apply(stream.drain())
    road = client.edge(replica.local(a), Road, replica.local(b))
    assert road.via not in client
    world.add(inn, Known)
    world.tick()
    replica.apply(stream.drain())
    assert road == Road(7, replica.local(inn))


class Bare(Relation): ...


class Narrow(Relation):
    weight: i16 = 0


class Wide(Relation):
    weight: int = 0
    note: str = "none"


class Renamed(Relation):
    cost: int


class Mutual(Relation, symmetric=True):
    weight: i16 = 0


def as_link(cls, **options):
    codecs = CodecRegistry()
    codecs.register(cls, name="Link", **options)
    return codecs


@pytest.fixture(params=["file", "delta"])
def reread(request):
    """Writes edges between two entities with one class, and reads them with other codecs."""

    def reread(codecs, forward, backward=None):
        world = World()
        old = as_link(forward if isinstance(forward, type) else type(forward))
        stream = DeltaStream(world, old)
        client = World()
        replica = Replica(client, codecs)
        a, b = world.spawn_batch(2).tolist()
        world.tick()
        replica.apply(stream.drain())
        world.relate(a, forward, b)
        if backward is not None:
            world.relate(b, backward, a)
        world.tick()
        if request.param == "file":
            return loaded(saved(world, old), codecs)
        try:
            replica.apply(stream.drain())
        except FormatError:
            assert client.describe(a) == f"entity {a}"
            raise
        return client

    return reread


def test_new_fields_take_their_defaults_and_numbers_widen(reread):
    assert reread(as_link(Wide), Bare).edge(1, Wide, 2) == Wide(0, "none")
    assert reread(as_link(Wide), Narrow(3)).edge(1, Wide, 2) == Wide(3, "none")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (Narrow(3), Bare, "Link.weight was saved, and the class has no such field"),
        (Narrow(3), Renamed, "Link.weight was saved, and the class has no such field"),
        (Bare, Renamed, "Renamed.cost has no saved value and no default"),
        (Mutual(3), Renamed, "Link.weight was saved"),
    ],
)
def test_a_field_that_does_not_fit_is_refused(reread, old, new, message):
    with pytest.raises(FormatError, match=message):
        reread(as_link(new), old)


def test_a_migration_renames_adds_or_drops_fields(reread):
    renaming = as_link(Renamed, version=2, migrate=lambda data: {"cost": data.get("weight", 9)})
    assert reread(renaming, Narrow(3)).edge(1, Renamed, 2) == Renamed(3)
    assert reread(renaming, Bare).edge(1, Renamed, 2) == Renamed(9)
    dropping = as_link(Bare, version=2, migrate=lambda data: {})
    assert list(reread(dropping, Narrow(3)).targets(1, Bare)) == [2]


def test_a_relation_may_become_symmetric_only_if_its_edges_are(reread):
    assert reread(as_link(Mutual), Narrow(3), Narrow(3)).edge(2, Mutual, 1) == Mutual(3)
    with pytest.raises(FormatError, match=r"become symmetric.*from 1 to 2 has no reverse"):
        reread(as_link(Mutual), Narrow(3))
    with pytest.raises(FormatError, match=r"become symmetric.*differs in value"):
        reread(as_link(Mutual), Narrow(3), Narrow(4))


def test_a_relation_that_is_no_longer_symmetric_keeps_both_edges(reread):
    world = reread(as_link(Narrow), Mutual(3))
    assert world.edge(1, Narrow, 2) == world.edge(2, Narrow, 1) == Narrow(3)


def test_a_pickle_is_fitted_to_the_relation_as_it_is_now(world, monkeypatch):
    a, b = world.spawn_batch(2).tolist()
    world.relate(a, Narrow(3), b)
    data = pickle.dumps(world)

    def load_as(cls):
        monkeypatch.setattr(sys.modules[__name__], "Narrow", cls)
        return pickle.loads(data)

    assert load_as(Wide).edge(a, Wide, b) == Wide(3, "none")
    with pytest.raises(FormatError, match="weight"):
        load_as(Bare)
    with pytest.raises(FormatError, match="has no reverse"):
        load_as(Mutual)


def test_an_enum_on_an_edge_is_loaded_by_name(reread):
    before, now = enum.IntEnum("Kind", "ROAD RAIL"), enum.IntEnum("Kind", "RAIL ROAD")

    class Old(Relation):
        kind: before

    class New(Relation):
        kind: now

    assert reread(as_link(New), Old(before.RAIL)).edge(1, New, 2).kind is now.RAIL


def test_an_edge_is_saved_through_encode_and_decode(world):
    codecs = as_link(Wide, encode=lambda wide: wide.weight, decode=lambda n: Wide(n, "decoded"))
    world.relate(world.spawn(), Wide(4), world.spawn())
    assert loaded(saved(world, codecs), codecs).edge(1, Wide, 2) == Wide(4, "decoded")


def cut_a_column(edges):
    edges["columns"][0] = edges["columns"][0][:-4]


def drop_the_columns(edges):
    del edges["columns"]


def change_one_side(edges):
    weights = edges["columns"][0]
    edges["columns"][0] = weights[:4] + bytes(4) + weights[8:]


DAMAGE = [
    (cut_a_column, "wrong number of values"),
    (drop_the_columns, "wrong columns"),
    (change_one_side, "Treaty is symmetric, and the edge .* differs in value"),
]


def of_treaty(tree, parts):
    return next(part for part in parts if tree["types"][part["type"]]["name"] == "Treaty")


def turn_one_edge(edges):
    edges["targets"] = (4).to_bytes(8, "little") + edges["targets"][8:]


@pytest.mark.parametrize(("damage", "message"), [*DAMAGE, (turn_one_edge, "has no reverse")])
def test_a_file_with_damaged_edges_is_refused(world, damage, message):
    list(story(world))
    with pytest.raises(FormatError, match=message):
        loaded(edited(saved(world), lambda tree: damage(of_treaty(tree, tree["edges"]))))


@pytest.mark.parametrize(("damage", "message"), DAMAGE)
def test_a_delta_with_damaged_edges_changes_nothing(world, damage, message):
    stream = DeltaStream(world, CODECS)
    client, replica = replica_of()
    list(story(world))
    delta = stream.drain()
    with pytest.raises(FormatError, match=message):
        replica.apply(edited(delta, lambda tree: damage(of_treaty(tree, tree["net"]["changes"]))))
    assert len(client) == 0
    replica.apply(delta)
    assert edges_of(client, replica.source) == edges_of(world)


@pytest.mark.parametrize("kind", ["file", "delta", "step"])
def test_random_damage_is_refused_or_gives_a_sound_world(world, tmp_path, kind):
    path = tmp_path / "run.db"
    with DeltaStream(world, CODECS) as stream, Journal(world, path, CODECS):
        deltas = [stream.drain() for _ in story(world)]
    ((step,),) = execute(path, "SELECT step FROM ticks WHERE tick = 1")

    def read(dice):
        if kind == "file":
            return loaded(mutate(saved(world), dice))
        if kind == "step":
            execute(path, "UPDATE ticks SET step = ? WHERE tick = 1", mutate(step, dice))
            return Journal.load(path, CODECS)
        client, replica = replica_of()
        replica.apply(deltas[0])
        before = repr(edges_of(client))
        try:
            replica.apply(mutate(deltas[1], dice))
        except FormatError:
            assert repr(edges_of(client)) == before
            raise
        return client

    refused = 0
    for seed in range(200):
        try:
            damaged = read(random.Random(seed))
        except FormatError:
            refused += 1
        else:
            assert repr(edges_of(loaded(saved(damaged)))) == repr(edges_of(damaged))
    assert 0 < refused < 200
