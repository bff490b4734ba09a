"""Fields annotated with a vector class: as attributes, in batches and in blocks."""

import copy
import dataclasses
import itertools
import math
import pickle
from dataclasses import field
from typing import Final

import cloudpickle
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ecsreact import (
    Component,
    EcsError,
    Entity,
    IVec2,
    IVec3,
    ReactiveEntitySet,
    Tag,
    Vec2,
    Vec3,
    World,
    arrays,
    col,
)


class Body(Component):
    mass: float = 1.0
    pos: Vec2 = Vec2(0, 0)
    name: str = ""
    cell: IVec3 = IVec3(1, 2, 3)
    owner: Entity | None = None


class Fixed(Component, frozen=True):
    at: Vec3
    size: IVec2 = (4, 5)


class Marked(Tag):
    pass


class Pair:
    """A sequence that no abstract class knows of, as pygame's vectors are."""

    def __len__(self):
        return 2

    def __getitem__(self, at):
        return (3, 4)[at]


@pytest.fixture
def world():
    return World()


@pytest.fixture(params=["detached", "live", "in a set"])
def body(request, world):
    if request.param == "detached":
        return Body()
    if request.param == "live":
        return world.get(world.spawn(Body()), Body)
    return ReactiveEntitySet(Body).setdefault(1, Body())


def positions(world, ids):
    return [world.get(entity, Body).pos for entity in ids]


def test_the_constructor_takes_one_argument_for_a_vector():
    made = Body(2, (3, 4), "a", [5, 6, 7], 8)
    assert made == Body(owner=8, cell=IVec3(5, 6, 7), name="a", pos=Vec2(3, 4), mass=2)
    assert dataclasses.astuple(made) == (2.0, (3.0, 4.0), "a", (5, 6, 7), 8)
    assert (type(made.pos), type(made.cell)) == (Vec2, IVec3)
    assert repr(Fixed((1, 2, 3))) == f"Fixed(at={Vec3(1, 2, 3)!r}, size={IVec2(4, 5)!r})"


@pytest.mark.parametrize(
    "make", [Fixed, lambda: Fixed(1, 2, 3, 4, 5), lambda: Fixed(at=(1, 2, 3), x=1)]
)
def test_arguments_that_do_not_fit_get_the_errors_of_python(make):
    with pytest.raises(TypeError, match="argument"):
        make()


@pytest.mark.parametrize(
    "value",
    [Vec2(3, 4), IVec2(3, 4), (3, 4.0), [3, 4], np.array([3, 4], "f4"), range(3, 5), Pair()],
    ids=lambda value: type(value).__name__,
)
def test_a_vector_field_takes_any_sequence_of_its_length(body, value):
    body.pos = value
    assert type(body.pos) is Vec2
    assert body == Body(pos=Vec2(3, 4))


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ((7, 8), ValueError),
        (range(10**30), ValueError),
        ((7, 8, 1.5), TypeError),
        (Vec3(7, 8, 9), TypeError),
        ((7, 8, 2**63), OverflowError),
        (7, TypeError),
        (None, TypeError),
        (b"789", TypeError),
        ({7, 8, 9}, TypeError),
        ({0: 7, 1: 8, 2: 9}, TypeError),
        (np.ones((3, 1), int), TypeError),
    ],
)
def test_a_refused_value_changes_no_axis(body, value, error):
    with pytest.raises(error, match=r"Body\.cell") as caught:
        body.cell = value
    assert isinstance(caught.value, EcsError)
    assert body == Body()


def test_the_extremes_of_an_axis_are_kept(body):
    body.cell = (-(2**63), 2**63 - 1, -1)
    body.pos = (-0.0, math.inf)
    assert body.cell == (-(2**63), 2**63 - 1, -1)
    assert repr(tuple(body.pos)) == "(-0.0, inf)"


