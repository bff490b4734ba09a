"""Builds the components and tags that a table names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...._errors import FormatError, shown
from ...._schema.annotations import AnnotationScope
from ...._schema.bases import BUILT_IN
from ..shapes import Encodings
from . import plain
from .misfits import Misfit, WrongSort, nearest, path_to
from .values import Builder, Decoders

if TYPE_CHECKING:
    from ..codecs import Codec


def build_components(codecs: list["Codec[Any]"], encodings: Encodings, data: object) -> list[Any]:
    if not isinstance(data, Mapping):
        raise FormatError(
            "build() takes a table of types by name, as in {'Health': {'hp': 6}}, "
            f"not {shown(data)}"
        )
    by_name = {codec.type.__name__: codec for codec in codecs if codec.type in BUILT_IN}
    by_name |= {codec.name: codec for codec in codecs}
    decoders = {each.cls: each.decode for each in encodings.by_name.values() if each.decode}
    built = []
    try:
        for name, value in plain.checked(data).items():
            path = path_to("", name)
            if name not in by_name and _is_one_kind(by_name, value):
                raise Misfit(
                    path,
                    "it is no type, but a table of types; "
                    f"build one such table at a time, as in build(data[{shown(name)}])",
                )
            codec = _codec_named(by_name, name, path)
            if codec._layout.role != "tag":
                built.append(_component(codec, decoders, value, path))
            elif _is_on(value, path):
                built.append(codec.type)
    except Misfit as misfit:
        raise FormatError(str(misfit)) from misfit.__cause__
    return built


def _is_one_kind(by_name: dict[str, "Codec[Any]"], value: Any) -> bool:
    """Whether a value is what `build` takes, as each table at the top of a content file is."""
    return isinstance(value, dict) and not by_name.keys().isdisjoint(value)


def _codec_named(by_name: dict[str, "Codec[Any]"], name: Any, path: str) -> "Codec[Any]":
    if name not in by_name:
        buildable = [key for key, codec in by_name.items() if codec._layout.role != "relation"]
        renamed = [key for key in buildable if by_name[key].type.__name__ == name]
        raise Misfit(
            path,
            f"no type is registered as {shown(name)}; {nearest(name, renamed or buildable)}",
        )
    if by_name[name]._layout.role == "relation":
        raise Misfit(path, "it is a relation, which needs a target; use relate() after spawning")
    return by_name[name]


def _component(codec: "Codec[Any]", decoders: Decoders, value: Any, path: str) -> Any:
    cls = codec.type
    builder = Builder(decoders, AnnotationScope(cls.__module__))
    # As in saving, the codec of a class such as `str` serves for a component and for no field.
    if codec._decode is None:
        built = builder.build(cls, value, path)
    else:
        built = builder.decoded(cls, codec._decode, value, path)
    # A world would take an instance of a subclass for a component of another type.
    if type(built) is not cls:
        raise Misfit(path, f"it gives a {type(built).__name__}; register exactly that class")
    return built


def _is_on(value: Any, path: str) -> bool:
    # An empty table is what a bare `[orc.Enemy]` gives in TOML.
    if not isinstance(value, bool) and value != {}:
        raise WrongSort(path, "true or false for a tag", value)
    return value is not False
