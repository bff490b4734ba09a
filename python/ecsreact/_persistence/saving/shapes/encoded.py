"""Values inside fields whose class was registered with `encode=`."""

import functools
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from ...._checks import takes
from ...._errors import shown
from ...._schema import class_fields
from ...formats import plain_data, scalars, value_forms
from ...formats.messagepack import Buffer
from ...formats.value_forms import NATIVE, Encoded
from .. import equality, nesting
from .base import Groups, Shape
from .containers import PlainShape

# What an `encode=` gives. These are never encoded in their turn, even if they have such a codec.
_DATA_CLASSES = frozenset({*NATIVE, *value_forms.SEQUENCES, dict, np.ndarray})


@dataclass(frozen=True)
class Encoding:
    """The options of a codec that has an `encode=`, or that migrates from one which may have."""

    cls: type
    name: str
    version: int
    migrate: Callable[..., Any] | None
    encode: Callable[[Any], Any] | None
    decode: Callable[[Any], Any] | None

    def call(self, option: str, *arguments: Any) -> Any:
        """Runs the program's code, whose errors are then those of the value."""
        try:
            return getattr(self, option)(*arguments)
        except (MemoryError, RecursionError):
            raise
        except Exception as error:
            raise ValueError(f"the {option}= of {self.name} raises {error!r}") from error

    def instances(self, version: int, data: list[Any]) -> list[Any]:
        """The values for what the `encode=` of some version gave."""
        if version > self.version:
            raise ValueError(
                f"a {self.name} was saved at version {version}, "
                f"newer than its codec's {self.version}"
            )
        if version == self.version or self.migrate is None:
            return list(map(self._decoded, data))
        versions = (version,) if takes(self.migrate, 2) else ()
        migrated = [self.call("migrate", each, *versions) for each in data]
        return [each if type(each) is self.cls else self._decoded(each) for each in migrated]

    def _decoded(self, data: Any) -> Any:
        if self.decode is None:
            raise ValueError(
                f"a {self.name} was saved with encode=, unlike now, "
                "so it needs a higher version= and a migrate= that gives an instance"
            )
        if type(value := self.call("decode", data)) is not self.cls:
            raise TypeError(f"the decode= of {self.name} gives {shown(value)}")
        return value