def test_a_vector_cannot_be_deleted_or_edited_in_place(body):
    with pytest.raises(AttributeError, match=r"Body\.pos;"):
        del body.pos
    with pytest.raises(AttributeError):
        body.pos.x = 1


def test_copies_and_dataclass_helpers_keep_vectors(body):
    body.pos += (1, 2)
    for other in copy.copy(body), copy.deepcopy(body), pickle.loads(pickle.dumps(body)):
        assert other == Body(pos=(1, 2))
    assert dataclasses.replace(body, mass=3) == Body(3, (1, 2))
    assert dataclasses.asdict(body)["pos"] == (1, 2)


def test_equality_and_hashes_look_at_every_axis():
    assert Fixed((1, 2, 3)) != Fixed((1, 2, 4))
    assert len({Fixed((1, math.nan, 3)), Fixed((1, float("nan"), 3))}) == 1


def test_a_class_with_a_vector_can_be_pickled_by_value():
    class Local(Component):
        pos: Vec2 = Vec2(1, 2)

    assert cloudpickle.loads(cloudpickle.dumps(Local((3, 4)))).pos == (3, 4)


def test_a_bad_default_is_refused_when_the_class_is_made():
    with pytest.raises(EcsError, match=r"Wrong\.pos has 2 axes"):

        class Wrong(Component):
            pos: Vec2 = (1, 2, 3)


def test_which_annotations_are_native(world):
    class Mixed(Component):
        postponed: "Vec2" = (1, 2)
        final: Final = IVec2(1, 2)
        optional: Vec2 | None = None

    world.spawn(Mixed())
    names = ["postponed.x", "postponed.y", "final.x", "final.y", "optional"]
    assert list(world.query(Mixed).to_dict())[1:] == [f"Mixed.{name}" for name in names]


def test_a_plain_dataclass_keeps_its_vector(world):
    @dataclasses.dataclass
    class Plain:
        pos: Vec2

    entity = world.spawn(Plain(Vec2(1, 2)))
    world.get(entity, Plain).pos += (1, 1)
    assert world.get(entity, Plain) == Plain(Vec2(2, 3))


def test_a_default_factory_is_called_once_for_each_new_vector(world):
    numbers = itertools.count()

    class Seeded(Component):
        at: IVec2 = field(default_factory=lambda: (next(numbers), next(numbers)))

    first = world.spawn(Seeded())
    ids = [first, *world.spawn_batch(2, arrays(Seeded)), world.spawn()]
    world.set_batch(ids, arrays(Seeded))
    assert world.get_batch(ids, Seeded).at.tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]


ROWS = [(1, 2), (3, 4)]


@pytest.mark.parametrize(
    "given",
    [
        ROWS,
        [Vec2(1, 2), np.array([3, 4])],
        np.array(ROWS),
        np.asfortranarray(ROWS, float),
        np.array(ROWS, object),
        np.ma.array(ROWS),
        pd.Series(ROWS, index=[1, 0]),
        pl.Series(ROWS),
        pa.array(ROWS),
        pd.DataFrame(ROWS),
        pl.DataFrame({"x": [1, 3], "y": [2, 4]}),
        pa.table({"x": [1, 3], "y": [2, 4]}),
    ],
    ids=lambda given: type(given).__name__,
)
def test_batches_and_blocks_take_a_vector_for_each_row(world, given):
    ids = world.spawn_batch(2, arrays(Body, pos=given))
    assert positions(world, ids) == ROWS
    world.set_batch(ids, Body())
    with world.query(Body).columns() as (_, body):
        body.pos = given
    assert positions(world, ids) == ROWS


@pytest.mark.parametrize("count", [0, 1, 2, 3])
@pytest.mark.parametrize("given", [Vec2(3, 4), [3, 4], np.array([3.0, 4.0]), Pair()], ids=type)
def test_a_flat_sequence_is_one_vector_for_every_row(world, count, given):
    ids = world.spawn_batch(count, arrays(Body, pos=given))
    assert positions(world, ids) == [(3, 4)] * count
    world.set_batch(ids, Body())
    with world.query(Body).columns() as (_, body):
        assert body.pos.shape == (count, 2)
        body.pos = given
    assert positions(world, ids) == [(3, 4)] * count


