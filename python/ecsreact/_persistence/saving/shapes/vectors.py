"""The shape of a vector inside an object, as in `Vec2 | None` or `list[IVec2]`."""

from typing import Any

import numpy as np

from ...._errors import shown
from ...formats.scalars import VECTORS
from ...formats.value_forms import Choice, Classed, Named
from .base import Shape
from .containers import TupleShape
from .leaves import Number, self_describing


class VectorShape(Shape):
    """An object field converts nothing, so it keeps any vector, tuple or list of its length.

    What was saved under another annotation, such as `tuple[float, float]`, becomes a vector.
    """

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self._axes = "xyz"[: VECTORS[cls]]
        self._tuples = TupleShape([Number(type(zero)) for zero in cls()])

    def _is_vector(self, cls: type) -> bool:
        return VECTORS.get(cls) == len(self._axes)

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if self._is_vector(cls):
            return self_describing(cls, values)
        if cls not in (tuple, list):
            raise self.misfit(cls)
        return [Classed(cls, form) for form in self._tuples.write(list(map(tuple, values)))]

    def reads(self, kind: type) -> bool:
        return self._is_vector(kind) or kind in (list, tuple, Classed, Named, dict, np.ndarray)

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if not self.reads(kind):
            raise self.misfit(kind)
        if self._is_vector(kind):
            return forms
        if kind is Classed:
            return self._tuples.read_alike(kind, forms)
        return [self.converted(form) for form in forms]

    def converted(self, form: Any) -> Any:
        """The vector that equals a sequence, or that has the values of a map from its axes."""
        match form:
            case Named() if form.fields.keys().isdisjoint(self._axes):
                items = list(form.fields.values())
            case Named():
                return self.converted(form.fields)
            case Choice():
                return self.converted(form.form)
            case Classed() if form.cls in (tuple, list):
                items = form.content
            case dict() if form.keys() == set(self._axes):
                items = [form[axis] for axis in self._axes]
            case np.ndarray() if form.ndim == 1:
                items = form.tolist()
            case list() | tuple():
                items = list(form)
            case _:
                raise TypeError(f"expected {self.label}, got {shown(form)}")
        items = [item.item() if isinstance(item, np.number) else item for item in items]
        vector = self.cls(items)
        if any(new != old and old == old for new, old in zip(vector, items, strict=True)):
            raise ValueError(f"{shown(items)} would load as {shown(vector)}")
        return vector
