"""The shape of `A | B`."""

import contextlib
import functools
from collections import Counter
from types import NoneType
from typing import Any

from ...._errors import shown
from ...formats import value_forms
from ...formats.value_forms import Choice, Scalar
from .base import Groups, Shape

# The forms that stand for values of several classes.
_AMBIGUOUS = (str, bytes, list, tuple, dict)


class UnionShape(Shape):
    """A form says which alternative wrote it, unless only one could have."""

    def __init__(self, alternatives: list[Shape]) -> None:
        self._alternatives = alternatives
        others = [shape for shape in alternatives if shape.direct is not NoneType]
        if len(others) == 1 and others[0].direct:
            self.direct = others[0].direct | None

    @property
    def label(self) -> str:
        return " | ".join(shape.label for shape in self._alternatives)

    @functools.cached_property
    def _labels(self) -> list[str]:
        labels = [shape.label for shape in self._alternatives]
        counts = Counter(labels)
        return [label if counts[label] == 1 else f"{label} {at}" for at, label in enumerate(labels)]

    def alternative(self, label: str) -> Shape:
        if label not in self._labels:
            raise TypeError(f"expected {self.label}, got {shown(label)}")
        return self._alternatives[self._labels.index(label)]

    def _readers(self, kind: type) -> list[Shape]:
        """The alternatives that a form may be meant for, if it does not say."""
        readers = [shape for shape in self._alternatives if shape.reads(kind)]
        exact = [shape for shape in readers if shape.cls is kind and kind not in _AMBIGUOUS]
        return exact or [shape for shape in readers if shape.cls is object] or readers

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        # An integer of another class should become an int rather than a float.
        writers = sorted(
            self._alternatives, key=lambda shape: (shape.cls is not cls, shape.cls is not int)
        )
        errors = []
        for shape in writers:
            try:
                return self._marked(shape, shape.write_alike(cls, values))
            except value_forms.ERRORS as error:
                errors.append(error)
            if len(values) > 1 and shape.cls is cls:
                # Each may be meant for another alternative, as in `list[int] | list[str]`.
                return [self.write_alike(cls, [value])[0] for value in values]
        raise errors[0] if writers[0].cls is cls else self.misfit(cls)

    def _marked(self, shape: Shape, forms: list[Any]) -> list[Any]:
        """Wraps in a `Choice` each form that another alternative could read."""
        label = self._labels[self._alternatives.index(shape)]
        kinds: list[type] = list(map(type, forms))
        if Scalar in kinds:
            kinds = [type(form.value if type(form) is Scalar else form) for form in forms]
        marked = Groups(forms, kinds)
        for kind, alike in marked:
            if self._readers(list if kind in value_forms.SEQUENCES else kind) != [shape]:
                marked.put(kind, [Choice(label, form) for form in alike])
        return marked.result()

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        readers = self._readers(kind) or self._alternatives
        if len(readers) == 1:
            return readers[0].read_alike(kind, forms)
        return [self._read_either(readers, kind, form) for form in forms]

    def _read_either(self, readers: list[Shape], kind: type, form: Any) -> Any:
        """For a form that was saved under another annotation, or by version 1."""
        values = []
        for shape in readers:
            with contextlib.suppress(*value_forms.ERRORS):
                values += shape.read_alike(kind, [form])
        if len(values) > 1:
            raise ValueError(f"{shown(form)} fits more than one of {self.label}")
        if not values:
            raise self.misfit(kind)
        return values[0]