def test_a_gap_is_nan_in_a_vector_of_floats(world):
    ids = world.spawn_batch(2, arrays(Body, pos=[None, (1, 2)]))
    np.testing.assert_array_equal(world.get_batch(ids, Body).pos, [[math.nan] * 2, [1, 2]])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((3, 2), int), r"shape \(3, 2\)"),
        ([(7, 8, 9)], r"shape \(1, 3\)"),
        ([(7, 8, 9), (7, 8)], "in row 1 has 3 axes"),
        ([(7, 8, 9), (7, 8, 0.5)], r"z in row 1 takes an integer"),
        ([(7, 8, 9), None], "in row 1 has no value"),
        (np.full((2, 3), 0.5), "takes an integer"),
        ([7, 8], "has 3 axes"),
        ((7, 8, None), "z takes an integer"),
        ([None, None], "in row 0 has no value"),
        (7, "takes a vector"),
    ],
)
def test_refused_rows_change_nothing(world, given, message):
    ids = world.spawn_batch(2, Body())
    with pytest.raises(EcsError, match=message):
        world.set_batch(ids, arrays(Body, mass=5, cell=given))
    with world.query(Body).columns() as (_, body), pytest.raises(EcsError, match=message):
        body.cell = given
    assert [world.get(entity, Body) for entity in ids] == [Body(), Body()]


def test_a_batch_takes_the_flat_names_that_to_dict_gives(world):
    ids = world.spawn_batch(2, arrays(Body, pos=ROWS))
    flat = world.get_batch(ids, Body).to_dict()
    assert list(flat) == ["mass", "pos.x", "pos.y", "name", "cell.x", "cell.y", "cell.z", "owner"]
    assert positions(world, world.spawn_batch(2, arrays(Body, **flat))) == ROWS
    with pytest.raises(EcsError, match="given twice"):
        arrays(Body, pos=ROWS, **flat)


@pytest.mark.parametrize(("given", "missing"), [({}, "Fixed.at"), ({"at.x": 1}, "Fixed.at.y")])
def test_a_batch_names_the_vector_or_the_axis_that_it_left_out(world, given, missing):
    with pytest.raises(EcsError, match=f"^{missing} has no default"):
        world.spawn_batch(2, arrays(Fixed, size=(1, 1), **given))
    assert len(world) == 0


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(
    "annotation", [Vec2 | None, object, tuple], ids=["optional", "object", "tuple"]
)
def test_a_vector_is_one_value_for_an_object_field(world, annotation, count):
    class Walker(Component):
        goal: annotation = None

    world.spawn_batch(count, arrays(Walker, goal=Vec2(1, 2)))
    walkers = world.query(Walker)
    assert [walker.goal for _, walker in walkers] == [Vec2(1, 2)] * count
    with walkers.columns() as (_, walker):
        walker.goal = Vec2(3, 4)
    assert [walker.goal for _, walker in walkers] == [Vec2(3, 4)] * count


def test_a_vector_is_not_spread_over_the_rows_of_a_number_field(world):
    ids = world.spawn_batch(2, Body())
    with pytest.raises(EcsError, match=r"Body.mass takes a real number, not Vec2"):
        world.set_batch(ids, arrays(Body, mass=Vec2(5, 6)))
    assert world.get_batch(ids, Body).mass.tolist() == [1, 1]


