"""Damaged data gives a quick `FormatError`, and changes nothing."""

import io
import random
import struct
import tracemalloc

import msgspec
import numpy as np
import pytest

from ecsreact import FormatError, Journal, Replica, World
from mutations import (
    FUZZERS,
    HEADER,
    applies,
    edited,
    execute,
    load,
    outcomes,
    saved,
    sealed,
    with_header,
)
from specimens import CODECS, Cargo, content, story_deltas, story_journal, story_world


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.fixture(params=["snapshot", "delta"])
def reading(request, world):
    """`(record, read)`. Afterwards, nothing has been applied, and the true record still reads."""
    if request.param == "snapshot":
        record, read = saved(story_world()), load
    else:
        record, read = story_deltas()[0], Replica(world, CODECS).apply
    yield record, read
    assert len(world) == 0
    read(record)


def changed(data, dice):
    data = bytearray(data)
    for at in dice.sample(range(len(data)), dice.randint(1, 4)):
        data[at] ^= dice.randrange(1, 256)
    return bytes(data)


def test_every_truncation_is_refused(reading):
    record, read = reading
    # No bytes at all are what a quiet stream gives.
    for length in range(0 if read is load else 1, len(record)):
        with pytest.raises(FormatError, match="cut short"):
            read(record[:length])


def test_any_changed_bit_of_the_header_is_refused(reading):
    record, read = reading
    for bit in range(HEADER.size * 8):
        damaged = bytearray(record)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(FormatError):
            read(damaged)


def test_random_changes_of_bytes_are_refused(reading):
    (record, read), dice = reading, random.Random(0)
    for _ in range(2000):
        with pytest.raises(FormatError):
            read(changed(record, dice))


def test_a_newer_format_asks_for_an_upgrade(reading):
    record, read = reading
    with pytest.raises(FormatError, match=r"version 3.*upgrade"):
        read(with_header(record, version=3))


def with_objects(record, column):
    """`record` with other bytes for the last object column of `Cargo`."""

    def edit(tree):
        number = [info["name"] for info in tree["types"]].index("Cargo")
        parts = tree["values"] if "values" in tree else tree["net"]["changes"]
        next(part for part in parts if part["type"] == number)["columns"][-1] = column

    return edited(record, edit)


def with_array(record, *parts):
    array = msgspec.msgpack.Ext(1, msgspec.msgpack.encode(parts))
    return with_objects(record, msgspec.msgpack.encode([array]))


CLAIMS = {
    "header": lambda record: with_header(record, length=2**63),
    "array": lambda record: sealed(record, b"\x81\xa5types\xdd\xff\xff\xff\xff"),
    "map": lambda record: sealed(record, b"\xdf\xff\xff\xff\xff"),
    "text": lambda record: sealed(record, b"\x81\xdb\xff\xff\xff\xff"),
    "objects": lambda record: with_objects(record, b"\xdd\xff\xff\xff\xff"),
    "nested objects": lambda record: with_objects(record, b"\x91" + b"\xdd\0\xff\xff\xff" * 100),
    "shape": lambda record: with_array(record, "<f8", [2**31, 2**31], b""),
    "item size": lambda record: with_array(record, "<U500000000", [1], b""),
    "items of no size": lambda record: with_array(record, "<U0", [2**30], b""),
}


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_a_length_that_claims_too_much_is_not_allocated(reading, claim):
    record, read = reading
    damaged = claim(record)
    tracemalloc.start()
    try:
        with pytest.raises(FormatError):
            read(damaged)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_nesting_past_the_recursion_limit_is_refused(reading):
    record, read = reading
    with pytest.raises(FormatError):
        read(with_objects(record, b"\x91" * 1_000_000 + b"\xc0"))


@pytest.mark.parametrize("dtype", ["|O", "|V8", ">i8", "<i4,<i4", "<f3", "<M8[x]", "<i(", ""])
def test_an_array_holds_plain_little_endian_values_only(reading, dtype):
    record, read = reading
    with pytest.raises(FormatError, match=r"Cargo\.extra"):
        read(with_array(record, dtype, [1], bytes(8)))


@pytest.mark.parametrize("dtype", ["<M8[s/0]", "<m8[0s]", "<U2"])
def test_an_array_that_numpy_would_fail_on_is_refused(reading, dtype):
    record, read = reading
    with pytest.raises(FormatError, match=r"Cargo\.extra"):
        read(with_array(record, dtype, [1], b"\xff" * 8))


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "c16", "M8[D]", "m8[25us]", "S3", "U3"])
def test_each_kind_of_plain_array_passes_the_checks(world, dtype):
    grid = np.arange(3).astype(dtype)
    entity = world.spawn(Cargo(grid=grid))
    np.testing.assert_array_equal(load(saved(world)).get(entity, Cargo).grid, grid, strict=True)


