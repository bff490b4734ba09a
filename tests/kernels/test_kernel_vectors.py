"""Vectors give the same bits in a compiled kernel as in Python."""

import itertools
import math

import numba
import numpy as np
import pytest

from ecsreact import ChangeKind, Component, IVec2, IVec3, Vec2, Vec3, kernel, u64

UP = Vec2(0, 1)
STEPS = (IVec2(1, 0), IVec2(0, 1))


class Body(Component):
    pos: Vec2 = Vec2(0, 0)
    cell: IVec2 = IVec2(0, 0)
    spin: Vec3 = Vec3(0, 0, 0)
    block: IVec3 = IVec3(0, 0, 0)


def constructed(v, w, i, j):
    flat = (Vec2(), Vec2(i), Vec2(y=1, x=v.y), IVec2(*i), IVec2(True, np.int8(3)), Vec2([1, 2]))
    return flat, (Vec3(1, v.x, z=2), IVec3(), Vec3(np.arange(3)), IVec3((1, i.x, 3)))


def arithmetic(v, w, i, j):
    return (
        (v + w, v - w, v * w, v / w, v // w, v % w, -v),
        (i + j, i - j, i * j, i / j, i // j, i % j, -i),
        (v + i, i * v, i // w, i % w, v % j),
    )


def with_numbers_and_tuples(v, w, i, j):
    total = i
    total += w
    total *= 2
    return (
        (v + 1, 2 - v, v * w.x, 3 / w, v // -2, 7.5 % w, v * np.float32(0.1), True * i),
        (i + 1, 2 - i, i * 0.5, i / -2, 7 // j, i % -3, i * np.uint8(3), total),
        (v + (1, 2.5), (1, 2) - i, (-1, 0.5) * i, i // (-2, 0.5), (4, 9) % j, i + [1, 2]),  # noqa: RUF005
    )


def compared(v, w, i, j):
    x, y = v
    return (
        (v == w, v != w, i == j, i == (1, -1), (0, 1) != v, v == i, v == Vec3(x, y, 0)),  # noqa: SIM300
        (bool(v), not v, bool(i), not i, 1 if v else 2, 1 if i and j else 2),
        (x, y, v[0], v[-1], i[j.x % 2], len(v), v[::-1], 1 in i, max(i), sum(i)),
    )


def measured(v, w, i, j):
    return (
        (v.length(), v.length_squared(), v.distance_to(w), v.dot(w), v.normalized(), v.angle()),
        (i.length(), i.length_squared(), i.distance_to(j), i.dot(j), i.normalized(), i.angle()),
        (v.dot(i), i.dot((1, 0.5)), i.distance_to(w), v.rotated(j.x), i.rotated(radians=0.3)),
        (v.replace(x=1), v.replace(y=w.x, x=i.y), i.replace(y=j.x), i.replace()),
    )


def in_three_axes(v, w, i, j):
    a, b = Vec3(v.x, w.y, v.y), IVec3(i.x, j.y, i.y)
    return (
        (a + b, a % (w.x, 2, 3), b // 2, -a, -b, bool(a), not b, a.replace(z=1), a.z, b == a),
        (a.cross(b), b.cross(b + 1), b.cross((1, 0.5, 2)), a.dot(b), b.dot(b), a.distance_to(b)),
        (a.length(), b.length_squared(), a.normalized(), b.normalized()),
    )


FLOATS = [
    0.0,
    -0.0,
    1.0,
    -2.5,
    0.1,
    100.0,
    -1e-20,
    5e-324,
    1e-170,
    1e170,
    1e308,
    math.inf,
    math.nan,
]


def operands():
    rng = np.random.default_rng(0)
    for x, y in itertools.product(FLOATS, repeat=2):
        for _ in range(3):
            # Python takes a NaN to equal itself in a tuple, so each is an object of its own.
            yield Vec2(x, y), Vec2(rng.choice(FLOATS, 2)), *map(IVec2, rng.integers(-4, 5, (2, 2)))
    for _ in range(300):
        floats = rng.normal(size=(2, 2)) * 10.0 ** rng.integers(-3, 20, (2, 2))
        yield *map(Vec2, floats), *map(IVec2, rng.integers(-(10**8), 10**8, (2, 2)))


def outcome(function, arguments):
    try:
        return repr(function(*arguments))
    except ZeroDivisionError:
        return "ZeroDivisionError"


@pytest.fixture
def taught(world):
    """Running any kernel teaches Numba the vectors."""
    world.query(Body).run(move, 0.0)


@pytest.mark.parametrize(
    "formulas",
    [constructed, arithmetic, with_numbers_and_tuples, compared, measured, in_three_axes],
)
def test_each_operation_gives_the_class_and_the_bits_that_python_gives(taught, formulas):
    compiled = numba.njit(formulas)
    for arguments in operands():
        assert outcome(compiled, arguments) == outcome(formulas, arguments), arguments


@kernel
def move(body: Body, dt):
    body.pos += UP * dt


@kernel
def assign(body: Body, wind, table, grid):
    body.pos += wind
    body.cell += STEPS[grid[body.cell] % 2]
    grid[body.cell] += 10
    grid[STEPS[0]] += 100
    body.spin = table[0] + body.spin * 2
    body.block = (body.cell.x, True, 3)
    nearest = (0, 0)
    for step in STEPS:
        if step.y:
            nearest = step
    body.pos -= nearest


def test_fields_arguments_globals_and_grids_work_as_in_python(world):
    start = Body((1, 2), (0, 1), (1, 2, 3))
    entity, table = world.spawn(start), np.array([[0.5, 1, 2]])
    grid, twin = np.arange(9).reshape(3, 3), np.arange(9).reshape(3, 3)
    world.query(Body).run(assign, IVec2(3, 4), table, grid)
    assign(start, IVec2(3, 4), table, twin)
    assert world.get(entity, Body) == start == Body((4, 5), (0, 2), (2.5, 5, 8), (0, 1, 3))
    assert grid.tolist() == twin.tolist()


@kernel
def place(body: Body, point):
    body.pos = point


def test_an_assignment_is_one_change_and_an_equal_one_is_none(world, published):
    moved, _ = world.spawn(Body((1, 0))), world.spawn(Body((1, 2)))
    changes = world.subscribe(Body)
    world.query(Body).run(place, np.array([1, 2]))
    assert published(changes) == [(ChangeKind.VALUE_CHANGED, moved, Body((1, 0)), Body((1, 2)))]


def test_an_array_of_another_length_is_refused(world, refused):
    world.spawn(Body())
    with refused(ValueError, "2 axes"):
        world.query(Body).run(place, np.array([1, 2, 3]))


def test_a_cell_outside_the_grid_raises(world):
    world.spawn(Body(cell=(3, 0)))
    with pytest.raises(IndexError):
        world.query(Body).run(assign, IVec2(), np.zeros((1, 3)), np.zeros((3, 3), np.int64))


class Seed(Component):
    state: u64 = 0


@kernel
def scatter(body: Body, seed: Seed):
    body.pos = Vec2(seed.state - 1, 2) + UP * seed.state + IVec2(1, 1) / seed.state
    body.cell = IVec2(seed.state % 7 - 8, 1) * (seed.state % 3 - 5)
    body.block += seed.state


def test_a_u64_meets_a_vector_as_in_python_or_raises(world):
    entity = world.spawn(Body(), Seed(2**62 + 5))
    expected = Body()
    scatter(expected, Seed(2**62 + 5))
    world.query(Body, Seed).run(scatter)
    assert world.get(entity, Body) == expected

    world.set(entity, Seed(2**64 - 1))
    with pytest.raises(OverflowError, match="u64"):
        world.query(Body, Seed).run(scatter)
    assert world.get(entity, Body).pos == (2.0**64, 2.0**64)