@pytest.mark.parametrize("cls", [Vec2, Vec3])
def test_a_handle_keeps_to_its_own_vector_while_rows_move(world, cls):
    class Mover(Component):
        before: float = -1.0
        pos: cls = cls()
        after: float = -2.0

    step = cls(range(1, len(cls()) + 1))
    ids = world.spawn_batch(3, Mover()).tolist()
    movers = [world.get(entity, Mover) for entity in ids]
    seen = []
    for entity in ids * 10:
        for speed, mover in enumerate(movers):
            mover.pos += step * speed
        seen.append(movers[1].pos)
        (world.remove if world.has(entity, Marked) else world.add)(entity, Marked)
    assert seen == [step * number for number in range(1, 31)]
    assert movers == [Mover(pos=step * 30 * speed) for speed in range(3)]


def test_the_array_of_a_read_batch_is_read_only(world):
    cells = world.get_batch(world.spawn_batch(2, Body()), Body).cell
    assert (cells.shape, cells.dtype, cells.flags.writeable) == ((2, 3), np.int64, False)


def test_a_block_writes_vectors_beside_other_fields_in_several_tables(world):
    ids = [world.spawn(Body(pos=(1, 2))), world.spawn(Body(pos=(3, 4)), Marked)]
    with world.query(Body).columns() as (_, body):
        assert body.pos.flags.c_contiguous
        body.pos += body.pos * 10
        body.mass *= 2
        body.to_dict()["cell.z"][:] = 9
        body.pos = np.ma.array(body.pos[:, ::-1])
    expected = [Body(2, (22, 11), cell=(1, 2, 9)), Body(2, (44, 33), cell=(1, 2, 9))]
    assert [world.get(entity, Body) for entity in ids] == expected


def test_a_block_that_only_reads_refuses_writes_to_a_vector(world):
    world.spawn(Body())
    with world.query(Body).columns(write=()) as (_, body):
        assert not body.pos.flags.writeable
        with pytest.raises(EcsError, match=r"Body\.pos is read-only"):
            body.pos = (1, 2)


def test_a_block_writes_a_changed_vector_whole_and_leaves_the_others(world):
    ids = world.spawn_batch(2, Body())
    with world.query(Body).columns() as (_, body):
        body.pos[0, 0] = 1
        world.set_batch(ids, Body(pos=(5, 5)))
    assert positions(world, ids) == [(1, 0), (5, 5)]


def test_a_block_of_a_set_does_the_same():
    bodies = ReactiveEntitySet(Body)
    bodies.update({1: Body(), 2: Body()})
    with bodies.columns() as (_, body):
        body.pos[0, 0] = 1
        body.cell = (7, 8, 9)
        bodies[1].pos = bodies[2].pos = (5, 5)
    assert bodies.data.pos.tolist() == [[1, 0], [5, 5]]
    assert bodies[2].cell == (7, 8, 9)


def test_conditions_take_an_axis_or_test_a_whole_vector_for_equality(world):
    ids = world.spawn_batch(3, arrays(Body, pos=[(1, 2), (1, 4), (3, 4)])).tolist()
    pos = col(Body).pos

    def matching(condition):
        return [entity for entity, _ in world.query(Body).where(condition)]

    assert matching(pos.y > 3) == ids[1:]
    assert matching(col(Body).cell.z == 3) == ids
    assert matching(pos == Vec2(1, 4)) == [ids[1]]
    assert matching(pos != (1, 4)) == [ids[0], ids[2]]
    with pytest.raises(EcsError, match=r"col\(Body\)\.pos\.x < 0"):
        matching(pos < 1)
    with pytest.raises(EcsError, match="no axis z"):
        matching(pos.z < 1)


def test_a_kernel_uses_a_vector_and_the_fields_beside_it(world):
    pytest.importorskip("numba")
    from ecsreact import kernel

    @kernel
    def own(body: Body):
        body.owner = 7

    @kernel
    def move(body: Body):
        body.mass = body.pos.x

    entity = world.spawn(Body())
    world.query(Body).run(own)
    assert world.get(entity, Body) == Body(owner=7)
    world.get(entity, Body).pos = 3, 4
    world.query(Body).run(move)
    assert world.get(entity, Body) == Body(pos=Vec2(3, 4), mass=3.0, owner=7)
