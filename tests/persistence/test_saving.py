"""A saved, pickled or deep-copied world carries on as the original does."""

import copy
import io
import subprocess
import sys

import pytest

from components import Box, Frozen, Health, Inventory, Label, Position, Sprite, Targeting
from ecsreact import ChildOf, CodecRegistry, Disabled, EcsError, FormatError, OnAdd, World, col
from probes import SLACK, count_alive, growth
from round_trips import COPIES, Dice, play, populate, registry, reloaded, saved, unpickled, view
from scenes import drained


class Game(World):
    def __init__(self):
        super().__init__()
        self.player = self.spawn(Health())


@pytest.fixture(params=COPIES)
def duplicate(request):
    return request.param


def test_an_empty_world_is_copied(world, duplicate):
    assert play(duplicate(world)) == play(world)


def test_a_copy_keeps_ids_order_and_the_next_ids(world, duplicate):
    populate(world)
    other = duplicate(world)
    assert view(other) == view(world)
    assert play(other) == play(world)


def test_a_copy_keeps_the_tick_and_the_clock(world, duplicate):
    world.run(7, 0.1)
    world.tick()
    times = []
    for each in duplicate(world), world:
        each.add_system(lambda w, time: times.append((w.current_tick, time.step, time.elapsed)))
        each.run(3, 0.1)
    assert times[:3] == times[3:]
    assert times[0][:2] == (8, 7)


def test_a_field_that_points_to_the_dead_stays_dead(world, duplicate):
    dead = world.spawn()
    holder = world.spawn(Inventory(dead))
    world.despawn(dead)
    other = duplicate(world)
    other.spawn_batch(10)
    assert other.get(holder, Inventory).owner == dead
    assert dead not in other


def test_the_id_of_an_unapplied_spawn_is_not_issued_by_a_copy(world, duplicate):
    promised = world.commands().spawn()
    other = duplicate(world)
    assert promised not in other.spawn_batch(5).tolist()
    assert promised not in other


def test_watchers_of_a_copy_are_complete(world, duplicate):
    ids = [world.spawn(Health(n % 2)) for n in range(4)]
    other = duplicate(world)
    assert sorted(other.index(col(Health).current)[1]) == ids[1::2]
    assert drained(other.collector(Health)) == (ids, [], [])
    assert [diff.entity for diff in other.history(Health).diff_all()] == ids


def test_a_copy_keeps_the_rules_of_its_edges(world, duplicate):
    parent, child = world.spawn(), world.spawn()
    world.relate(child, ChildOf, parent)
    other = duplicate(world)
    with pytest.raises(ValueError, match="ChildOf"):
        other.relate(parent, ChildOf, child)
    other.despawn(parent)
    assert (len(other), len(world)) == (0, 2)


def test_a_copy_has_its_own_objects_and_no_watchers_or_systems(world, duplicate, hear):
    entity = world.spawn(Inventory(None, ["key"]))
    world.resources[Dice] = Dice([1])
    heard, subscription = hear(Inventory, OnAdd), world.subscribe(Inventory)
    world.add_system(lambda world, time: heard.append(time))
    other = duplicate(world)
    other.get(entity, Inventory).items.append("map")
    other.resources[Dice].rolls.append(2)
    other.spawn(Inventory())
    other.step(1)
    assert (heard, len(subscription.drain()), other.stats()["tracked_types"]) == ([], 0, ())
    assert (world.get(entity, Inventory).items, world.resources[Dice]) == (["key"], Dice([1]))
    assert other.resources[Dice] == Dice([1, 2])


@pytest.mark.parametrize("duplicate", [unpickled, copy.deepcopy])
def test_pickling_keeps_the_class_attributes_sharing_and_cycles(duplicate):
    game = Game()
    game.resources[Box] = Box(game)
    first, second = game.spawn_batch(2, Sprite("shared"), Box(game)).tolist()
    other = duplicate(game)
    assert (type(other), other.player, len(other)) == (Game, game.player, 3)
    assert other.get(first, Box).content is other.resources[Box].content is other
    assert other.get(first, Sprite) is other.get(second, Sprite)


def test_a_subclass_loads_without_its_init():
    game = Game.load(saved(Game(), registry()), registry())
    assert (type(game), len(game)) == (Game, 1)


