"""Each warning comes once for a type, at the program's line, before the world changes."""

import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction

import numpy as np
import pytest
from pygame import Surface, Vector2

from ecsreact import (
    CodecRegistry,
    Component,
    EcsError,
    EcsWarning,
    OnAdd,
    Tag,
    World,
    arrays,
    deep,
    f32,
)

pytestmark = pytest.mark.filterwarnings("error::ecsreact.EcsWarning")


@contextmanager
def one_warning(text):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert [(each.category, each.filename) for each in caught] == [(EcsWarning, __file__)]
    assert text in str(caught[0].message)


@pytest.fixture
def box():
    class Box(Component):
        held: object = field(default_factory=list)

    return Box


KEEPERS = {
    "subscription": World.subscribe,
    "history": World.history,
    "checkpoint": lambda world, _: world.checkpoint(),
}


class Counter:
    def __init__(self):
        self.count = 0


@dataclass
class Point:
    x: float = 0.0


@dataclass(frozen=True)
class Label:
    text: str = ""


@pytest.mark.parametrize("keeper", KEEPERS)
def test_adding_in_place_warns_only_while_old_values_are_kept(world, box, keeper):
    handle = world.get(world.spawn(box(Vector2())), box)
    handle.held += (1, 0)
    kept = KEEPERS[keeper](world, box)
    del kept
    handle.held += (1, 0)
    _kept = KEEPERS[keeper](world, box)
    handle.held = handle.held + Vector2(1, 0)
    with one_warning("Vec2 or Vec3, or declare Box with @deep"):
        handle.held += (1, 0)
        handle.held += (1, 0)
    assert handle.held == (5, 0)


def test_closed_watchers_and_those_without_old_values_give_no_warning(world, box):
    handle = world.get(world.spawn(box(Vector2())), box)
    watchers = [world.subscribe(box), world.history(box)]
    for watcher in watchers:
        watcher.close()
    watchers += [world.collector(world.query(box), changed=box), world.subscribe(Point)]
    handle.held += (1, 0)
    assert handle.held == (1, 0)


@pytest.mark.parametrize("value", [Vector2(), np.zeros(2), Point(), Counter()], ids=type)
def test_assigning_back_is_refused_each_time_if_warnings_are_errors(world, box, value):
    handle = world.get(world.spawn(box(value)), box)
    subscription = world.subscribe(box, existing=False)
    for _ in range(2):
        with pytest.raises(EcsWarning, match=r"Box\.held was assigned"):
            handle.held = value
    world.tick()
    assert len(subscription.drain()) == 0


@pytest.mark.parametrize(
    "value",
    [[], {}, set(), ([],), "text", None, Label(), Fraction(1), date.min, len, Surface((1, 1))],
    ids=type,
)
def test_containers_constants_and_references_are_assigned_back_in_silence(world, box, value):
    handle = world.get(world.spawn(box(value)), box)
    _checkpoint = world.checkpoint()
    handle.held = value
    assert handle.held is value


@pytest.mark.parametrize("container", [list, dict, set])
@pytest.mark.parametrize("is_arrays", [False, True])
def test_a_batch_that_shares_a_container_warns(world, box, container, is_arrays):
    shared = container()
    part = arrays(box, held=[shared, container(), shared]) if is_arrays else box(shared)
    ids = world.spawn_batch(3)
    with pytest.raises(EcsWarning):
        world.spawn_batch(3, part)
    with pytest.raises(EcsWarning):
        world.set_batch(ids, part)
    assert (len(world.query()), len(world.query(box))) == (3, 0)
    with one_warning("@deep, or give each its own with arrays(Box)"):
        world.set_batch(ids, part)
        world.spawn_batch(3, part)


def test_a_container_that_is_the_component_is_not_told_to_be_deep(world):
    class Path(list): ...

    with one_warning("in all of them; give each its own with arrays(Path, object=...)"):
        world.spawn_batch(2, Path())
    first, second = world.spawn_batch(2, arrays(Path, object=[Path(), Path()]))
    assert world.get(first, Path) is not world.get(second, Path)


def test_a_batch_that_shares_nothing_mutable_is_silent(world, box):
    world.spawn_batch(3, arrays(box))
    world.spawn_batch(2, arrays(box, held=[[], []]))
    world.spawn_batch(2, box((1, 2)))
    (only,) = world.spawn_batch(1, box([]))
    world.set_batch([only, only], box([]))
    assert len(world.query(box)) == 8


