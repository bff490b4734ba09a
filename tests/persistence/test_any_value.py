"""Whatever the annotation and the value, it loads as it was or is refused when it is written."""

import random

import pytest

from components import declare
from ecsreact import CodecRegistry, DeltaStream, EcsError, Journal, Replica, World
from ecsreact._inspector import dump
from ecsreact._inspector.source import Source
from generated_values import Generator, picture
from round_trips import saved


class Refused(Exception): ...


def writing(call):
    try:
        return call()
    except EcsError as error:
        assert isinstance(error, ValueError)
        assert "Holder.value holds a value that cannot be saved" in str(error)
        raise Refused(str(error)) from None


def through_a_file(world, codecs, change, path):
    change()
    path.write_bytes(writing(lambda: saved(world, codecs)).getvalue())
    assert list(dump.lines(Source(path), None))
    return World.load(path, codecs)


def through_a_journal(world, codecs, change, path):
    with Journal(world, path, codecs):
        writing(world.tick)
        change()
        writing(world.tick)
    return Journal.load(path, codecs)


def through_deltas(world, codecs, change, path):
    copy = World()
    replica = Replica(copy, codecs)
    with DeltaStream(world, codecs) as stream:
        for act in world.tick, change, world.tick:
            act()
            replica.apply(writing(stream.drain))
    return copy


def check(seed, route, path, *, strays):
    generator = Generator(random.Random(seed), strays=strays)
    sort = generator.sort(depth=seed % 4)
    # Within a list, a number or an `IntEnum` is an object too.
    holder = declare("Holder", {"row": int, "value": list[sort.annotation]})
    values = [[sort.make()] for _ in range(3)]
    world = World()
    ids = [world.spawn(holder(row, value)) for row, value in enumerate(values)]

    def change():
        values[1] = [sort.make(), sort.make()]
        world.set(ids[1], holder(1, values[1]))

    loaded = route(world, CodecRegistry(holder), change, path)
    by_row = {each.row: each.value for _, each in loaded.query(holder)}
    found = [by_row[row] for row in range(3)]
    after, before = (picture(each, numbers_may_change=strays) for each in (found, values))
    assert after == before, (sort.annotation, values, found)


def refusals(route, seeds, folder, *, strays):
    refused = {}
    for seed in seeds:
        try:
            check(seed, route, folder / str(seed), strays=strays)
        except Refused as error:
            refused[seed] = str(error)
        except BaseException as error:
            error.add_note(f"at seed {seed}")
            raise
    return refused


ROUTES = [
    (through_a_file, range(400)),
    (through_a_journal, range(400, 460)),
    (through_deltas, range(500, 700)),
]


@pytest.mark.parametrize(("route", "seeds"), ROUTES)
def test_a_value_of_its_annotation_loads_exactly(route, seeds, tmp_path):
    assert refusals(route, seeds, tmp_path, strays=False) == {}


@pytest.mark.parametrize(("route", "seeds"), ROUTES)
def test_a_value_that_strays_loads_as_it_was_or_is_refused(route, seeds, tmp_path):
    assert 0 < len(refusals(route, seeds, tmp_path, strays=True)) < len(seeds) / 2
