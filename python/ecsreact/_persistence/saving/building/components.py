"""Builds the components and tags that a table names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...._errors import FormatError, shown
from ...._schema.annotations import AnnotationScope
from ...._schema.bases import BUILT_IN
from . import plain
from .misfits import Misfit, WrongSort, nearest, path_to
from .values import Builder, Decoders

if TYPE_CHECKING:
    from ..codecs import Codec


def build_components(codecs: list["Codec[Any]"], data: object) -> list[Any]:
    if not isinstance(data, Mapping):
        raise FormatError(
            "build() takes a table of types by name, as in {'Health': {'hp': 6}}, "
            f"not {shown(data)}"
        )
    by_name = {codec.type.__name__: codec for codec in codecs if codec.type in BUILT_IN}
    by_name |= {codec.name: codec for codec in codecs}
    decoders = {codec.type: codec._decode for codec in codecs if codec._decode is not None}
    built = []
    try:
        for name, value in plain.checked(data).items():
            path = path_to("", name)
            codec = _codec_named(by_name, name, path)
            if codec._layout.role != "tag":
                built.append(_component(codec.type, decoders, value, path))
            elif _is_on(value, path):
                built.append(codec.type)
    except Misfit as misfit:
        raise FormatError(str(misfit)) from misfit.__cause__
    return built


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


def _component(cls: type, decoders: Decoders, value: Any, path: str) -> Any:
    built = Builder(decoders, AnnotationScope(cls.__module__)).build(cls, value, path)
    # A world would take an instance of a subclass for a component of another type.
    if type(built) is not cls:
        raise Misfit(path, f"it gives a {type(built).__name__}; register exactly that class")
    return built


def _is_on(value: Any, path: str) -> bool:
    # An empty table is what a bare `[orc.Enemy]` gives in TOML.
    if not isinstance(value, bool) and value != {}:
        raise WrongSort(path, "true or false for a tag", value)
    return value is not False
