"""Vectors are immutable tuples, and their arithmetic is Python's on each axis."""

import copy
import dataclasses
import itertools
import math
import operator
import pickle
import random
import sys
from fractions import Fraction

import numpy as np
import pytest
from pygame import Rect, Vector2

from ecsreact import EcsError, IVec2, IVec3, Vec2, Vec3

CLASSES = [Vec2, Vec3, IVec2, IVec3]
OPERATORS = [
    operator.add,
    operator.sub,
    operator.mul,
    operator.truediv,
    operator.floordiv,
    operator.mod,
]
EDGE_FLOATS = [0.0, -0.0, 1.0, -1e-20, 100.0, 5e-324, 1e308, math.inf, -math.inf, math.nan]
EDGE_INTS = [0, 1, -1, 2**53 + 1, 2**63 - 1, -(2**63), 2**63, 3**70]

each_class = pytest.mark.parametrize("cls", CLASSES)
each_operator = pytest.mark.parametrize("operate", OPERATORS)


def axes(cls):
    return len(cls.__match_args__)


def sample(cls):
    return cls(*[3, -4, 12][: axes(cls)])


def assert_same(found, expected):
    """Unlike `==`, the text tells apart classes, 1 and 1.0, and 0.0 and -0.0."""
    assert repr(found) == repr(expected)


def random_number(rng, kind):
    if rng.random() < 0.25:
        return rng.choice(EDGE_FLOATS if kind is float else EDGE_INTS)
    return rng.uniform(-100, 100) if kind is float else rng.randint(-100, 100)


def random_vector(rng, cls):
    kind = float if cls in (Vec2, Vec3) else int
    return cls(*(random_number(rng, kind) for _ in range(axes(cls))))


def vector_of(numbers):
    is_whole = all(type(number) is int for number in numbers)
    return {2: (Vec2, IVec2), 3: (Vec3, IVec3)}[len(numbers)][is_whole](*numbers)


def test_a_vector_is_made_from_numbers_keywords_or_a_sequence():
    for vector in [
        Vec2(1, 2),
        Vec2(1, y=2),
        Vec2(y=2, x=1),
        Vec2([1, 2]),
        Vec2(IVec2(1, 2)),
        Vec2(Vector2(1, 2)),
        Vec2(np.array([1, 2])),
        Vec2(map(float, "12")),
        Vec2(True, np.float32(2)),
        Vec2(np.float64(1), Fraction(2)),
        Vec2.__new__(Vec2, 1, y=2),
    ]:
        assert repr(vector) == "Vec2(1.0, 2.0)"
    assert repr(IVec3(True, np.uint8(2), z=np.True_)) == "IVec3(1, 2, 1)"
    assert [repr(Vec3()), repr(IVec2())] == ["Vec3(0.0, 0.0, 0.0)", "IVec2(0, 0)"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Vec2(1), TypeError, r"as in Vec2\(x, y\)"),
        (lambda: Vec2(1, 2, 3), TypeError, "one number for each axis"),
        (lambda: Vec3(1, 2, 3, 4), TypeError, "one number for each axis"),
        (lambda: Vec3(1, 2), TypeError, r"as in Vec3\(x, y, z\)"),
        (lambda: Vec2(1, x=2), TypeError, "one number for each axis"),
        (lambda: Vec2(y=2), TypeError, "one number for each axis"),
        (lambda: Vec2(1, z=2), TypeError, "no axis 'z'"),
        (lambda: Vec2("12"), TypeError, "one number for each axis"),
        (lambda: Vec2({1, 2}), TypeError, "one number for each axis"),
        (lambda: Vec2({0: 1, 1: 2}), TypeError, "one number for each axis"),
        (lambda: Vec2(1, "2"), TypeError, "real number for y, not '2'"),
        (lambda: Vec2(np.complex64(1j), 0), TypeError, "real number for x"),
        (lambda: Vec2([1, 2, 3]), ValueError, "sequence of 2 numbers"),
        (lambda: Vec2(itertools.count()), ValueError, "sequence of 2 numbers"),
        (lambda: Vec2(np.array(1.0)), TypeError, "sequence of 2 numbers"),
        (lambda: Vec2(1, 2).dot(np.array(1.0)), TypeError, "sequence of 2 numbers"),
        (lambda: Vec2(10**400, 0), OverflowError, "too large for a float"),
        (lambda: IVec2(1, 2.0), TypeError, "int for y, not 2.0.*use Vec2"),
        (lambda: IVec2(Vec2(1, 2)), TypeError, "int for x"),
        (lambda: IVec2(1, 2).replace(x=0.5), TypeError, "int for x"),
        (lambda: Vec2(1, 2).replace(z=0), TypeError, "its axes are x, y"),
        (lambda: Vec2(1, 2).replace(0), TypeError, "by name"),
        (lambda: Vec2(1, 2).dot(3), TypeError, "sequence of 2 numbers"),
        (lambda: Vec2(1, 2).distance_to(Vec3()), ValueError, "sequence of 2 numbers"),
        (lambda: Vec3().cross(Vec2()), ValueError, "sequence of 3 numbers"),
        (lambda: Vec2(1, 2).rotated("left"), TypeError, "radians"),
        (lambda: Vec2(1, 2).rotated(degrees=90), TypeError, "radians"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, EcsError)