@pytest.mark.parametrize("form", [str, lambda path: path])
def test_a_path_is_replaced_and_nothing_else_is_left(world, tmp_path, form):
    path = tmp_path / "wörld.ecs"
    path.write_bytes(b"x" * 100_000)
    populate(world)
    world.save(form(path), registry())
    assert view(World.load(form(path), registry())) == view(world)
    world.spawn(Box())
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"Box.*skip="):
        world.save(form(path), registry())
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no /dev/stdout")
def test_a_world_can_be_saved_into_a_pipe_by_its_path():
    program = "import ecsreact as e; w = e.World(); w.spawn(); "
    program += "w.save('/dev/stdout', e.CodecRegistry())"
    piped = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert len(World.load(io.BytesIO(piped.stdout), CodecRegistry())) == 1


def test_worlds_can_follow_each_other_in_an_open_file(world, tmp_path):
    with (tmp_path / "many").open("w+b") as file:
        for _ in range(2):
            world.spawn()
            world.save(file, CodecRegistry())
        file.seek(0)
        assert [len(World.load(file, CodecRegistry())) for _ in range(2)] == [1, 2]


def test_saving_a_loaded_world_gives_the_same_bytes(world):
    populate(world)
    assert saved(reloaded(world), registry()).read() == saved(world, registry()).read()


def test_built_in_types_and_types_that_nobody_has_need_no_codec(world):
    world.despawn(world.spawn(Box()))
    world.relate(world.spawn(Disabled), ChildOf, world.spawn())
    assert view(reloaded(world, CodecRegistry(Health), CodecRegistry())) == view(world)


@pytest.mark.parametrize("cls", [Label, Frozen, Targeting, Sprite])
def test_a_type_without_a_codec_is_named_unless_skipped(world, refused, cls):
    plain, entity = world.spawn(Position(1)), world.spawn(Position(2))
    if cls is Targeting:
        world.relate(entity, cls, plain)
    else:
        world.add(entity, cls if cls is Frozen else cls("a"))
    with refused(TypeError, cls.__name__):
        saved(world, CodecRegistry(Position))
    for codecs, skip in (CodecRegistry(Position), cls), (registry(), [cls]):
        loaded = reloaded(world, codecs, skip=skip)
        assert [(e, p.x) for e, p in loaded.query(Position)] == [(plain, 1), (entity, 2)]
        assert not loaded.has(entity, cls)


def test_resources_are_saved_if_they_have_a_codec_and_are_not_skipped(world):
    kept = {Dice: Dice([6]), Inventory: Inventory(None, ["a"]), Health: Health(3)}
    world.resources.update({**kept, Box: Box(), Label: Label()})
    assert dict(reloaded(world, skip=Label).resources) == kept


def test_a_resource_is_migrated(world):
    world.resources[Health] = Health(3)
    into = CodecRegistry()
    into.register(Dice, name="Health", version=2, migrate=lambda d: {"rolls": [d["current"]]})
    assert reloaded(world, into=into).resources[Dice] == Dice([3])


@pytest.mark.parametrize("file", [None, 3, b"path", io.StringIO()])
def test_only_a_path_or_a_binary_file_is_taken(world, refused, file):
    for call in world.save, World.load:
        with refused(TypeError, "binary"):
            call(file, registry())


def test_bad_arguments_are_refused(world, refused, tmp_path):
    with refused(TypeError, "CodecRegistry"):
        saved(world, [Position])
    with refused(TypeError, "CodecRegistry"):
        World.load(saved(world, registry()), [Position])
    with refused(TypeError):
        saved(world, registry(), skip="Position")
    with refused(FormatError):
        World.load(io.BytesIO(), registry())
    for call in world.save, World.load:
        with pytest.raises(FileNotFoundError, match=r"a\.ecs'"):
            call(tmp_path / "missing" / "a.ecs", registry())


@pytest.mark.parametrize("name", ["save", "checkpoint", "restore"])
def test_a_callback_may_not_save_or_rewind(world, inside, name):
    arguments = {"save": (io.BytesIO(), registry()), "restore": (world.checkpoint(),)}
    with pytest.raises(RuntimeError, match=name) as caught:
        inside(lambda: getattr(world, name)(*arguments.get(name, ())))
    assert isinstance(caught.value, EcsError)


def test_copies_are_freed(duplicate):
    world = World()
    world.spawn_batch(2_000, Position(), Label("text"))
    worlds = count_alive(World)
    assert growth(lambda: duplicate(world), 100) < SLACK
    assert count_alive(World) <= worlds
