"""A class that is registered with `encode=` is saved that way inside fields and containers."""

import enum
import json
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, Protocol, TypedDict

import pytest

from components import Box, declare
from ecsreact import CodecRegistry, DeltaStream, FormatError, Journal, Relation, Replica, World
from ecsreact._inspector import dump
from ecsreact._inspector.source import Source
from round_trips import reloaded, saved


class Asset: ...


class Image(Asset):
    def __init__(self, path):
        self.path = path

    def __repr__(self):
        return f"{type(self).__name__}({self.path!r})"


class Icon(Image): ...


class Drawable(Protocol):
    path: str


@dataclass
class Slot:
    image: Image


class Frame(NamedTuple):
    image: Image
    share: Fraction


class Skin(TypedDict):
    image: Image


@dataclass
class Node:
    name: str
    parent: "Node | None" = field(default=None, repr=False)


IMAGE = Image("a.png")
THIRD = Fraction(1, 3)


def registry(*holders, **options):
    """The holders come first, before the codecs that their fields need."""
    codecs = CodecRegistry(*holders)
    codecs.register(Image, **{"encode": lambda image: image.path, "decode": Image} | options)
    codecs.register(Fraction, encode=Fraction.as_integer_ratio, decode=lambda pair: Fraction(*pair))
    return codecs


def holder_of(annotation):
    return declare("Holder", {"value": annotation})


def there_and_back(values, codecs, into=None):
    world = World()
    ids = [world.spawn(value) for value in values]
    loaded = reloaded(world, codecs, into)
    return [loaded.get(entity, *loaded.types_of(entity)) for entity in ids]


@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (Image, [IMAGE, Image("b.png")]),
        (Image | None, [None, IMAGE]),
        (str | Image | Fraction | tuple[int, int], ["a.png", IMAGE, THIRD, (1, 3)]),
        (list[Image] | list[str], [[IMAGE], ["a.png"], []]),
        (Sequence[Image], [(IMAGE,), [IMAGE]]),
        (tuple[Image, int], [(IMAGE, 1)]),
        (deque[Image], [deque([IMAGE], 2)]),
        (frozenset[Fraction], [frozenset({THIRD})]),
        (dict[Image, Fraction], [{IMAGE: THIRD, Image("a.png"): THIRD}]),
        (dict[tuple[Fraction, int], int], [{(THIRD, 1): 2}]),
        (list[Slot], [[Slot(IMAGE)]]),
        (Frame, [Frame(IMAGE, THIRD)]),
        (Skin, [{"image": IMAGE, "extra": THIRD}]),
        (Asset, [IMAGE]),
        (Drawable, [IMAGE]),
        (object, [IMAGE, "a.png", [{THIRD: [IMAGE], (THIRD,): 1}]]),
        (dict[str, Any], [{"icon": IMAGE}]),
    ],
    ids=str,
)
def test_an_encoded_value_loads_wherever_its_annotation_admits_it(annotation, values):
    holder = holder_of(annotation)
    held = list(map(holder, values))
    assert repr(there_and_back(held, registry(holder))) == repr(held)


@pytest.mark.parametrize(("annotation", "value"), [(Image, Icon("a")), (list[str], [IMAGE])])
def test_a_subclass_or_a_value_under_another_annotation_is_refused(annotation, value):
    holder = holder_of(annotation)
    with pytest.raises(ValueError, match=r"Holder\.value holds a value that cannot be saved"):
        there_and_back([holder(value)], registry(holder))


@pytest.mark.parametrize(
    ("options", "value", "cause"),
    [
        ({"encode": lambda image: {}[0]}, IMAGE, "encode= of Image raises KeyError"),
        ({"decode": lambda path: {}[0]}, IMAGE, "decode= of Image raises KeyError"),
        ({"decode": str}, IMAGE, "decode= of Image gives 'a.png'"),
        ({"encode": lambda image: object()}, IMAGE, "no encoding"),
        ({"encode": lambda image: [image, image]}, IMAGE, "recursion"),
        ({"decode": lambda path: IMAGE}, {IMAGE: 1, Image("b"): 2}, "would load as one"),
    ],
)
def test_saving_refuses_what_would_not_load(world, options, value, cause):
    world.spawn(Box(value))
    with pytest.raises(ValueError, match=rf"Box\.content .*{cause}"):
        saved(world, registry(Box, **options))


def test_the_fields_of_an_encoded_dataclass_are_left_to_its_codec():
    """So a cycle is no error, and an attribute that is left out gets no warning."""
    holder, node = holder_of(list[Node]), Node("root")
    node.parent = node.cache = node
    codecs = CodecRegistry(holder)
    codecs.register(Node, encode=lambda node: node.name, decode=Node)
    assert there_and_back([holder([node])], codecs)[0].value == [Node("root")]


def test_the_annotations_of_an_encoded_dataclass_need_not_resolve():
    @dataclass
    class Sound:
        buffer: "Unknown"  # noqa: F821

    holder, codecs = holder_of(Sound), CodecRegistry()
    codecs.register(Sound, encode=lambda sound: sound.buffer, decode=Sound)
    codecs.register(holder)
    assert there_and_back([holder(Sound(b"a"))], codecs)[0].value == Sound(b"a")


def test_an_encode_may_give_another_encoded_value():
    codecs = registry(random.Random)
    codecs.register(Box, encode=lambda box: [box.content], decode=lambda items: Box(*items))
    image, dice = there_and_back([Box(IMAGE), Box(random.Random(1))], codecs)
    assert (image.content.path, dice.content.random()) == ("a.png", random.Random(1).random())


