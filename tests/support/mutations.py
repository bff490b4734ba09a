"""Damages records in ways that their checksum does not show, and feeds them to the readers.

The suite runs a few hundred cases. For a long run:
`python tests/support/mutations.py FIRST_SEED COUNT`.
"""

import copy
import io
import random
import sqlite3
import struct
import sys
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

import msgspec

from ecsreact import FormatError, Journal, Replica, World
from specimens import CODECS, content, rows, story_deltas, story_journal, story_world

HEADER = struct.Struct("<7scIIQ")
NUMBERS = [0, 1, 2, 3, 5, 9, -1, 255, 2**31, 2**32 - 1, 2**32 + 4, 2**53, 2**62, 2**63 - 1]
WORDS = ["", "\x1b[2J", "object", "entity", "entity?", "enum", "bool", "int8", "float32", "tag"]
WORDS += ["component", "relation", "Position", "ecsreact.ChildOf", "<U0", "|O", "<M8[x]", "<f3"]
ODDITIES = [None, True, [], {}, b"", [[]], 1e308, float("nan"), -0.5, 2**64 - 1, *NUMBERS, *WORDS]


def saved(world):
    file = io.BytesIO()
    world.save(file, CODECS)
    return file.getvalue()


def load(data):
    return World.load(io.BytesIO(data), CODECS)


def with_header(record, **changes):
    names = "magic", "kind", "version", "checksum", "length"
    fields = dict(zip(names, HEADER.unpack_from(record), strict=True)) | changes
    return HEADER.pack(*fields.values()) + record[HEADER.size :]


def sealed(record, body):
    """`record` with another body, and a header that is right for it."""
    return with_header(record[: HEADER.size] + body, checksum=zlib.crc32(body), length=len(body))


def edited(record, edit):
    """`record` after `edit` has changed its decoded body in place."""
    tree = msgspec.msgpack.decode(record[HEADER.size :])
    edit(tree)
    return sealed(record, msgspec.msgpack.encode(tree))


def mutate_bytes(data, dice):
    data = bytearray(data)
    at, other = dice.randrange(len(data) + 1), dice.randrange(len(data) + 1)
    word = at // 8 * 8
    match dice.randrange(7):
        case 0:
            del data[word : word + dice.choice([1, 8])]
        case 1:
            data[word:word] = data[other // 8 * 8 :][:8]
        case 2:
            data[word : word + 8] = data[other // 8 * 8 :][:8]
        case 3 | 4:
            data[word : word + 8] = struct.pack("<q", dice.choice(NUMBERS))
        case _:
            data[at : at + 1] = dice.randbytes(1)
    return bytes(data)


def places(node):
    """Each `(container, key)` below a decoded value."""
    if not isinstance(node, dict | list):
        return
    keys = node if isinstance(node, dict) else range(len(node))
    for key in keys:
        yield node, key
        yield from places(node[key])


def mutate_value(value, dice):
    """Prefers a value of the same type, which gets past the checks of structure."""
    if isinstance(value, msgspec.msgpack.Ext):
        return msgspec.msgpack.Ext(value.code, mutate_value(bytes(value.data), dice))
    if isinstance(value, bytes):
        try:
            inner = [msgspec.msgpack.decode(value)]
        except (ValueError, msgspec.DecodeError):
            return mutate_bytes(value, dice)
        mutate_tree(inner, dice)
        return msgspec.msgpack.encode(inner[0] if inner else [])
    alike = [each for each in ODDITIES if type(each) is type(value)]
    # It is a copy, because a later mutation may edit it.
    return copy.deepcopy(dice.choice(alike if alike and dice.random() < 0.8 else ODDITIES))


def mutate_tree(tree, dice):
    # Descriptions of types would otherwise outnumber the data.
    everywhere = list(places(tree))
    blobs = [(node, key) for node, key in everywhere if isinstance(node[key], bytes)]
    if not everywhere:
        return
    node, key = dice.choice(dice.choice([everywhere, blobs or everywhere]))
    alike = [other[at] for other, at in everywhere if type(other[at]) is type(node[key])]
    match dice.randrange(6):
        case 0:
            del node[key]
        case 1 if isinstance(node, list):
            node.insert(dice.randrange(len(node)), node[key])
        case 2:
            node[key] = msgspec.msgpack.decode(msgspec.msgpack.encode(dice.choice(alike)))
        case _:
            node[key] = mutate_value(node[key], dice)


def mutate(record, dice):
    if dice.random() < 0.2:
        return sealed(record, mutate_bytes(record[HEADER.size :], dice))

    def damage(tree):
        for _ in range(dice.randint(1, 2)):
            mutate_tree(tree, dice)

    return edited(record, damage)


def is_accepted(read):
    """Whether `read` gives a world, which must then be sound, or else a printable `FormatError`."""
    try:
        world = read()
    except FormatError as error:
        assert str(error).isprintable()
        return False
    assert content(load(saved(world))) == content(world)
    world.clear()
    assert len(world) == 0
    return True


def applies(deltas, at, damaged):
    """Whether `damaged` is taken for `deltas[at]`. If not, the true delta must still apply."""
    world = World()
    replica = Replica(world, CODECS)
    for delta in deltas[:at]:
        replica.apply(delta)
    before = rows(world), replica.tick

    def apply_damaged():
        replica.apply(damaged)
        return world

    if is_accepted(apply_damaged):
        return True
    assert (rows(world), replica.tick) == before
    for delta in deltas[at:]:
        replica.apply(delta)
    return False


def execute(path, statement, *parameters):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        return database.execute(statement, parameters).fetchall()


def fuzz_snapshots(seeds, folder):
    record = saved(story_world())
    for seed in seeds:
        damaged = mutate(record, random.Random(seed))
        yield is_accepted(lambda damaged=damaged: load(damaged))


def fuzz_deltas(seeds, folder):
    deltas = story_deltas()
    for seed in seeds:
        at = seed % len(deltas)
        yield applies(deltas, at, mutate(deltas[at], random.Random(seed)))


def fuzz_journals(seeds, folder):
    path = folder / f"{seeds.start}.db"
    story_journal(path)
    records = [
        (f"UPDATE {table} SET {column} = ? WHERE tick = {tick}", record)
        for table, column in [("frames", "snapshot"), ("ticks", "step")]
        for tick, record in execute(path, f"SELECT tick, {column} FROM {table}")
    ]
    for seed in seeds:
        update, record = records[seed % len(records)]
        execute(path, update, mutate(record, random.Random(seed)))
        yield is_accepted(lambda: Journal.load(path, CODECS))
        execute(path, update, record)


FUZZERS = [fuzz_snapshots, fuzz_deltas, fuzz_journals]


def outcomes(fuzzer, seeds, folder):
    """Whether each case was accepted. A failure is noted with its seed."""
    found = []
    try:
        for outcome in fuzzer(seeds, folder):
            found.append(outcome)
    except BaseException as error:
        error.add_note(f"in {fuzzer.__name__}, at seed {seeds[len(found)]}")
        raise
    return found


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        for each in FUZZERS:
            accepted = sum(outcomes(each, range(first, first + count), Path(scratch)))
            print(f"{each.__name__}: {accepted} of {count} accepted, the rest refused")
