"""What all shapes share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from types import GenericAlias
from typing import Any

from ...._errors import FormatError, shown
from ...formats import messagepack
from ...formats.messagepack import Buffer
from ...formats.value_forms import Choice, Encoded, Key


class CodecMissing(TypeError):
    """A value was saved by the `encode=` of a codec that is not registered for this place."""


class Shape:
    """Turns the values of one annotation into forms, and back.

    It works on a whole column at a time, so that the common cases need no Python code for each
    value. It gives back the very list that it was given if nothing in it had to change. A value
    that would not come back as it is, or a form that does not fit, raises one of
    `value_forms.ERRORS`.
    """

    cls: Any = None
    """The class of the values that it is meant for."""
    direct: Any = None
    """A type as which msgspec alone can decode its forms, as long as they have no tags."""

    @property
    def label(self) -> str:
        """What it is called in messages, and among the alternatives of a union."""
        return str(self.cls.__name__)

    def write(self, values: list[Any]) -> list[Any]:
        classes = set(map(type, values))
        if len(classes) == 1:
            return self.write_alike(classes.pop(), values)
        forms = Groups(values, map(type, values))
        for cls, alike in forms:
            forms.put(cls, self.write_alike(cls, alike))
        return forms.result()

    def read_column(self, data: Buffer) -> list[Any] | None:
        """The values of an encoded column, if it is of a common sort that can be read in bulk.

        They are what `read` would give. On `None`, the caller decodes the forms and calls `read`.
        """
        if self.direct is None:
            return None
        return decode_directly(data, self.direct, has_floats=self.has_direct_floats)

    @property
    def has_direct_floats(self) -> bool:
        return "float" in repr(self.direct)

    def read(self, forms: list[Any]) -> list[Any]:
        kinds = set(map(type, forms))
        if len(kinds) == 1 and kinds.isdisjoint((Key, Choice, Encoded)):
            return self.read_alike(kinds.pop(), forms)
        values = Groups(forms, map(type, forms))
        for kind, alike in values:
            if kind is Key:
                values.put(kind, self.read([key.form for key in alike]))
            elif kind is Choice:
                values.put(kind, self._read_choices(alike))
            elif kind is Encoded:
                raise CodecMissing(
                    f"it holds a {shown(alike[0].name)} that was saved with encode=, "
                    f"and no codec of that name has a decode= that gives {self.label}"
                )
            else:
                values.put(kind, self.read_alike(kind, alike))
        return values.result()

    def _read_choices(self, choices: list[Choice]) -> list[Any]:
        values = Groups(choices, (choice.label for choice in choices))
        for label, alike in values:
            values.put(label, self.alternative(label).read([choice.form for choice in alike]))
        return values.result()

    def alternative(self, label: str) -> "Shape":
        if label != self.label:
            raise TypeError(f"expected {self.label}, got {shown(label)}")
        return self

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        """The forms of one or more values, all exactly of one class."""
        raise NotImplementedError

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        """The values of one or more forms, all exactly of one class."""
        raise NotImplementedError

    def reads(self, kind: type) -> bool:
        """Whether some form of this class could fit."""
        raise NotImplementedError

    def misfit(self, found: type) -> TypeError:
        return TypeError(f"expected {self.label}, got {found.__name__}")


class Groups:
    """Splits a list into groups, and puts what is made of each group back in the list's order."""

    def __init__(self, items: list[Any], keys: Iterable[Any]) -> None:
        self._items = self._result = items
        self._groups: dict[Any, list[Any]] = {}
        self._rows: dict[Any, list[int]] = defaultdict(list)
        keys = list(keys)
        if len(set(keys)) == 1:
            self._groups[keys[0]] = items
            return
        for row, key in enumerate(keys):
            self._rows[key].append(row)
        for key, rows in self._rows.items():
            self._groups[key] = list(map(items.__getitem__, rows))

    def __iter__(self) -> Iterator[tuple[Any, list[Any]]]:
        return iter(self._groups.items())

    def put(self, key: Any, made: list[Any]) -> None:
        if len(self._groups) == 1:
            self._result = made
        elif made is not self._groups[key]:
            if self._result is self._items:
                self._result = list(self._items)
            for row, item in zip(self._rows[key], made, strict=True):
                self._result[row] = item

    def result(self) -> list[Any]:
        return self._result


def decode_directly(data: Buffer, item_type: Any, *, has_floats: bool) -> list[Any] | None:
    """Has msgspec alone decode a column. Gives `None` if some item is not of that very type."""
    try:
        values: list[Any] = messagepack.decode(data, GenericAlias(list, item_type))
    except FormatError:
        return None
    # msgspec makes a float of any integer, even one that no float equals.
    if has_floats and messagepack.encode(values) != data:
        return None
    return values


def regrouped(flat: list[Any], groups: list[Any], cls: Any = list) -> list[Any]:
    """Cuts `flat` into containers that are as long as those in `groups`."""
    items = iter(flat)
    return [cls(islice(items, len(group))) for group in groups]


def rows_of(columns: list[list[Any]], count: int) -> Iterable[tuple[Any, ...]]:
    return zip(*columns, strict=True) if columns else [()] * count
