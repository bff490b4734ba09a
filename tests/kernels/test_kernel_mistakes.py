"""What cannot compile gets a short message, with the line at fault and what to write instead."""

import inspect
import math
import random
from dataclasses import InitVar, field

import numba
import numpy as np
import pytest

from components import Frozen, Inventory, Label, Position, Sprite
from ecsreact import Component, IVec2, MissingComponentError, Vec2, World, kernel

NAMES = [1, 2]
OTHER_WORLD = World()
total = 0


class Body(Component):
    pos: Vec2 = Vec2(0, 0)
    cell: IVec2 = IVec2(0, 0)
    life: int = 0


class Checked(Component):
    size: int = 0

    def __post_init__(self):
        self.size = abs(self.size)


class Seeded(Component):
    seed: InitVar[int] = 0


class Lucky(Component):
    luck: float = field(default_factory=random.random)


def plain(number):
    return number


@kernel
def heal(body):
    body.lief += 1  # here


@kernel
def count_down(number):
    return number and count_down(number - 1)  # here


@numba.njit
def compiled(entity):
    return entity.life  # here


def summing(body: Body, world: World):
    steer = 0
    for _ in range(body.life):  # here
        steer += body.pos


def counting(body: Body, world: World):
    global total
    total += 1  # here


def catching(body: Body, world: World):
    try:
        world.get(body.life, Body)
    except MissingComponentError:  # here
        return


def moving(body: Body, world: World):
    body.pos.x += 1  # here


def moving_by_index(body: Body, world: World):
    body.pos[0] = 1  # here


def scaling(body: Body, world: World):
    body.cell /= 2  # here


def resetting(body: Body, world: World):
    body.pos = 0  # here


def changing_a_new_value(body: Body, world: World):
    Body().life = 1  # here


def of(expression):
    """A kernel's function that is one expression."""
    expression.__annotations__ = {"body": Body}
    return expression


# Each function, the function whose line is at fault if that is another, and what is said.
MISTAKES = [
    (summing, None, r"steer is given both an int and a Vec2.*Vec2\(0, 0\)"),
    (counting, None, "assign to a global; pass an array"),
    (catching, None, r"try_get\(\)"),
    (moving, None, r"body\.pos = body\.pos\.replace\(x=1\)"),
    (moving_by_index, None, "Vec2 is immutable"),
    (scaling, None, r"Body\.cell holds ints.*//"),
    (resetting, None, "takes a vector or a sequence of 2 numbers, not an int"),
    (changing_a_new_value, None, r"give the field to Body\("),
    (of(lambda body, world: heal(body)), heal, "no field 'lief'.*pos, cell, life"),
    (of(lambda body, world: count_down(3)), count_down, "cannot call itself; use a loop"),
    (of(lambda body, world: compiled(body.life)), compiled, r"an int has no life.*world\.get"),
    (of(lambda body, world: heal(body, 1)), None, "takes body: too many"),
    (of(lambda body, world: plain(1)), None, "'plain' is a plain Python function.*@kernel"),
    (of(lambda body, world: NAMES[0]), None, "'NAMES', which is a list; .* tuple"),
    (of(lambda body, world: 1 in OTHER_WORLD), None, r"reach OTHER_WORLD .*pass it to run\(\)"),
    (of(lambda body, world: missing), None, "name 'missing' is not defined"),  # noqa: F821
    (of(lambda body, world: world.has(1, Sprite)), None, "class Sprite; derive it from Component"),
    (of(lambda body, world: world.query(Body)), None, "world's query; it may call get"),
    (of(lambda body, world: body.pos < (1, 2)), None, r"Vec2 has no order; compare v\.length"),
    (of(lambda body, world: body.pos >= 1), None, "Vec2 has no order"),
    (of(lambda body, world: body.pos.length < 3), None, r"call it, as in length\(\)"),
    (of(lambda body, world: body.pos.magnitude()), None, r"no magnitude; it has .*length\(\)"),
    (of(lambda body, world: abs(body.pos)), None, "no abs; apply it to each axis"),
    (of(lambda body, world: body.pos * (1, 2, 3)), None, "Vec2 needs a sequence of 2 numbers"),
    (of(lambda body, world: body.pos.cross(body.pos)), None, "vectors of 3 axes"),
    (of(lambda body, world: Vec2(1)), None, r"as in Vec2\(x, y\)"),
    (of(lambda body, world: IVec2(body.pos)), None, r"takes an int for x.*round\(\)"),
    (of(lambda body, world: np.zeros((2, 2))[body.pos]), None, "index cannot be a float"),
    (of(lambda body, world: body == 0), None, "cannot be compared: Body, int"),
    (of(lambda body, world: Label() == Label()), None, "holds objects; compare it field by field"),
    (of(lambda body, world: len(world)), None, r"pass len\(world\) to run"),
    (of(lambda body, world: print(body)), None, "print its fields"),
    (of(lambda body, world: math.dist(body.pos, body.pos)), None, r"Numba cannot use math\.dist"),
    (of(lambda body, world: random.choice((1, 2))), None, "pass a NumPy Generator"),
    (of(lambda body, world: sum(axis for axis in body.pos)), None, "write a loop"),
    (of(lambda body, world: np.clip(body.life, 0, 5)), None, r"cannot compile clip\(int64, int,"),
    (of(lambda body, world: Frozen()), None, "pass the class itself"),
    (of(lambda body, world: Position(z=1)), None, r"Position\(\) takes x, y: .*'z'"),
    (of(lambda body, world: Body(life=0.5)), None, r"Body\.life cannot take a float.*int\(\)"),
    (of(lambda body, world: Checked(1)), None, "__post_init__"),
    (of(lambda body, world: Seeded(1)), None, "cannot call Seeded"),
    (of(lambda body, world: Lucky()), None, r"default factory of Lucky\.luck"),
    (of(lambda body, world: Inventory(items=[1])), None, r"Inventory\.items holds objects"),
]


def line_at_fault(function):
    """The number and the text of the line that is marked, or else of the function's only one."""
    lines, first = inspect.getsourcelines(inspect.unwrap(function))
    marked = [index for index, line in enumerate(lines) if line.endswith("# here\n")] or [0]
    return first + marked[0], lines[marked[0]].strip()


@pytest.mark.parametrize(("function", "at_fault", "cause"), MISTAKES)
def test_a_mistake_gets_its_line_and_a_remedy(world, refused, function, at_fault, cause):
    world.spawn(Body())
    with refused(TypeError, cause) as caught:
        world.query(Body).run(kernel(function), world)
    number, source = line_at_fault(at_fault or function)
    heading, shown, sentence = str(caught.value).splitlines()
    assert (
        heading == f"kernel {function.__name__} cannot be compiled, at {__file__}, line {number}:"
    )
    assert shown.strip() == source
    assert len(sentence) < 200
