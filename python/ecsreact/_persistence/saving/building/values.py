"""Builds a value of any annotation from checked data."""

import collections
import contextlib
import json
import typing
from collections import abc
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from ...._errors import shown
from ...._schema import class_fields, kinds
from ...._schema.annotations import AnnotationScope, kind_of
from ...._schema.type_checking_names import Unknown
from ...._schema.vectors import axes_of
from .. import generators
from . import leaves, plain
from .arrays import build_array
from .misfits import Misfit, WrongSort, call, nearest, path_to, refusal
from .signatures import Fields, alternatives_of, fields_of, taken_by
from .unions import build_either

Decoders = Mapping[type, Callable[[Any], Any]]
"""The `decode=` of each class that is built by one inside fields."""

_SEQUENCES: dict[Any, type] = {
    **{cls: cls for cls in (list, tuple, set, frozenset, collections.deque)},
    **dict.fromkeys((abc.Iterable, abc.Collection, abc.Sequence, abc.MutableSequence), list),
    **dict.fromkeys((abc.Set, abc.MutableSet), set),
}
_MAPPINGS: dict[Any, type] = {
    **{cls: cls for cls in (dict, collections.OrderedDict, collections.Counter)},
    **dict.fromkeys((abc.Mapping, abc.MutableMapping), dict),
}