def test_a_dataclass_that_an_encode_gives_reaches_decode_as_a_dict():
    codecs = CodecRegistry()
    codecs.register(Node, encode=lambda node: node.name, decode=Node)
    codecs.register(Box, encode=lambda box: box.content, decode=lambda data: Box(Node(**data)))
    assert there_and_back([Box(Node("a"))], codecs) == [Box(Node("a"))]


def test_a_codec_for_a_built_in_container_leaves_fields_alone():
    codecs = CodecRegistry(Box)
    codecs.register(dict, encode=json.dumps, decode=json.loads)
    assert there_and_back([Box({1: b"a"})], codecs) == [Box({1: b"a"})]


class Suit(enum.Enum):
    CLUBS = 1


def test_a_value_that_was_saved_by_its_annotation_still_loads():
    holder = holder_of(dict[Suit, Node | int])
    codecs = CodecRegistry(holder)
    for cls in Node, Suit:
        codecs.register(cls, encode=pytest.fail, decode=pytest.fail)
    held = [holder({Suit.CLUBS: Node("a", Node("b"))})]
    assert there_and_back(held, CodecRegistry(holder), codecs) == held


@pytest.mark.parametrize(
    "options",
    [
        {"migrate": lambda path: f"art/{path}"},
        {"migrate": lambda path, version: Image(f"art/{path}" * version)},
        {"migrate": lambda path: Image(f"art/{path}"), "encode": None, "decode": None},
    ],
    ids=["to data", "to an instance", "with no encode any more"],
)
def test_a_nested_value_is_migrated_by_its_own_codec(options):
    newer = registry(Box, version=2, **options)
    (box,) = there_and_back([Box([IMAGE])], registry(Box), newer)
    assert repr(box.content) == "[Image('art/a.png')]"


def test_a_renamed_class_is_found_by_its_codecs_name():
    before, after = holder_of(Image | Fraction), holder_of(Icon | Fraction)
    newer = CodecRegistry(after)
    newer.register(Icon, name="Image", encode=lambda icon: icon.path, decode=Icon)
    assert (
        repr(there_and_back([before(IMAGE)], registry(before), newer)[0].value) == "Icon('a.png')"
    )


@pytest.mark.parametrize(
    ("into", "cause"),
    [
        (CodecRegistry(Box), "'Image' that was saved with encode=, and no codec"),
        (CodecRegistry(Box, Image), "'Image' that was saved with encode=, and no codec"),
        (registry(Box), "version 2, newer than its codec's 1"),
        (registry(Box, version=3, migrate=lambda path: 1 / 0), "migrate= of Image raises Zero"),
        (
            registry(Box, version=3, migrate=lambda path: path, encode=None, decode=None),
            "gives an instance",
        ),
    ],
)
def test_a_nested_value_that_cannot_be_decoded_is_refused(into, cause):
    with pytest.raises(FormatError, match=rf"Box\.content cannot be read: .*{cause}"):
        there_and_back([Box({"key": IMAGE})], registry(Box, version=2), into)


@pytest.mark.parametrize("annotation", [Image, Image | None, Image | int | str])
def test_the_remedy_for_a_lost_codec_is_to_register_it(annotation):
    holder = holder_of(annotation)
    with pytest.raises(FormatError, match=r"'Image'.*; register that class"):
        there_and_back([holder(IMAGE)], registry(holder), CodecRegistry(holder))


@pytest.mark.parametrize("gives_instance", [False, True])
def test_a_holders_migration_is_given_the_decoded_value(gives_instance):
    before, after = holder_of(Image), declare("Holder", {"slots": list[Slot]})

    def migrate(data):
        slots = [Slot(data["value"])]
        return after(slots) if gives_instance else {"slots": slots}

    newer = registry()
    newer.register(after, version=2, migrate=migrate)
    (loaded,) = there_and_back([before(IMAGE)], registry(before), newer)
    assert repr(loaded.slots) == "[Slot(image=Image('a.png'))]"


def test_a_holders_migration_is_given_the_data_of_a_class_that_is_gone():
    before, after = holder_of(Image), holder_of(str)
    newer = CodecRegistry()
    newer.register(after, version=2, migrate=lambda data: data)
    assert there_and_back([before(IMAGE)], registry(before), newer) == [after("a.png")]


class Owes(Relation):
    share: Fraction


def test_deltas_journals_and_the_inspector_carry_nested_values(world, tmp_path):
    codecs, path = registry(Box, Owes), tmp_path / "run.db"
    mirror = World()
    replica = Replica(mirror, codecs)
    with Journal(world, path, codecs), DeltaStream(world, codecs) as stream:
        entity = world.spawn(Box([IMAGE]))
        for content in None, {THIRD: IMAGE}:
            if content:
                world.set(entity, Box(content))
                world.relate(entity, Owes(THIRD), entity)
            world.tick()
            replica.apply(stream.drain())
    for twin in mirror, Journal.load(path, codecs):
        assert repr(twin.get(entity, Box).content) == "{Fraction(1, 3): Image('a.png')}"
        assert twin.edge(entity, Owes, entity).share == THIRD
    *_, last = dump.lines(Source(path), 0)
    assert json.loads(last)["components"] == {"Box": {"content": ["a.png"]}}