def test_a_deep_type_is_not_told_to_be_deep(world, box):
    deep(box)
    world.spawn_batch(2, box([]))
    handle = world.get(world.spawn(box(Vector2())), box)
    _checkpoint = world.checkpoint()
    handle.held += (1, 0)
    assert handle.held == (1, 0)


@pytest.mark.parametrize("container", [list, tuple])
def test_a_list_of_components_warns_in_every_call_that_takes_components(world, box, container):
    entity = world.spawn(container([1, 2]))
    parts = container([box(), Point()])
    for call in (
        lambda: world.spawn(parts),
        lambda: world.set(entity, parts),
        lambda: world.spawn_batch(1, parts),
        lambda: world.spawn_batch(1, container([arrays(box)])),
        lambda: world.commands().spawn(parts),
    ):
        with pytest.raises(EcsWarning, match=r"unpack it with \*"):
            call()
    assert list(world.query(container)) == [(entity, container([1, 2]))]
    with one_warning(f"a {container.__name__} of components"):
        world.spawn(parts)
        world.spawn(parts)


def test_tags_and_different_dataclasses_count_as_components(world):
    class Frozen(Tag): ...

    for parts in [Frozen], [Point(), Label()]:
        with pytest.raises(EcsWarning):
            world.spawn(parts)
    world.spawn([Point(), Point()], ())
    assert len(world.query()) == 1


def run_cell():
    names = {"__name__": "notebook", "Component": Component}
    exec("class Health(Component):\n    points: int = 1", names)
    return names["Health"]


def test_a_class_defined_again_warns_and_errors_about_either_say_so(world):
    first, second = run_cell(), run_cell()
    old = world.spawn(first())
    World().spawn(second())
    with pytest.raises(EcsWarning):
        world.spawn(second())
    assert len(world.query()) == 1
    with one_warning("notebook.Health, as after a reload"):
        new = world.spawn(second())
        world.query(second)
    codecs = CodecRegistry()
    codecs.register(second)
    for call in (
        lambda: world.get(old, second),
        lambda: world.get(new, first),
        lambda: world.add(new, second()),
        world.query(first, second).single,
        lambda: codecs[first],
        lambda: codecs.register(first),
    ):
        with pytest.raises(EcsError, match=r"two classes named Health.*make a new world"):
            call()


def test_a_resource_whose_class_is_defined_again_warns_and_its_error_says_so(world):
    first, second = run_cell(), run_cell()
    world.resources[first] = first()
    with pytest.raises(EcsWarning):
        world.resources[second] = second()
    assert list(world.resources) == [first]
    with one_warning("notebook.Health"), pytest.raises(KeyError, match="two classes named Health"):
        world.resources[second]


def test_classes_that_a_function_makes_may_share_a_name(world):
    def make():
        class Marker(Tag): ...

        return Marker

    assert len(world.types_of(world.spawn(make(), make()))) == 2


@pytest.mark.parametrize(
    ("scalar", "native"),
    [(np.float64, "float"), (np.float32, "f32"), (np.int32, "i32"), (np.bool_, "bool")],
)
def test_a_numpy_annotation_warns_at_the_class_statement(scalar, native):
    with one_warning(f"annotate it as {native} "):

        class Reading(Component):
            low: scalar
            high: scalar

        World().spawn(Reading(scalar(0), scalar(1)))


def test_numpy_types_that_have_no_native_field_are_silent():
    class Sample(Component):
        level: f32
        values: np.ndarray
        taken: np.datetime64
        lasted: np.timedelta64
        phase: np.complex128

    assert len(World().query(Sample)) == 0


def test_arrays_warns_of_the_fields_that_post_init_would_have_set(world):
    class Circle(Component):
        radius: float = 1.0
        area: float = 0.0

        def __post_init__(self):
            self.area = 3 * self.radius**2

    world.spawn_batch(1, arrays(Circle, radius=2.0, area=12.0))
    with one_warning("leaves out area, and does not run Circle.__post_init__; give every field"):
        world.spawn_batch(1, arrays(Circle, radius=2.0))
        world.spawn_batch(1, arrays(Circle))


def test_a_warning_inside_a_callback_names_the_callback(world, box):
    world.observe(OnAdd, Point, lambda _: world.spawn_batch(2, box([])))
    with one_warning("one list to several entities"):
        world.spawn(Point())
    assert len(world.query(box)) == 2