class Encodings:
    """The encodings of a registry at one moment."""

    def __init__(self, encodings: Iterable[Encoding] = ()) -> None:
        self.by_name = {each.name: each for each in encodings if each.cls not in _DATA_CLASSES}
        self.encoded = {each.cls: each for each in self.by_name.values() if each.encode}
        """Those with which values are written, by class."""

    def plus(self, encoding: Encoding) -> "Encodings":
        return Encodings([*self.by_name.values(), encoding])

    def around(self, shape: Shape, bases: Iterable[type] = (object,)) -> Shape:
        """`shape`, extended to the classes that an annotation of these `bases` admits."""
        bases = tuple(bases)
        admitted = [
            each for each in self.by_name.values() if any(_admits(base, each.cls) for base in bases)
        ]
        return EncodedShape(shape, admitted, self) if admitted else shape

    def plain(self) -> Shape:
        """The shape of values with no annotation."""
        return self.around(PlainShape(around=self.around))

    @functools.cached_property
    def _data_reader(self) -> Shape:
        return self.plain()

    @functools.cached_property
    def _data_writer(self) -> Shape:
        return self._around_data(PlainShape(is_encoded=True, around=self._around_data))

    @functools.cached_property
    def opaque(self) -> equality.Encoders:
        """The `encode=` of each class that has no plain data, and so shows its content only so."""
        return {
            cls: each.encode
            for cls, each in self.encoded.items()
            if each.encode and not _has_plain_form(cls)
        }

    def _around_data(self, shape: Shape) -> Shape:
        """In what an `encode=` gives, a class is encoded only if plain data cannot stand for it."""
        admitted = [self.encoded[cls] for cls in self.opaque]
        return EncodedShape(shape, admitted, self) if admitted else shape

    def tags_of(self, encoding: Encoding, values: list[Any]) -> list[Encoded]:
        data = [encoding.call("encode", value) for value in values]
        if NATIVE.issuperset(map(type, data)):
            forms = self.forms_of_data(encoding, data)
        else:
            # One at a time, or values that lead back to themselves would multiply at each level.
            forms = [self.forms_of_data(encoding, [each])[0] for each in data]
        return [Encoded(encoding.name, encoding.version, form) for form in forms]

    def values_of(self, encoding: Encoding, version: int, tags: list[Encoded]) -> list[Any]:
        return encoding.instances(version, self._data_reader.read([tag.form for tag in tags]))

    def forms_of_data(self, encoding: Encoding, data: list[Any]) -> list[Any]:
        """The forms of what an `encode=` gave."""
        nesting.check_depth(data)
        try:
            return self._data_writer.write(data)
        except TypeError:
            return [self._form_of_data(encoding, each) for each in data]

    def _form_of_data(self, encoding: Encoding, value: Any) -> Any:
        """A class of the program's reaches `decode=` as plain data, which must then rebuild it."""
        try:
            return self._data_writer.write([value])[0]
        except TypeError:
            data = plain_data.encode(value)
        assert encoding.encode is not None and encoding.decode is not None
        try:
            again = encoding.encode(encoding.decode(plain_data.decode(data)))
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(
                f"decode= raises {error!r} on {shown(plain_data.decode(data))}"
            ) from None
        if not equality.same(again, value):
            raise ValueError(
                f"decode= does not rebuild {shown(value)} from {shown(plain_data.decode(data))}"
            )
        return value_forms.decode(data)


NO_ENCODINGS = Encodings()


def _admits(base: type, cls: type) -> bool:
    try:
        return issubclass(cls, base)
    except TypeError:
        # A protocol cannot tell, and admits any class. A `TypedDict` admits only dicts.
        return not issubclass(base, dict)


def _has_plain_form(cls: type) -> bool:
    return (
        class_fields.field_names(cls) is not None
        or scalars.is_scalar(cls)
        or issubclass(cls, (Enum, deque, dict, memoryview, *value_forms.SEQUENCES))
    )


class EncodedShape(Shape):
    """Takes the values of some encoded classes, and leaves all others to an annotation's shape.

    That shape also reads such a class's values from before it had an `encode=`, or from version 1.
    """

    def __init__(self, others: Shape, admitted: list[Encoding], encodings: Encodings) -> None:
        self._others = others
        self._by_class = {each.cls: each for each in admitted if each.encode}
        self._by_name = {each.name: each for each in admitted}
        self._encodings = encodings
        self.direct = others.direct

    @property
    def label(self) -> str:
        return self._others.label

    def write(self, values: list[Any]) -> list[Any]:
        if self._by_class.keys().isdisjoint(set(map(type, values))):
            return self._others.write(values)
        forms = Groups(
            values, (cls if cls in self._by_class else None for cls in map(type, values))
        )
        for cls, alike in forms:
            if cls is None:
                forms.put(cls, self._others.write(alike))
            else:
                forms.put(cls, self._encodings.tags_of(self._by_class[cls], alike))
        return forms.result()

    def read_column(self, data: Buffer) -> list[Any] | None:
        return self._others.read_column(data)

    def read(self, forms: list[Any]) -> list[Any]:
        if Encoded not in set(map(type, forms)):
            return self._others.read(forms)
        values = Groups(forms, map(self._codec_of, forms))
        for codec, alike in values:
            if codec is None:
                values.put(codec, self._others.read(alike))
            else:
                name, version = codec
                values.put(codec, self._encodings.values_of(self._by_name[name], version, alike))
        return values.result()

    def _codec_of(self, form: Any) -> tuple[str, int] | None:
        is_known = type(form) is Encoded and form.name in self._by_name
        return (form.name, form.version) if is_known else None