def test_an_id_far_past_the_others_is_refused():
    damaged = edited(saved(World()), lambda tree: tree.update(spare=struct.pack("<q", 2**31 - 1)))
    with pytest.raises(FormatError, match="ids"):
        load(damaged)


def test_a_file_at_a_path_is_checked_for_its_length(path):
    record = saved(story_world())
    for damaged, problem in (with_header(record, length=2**63), "cut"), (record * 2, "followed"):
        path.write_bytes(damaged)
        with pytest.raises(FormatError, match=problem):
            World.load(path, CODECS)


def test_one_kind_of_data_is_not_taken_for_another(world, path):
    with pytest.raises(FormatError, match="is a delta"):
        load(story_deltas()[0])
    with pytest.raises(FormatError, match="is a saved world"):
        Replica(world, CODECS).apply(saved(world))
    with pytest.raises(FormatError, match="not a saved world"):
        World.load(io.BytesIO(b"entity,x,y\n1,2,3\n"), CODECS)
    story_journal(path)
    with pytest.raises(FormatError, match=r"Journal\.load"):
        World.load(path, CODECS)


def test_a_damaged_delta_leaves_a_filled_replica_ready_for_the_true_one():
    deltas, dice = story_deltas(), random.Random(0)
    assert not any(applies(deltas, at, changed(deltas[at], dice)) for at in [1, 2] * 10)


@pytest.mark.parametrize(
    "make",
    [
        lambda path: story_world().save(path, CODECS),
        lambda path: execute(path, "CREATE TABLE accounts (name)"),
    ],
    ids=["a saved world", "another database"],
)
def test_a_file_that_is_no_journal_is_refused_and_left_alone(world, path, make):
    make(path)
    before = path.read_bytes()
    with pytest.raises(FormatError, match=r"no (ecsreact )?journal"):
        Journal.load(path, CODECS)
    with pytest.raises(FormatError, match=r"no (ecsreact )?journal"):
        Journal(world, path, CODECS, overwrite=True)
    assert path.read_bytes() == before


def test_a_newer_journal_asks_for_an_upgrade(world, path):
    story_journal(path)
    execute(path, "PRAGMA user_version = 3")
    with pytest.raises(FormatError, match=r"version 3.*upgrade"):
        Journal.load(path, CODECS)
    with pytest.raises(FormatError, match=r"version 3.*upgrade"):
        Journal(world, path, CODECS, overwrite=True)


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM ticks WHERE tick = ?",
        "UPDATE ticks SET step = substr(step, 1, 40) WHERE tick = ?",
        "UPDATE ticks SET step = 7 WHERE tick = ?",
        "UPDATE ticks SET step = CAST(x'ff' AS TEXT) WHERE tick = ?",
        "UPDATE ticks SET step = (SELECT step FROM ticks ORDER BY tick DESC) WHERE tick = ?",
        "INSERT INTO frames SELECT ?, snapshot FROM frames",
    ],
)
def test_a_damaged_tick_spoils_later_ticks_and_not_earlier_ones(path, damage):
    published = story_journal(path)
    first, second, _ = published
    execute(path, damage, second)
    with pytest.raises(FormatError):
        Journal.load(path, CODECS)
    assert content(Journal.load(path, CODECS, tick=first)) == published[first]


@pytest.mark.parametrize("damage", ["DELETE FROM frames", "DROP TABLE ticks"])
def test_a_journal_that_lacks_a_part_is_refused(path, damage):
    story_journal(path)
    execute(path, damage)
    with pytest.raises(FormatError):
        Journal.load(path, CODECS)


def test_a_cut_or_changed_journal_gives_a_true_tick_or_is_refused(path):
    published, dice, refusals = story_journal(path), random.Random(0), 0
    whole = path.read_bytes()
    cuts = [whole[:length] for length in range(0, len(whole), 257)]
    headers = [whole[:at] + b"\x7f" + whole[at + 1 :] for at in range(120)]
    for number, damaged in enumerate(cuts + headers + [changed(whole, dice) for _ in range(100)]):
        copy = path.with_stem(str(number))
        copy.write_bytes(damaged)
        try:
            assert content(Journal.load(copy, CODECS)) in published.values()
        except FormatError:
            refusals += 1
    assert refusals > len(cuts)


@pytest.mark.parametrize("fuzzer", FUZZERS)
def test_damage_under_a_right_checksum_gives_a_sound_world_or_is_refused(fuzzer, tmp_path):
    assert set(outcomes(fuzzer, range(300), tmp_path)) == {True, False}
