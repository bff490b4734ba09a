"""A vector inside an object is saved with its class."""

import enum
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

from ecsreact import CodecRegistry, Component, FormatError, IVec2, IVec3, Vec2, Vec3, World


@dataclass
class Ray:
    start: Vec2
    cell: IVec2


class Point(NamedTuple):
    y: float
    x: float


class Heading(enum.Enum):
    NORTH = IVec2(0, -1)


def holder_of(annotation):
    class Holder(Component):
        value: annotation

    return Holder


def reloaded(value, saved_as, loaded_as=None, **options):
    old, new = holder_of(saved_as), holder_of(loaded_as or saved_as)
    world, file, codecs = World(), io.BytesIO(), CodecRegistry()
    entity = world.spawn(old(value))
    world.save(file, CodecRegistry(old))
    codecs.register(new, **options)
    return World.load(io.BytesIO(file.getvalue()), codecs).get(entity, new).value


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Vec2 | None, Vec2(-0.0, math.nan)),
        (Vec2 | None, None),
        (Vec2 | None, (1.0, 2.0)),
        (Vec2 | None, IVec2(1, 2)),
        (IVec2 | None, (1, 2)),
        (list[Vec2], [Vec2(1, 2), [3.0, 4.0], Vec2(math.inf, 0.1)]),
        (list[Vec2 | IVec2 | Vec3], [Vec2(1, 2), IVec2(1, 2), Vec3(1, 2, 3)]),
        (list[Vec2 | tuple[float, float]], [Vec2(1, 2), (1.0, 2.0), IVec2(1, 2)]),
        (list[Vec2 | Ray], [Vec2(1, 2), Ray(Vec2(1, 2), IVec2(3, 4))]),
        (dict[IVec2, str], {IVec2(0, 1): "wall", IVec2(-(2**63), 0): "door"}),
        (set[IVec3], {IVec3(1, 2, 3)}),
        (tuple[float, float], Vec2(1, 2)),
        (list[tuple[int, int]], [(1, 2), IVec2(3, 4)]),
        (Sequence[float], Vec3(1, 2, 3)),
        (object, Vec2(1, 2)),
        (object, {IVec2(1, 2): [Vec3(1, 2, 3), IVec3(4, 5, 6)]}),
        (Heading, Heading.NORTH),
    ],
)
def test_a_value_loads_as_it_was(annotation, value):
    assert repr(reloaded(value, annotation)) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [(Vec2 | None, Vec3(1, 2, 3)), (list[Vec2], ["ab"]), (tuple[int, int], Vec2(0.5, 1))],
)
def test_a_value_that_its_annotation_does_not_admit_is_refused(annotation, value):
    with pytest.raises(ValueError, match=r"Holder\.value holds a value that cannot be saved"):
        reloaded(value, annotation)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (tuple[float, float], (1.0, 2.0)),
        (list[int], [1, 2]),
        (Point, Point(x=1, y=2)),
        (np.ndarray, np.array([1, 2], np.float32)),
    ],
)
def test_what_was_saved_under_another_annotation_becomes_a_vector(annotation, value):
    assert repr(reloaded([value], list[annotation], list[Vec2])) == "[Vec2(1.0, 2.0)]"


@pytest.mark.parametrize(
    ("value", "vector"),
    [([1.5, 2], IVec2), ([1, 2, 3], Vec2), ([2**53 + 1, 0], Vec2), (Vec3(1, 2, 3), Vec2)],
)
def test_what_no_such_vector_equals_is_not_loaded(value, vector):
    with pytest.raises(FormatError, match=r"Holder\.value cannot be read"):
        reloaded(value, object, vector | None)


def test_a_migration_is_given_vectors_and_may_return_them():
    def doubled(data):
        return {"value": [point * 2 for point in data["value"]]}

    loaded = reloaded([Vec2(1, 2)], list[Vec2], version=2, migrate=doubled)
    assert repr(loaded) == "[Vec2(2.0, 4.0)]"


def test_decode_is_given_the_vector_that_encode_gave():
    codecs = CodecRegistry()
    codecs.register(Ray, encode=lambda ray: (ray.start, ray.cell), decode=lambda data: Ray(*data))
    world, file = World(), io.BytesIO()
    entity = world.spawn(ray := Ray(Vec2(1, 2), IVec2(3, 4)))
    world.save(file, codecs)
    assert repr(World.load(io.BytesIO(file.getvalue()), codecs).get(entity, Ray)) == repr(ray)