@each_class
def test_no_route_makes_a_vector_of_other_things(cls):
    with pytest.raises(TypeError):
        tuple.__new__(cls, ["a"])
    with pytest.raises(TypeError):
        type("Derived", (cls,), {})
    with pytest.raises(TypeError):
        cls.length(("a", "b"))
    with pytest.raises(TypeError):
        cls.x = 1


@each_class
def test_a_vector_hashes_and_tests_equal_as_a_tuple(cls):
    vector, plain = sample(cls), (3, -4, 12)[: axes(cls)]
    assert isinstance(vector, tuple)
    assert vector == plain
    assert vector != (*plain, 0)
    assert vector != list(plain)
    assert {plain: "found"}[vector] == "found"
    assert tuple(getattr(vector, name) for name in "xyz"[: axes(cls)]) == plain
    assert_same(vector[:], tuple(vector))


def test_a_vector_indexes_a_grid_and_goes_to_pygame():
    assert np.arange(12).reshape(3, 4)[IVec2(1, 2)] == 6
    assert Vector2(Vec2(1, 2)) == Vector2(1, 2)
    assert Rect(IVec2(1, 2), Vec2(3, 4)).bottomright == (4, 6)


@each_class
@pytest.mark.parametrize("order", [operator.lt, operator.le, operator.gt, operator.ge])
def test_vectors_have_no_order(cls, order):
    vector = sample(cls)
    for pair in [(vector, vector), (vector, tuple(vector)), (tuple(vector), vector), (1, vector)]:
        with pytest.raises(TypeError, match="has no order"):
            order(*pair)


@each_class
def test_only_a_zero_vector_is_false(cls):
    assert not cls()
    assert not -cls()
    assert all(cls().replace(**{name: 1}) for name in cls.__match_args__)


def test_assigning_to_an_axis_shows_what_to_write():
    vector = Vec2(1, 2)
    with pytest.raises(AttributeError, match=r"body\.pos = body\.pos\.replace\(y=5\)") as caught:
        vector.y = 5
    assert isinstance(caught.value, EcsError)
    with pytest.raises(AttributeError, match="immutable"):
        del vector.x
    with pytest.raises(AttributeError, match="immutable"):
        vector.speed = 1
    assert vector == (1, 2)


@each_class
def test_a_vector_survives_pickle_copy_and_asdict(cls):
    vector = sample(cls)
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert_same(pickle.loads(pickle.dumps(vector, protocol)), vector)
    assert b"_core" not in pickle.dumps(vector)
    assert_same(copy.copy(vector), vector)
    assert_same(copy.deepcopy(vector), vector)
    holder = dataclasses.make_dataclass("Holder", ["pos"])(vector)
    assert_same(dataclasses.asdict(holder), {"pos": vector})


def test_a_vector_matches_by_class_and_as_a_sequence():
    def describe(value):
        match value:
            case Vec2(0, y):
                return "on the y axis", y
            case IVec3(z=z):
                return "cell", z
            case (x, _):
                return "pair", x

    found = [describe(value) for value in (Vec2(0, 5), IVec3(1, 2, 3), IVec2(0, 5))]
    assert found == [("on the y axis", 5), ("cell", 3), ("pair", 0)]


@each_class
@each_operator
def test_an_operator_gives_what_python_gives_on_each_axis(cls, operate):
    rng = random.Random(1)
    for _ in range(1000):
        vector = random_vector(rng, cls)
        items = [random_number(rng, rng.choice([int, float])) for _ in vector]
        peers = [random_vector(rng, peer) for peer in CLASSES if axes(peer) == axes(cls)]
        other = rng.choice([items, tuple(items), items[0], *peers])
        others = other if isinstance(other, list | tuple) else [other] * len(vector)
        step = rng.choice([1, -1])
        try:
            expected = vector_of(list(map(operate, *[vector, others][::step])))
        except ZeroDivisionError:
            with pytest.raises(ZeroDivisionError):
                operate(*[vector, other][::step])
        else:
            assert_same(operate(*[vector, other][::step]), expected)