class Builder:
    """Builds the values inside one component. Each list, table and instance is a new object.

    `scope` is where to look up a name that an annotation still has as text.
    """

    def __init__(self, decoders: Decoders, scope: AnnotationScope) -> None:
        self._decoders = decoders
        self._scope = scope

    def build(self, annotation: Any, value: Any, path: str) -> Any:
        return self._either(self._alternatives(annotation), value, path)

    def _alternatives(self, annotation: Any) -> list[Any]:
        return list(alternatives_of(annotation, self._scope))

    def _either(self, alternatives: list[Any], value: Any, path: str) -> Any:
        if len(alternatives) == 1:
            return self._single(alternatives[0], value, path)
        return build_either(self._single, alternatives, value, path)

    def _single(self, annotation: Any, value: Any, path: str) -> Any:
        cls = typing.get_origin(annotation) or annotation
        parts = typing.get_args(annotation)
        if cls is Any or cls is object:
            return plain.copied(value)
        if cls is kinds.Entity:
            return leaves.integer(value, path, (0, kinds.MAX_ID))
        if cls is Annotated:
            return typing.cast(leaves.Leaf, leaves.item_for(kind_of(annotation).dtype))(value, path)
        if cls is Literal:
            return _literal(parts, value, path)
        if cls is Unknown or not isinstance(cls, type):
            raise Misfit(
                path, "its annotation names no class that exists at run time; import or define it"
            )
        if cls in self._decoders:
            return self.decoded(cls, self._decoders[cls], value, path)
        if leaf := leaves.leaf_for(cls):
            return leaf(value, path)
        if axes := axes_of(cls):
            return cls(self._positions(list(axes.values()), value, path))
        if cls is tuple and ... not in parts and (parts or annotation == tuple[()]):
            return tuple(self._positions(list(parts), value, path))
        if cls in _SEQUENCES:
            return self._sequence(_SEQUENCES[cls], parts[0] if parts else Any, value, path)
        if cls in _MAPPINGS:
            return self._mapping(_MAPPINGS[cls], parts, value, path)
        if cls is np.ndarray:
            return build_array(annotation, value, path)
        if issubclass(cls, dict) and hasattr(cls, "__required_keys__"):
            return self._named(cls, fields_of(cls, parts), value, path)
        if class_fields.field_names(cls) is not None:
            return self._instance(cls, fields_of(cls, parts), value, path)
        return _already_instance(cls, value, path)

    def decoded(self, cls: type, decode: Callable[[Any], Any], value: Any, path: str) -> Any:
        if decode is generators.functions_for(cls)[1]:
            raise Misfit(
                path,
                "no plain data makes a random generator; leave it out, "
                "and make it in your program, perhaps from a field that holds a seed",
            )
        # What `encode=` gives needs no decoding itself.
        data = Builder({}, self._scope).build(taken_by(decode), value, path)
        built = call(path, decode, data)
        if not isinstance(built, cls):
            raise refusal(path, f"decode= gave {shown(built)}; make it return the {cls.__name__}")
        return built

    def _positions(self, annotations: list[Any], value: Any, path: str) -> list[Any]:
        if not isinstance(value, list) or len(value) != len(annotations):
            raise WrongSort(path, f"a list of {len(annotations)}", value)
        return [self.build(each, value[at], f"{path}[{at}]") for at, each in enumerate(annotations)]

    def _sequence(self, cls: type, item: Any, value: Any, path: str) -> Any:
        if cls is collections.deque and isinstance(value, dict):
            return self._bounded_deque(item, value, path)
        if not isinstance(value, list):
            raise WrongSort(path, "a list", value)
        alternatives = self._alternatives(item)
        items = [self._either(alternatives, each, f"{path}[{at}]") for at, each in enumerate(value)]
        return call(path, cls, items)

    def _bounded_deque(self, item: Any, value: Any, path: str) -> Any:
        fields = Fields({"items": list[item], "maxlen": int | None}, [])
        given = self._named(collections.deque, fields, value, path)
        items = given.get("items", [])
        built = call(path, collections.deque, items, given.get("maxlen"))
        if len(built) < len(items):
            raise Misfit(path, f"it has {len(items)} items; give no more than its maxlen")
        return built

    def _mapping(self, cls: type, parts: tuple[Any, ...], value: Any, path: str) -> Any:
        if not isinstance(value, dict):
            raise WrongSort(path, "a table", value)
        keys = self._alternatives(parts[0] if parts else Any)
        unannotated = int if cls is collections.Counter else Any
        items = self._alternatives(parts[1] if len(parts) > 1 else unannotated)
        built = cls()
        for given, item in value.items():
            at = path_to(path, given)
            key = self._key(keys, given, at)
            if call(at, built.__contains__, key):
                raise Misfit(at, f"an earlier key also means {shown(key)}; keep one of them")
            built[key] = self._either(items, item, at)
        return built

    def _key(self, alternatives: list[Any], key: Any, path: str) -> Any:
        """JSON and TOML make text of every key, so `"7"` may mean 7, and `"[1, 2]"` a vector."""
        spellings = [key]
        if isinstance(key, str) and Any not in alternatives and object not in alternatives:
            with contextlib.suppress(ValueError, RecursionError):
                if not isinstance(parsed := plain.checked(json.loads(key), path), str):
                    spellings.append(parsed)
        meanings = []
        misfits = []
        for spelling in spellings:
            try:
                meanings.append(self._either(alternatives, spelling, path))
            except Misfit as misfit:
                misfits.append(misfit)
        if not meanings:
            # The complaint about what the text spells is the better one only if it says more.
            raise min(misfits, key=lambda each: isinstance(each, WrongSort))
        if len(meanings) == 2 and meanings[0] != meanings[1]:
            raise refusal(
                path,
                f"the key may mean {shown(meanings[0])} or {shown(meanings[1])}; "
                "annotate the keys with one class",
            )
        return meanings[0]

    def _instance(self, cls: Any, fields: Fields, value: Any, path: str) -> Any:
        if class_fields.is_named_tuple(cls) and isinstance(value, list):
            if len(value) > len(cls._fields):
                raise WrongSort(path, f"a list of {len(cls._fields)}", value)
            value = dict(zip(cls._fields, value, strict=False))
        if issubclass(cls, msgspec.Struct) and isinstance(value, dict):
            value = _without_tag(cls, value, path)
        return call(path, cls, **self._named(cls, fields, value, path))

    def _named(self, cls: type, fields: Fields, value: Any, path: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            names = ", ".join(fields.annotations) or "none"
            raise WrongSort(path, f"a table of the fields of {cls.__name__} ({names})", value)
        for name in value:
            if name not in fields.annotations:
                raise Misfit(path_to(path, name), _no_such_field(cls, fields, name))
        for name in fields.required:
            if name not in value:
                raise Misfit(path_to(path, name), "it has no default; give it a value")
        # The leaves go first, so that a union finds out a wrong class before it has gone deep.
        built = {
            name: self.build(fields.annotations[name], value[name], path_to(path, name))
            for name in sorted(value, key=lambda name: isinstance(value[name], list | dict))
        }
        return {name: built[name] for name in value}


def _no_such_field(cls: type, fields: Fields, name: Any) -> str:
    if name in (class_fields.field_names(cls) or ()):
        return f"the constructor of {cls.__name__} does not take this field; leave it out"
    return f"{cls.__name__} has no field {shown(name)}; {nearest(name, fields.annotations)}"


def _without_tag(cls: Any, value: dict[Any, Any], path: str) -> dict[Any, Any]:
    config = cls.__struct_config__
    if config.tag is None or config.tag_field not in value:
        return value
    _literal((config.tag,), value[config.tag_field], path_to(path, config.tag_field))
    return {name: item for name, item in value.items() if name != config.tag_field}


def _literal(allowed: tuple[Any, ...], value: Any, path: str) -> Any:
    spellings = [each.name if isinstance(each, Enum) else each for each in allowed]
    for spelling, meaning in zip(spellings, allowed, strict=True):
        if type(spelling) is type(value) and spelling == value:
            return meaning
    raise WrongSort(path, " or ".join(map(shown, spellings)), value)


def _already_instance(cls: type, value: Any, path: str) -> Any:
    """Plain data suits an abstract class such as `numbers.Real`, and no class of another sort."""
    with contextlib.suppress(TypeError):  # Most protocols cannot be asked.
        if isinstance(value, cls):
            return plain.copied(value)
    raise WrongSort(
        path, f"a {cls.__name__}, which only a codec with encode= and decode= can build", value
    )