def test_integer_vectors_stay_exact_and_turn_float_where_an_int_would():
    assert repr(IVec2(7, -7) // 2) == "IVec2(3, -4)"
    assert repr(IVec2(7, -7) % (2, -2)) == "IVec2(1, -1)"
    assert repr(IVec2(4, 2) / 2) == "Vec2(2.0, 1.0)"
    assert repr(IVec2(1, 2) + (1, 0.5)) == "Vec2(2.0, 2.5)"  # noqa: RUF005
    assert_same(IVec2(2**62, 1) * 4, IVec2(2**64, 4))
    assert_same(-IVec2(-(2**63), 0), IVec2(2**63, 0))
    assert_same(-Vec3(1, 0, -2), Vec3(-1, -0.0, 2))


@each_operator
def test_an_operator_never_joins_or_repeats(operate):
    for vector in (Vec2(1, 2), IVec2(1, 2)):
        for other in [(1, 2, 3), [1], (), Vec3(1, 1, 1)]:
            for pair in [(vector, other), (other, vector)]:
                with pytest.raises(ValueError, match="needs a sequence of"):
                    operate(*pair)
        for other in [("a", "b"), "ab", b"ab", None, {1, 2}, 1j]:
            for pair in [(vector, other), (other, vector)]:
                with pytest.raises(TypeError):
                    operate(*pair)


@each_class
@each_operator
@pytest.mark.parametrize("kind", [np.float64, np.float32, np.int64, np.uint8, np.bool_])
def test_a_numpy_scalar_counts_as_the_python_number(cls, operate, kind):
    vector, scalar = sample(cls), kind(7.1)
    assert_same(operate(vector, scalar), operate(vector, scalar.item()))
    assert_same(operate(scalar, vector), operate(scalar.item(), vector))


@each_class
@each_operator
def test_an_array_gives_an_array(cls, operate):
    vector, rows = sample(cls), np.arange(1, 7).reshape(-1, axes(cls))
    for array in (rows, rows[0]):
        for found, expected in [
            (operate(vector, array), operate(np.array(vector), array)),
            (operate(array, vector), operate(array, np.array(vector))),
        ]:
            assert type(found) is np.ndarray
            np.testing.assert_array_equal(found, expected, strict=True)


def test_any_sequence_is_an_operand_and_other_classes_get_their_turn():
    class Transform:
        def __rmul__(self, vector):
            return "transformed"

    assert_same(Vec2(1, 2) * Vector2(3, 4), Vec2(3, 8))
    assert_same(range(2) - IVec2(1, 1), IVec2(-1, 0))
    assert IVec2(1, 2) * Transform() == "transformed"


def test_augmented_assignment_leaves_the_old_vector_alone():
    old = position = Vec2(1, 2)
    position += Vec2(2, 2) * 0.5
    position *= 2
    assert (old, position) == ((1, 2), (4, 6))


@each_class
def test_the_methods_match_their_formulas_to_the_bit(cls):
    def dot(left, right):
        # From Python 3.12, `sum` compensates for rounding.
        return list(itertools.accumulate(map(operator.mul, left, right)))[-1]

    rng = random.Random(2)
    number = rng.uniform if cls in (Vec2, Vec3) else rng.randint
    for _ in range(500):
        a, b = (cls(number(-999, 999) for _ in range(axes(cls))) for _ in range(2))
        assert_same(a.dot(b), dot(a, b))
        assert_same(a.length_squared(), dot(a, a))
        assert_same(a.length(), math.sqrt(dot(a, a)))
        assert_same(a.distance_to(list(b)), (a - b).length())
        assert_same(a.normalized(), a / a.length())
        if axes(cls) == 2:
            turn = rng.uniform(-7, 7)
            cos, sin = math.cos(turn), math.sin(turn)
            assert_same(a.angle(), math.atan2(a.y, a.x))
            assert_same(a.rotated(turn), Vec2(a.x * cos - a.y * sin, a.x * sin + a.y * cos))
            assert_same(a.rotated(radians=turn), a.rotated(turn))
        else:
            assert_same(a.cross(b), cls(np.cross(a, b)))


def test_normalizing_keeps_zero_and_the_direction_of_extreme_vectors():
    assert_same(Vec2().normalized(), Vec2())
    assert_same(IVec3().normalized(), Vec3())
    for scale in (5e-324, 1e-200, 1e-160, 1e200):
        assert Vec2(3 * scale, -4 * scale).normalized() == pytest.approx((0.6, -0.8), rel=1e-14)


def test_the_methods_of_large_integer_vectors_are_exact():
    large = 2**62 + 1
    assert IVec2(large, 1).length_squared() == large**2 + 1
    assert IVec2(large, 0).distance_to((large + 3, 4)) == 5
    assert_same(IVec3(large, 0, 0).cross((0, large, 0)), IVec3(0, 0, large**2))
    assert_same(IVec3(1, 0, 0).cross((0, 0.5, 0)), Vec3(0, 0, 0.5))


def test_replace_changes_only_the_named_axes():
    assert_same(Vec3(1, 2, 3).replace(z=0, x=5), Vec3(5, 2, 0))
    assert_same(IVec2(1, 2).replace(), IVec2(1, 2))


@each_class
def test_a_new_vector_disturbs_neither_kept_items_nor_hashes(cls):
    kept = []
    for number in range(300):
        vector = cls() + number
        assert hash(vector) == hash((number,) * axes(cls))
        kept.append(vector[number % axes(cls)])
    assert kept == list(range(300))


@each_class
def test_dead_vectors_are_freed(cls):
    def churn():
        vectors = [sample(cls) * 1000 + [1] * axes(cls) for _ in range(2000)]
        return len([-vector.normalized() for vector in vectors])

    churn()
    references, blocks = sys.getrefcount(cls), sys.getallocatedblocks()
    churn()
    references_after, blocks_after = sys.getrefcount(cls), sys.getallocatedblocks()
    assert references_after == references
    assert blocks_after - blocks < 500
